// What NVRTC gives every kernel without being asked, and the headers that CuPy adds to each.
#define _GLIBCXX_BITS_SPECFUN_H  // C++'s special functions would double the time of each build.
#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <string.h>
#include <type_traits>
#include <utility>

#define __align__(n) __attribute__((aligned(n)))
#define __builtin_assume(condition)
#define __constant__
#define __device__
#define __forceinline__ inline
#define __global__
#define __host__
#define __launch_bounds__(...)
#define __noinline__
#define __restrict__
#define __shared__ static

struct dim3 { unsigned x, y, z; };
const int warpSize = 32;

extern "C" {
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
extern char dynamic_shared_memory[];
extern int current_thread;
void wait_for_warp();
void wait_for_block();
}

// Barriers and exchanges within a warp

inline void __syncthreads() { wait_for_block(); }
inline void __syncwarp(unsigned = 0) { wait_for_warp(); }
inline void __threadfence() {}
inline int own_lane() { return current_thread % warpSize; }

template <class T> T from_lane(T value, int lane, bool exists = true) {
    alignas(32) static char lanes[warpSize * sizeof(T)];
    ((T*)lanes)[own_lane()] = value;
    wait_for_warp();
    const T found = exists ? ((T*)lanes)[lane] : value;
    wait_for_warp();
    return found;
}
template <class T> T __shfl_up_sync(unsigned, T x, int by, int width = warpSize) {
    return from_lane(x, own_lane() - by, own_lane() % width >= by);
}
template <class T> T __shfl_down_sync(unsigned, T x, int by, int width = warpSize) {
    return from_lane(x, own_lane() + by, own_lane() % width + by < width);
}
template <class T> T __shfl_xor_sync(unsigned, T x, int mask, int = warpSize) {
    return from_lane(x, own_lane() ^ mask);
}
template <class T> T __shfl_sync(unsigned, T x, int lane, int width = warpSize) {
    return from_lane(x, own_lane() / width * width + lane % width);
}
inline int __any_sync(unsigned, int vote) {
    static int any;
    any |= vote;
    wait_for_warp();
    const int found = any;
    wait_for_warp();
    any = 0;
    wait_for_warp();
    return found;
}

// Bits

template <class To, class From> To bit_cast(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline double __longlong_as_double(long long x) { return bit_cast<double>(x); }
inline long long __double_as_longlong(double x) { return bit_cast<long long>(x); }
inline float __int_as_float(int x) { return bit_cast<float>(x); }
inline int __float_as_int(float x) { return bit_cast<int>(x); }
template <class T> T __ldg(const T* at) { return *at; }

// Atomics, which need no lock while one thread runs at a time

#define DEFINE_ATOMICS(T) \
    inline T atomicExch(T* at, T x) { const T old = *at; *at = x; return old; } \
    inline T atomicAdd(T* at, T x) { return atomicExch(at, *at + x); } \
    inline T atomicSub(T* at, T x) { return atomicExch(at, *at - x); } \
    inline T atomicCAS(T* at, T expected, T x) { return atomicExch(at, *at == expected ? x : *at); }
DEFINE_ATOMICS(int) DEFINE_ATOMICS(unsigned) DEFINE_ATOMICS(unsigned long long)
DEFINE_ATOMICS(float) DEFINE_ATOMICS(double)

#define DEFINE_EXTREMES(T) \
    inline T min(T a, T b) { return a < b ? a : b; } \
    inline T max(T a, T b) { return a > b ? a : b; } \
    inline T atomicMin(T* at, T x) { const T old = *at; *at = min(old, x); return old; } \
    inline T atomicMax(T* at, T x) { const T old = *at; *at = max(old, x); return old; }
DEFINE_EXTREMES(int) DEFINE_EXTREMES(long) DEFINE_EXTREMES(long long)
DEFINE_EXTREMES(unsigned) DEFINE_EXTREMES(unsigned long) DEFINE_EXTREMES(unsigned long long)

// The part of CUDA's mathematics that C lacks

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
template <class A, class B> using Mixed = std::enable_if_t<
    std::is_arithmetic_v<A> && std::is_arithmetic_v<B> && !std::is_same_v<A, B>,
    std::common_type_t<A, B, int>>;
template <class A, class B, class C = Mixed<A, B>> C min(A a, B b) { return min(C(a), C(b)); }
template <class A, class B, class C = Mixed<A, B>> C max(A a, B b) { return max(C(a), C(b)); }

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline double sinpi(double x) { return sin(M_PI * x); }
inline double cospi(double x) { return cos(M_PI * x); }
inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }

// These are SciPy's, through a callback.
extern "C" { extern double (*special_function)(const char*, double); }
#define FROM_SCIPY(name, scipy_name) \
    inline double name(double x) { return special_function(scipy_name, x); } \
    inline float name##f(float x) { return name(x); }
FROM_SCIPY(erfcx, "erfcx") FROM_SCIPY(erfinv, "erfinv") FROM_SCIPY(erfcinv, "erfcinv")
FROM_SCIPY(normcdf, "ndtr") FROM_SCIPY(normcdfinv, "ndtri")
FROM_SCIPY(cyl_bessel_i0, "i0") FROM_SCIPY(cyl_bessel_i1, "i1")

#include <cupy/complex.cuh>
#include <cupy/carray.cuh>
#include <cupy/atomics.cuh>
#include <cupy/math_constants.h>

#define EXPORTED extern "C" __attribute__((externally_visible))

// A launch gives a pointer to each argument.
template <class... Parameters, size_t... Places>
void call_with(void (*kernel)(Parameters...), void** given, std::index_sequence<Places...>) {
    kernel(*static_cast<Parameters*>(given[Places])...);
}
template <class... Parameters> void call_with(void (*kernel)(Parameters...), void** given) {
    call_with(kernel, given, std::index_sequence_for<Parameters...>());
}
