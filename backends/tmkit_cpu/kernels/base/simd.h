/* The vector operations that the kernels are written in: all that differs between levels. */
#ifndef TMKIT_CPU_BASE_SIMD_H
#define TMKIT_CPU_BASE_SIMD_H

#include "base/common.h"
#include "base/levels.h"

#ifndef LEVEL
#define LEVEL LEVEL_BASELINE
#endif

#if LEVEL != LEVEL_BASELINE
#include <immintrin.h>
#elif defined(__x86_64__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define BYTE_LANES (16 << LEVEL)
#define SHORT_LANES (BYTE_LANES / 2)
#define INT_LANES (BYTE_LANES / 4)

/* Pointers to these must be aligned to the vector's size. */
typedef uint8_t bytes __attribute__((vector_size(BYTE_LANES), may_alias));
typedef uint16_t ushorts __attribute__((vector_size(BYTE_LANES), may_alias));
typedef uint32_t uints __attribute__((vector_size(BYTE_LANES), may_alias));
typedef int32_t ints __attribute__((vector_size(BYTE_LANES), may_alias));

INLINE bytes all_bytes(uint8_t value) { return (bytes){0} + value; }

/* `flags` hold a truth value for each byte lane, and support &, | and ~. */
#if LEVEL == LEVEL_AVX512

typedef __mmask64 flags;
#define V(x) ((__m512i)(x))
INLINE flags flags_of(uint64_t bits) { return bits; }
INLINE uint64_t bits_of(flags f) { return f; }
INLINE flags at_most(bytes a, bytes b) { return _mm512_cmple_epu8_mask(V(a), V(b)); }
INLINE flags equal_where(flags f, bytes a, bytes b) {
    return _mm512_mask_cmpeq_epi8_mask(f, V(a), V(b));
}
INLINE bytes smaller(bytes a, bytes b) { return (bytes)_mm512_min_epu8(V(a), V(b)); }
INLINE bytes saturating_add(bytes a, bytes b) { return (bytes)_mm512_adds_epu8(V(a), V(b)); }
INLINE bytes saturating_sub(bytes a, bytes b) { return (bytes)_mm512_subs_epu8(V(a), V(b)); }
INLINE bytes choose(flags f, bytes yes, bytes no) {
    return (bytes)_mm512_mask_blend_epi8(f, V(no), V(yes));
}
INLINE bytes step_up(bytes a, flags f) {
    return (bytes)_mm512_mask_add_epi8(V(a), f, V(a), V(all_bytes(1)));
}
INLINE bytes step_down(bytes a, flags f) {
    return (bytes)_mm512_mask_subs_epu8(V(a), f, V(a), V(all_bytes(1)));
}
INLINE uint32_t sign_bits(ints a) { return _mm512_movepi32_mask(V(a)); }

#else

typedef uint8_t flags __attribute__((vector_size(BYTE_LANES)));

#if LEVEL == LEVEL_AVX2
#define V(x) ((__m256i)(x))
/* Byte lane i gets byte i / 8 of `bits`. */
INLINE bytes spread(uint64_t bits) {
    const int64_t each = 0x0101010101010101;
    __m256i source = _mm256_setr_epi64x(0, each, 2 * each, 3 * each);
    return (bytes)_mm256_shuffle_epi8(_mm256_set1_epi32((int32_t)bits), source);
}
INLINE uint64_t bits_of(flags f) { return (uint32_t)_mm256_movemask_epi8(V(f)); }
INLINE bytes smaller(bytes a, bytes b) { return (bytes)_mm256_min_epu8(V(a), V(b)); }
INLINE bytes saturating_add(bytes a, bytes b) { return (bytes)_mm256_adds_epu8(V(a), V(b)); }
INLINE bytes saturating_sub(bytes a, bytes b) { return (bytes)_mm256_subs_epu8(V(a), V(b)); }
INLINE uint32_t sign_bits(ints a) { return _mm256_movemask_ps((__m256)a); }

#elif defined(__x86_64__) && !defined(TMKIT_NO_INTRINSICS)
#define V(x) ((__m128i)(x))
INLINE bytes spread(uint64_t bits) {
    __m128i twice =
        _mm_unpacklo_epi8(_mm_cvtsi32_si128((int32_t)bits), _mm_cvtsi32_si128((int32_t)bits));
    return (bytes)_mm_shuffle_epi32(_mm_unpacklo_epi16(twice, twice), 0x50);
}
INLINE uint64_t bits_of(flags f) { return (uint32_t)_mm_movemask_epi8(V(f)); }
INLINE bytes smaller(bytes a, bytes b) { return (bytes)_mm_min_epu8(V(a), V(b)); }
INLINE bytes saturating_add(bytes a, bytes b) { return (bytes)_mm_adds_epu8(V(a), V(b)); }
INLINE bytes saturating_sub(bytes a, bytes b) { return (bytes)_mm_subs_epu8(V(a), V(b)); }
INLINE uint32_t sign_bits(ints a) { return _mm_movemask_ps((__m128)a); }

