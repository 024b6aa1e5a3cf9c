/* A vector of LANES doubles and a handful of operations, for the widest instruction set that
 * the compiler's flags allow. Loads and stores need no alignment.
 *
 *   vec_load_first(p, n)   n doubles, 1 <= n <= LANES, then zeros; reads nothing past them
 *   vec_widen_first(p, n)  the same from n floats
 *   vec_fma(a, b, c)       a * b + c, fused where the processor can
 *   vec_high(a)            the leading 26 bits of each lane, so that two such multiply exactly
 *   vec_rotate(a)          lane i gets lane i + 1, and the last gets the first
 *   vec_transpose(v)       transposes the square v[0], ..., v[LANES - 1] in place
 *
 * A tile of TILE_HEIGHT x 3 vectors, or of TILE_SIDE x TILE_SIDE, fits in the registers with its
 * operands.
 */
#ifndef GDCORE_SIMD_H
#define GDCORE_SIMD_H

#include <string.h>

#define HIGH_BITS (-(1LL << 27))

#if defined(__AVX512F__)

#include <immintrin.h>
#define INSTRUCTION_SET "avx512"
enum { LANES = 8, TILE_HEIGHT = 8, TILE_SIDE = 4 };
typedef __m512d vec;
#define vec_load(p) _mm512_loadu_pd(p)
#define vec_store _mm512_storeu_pd
#define vec_splat _mm512_set1_pd
#define vec_add _mm512_add_pd
#define vec_sub _mm512_sub_pd
#define vec_mul _mm512_mul_pd
#define vec_fma _mm512_fmadd_pd
#define vec_rotate(a) _mm512_permutexvar_pd(_mm512_set_epi64(0, 7, 6, 5, 4, 3, 2, 1), a)
#define vec_high(a) \
    _mm512_castsi512_pd(_mm512_and_epi64(_mm512_castpd_si512(a), _mm512_set1_epi64(HIGH_BITS)))

static inline vec vec_load_first(const void *p, int n) {
    return _mm512_maskz_loadu_pd((__mmask8)((1 << n) - 1), p);
}
static inline vec vec_widen_first(const void *p, int n) {
    if (n == LANES) return _mm512_cvtps_pd(_mm256_loadu_ps((const float *)p));
    return _mm512_cvtps_pd(
        _mm512_castps512_ps256(_mm512_maskz_loadu_ps((__mmask16)((1 << n) - 1), p)));
}
static inline void vec_transpose(vec *v) {
    vec t[8];
    for (int i = 0; i < 8; i += 2) {
        t[i] = _mm512_unpacklo_pd(v[i], v[i + 1]);
        t[i + 1] = _mm512_unpackhi_pd(v[i], v[i + 1]);
    }
    for (int i = 0; i < 2; i++) {
        vec a = _mm512_shuffle_f64x2(t[i], t[i + 2], 0x88);
        vec b = _mm512_shuffle_f64x2(t[i], t[i + 2], 0xdd);
        vec c = _mm512_shuffle_f64x2(t[i + 4], t[i + 6], 0x88);
        vec d = _mm512_shuffle_f64x2(t[i + 4], t[i + 6], 0xdd);
        v[i] = _mm512_shuffle_f64x2(a, c, 0x88);
        v[i + 2] = _mm512_shuffle_f64x2(b, d, 0x88);
        v[i + 4] = _mm512_shuffle_f64x2(a, c, 0xdd);
        v[i + 6] = _mm512_shuffle_f64x2(b, d, 0xdd);
    }
}

#elif defined(__AVX2__) && (defined(__FMA__) || defined(_MSC_VER))

#include <immintrin.h>
#define INSTRUCTION_SET "avx2"
enum { LANES = 4, TILE_HEIGHT = 4, TILE_SIDE = 3 };
typedef __m256d vec;
#define vec_load(p) _mm256_loadu_pd((const double *)(p))
#define vec_store _mm256_storeu_pd
#define vec_splat _mm256_set1_pd
#define vec_add _mm256_add_pd
#define vec_sub _mm256_sub_pd
#define vec_mul _mm256_mul_pd
#define vec_fma _mm256_fmadd_pd
#define vec_rotate(a) _mm256_permute4x64_pd(a, 0x39)
#define vec_high(a) _mm256_and_pd(a, _mm256_castsi256_pd(_mm256_set1_epi64x(HIGH_BITS)))

static inline vec vec_load_first(const void *p, int n) {
    if (n == LANES) return vec_load(p);
    __m256i mask = _mm256_cmpgt_epi64(_mm256_set1_epi64x(n), _mm256_setr_epi64x(0, 1, 2, 3));
    return _mm256_maskload_pd((const double *)p, mask);
}
static inline vec vec_widen_first(const void *p, int n) {
    if (n == LANES) return _mm256_cvtps_pd(_mm_loadu_ps((const float *)p));
    __m128i mask = _mm_cmpgt_epi32(_mm_set1_epi32(n), _mm_setr_epi32(0, 1, 2, 3));
    return _mm256_cvtps_pd(_mm_maskload_ps((const float *)p, mask));
}
static inline void vec_transpose(vec *v) {
    vec a = _mm256_unpacklo_pd(v[0], v[1]), b = _mm256_unpackhi_pd(v[0], v[1]);
    vec c = _mm256_unpacklo_pd(v[2], v[3]), d = _mm256_unpackhi_pd(v[2], v[3]);
    v[0] = _mm256_permute2f128_pd(a, c, 0x20);
    v[1] = _mm256_permute2f128_pd(b, d, 0x20);
    v[2] = _mm256_permute2f128_pd(a, c, 0x31);
    v[3] = _mm256_permute2f128_pd(b, d, 0x31);
}

