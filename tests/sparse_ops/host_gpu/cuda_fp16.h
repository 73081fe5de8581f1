// As much of CUDA's header as the kernels use.
#pragma once
#include <cmath>

struct __half {
    unsigned short bits;
};

inline __half __ushort_as_half(unsigned short bits) { return {bits}; }

inline float __half2float(__half value) {
    const int exponent = value.bits >> 10 & 31, fraction = value.bits & 1023;
    const float size = (exponent ? (1024LL + fraction) << (exponent - 1) : fraction) * 0x1p-24f;
    if (exponent == 31) return NAN;
    return value.bits >> 15 ? -size : size;
}
