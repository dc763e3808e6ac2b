/* One vector type and a dozen primitives, for the instruction set that the including file is
 * compiled for. Arithmetic, shifts and comparisons are the compiler's own vector operators. */
#ifndef UTTER_CPU_VECTOR_H
#define UTTER_CPU_VECTOR_H

#include <string.h>

#include "backends/cpu/kernels/kernels.h"

#define INLINE static inline __attribute__((always_inline))

/* Given a count, Clang unrolls before it inlines, and leaves the sums in memory. But with a
 * sanitizer's checks, whole tiles take it many minutes to compile. */
#if defined(__clang__) && !defined(SANITIZED)
#define UNROLL _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed" /* as at low levels of optimisation */
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#elif defined(__aarch64__)
#define LANES 4
#endif

typedef float vf __attribute__((vector_size(4 * LANES)));
typedef int32_t vi __attribute__((vector_size(4 * LANES)));
typedef uint32_t vu __attribute__((vector_size(4 * LANES)));
typedef int16_t vi16 __attribute__((vector_size(4 * LANES)));
typedef uint16_t vu16 __attribute__((vector_size(4 * LANES)));

/* HAS_BYTE_DOTS: one instruction adds four products of bytes to each lane. On x86 one side is
 * unsigned, and with HAS_SIGNED_DOTS neither is. HAS_MATRIX_DOTS: one instruction multiplies two
 * words of two rows by two words of two outputs, in int8 or bf16. */
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(VNNI_EMULATION)
#define HAS_VNNI 1
#else
#define HAS_VNNI 0
#endif
#ifdef __ARM_FEATURE_DOTPROD
#define HAS_SIGNED_DOTS 1
#else
#define HAS_SIGNED_DOTS 0
#endif
#if defined(__ARM_FEATURE_MATMUL_INT8) && defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
#define HAS_MATRIX_DOTS 1
#else
#define HAS_MATRIX_DOTS 0
#endif
#define HAS_BYTE_DOTS (HAS_VNNI || HAS_SIGNED_DOTS)

/* Without VNNI, x86's dot_q4() takes any unsigned bytes of w, as short int8 needs. */
#define HAS_SHORT_DOTS (LANES >= 8 && !HAS_VNNI)

INLINE vi in_every_lane(word x)
{
    return (vi)(x.bits + (vu){ 0 });
}

/* Each level defines
 *   TILE_VECTORS, TILE_ROWS    the registers that hold a matmul's sums
 *   vfma(a, b, c)              a * b + c, rounded once
 *   vmax, vmin                 which give b if b is NaN
 *   vsqrt                      the square root of each lane
 *   vsum, vtop                 the sum and the largest of the lanes
 *   load_fp16(from)            LANES fp16 numbers, as floats
 *   load_bytes(from)           2 LANES signed bytes, each in half a lane
 *   store_bytes(to, v)         32 lanes, in an array of vectors, as signed bytes
 *   swap_lanes(v, step)        lane i ^ step in each lane i, for a power of two
 *   dot_q16(sums, x, w)        adds the products of both halves of each lane
 *   dot_q4(sums, x, w)         the same for four signed bytes of x and four of w, from 0 to 15 */
#if defined(__AVX512F__)
#include <immintrin.h>

enum { TILE_VECTORS = 2, TILE_ROWS = 12 };
#define vfma _mm512_fmadd_ps
#define vmax _mm512_max_ps
#define vmin _mm512_min_ps
#define vsqrt _mm512_sqrt_ps
#define vsum _mm512_reduce_add_ps
#define vtop _mm512_reduce_max_ps
#define load_fp16(from) _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(from)))
#define load_bytes(from) (vi) _mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)(from)))

INLINE void store_bytes(word *to, const vi *v)
{
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)v[0]));
    _mm_storeu_si128((void *)(to + 4), _mm512_cvtepi32_epi8((__m512i)v[1]));
}