#else /* two lanes: SSE2, NEON or plain C */

#if defined(__SSE2__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#include <emmintrin.h>
#define INSTRUCTION_SET "sse2"
enum { LANES = 2, TILE_HEIGHT = 4, TILE_SIDE = 3 };
typedef __m128d vec;
#define vec_pair _mm_setr_pd
#define vec_load(p) _mm_loadu_pd((const double *)(p))
#define vec_store _mm_storeu_pd
#define vec_splat _mm_set1_pd
#define vec_add _mm_add_pd
#define vec_sub _mm_sub_pd
#define vec_mul _mm_mul_pd
#define vec_fma(a, b, c) vec_add(vec_mul(a, b), c)
#define vec_high(a) _mm_and_pd(a, _mm_castsi128_pd(_mm_set1_epi64x(HIGH_BITS)))
#define vec_firsts _mm_unpacklo_pd
#define vec_seconds _mm_unpackhi_pd

#elif defined(__aarch64__) || defined(_M_ARM64)
#include <arm_neon.h>
#define INSTRUCTION_SET "neon"
enum { LANES = 2, TILE_HEIGHT = 8, TILE_SIDE = 4 };
typedef float64x2_t vec;
#define vec_pair(a, b) vcombine_f64(vdup_n_f64(a), vdup_n_f64(b))
#define vec_load(p) vreinterpretq_f64_u8(vld1q_u8((const unsigned char *)(p)))
#define vec_store(p, a) vst1q_f64(p, a)
#define vec_splat(x) vdupq_n_f64(x)
#define vec_add(a, b) vaddq_f64(a, b)
#define vec_sub(a, b) vsubq_f64(a, b)
#define vec_mul(a, b) vmulq_f64(a, b)
#define vec_fma(a, b, c) vfmaq_f64(c, a, b)
#define vec_high(a) \
    vreinterpretq_f64_s64(vandq_s64(vreinterpretq_s64_f64(a), vdupq_n_s64(HIGH_BITS)))
#define vec_firsts(a, b) vzip1q_f64(a, b)
#define vec_seconds(a, b) vzip2q_f64(a, b)

#else
#define INSTRUCTION_SET "scalar"
enum { LANES = 2, TILE_HEIGHT = 4, TILE_SIDE = 3 };
typedef struct { double x, y; } vec;
static inline vec vec_pair(double x, double y) { vec v = {x, y}; return v; }
static inline vec vec_load(const void *p) { vec v; memcpy(&v, p, sizeof v); return v; }
static inline void vec_store(double *p, vec v) { memcpy(p, &v, sizeof v); }
static inline vec vec_splat(double x) { return vec_pair(x, x); }
static inline vec vec_add(vec a, vec b) { return vec_pair(a.x + b.x, a.y + b.y); }
static inline vec vec_sub(vec a, vec b) { return vec_pair(a.x - b.x, a.y - b.y); }
static inline vec vec_mul(vec a, vec b) { return vec_pair(a.x * b.x, a.y * b.y); }
static inline vec vec_fma(vec a, vec b, vec c) { return vec_add(vec_mul(a, b), c); }
static inline vec vec_high(vec a) {
    long long bits[2];
    memcpy(bits, &a, sizeof a);
    bits[0] &= HIGH_BITS;
    bits[1] &= HIGH_BITS;
    return vec_load(bits);
}
static inline vec vec_firsts(vec a, vec b) { return vec_pair(a.x, b.x); }
static inline vec vec_seconds(vec a, vec b) { return vec_pair(a.y, b.y); }
#endif

static inline vec vec_load_first(const void *p, int n) {
    double x;
    if (n == LANES) return vec_load(p);
    memcpy(&x, p, sizeof x);
    return vec_pair(x, 0.0);
}
static inline vec vec_widen_first(const void *p, int n) {
    float x, y = 0.0f;
    memcpy(&x, p, sizeof x);
    if (n == LANES) memcpy(&y, (const char *)p + sizeof x, sizeof y);
    return vec_pair((double)x, (double)y);
}
static inline vec vec_rotate(vec a) { return vec_firsts(vec_seconds(a, a), a); }
static inline void vec_transpose(vec *v) {
    vec firsts = vec_firsts(v[0], v[1]);
    v[1] = vec_seconds(v[0], v[1]);
    v[0] = firsts;
}

#endif

/* A hint to bring the line at p into cache. Any address is allowed. */
#if defined(__GNUC__)
#define prefetch(p) __builtin_prefetch(p)
#elif defined(_M_X64) && !defined(_M_ARM64EC)
#define prefetch(p) _mm_prefetch((const char *)(p), _MM_HINT_T0)
#else
#define prefetch(p) ((void)(p))
#endif

#endif
