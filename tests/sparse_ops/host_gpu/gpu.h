// Runs a CUDA kernel on the host, as a program: a launch's arguments come in on stdin and its arrays go out on stdout.
//
// Each thread of a block is a coroutine, which runs until it has to wait at a barrier or for its warp. The order is
// as unfair as CUDA allows: one warp goes as far as it can before the next begins. Every array touches an unmapped
// page, and shared memory starts out as NaNs. `reversed` turns the order round and moves the page to the other end.
#pragma once
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <tuple>
#include <vector>

#include "cuda_fp16.h"

#define __global__
#define __device__
#define __shared__ static __attribute__((section("shared_memory")))
extern char __start_shared_memory[] __attribute__((weak)), __stop_shared_memory[] __attribute__((weak));

inline struct { unsigned x; } threadIdx, blockIdx, gridDim;

namespace host {

enum State { AT_WARP, AT_BARRIER, DONE };

struct Thread {
    ucontext_t context;
    State state;
    int line;                  // where it waits
    unsigned turn;             // how many exchanges it has made
    unsigned offers[2][6];     // two, because a lane may offer again before the others have read
    char stack[1 << 16];
};

inline Thread threads[THREADS];
inline ucontext_t scheduler;
inline std::function<void()> kernel;
inline std::vector<std::pair<char*, long long>> arrays;
inline bool reversed;

inline void require(bool condition, const char* fault) {
    if (!condition) std::fputs(fault, stderr), std::exit(1);
}

inline void wait(State state, int line) {
    Thread& self = threads[threadIdx.x];
    self.state = state, self.line = line;
    swapcontext(&self.context, &scheduler);
}

// Waits for the whole warp, and returns a function from a lane to what that lane offered.
template <class Value>
auto exchange(const Value& value, int line) {
    static_assert(sizeof value <= sizeof threads->offers[0]);
    const unsigned slot = threads[threadIdx.x].turn++ % 2;
    std::memcpy(threads[threadIdx.x].offers[slot], &value, sizeof value);
    wait(AT_WARP, line);
    return [slot](int lane) {
        Value offered;
        std::memcpy(&offered, threads[threadIdx.x / 32 * 32 + lane].offers[slot], sizeof offered);
        return offered;
    };
}

// Returns the state that these threads share. They must all have stopped at the same place.
inline State together(int first, int count) {
    for (int each = first; each < first + count; ++each)
        require(threads[each].state == threads[first].state && threads[each].line == threads[first].line,
                "threads diverged at a barrier or a shuffle");
    return threads[first].state;
}

inline void run_block() {
    if (__start_shared_memory) std::memset(__start_shared_memory, 0xff, __stop_shared_memory - __start_shared_memory);
    for (Thread& thread : threads) {
        getcontext(&thread.context);
        thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
        makecontext(&thread.context, [] { kernel(), wait(DONE, 0); }, 0);
    }
    do {
        for (int warp = 0; warp < THREADS; warp += 32) {
            do {
                for (int each = warp; each < warp + 32; ++each) {
                    threadIdx.x = reversed ? THREADS - 1 - each : each;
                    swapcontext(&scheduler, &threads[threadIdx.x].context);
                }
            } while (together(threadIdx.x / 32 * 32, 32) == AT_WARP);
        }
    } while (together(0, THREADS) == AT_BARRIER);
}

inline void read(void* into, size_t size) { require(std::fread(into, 1, size, stdin) == size, "too few arguments"); }

// An argument is four 64-bit numbers (is an array, is floating, item size, bytes), and then its bytes.
template <class Parameter>
Parameter argument() {
    using Item = std::remove_const_t<std::remove_pointer_t<Parameter>>;
    long long header[4];
    read(header, sizeof header);
    require(header[0] == std::is_pointer_v<Parameter> && header[1] != std::is_integral_v<Item> &&
                header[2] == sizeof(Item), "an argument is not of its parameter's type");
    if constexpr (std::is_pointer_v<Parameter>) {
        const long long size = header[3], page = getpagesize(), span = (size + page - 1) / page * page;
        char* start = static_cast<char*>(mmap(nullptr, span + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        mprotect(start += page, span, PROT_READ | PROT_WRITE);
        char* data = reversed ? start : start + span - size;
        read(data, size);
        if (std::is_const_v<std::remove_pointer_t<Parameter>>) mprotect(start, span, PROT_READ);
        arrays.emplace_back(data, size);
        return reinterpret_cast<Parameter>(data);
    } else {
        Parameter value;
        read(&value, sizeof value);
        return value;
    }
}

template <class... Parameters>
int launch(void (*function)(Parameters...), const char* blocks, const char* order) {
    gridDim.x = std::atoi(blocks), reversed = !std::strcmp(order, "reversed");
    const std::tuple<Parameters...> arguments{argument<Parameters>()...};
    require(std::getchar() == EOF, "too many arguments");
    kernel = [&] { std::apply(function, arguments); };
    for (unsigned block = 0; block < gridDim.x; ++block) {
        blockIdx.x = reversed ? gridDim.x - 1 - block : block;
        run_block();
    }
    for (const auto& [data, size] : arrays) std::fwrite(data, 1, size, stdout);
    return 0;
}

}  // namespace host

using std::min;

inline void __syncthreads(int line = __builtin_LINE()) { host::wait(host::AT_BARRIER, line); }

template <class Value>
Value __shfl_xor_sync(unsigned lanes, Value value, int step, int line = __builtin_LINE()) {
    host::require(lanes == 0xffffffff, "only whole warps are modelled");
    return host::exchange(value, line)(threadIdx.x % 32 ^ step);
}

inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

// PTX's mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32, with its layout of the matrices over lanes and registers.
inline void multiply_add(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2],
                         int line = __builtin_LINE()) {
    struct Registers {
        __half a[8], b[4];
    } ours;
    std::memcpy(ours.a, a, sizeof a), std::memcpy(ours.b, b, sizeof b);
    const auto lane = host::exchange(ours, line);
    for (int cell = 0; cell < 4; ++cell) {
        const int row = threadIdx.x % 32 / 4 + cell / 2 * 8, column = threadIdx.x % 4 * 2 + cell % 2;
        for (int k = 0; k < 16; ++k)
            sums[cell] += __half2float(lane(row % 8 * 4 + k % 8 / 2).a[k / 8 * 4 + row / 8 * 2 + k % 2]) *
                          __half2float(lane(column * 4 + k % 8 / 2).b[k / 8 * 2 + k % 2]);
    }
}