INLINE vf swap_lanes(vf v, int step)
{
    return step == 1   ? _mm512_permute_ps(v, 0xB1)
           : step == 2 ? _mm512_permute_ps(v, 0x4E)
           : step == 4 ? _mm512_shuffle_f32x4(v, v, 0xB1)
                       : _mm512_shuffle_f32x4(v, v, 0x4E);
}

INLINE vi dot_q16(vi sums, vi x, vi w)
{
#ifdef __AVX512VNNI__
    return (vi)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)x, (__m512i)w);
#else
    return sums + (vi)_mm512_madd_epi16((__m512i)x, (__m512i)w);
#endif
}

INLINE vi dot_q4(vi sums, vi x, vi w)
{
#ifdef __AVX512VNNI__
    return (vi)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)w, (__m512i)x);
#else
    return (vi)((vu16)sums + (vu16)_mm512_maddubs_epi16((__m512i)w, (__m512i)x));
#endif
}

#elif defined(__AVX2__)
#include <immintrin.h>

enum { TILE_VECTORS = 2, TILE_ROWS = 6 };
#define vfma _mm256_fmadd_ps
#define vmax _mm256_max_ps
#define vmin _mm256_min_ps
#define vsqrt _mm256_sqrt_ps
#define load_fp16(from) _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from)))
#define load_bytes(from) (vi) _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(from)))

INLINE void store_bytes(word *to, const vi *v)
{
    const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)v[0], (__m256i)v[1]),
                                             _mm256_packs_epi32((__m256i)v[2], (__m256i)v[3]));
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256((void *)to, _mm256_permutevar8x32_epi32(bytes, order));
}

INLINE vf swap_lanes(vf v, int step)
{
    if (step == 1) return (vf)_mm256_shuffle_epi32((__m256i)v, 0xB1);
    if (step == 2) return (vf)_mm256_shuffle_epi32((__m256i)v, 0x4E);
    return _mm256_permute2f128_ps(v, v, 1);
}

INLINE float vsum(vf v)
{
    __m128 x = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    x += _mm_movehl_ps(x, x);
    return x[0] + x[1];
}

INLINE float vtop(vf v)
{
    __m128 x = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    x = _mm_max_ps(x, _mm_movehl_ps(x, x));
    return MAX(x[0], x[1]);
}

