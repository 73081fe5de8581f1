// Patch cosine reductions: fp16 tokens, fp32 sums, one block for each pair. The launcher defines THREADS, the size of
// a block. Tokens start on 16-byte boundaries. A grid's stride is 0 when it serves every pair.

#include <cuda_fp16.h>

using Index = long long;

constexpr int WARP = 32, WARPS = THREADS / WARP;
constexpr unsigned ALL_LANES = 0xffffffff;
constexpr float BELOW_ANY_COSINE = -3e38f;

// What one 16-byte load brings, as the registers that the tensor cores take or as numbers.
union alignas(16) Eight {
    unsigned twos[4];
    unsigned short bits[8];

    __device__ float operator[](int index) const { return __half2float(__ushort_as_half(bits[index])); }
};

// Past the grid's edge there are zeros.
__device__ Eight load(const __half* grid, Index patches, Index width, Index patch, Index at) {
    return patch < patches && at < width ? *reinterpret_cast<const Eight*>(grid + patch * width + at) : Eight{};
}

// Reduces the cosines that this block has just written, into summary[minimum, maximum or mean][pair].
__device__ void summarise(const float* cosines, const float* weights, Index patches, float* summary) {
    struct Totals {
        float lowest, highest, sum, weight;

        __device__ void add(const Totals& other) {
            lowest = fminf(lowest, other.lowest);
            highest = fmaxf(highest, other.highest);
            sum += other.sum;
            weight += other.weight;
        }
    };
    __shared__ Totals by_warp[WARPS];
    __syncthreads();
    Totals totals{1, -1, 0, 0};
    for (Index patch = threadIdx.x; patch < patches; patch += THREADS) {
        const float cosine = cosines[patch], weight = weights[patch];
        if (weight > 0) totals.add({cosine, cosine, cosine * weight, weight});
    }
    for (int step = WARP / 2; step; step /= 2) {
        const auto other = [step](float value) { return __shfl_xor_sync(ALL_LANES, value, step); };
        totals.add({other(totals.lowest), other(totals.highest), other(totals.sum), other(totals.weight)});
    }
    if (threadIdx.x % WARP == 0) by_warp[threadIdx.x / WARP] = totals;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < WARPS; ++warp) totals.add(by_warp[warp]);
    const bool some = totals.weight > 0;
    const Index pairs = gridDim.x;
    summary[blockIdx.x] = some ? totals.lowest : 0;
    summary[pairs + blockIdx.x] = some ? totals.highest : 0;
    summary[2 * pairs + blockIdx.x] = some ? totals.sum / totals.weight : 0;
}

// Eight lanes share a patch, so that together they read 128 bytes in a row.
extern "C" __global__ void aligned_cosines(
    const __half* query, Index query_stride, Index patches,
    const __half* reference, Index reference_stride, Index reference_patches,
    Index width, const float* weights, float* cosines, float* summary
) {
    constexpr int TEAM = 8;
    const Index pair = blockIdx.x;
    query += pair * query_stride;
    reference += pair * reference_stride;
    for (Index first = 0; first < patches; first += THREADS / TEAM) {
        const Index patch = first + threadIdx.x / TEAM;
        float sum = 0;
        for (Index at = threadIdx.x % TEAM * 8; at < width; at += TEAM * 8) {
            const Eight ours = load(query, patches, width, patch, at);
            const Eight theirs = load(reference, reference_patches, width, patch, at);
            for (int index = 0; index < 8; ++index) sum = fmaf(ours[index], theirs[index], sum);
        }
        for (int step = TEAM / 2; step; step /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, step);
        if (threadIdx.x % TEAM == 0 && patch < patches) cosines[pair * patches + patch] = sum;
    }
    summarise(cosines + pair * patches, weights + pair * patches, patches, summary);
}

// sums += a * b on the tensor cores: a warp's lanes hold a (16 x 16), b (16 x 8) and sums (16 x 8) between them.
#ifdef __CUDA_ARCH__
__device__ void multiply_add(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
    for (int step = 0; step < 2; ++step)
        asm volatile(
            "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
            : "r"(a[2 * step]), "r"(a[2 * step + 1]), "r"(b[step]));
#endif
}
#endif

// A warp takes 32 query patches at a time against 64 reference patches, and keeps only each row's maximum. Lane
// 4 * group + member holds numbers of patch `group` in every run of eight patches, and gets back that row's cosines
// with reference patches 2 * member and 2 * member + 1. A dot product does not care in what order it meets its terms,
// so each lane feeds in eight neighbouring numbers as they lie, with no reordering through shared memory.
extern "C" __global__ void best_match_cosines(
    const __half* query, Index query_stride, Index patches,
    const __half* reference, Index reference_stride, Index reference_patches,
    Index width, const float* weights, float* cosines, float* summary
) {
    constexpr int ROW_RUNS = 4, COLUMN_RUNS = 8;
    const int group = threadIdx.x % WARP / 4, member = threadIdx.x % 4;
    const Index pair = blockIdx.x;
    query += pair * query_stride;
    reference += pair * reference_stride;
    for (Index top = threadIdx.x / WARP * ROW_RUNS * 8; top < patches; top += WARPS * ROW_RUNS * 8) {
        float best[ROW_RUNS];
        for (float& each : best) each = BELOW_ANY_COSINE;
        for (Index left = 0; left < reference_patches; left += COLUMN_RUNS * 8) {
            float sums[ROW_RUNS / 2][COLUMN_RUNS][4] = {};
            for (Index at = 0; at < width; at += 32) {
                Eight ours[ROW_RUNS];
#pragma unroll
                for (int run = 0; run < ROW_RUNS; ++run)
                    ours[run] = load(query, patches, width, top + 8 * run + group, at + 8 * member);
#pragma unroll
                for (int column = 0; column < COLUMN_RUNS; ++column) {
                    const Eight theirs =
                        load(reference, reference_patches, width, left + 8 * column + group, at + 8 * member);
#pragma unroll
                    for (int run = 0; run < ROW_RUNS; run += 2) {
                        const unsigned *upper = ours[run].twos, *lower = ours[run + 1].twos, *b = theirs.twos;
                        multiply_add(sums[run / 2][column], {upper[0], lower[0], upper[1], lower[1]}, {b[0], b[1]});
                        multiply_add(sums[run / 2][column], {upper[2], lower[2], upper[3], lower[3]}, {b[2], b[3]});
                    }
                }
            }
#pragma unroll
            for (int cell = 0; cell < 2 * COLUMN_RUNS; ++cell) {
                if (left + cell / 2 * 8 + 2 * member + cell % 2 >= reference_patches) continue;
#pragma unroll
                for (int run = 0; run < ROW_RUNS; ++run)
                    best[run] = fmaxf(best[run], sums[run / 2][cell / 2][run % 2 * 2 + cell % 2]);
            }
        }
#pragma unroll
        for (int run = 0; run < ROW_RUNS; ++run) {
            for (int step = 1; step < 4; step *= 2)
                best[run] = fmaxf(best[run], __shfl_xor_sync(ALL_LANES, best[run], step));
            const Index patch = top + 8 * run + group;
            if (member == 0 && patch < patches) cosines[pair * patches + patch] = best[run];
        }
    }
    summarise(cosines + pair * patches, weights + pair * patches, patches, summary);
}