#elif defined(__aarch64__) && !defined(TMKIT_NO_INTRINSICS)
#define V(x) ((uint8x16_t)(x))
INLINE bytes spread(uint64_t bits) {
    return (bytes)vcombine_u8(vdup_n_u8(bits), vdup_n_u8(bits >> 8));
}
INLINE uint64_t bits_of(flags f) {
    uint8x16_t places = V(f & (bytes)vdupq_n_u64(UINT64_C(0x8040201008040201)));
    return vaddvq_u16((uint16x8_t)vzip1q_u8(places, vextq_u8(places, places, 8)));
}
INLINE bytes smaller(bytes a, bytes b) { return (bytes)vminq_u8(V(a), V(b)); }
INLINE bytes saturating_add(bytes a, bytes b) { return (bytes)vqaddq_u8(V(a), V(b)); }
INLINE bytes saturating_sub(bytes a, bytes b) { return (bytes)vqsubq_u8(V(a), V(b)); }
INLINE uint32_t sign_bits(ints a) {
    return vaddvq_u32((uint32x4_t)((a >> 31) & (ints){1, 2, 4, 8}));
}

#else
INLINE bytes spread(uint64_t bits) {
    bytes result;
    for (int i = 0; i < BYTE_LANES; i++) result[i] = (uint8_t)(bits >> (i & 8));
    return result;
}
INLINE uint64_t bits_of(flags f) {
    uint64_t bits = 0;
    for (int i = 0; i < BYTE_LANES; i++) bits |= (uint64_t)(f[i] & 1) << i;
    return bits;
}
INLINE bytes smaller(bytes a, bytes b) { return b ^ ((a ^ b) & (bytes)(a < b)); }
INLINE bytes saturating_add(bytes a, bytes b) { return a + smaller(b, ~a); }
INLINE bytes saturating_sub(bytes a, bytes b) { return a - smaller(a, b); }
INLINE uint32_t sign_bits(ints a) {
    return (a[0] < 0) | (a[1] < 0) << 1 | (a[2] < 0) << 2 | (a[3] < 0) << 3;
}
#endif

INLINE flags flags_of(uint64_t bits) {
    typedef uint64_t octets __attribute__((vector_size(BYTE_LANES)));
    bytes place = (bytes)((octets){0} + UINT64_C(0x8040201008040201));
    return (flags)((spread(bits) & place) == place);
}
INLINE flags at_most(bytes a, bytes b) { return (flags)(smaller(a, b) == a); }
INLINE flags equal_where(flags f, bytes a, bytes b) { return f & (flags)(a == b); }
INLINE bytes choose(flags f, bytes yes, bytes no) { return no ^ ((yes ^ no) & f); }
INLINE bytes step_up(bytes a, flags f) { return a - f; }
INLINE bytes step_down(bytes a, flags f) { return saturating_sub(a, f & 1); }

#endif
#undef V

INLINE bool any_bit(bytes a) {
#if LEVEL == LEVEL_AVX512
    return _mm512_test_epi64_mask((__m512i)a, (__m512i)a);
#elif LEVEL == LEVEL_AVX2
    return !_mm256_testz_si256((__m256i)a, (__m256i)a);
#else
    typedef uint64_t halves __attribute__((vector_size(16)));
    return ((halves)a)[0] | ((halves)a)[1];
#endif
}

/* All ones in lane i if bit i is set. */
INLINE ints lanes_of(uint32_t bits) {
#if LEVEL == LEVEL_AVX512
    return (ints)_mm512_movm_epi32((__mmask16)bits);
#elif LEVEL == LEVEL_AVX2
    return ((uints){1, 2, 4, 8, 16, 32, 64, 128} & bits) != 0;
#else
    return ((uints){1, 2, 4, 8} & bits) != 0;
#endif
}

INLINE uint32_t equal_bits(ints a, int32_t value) {
#if LEVEL == LEVEL_AVX512
    return _mm512_cmpeq_epi32_mask((__m512i)a, _mm512_set1_epi32(value));
#else
    return sign_bits(a == value);
#endif
}

/* The upper halves of the products. */
INLINE ushorts multiply_high(ushorts a, ushorts b) {
#if LEVEL == LEVEL_AVX512
    return (ushorts)_mm512_mulhi_epu16((__m512i)a, (__m512i)b);
#elif LEVEL == LEVEL_AVX2
    return (ushorts)_mm256_mulhi_epu16((__m256i)a, (__m256i)b);
#else
    for (int i = 0; i < SHORT_LANES; i++) a[i] = (uint16_t)((uint32_t)a[i] * b[i] >> 16);
    return a;
#endif
}

/* A bit for each number modulo FILTER_BITS. */
enum { FILTER_BITS = 1024 };
typedef struct {
    uint32_t bits[FILTER_BITS / 32];
} bit_filter;