#if HAS_VNNI
#ifdef VNNI_EMULATION
#include VNNI_EMULATION /* The tests' versions of the two instructions. */
#else
/* Around the intrinsics, GCC 12 copies each sum to another register and back. */
#define add_products(instruction, sums, a, b)                                                      \
    __asm__("%{vex%} " #instruction " %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b))
#endif

INLINE vi dot_q16(vi sums, vi x, vi w)
{
    add_products(vpdpwssd, sums, x, w);
    return sums;
}

INLINE vi dot_q4(vi sums, vi x, vi w)
{
    add_products(vpdpbusd, sums, w, x);
    return sums;
}
#else
/* The empty statements keep the compiler from regrouping the sums, for which it lacks registers. */
INLINE vi dot_q16(vi sums, vi x, vi w)
{
    sums += (vi)_mm256_madd_epi16((__m256i)x, (__m256i)w);
    __asm__("" : "+x"(sums));
    return sums;
}

INLINE vi dot_q4(vi sums, vi x, vi w)
{
    sums = (vi)((vu16)sums + (vu16)_mm256_maddubs_epi16((__m256i)w, (__m256i)x));
    __asm__("" : "+x"(sums));
    return sums;
}
#endif

#elif defined(__aarch64__)
#include <arm_neon.h>

enum { TILE_VECTORS = 4, TILE_ROWS = 6 };
#define vfma(a, b, c) vfmaq_f32(c, a, b)
#define vmax vmaxq_f32
#define vmin vminq_f32
#define vsqrt vsqrtq_f32
#define vsum vaddvq_f32
#define vtop vmaxvq_f32
#define load_fp16(from) vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8((const void *)(from))))
#define load_bytes(from) (vi) vmovl_s8(vld1_s8((const void *)(from)))

INLINE void store_bytes(word *to, const vi *v)
{
    for (int i = 0; i < BLOCK_VALUES / LANES; i += 2)
        vst1_s8(to[i].bytes, vmovn_s16(vcombine_s16(vmovn_s32(v[i]), vmovn_s32(v[i + 1]))));
}

INLINE vf swap_lanes(vf v, int step)
{
    return step == 1 ? vrev64q_f32(v) : vextq_f32(v, v, 2);
}

/* x is one word in every lane. Splitting w is shared by all the rows of a tile. */
INLINE vi dot_q16(vi sums, vi x, vi w)
{
    const int16x4_t pair = vget_low_s16(vreinterpretq_s16_s32(x));
    return vmlal_lane_s16(vmlal_lane_s16(sums, vmovn_s32(w), pair, 0), vshrn_n_s32(w, 16), pair, 1);
}

INLINE vi dot_q4(vi sums, vi x, vi w)
{
    const vi16 even = vmlal_s8((vi16)sums, vmovn_s16((vi16)w), vmovn_s16((vi16)x));
    return (vi)vmlal_s8(even, vshrn_n_s16((vi16)w, 8), vshrn_n_s16((vi16)x, 8));
}
#endif

/* Adds the products of one word of int8 activations and each word of w. With VNNI, dot_q4() takes
 * any bytes. Arm reads the word from a lane, since a load that fills all lanes takes an arithmetic
 * pipe; the load also covers the next word. */
INLINE vi dot_int8(vi sums, const word *x, vi w)
{
#if HAS_SIGNED_DOTS
    return vdotq_lane_s32(sums, (int8x16_t)w, vld1_s8((const int8_t *)x), 0);
#else
    return dot_q4(sums, w, in_every_lane(*x));
#endif
}

/* The sum of the two signed halves of each lane. */
#define add_halves(v) dot_q16((vi){ 0 }, 0x10001 + (vi){ 0 }, v)

/* Around the eight dot_q4() of a block, these macros add an offset. Without dots of bytes each
 * half of a lane keeps its own sum, which stays below 16 x 127 x 15. */
#if HAS_BYTE_DOTS
#define dot_q4_start(offset) (offset)
#define dot_q4_finish(sums, offset) (sums)
#else
#define dot_q4_start(offset) ((vi){ 0 })
#define dot_q4_finish(sums, offset) dot_q16(offset, 0x10001 + (vi){ 0 }, sums)
#endif

INLINE vf dot_bf16(vf sums, vu x, vu w)
{
#ifdef __AVX512BF16__
    return _mm512_dpbf16_ps(sums, (__m512bh)x, (__m512bh)w);
#else
    sums = vfma((vf)(x << 16), (vf)(w << 16), sums);
    return vfma((vf)(x & 0xFFFF0000), (vf)(w & 0xFFFF0000), sums);
#endif
}

INLINE vf splat(float x)
{
    return x - (vf){ 0 }; /* Unlike adding, subtracting zero changes nothing, so it is free. */
}

INLINE vf load(const void *from)
{
    vf v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(void *to, vf v)
{
    memcpy(to, &v, sizeof v);
}

/* For the end of an array: `left` is how many elements remain, and may be 0 or less. */
INLINE vf load_some(const float *from, ptrdiff_t left, float filler)
{
    if (__builtin_expect(left >= LANES, 1)) return load(from);
    float lanes[LANES];
    for (int i = 0; i < LANES; i++)
        lanes[i] = i < left ? from[i] : filler;
    return load(lanes);
}

INLINE void store_some(float *to, ptrdiff_t left, vf v)
{
    if (__builtin_expect(left >= LANES, 1)) {
        store(to, v);
        return;
    }
    float lanes[LANES];
    store(lanes, v);
    for (int i = 0; i < left; i++)
        to[i] = lanes[i];
}

INLINE vf vabs(vf x)
{
    return (vf)((vu)x & 0x7FFFFFFF);
}

/* The slope is from 0 to 1. */
INLINE vf leaky(vf x, float slope)
{
    if (__builtin_constant_p(slope) && slope == 1) return x;
    return vmax(x * slope, x);
}

#endif