/* The lanes whose numbers have their bit set. With AVX-512 the filter fits in two registers. */
INLINE uint32_t filter_lanes(const bit_filter *filter, const int32_t *numbers) {
    const uints all = *(const uints *)numbers;
#if LEVEL == LEVEL_AVX512
    const uints found =
        (uints)_mm512_permutex2var_epi32(_mm512_loadu_si512(filter->bits), (__m512i)(all >> 5),
                                         _mm512_loadu_si512(filter->bits + 16));
    return sign_bits((ints)(found << (~all & 31)));
#elif LEVEL == LEVEL_AVX2
    __m256 parts[4]; /* many processors take longer over a gather */
    for (int i = 0; i < 4; i++)
        parts[i] = _mm256_permutevar8x32_ps(_mm256_loadu_ps((const float *)filter->bits + 8 * i),
                                            (__m256i)(all >> 5));
    const __m256 odd = (__m256)(all << 23), upper = (__m256)(all << 22);
    const uints found = (uints)_mm256_blendv_ps(_mm256_blendv_ps(parts[0], parts[1], odd),
                                                _mm256_blendv_ps(parts[2], parts[3], odd), upper);
    return sign_bits((ints)(found << (~all & 31)));
#else
    uint32_t bits = 0;
    for (int i = 0; i < INT_LANES; i++)
        bits |= (filter->bits[all[i] % FILTER_BITS / 32] >> all[i] % 32 & 1) << i;
    return bits;
#endif
}

/* 64 if there is none. */
INLINE int lowest_bit(uint64_t bits) {
#if LEVEL == LEVEL_BASELINE
    return bits ? __builtin_ctzll(bits) : 64;
#else
    return (int)_tzcnt_u64(bits);
#endif
}

/* The place of the set bit that has `rank` others below it. */
INLINE int nth_bit(uint64_t bits, int64_t rank) {
#if LEVEL == LEVEL_BASELINE
    while (rank--) bits &= bits - 1;
    return __builtin_ctzll(bits);
#else
    return __builtin_ctzll(_pdep_u64(UINT64_C(1) << rank, bits));
#endif
}

/* The bits of `bits` that `mask` has set, side by side. */
INLINE uint64_t gather_bits(uint64_t bits, uint64_t mask) {
#if LEVEL == LEVEL_BASELINE
    uint64_t gathered = 0;
    for (int place = 0; mask; mask &= mask - 1)
        gathered |= (uint64_t)!!(bits & mask & -mask) << place++;
    return gathered;
#else
    return _pext_u64(bits, mask);
#endif
}

/* tmkit_word for a vector of salts, with the key's halves split beforehand. */
INLINE uints draw_words(uints salts, uint32_t key_low, uint32_t multiplier) {
    uints product = (salts ^ key_low) * multiplier;
    return product ^ product >> 16;
}

INLINE uint32_t multiplier_of(uint64_t key) { return (uint32_t)(key >> 32) | 1; }

INLINE int32_t sum_lanes(ints lanes) {
    int32_t sum = 0;
    for (int i = 0; i < INT_LANES; i++) sum += lanes[i];
    return sum;
}

#if LEVEL == LEVEL_AVX2
/* By byte: the places of its set bits, a byte each. */
#define AT(b, i) ((uint64_t)((b) >> i & 1) * i << 8 * __builtin_popcount((b) & ((1 << i) - 1)))
#define ONE(b) (AT(b, 1) | AT(b, 2) | AT(b, 3) | AT(b, 4) | AT(b, 5) | AT(b, 6) | AT(b, 7))
#define FOUR(m, b, step) m(b), m(b + step), m(b + 2 * step), m(b + 3 * step)
#define SIXTEEN(b) FOUR(ONE, b, 1), FOUR(ONE, b + 4, 1), FOUR(ONE, b + 8, 1), FOUR(ONE, b + 12, 1)
#define QUARTER(b) SIXTEEN(b), SIXTEEN(b + 16), SIXTEEN(b + 32), SIXTEEN(b + 48)
static const uint64_t SET_BITS[256] = {QUARTER(0), QUARTER(64), QUARTER(128), QUARTER(192)};
#undef AT
#undef ONE
#undef FOUR
#undef SIXTEEN
#undef QUARTER
#endif

/* Write the lanes whose bits are set one after another, and count them. A whole vector must fit. */
INLINE int store_lanes(uint32_t *out, uints lanes, uint32_t bits) {
    int count = 0;
#if LEVEL == LEVEL_AVX512
    _mm512_storeu_si512(out, _mm512_maskz_compress_epi32((__mmask16)bits, (__m512i)lanes));
    count = __builtin_popcount(bits);
#elif LEVEL == LEVEL_AVX2
    const __m256i order = _mm256_cvtepu8_epi32(_mm_loadl_epi64((__m128i *)&SET_BITS[bits]));
    _mm256_storeu_si256((__m256i *)out, _mm256_permutevar8x32_epi32((__m256i)lanes, order));
    count = __builtin_popcount(bits);
#else
    for (int i = 0; i < INT_LANES; i++) out[count] = lanes[i], count += bits >> i & 1;
#endif
    return count;
}

#endif
