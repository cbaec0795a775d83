/* Vector operations that work across lanes: shuffles, sums, searches and lists. */
#ifndef TMKIT_CPU_BASE_SHUFFLES_H
#define TMKIT_CPU_BASE_SHUFFLES_H

#include "base/planes.h"

/* The words of the lower halves of a and b in turn, or those of the upper halves. */
INLINE plane zip_words(plane a, plane b, const bool upper) {
#if LEVEL == LEVEL_AVX512
    const plane places = (plane){0, 8, 1, 9, 2, 10, 3, 11} + 4 * upper;
    return (plane)_mm512_permutex2var_epi64((__m512i)a, (__m512i)places, (__m512i)b);
#elif LEVEL == LEVEL_AVX2
    const __m256i even = _mm256_unpacklo_epi64((__m256i)a, (__m256i)b);
    const __m256i odd = _mm256_unpackhi_epi64((__m256i)a, (__m256i)b);
    return (plane)(upper ? _mm256_permute2x128_si256(even, odd, 0x31)
                         : _mm256_permute2x128_si256(even, odd, 0x20));
#else
    return (plane){a[upper], b[upper]};
#endif
}

/* For each byte, `worth` times the number of its set bits. */
INLINE bytes count_bits(plane a, const uint8_t worth) {
#if LEVEL == LEVEL_BASELINE
    a -= a >> 1 & UINT64_C(0x5555555555555555);
    a = (a & UINT64_C(0x3333333333333333)) + (a >> 2 & UINT64_C(0x3333333333333333));
    return (bytes)(((a + (a >> 4)) & UINT64_C(0x0F0F0F0F0F0F0F0F)) * worth);
#else
    const __m128i of_nibble =
        _mm_set_epi64x(0x0403030203020201 * worth, 0x0302020102010100 * worth);
#if LEVEL == LEVEL_AVX512
#define LOOK_UP(b) ((bytes)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(of_nibble), (__m512i)(b)))
#else
#define LOOK_UP(b)                                                                                 \
    ((bytes)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(of_nibble), (__m256i)(b)))
#endif
    return LOOK_UP((bytes)a & 15) + LOOK_UP((bytes)(a >> 4) & 15);
#undef LOOK_UP
#endif
}

/* For each word, the sum of its bytes. */
INLINE plane sum_bytes(bytes a) {
#if LEVEL == LEVEL_AVX512
    return (plane)_mm512_sad_epu8((__m512i)a, _mm512_setzero_si512());
#elif LEVEL == LEVEL_AVX2
    return (plane)_mm256_sad_epu8((__m256i)a, _mm256_setzero_si256());
#else
    plane sums = (plane)(((ushorts)a & 0xFF) + ((ushorts)a >> 8));
    sums += sums >> 32;
    return (sums + (sums >> 16)) & 0xFFFF;
#endif
}

INLINE int64_t sum_words(plane a) {
#if LEVEL == LEVEL_AVX512
    return _mm512_reduce_add_epi64((__m512i)a);
#else
    uint64_t sum = 0;
    for (int i = 0; i < PLANE_WORDS; i++) sum += a[i];
    return (int64_t)sum;
#endif
}

/* The lowest byte of word i is the OR of all the bytes of vector i. */
INLINE plane or_of_bytes(const plane *vectors) {
    plane some[PLANE_WORDS];
    for (int i = 0; i < PLANE_WORDS; i++) some[i] = vectors[i];
#pragma GCC unroll 3
    for (int half = PLANE_WORDS / 2; half; half /= 2)
        for (int i = 0; i < half; i++)
            some[i] = zip_words(some[i], some[i + half], false) |
                      zip_words(some[i], some[i + half], true);
    for (int bits = 32; bits >= 8; bits /= 2) some[0] |= some[0] >> bits;
    return some[0] & 0xFF;
}

/* Bit i says that none of `count` vectors has the value i of four. */
INLINE uint32_t lacking_of_four(const ints *vectors, int64_t count, const int32_t *values) {
    uint32_t lacking = 0;
#if LEVEL == LEVEL_AVX512
    __mmask16 differ[4] = {0xFFFF, 0xFFFF, 0xFFFF, 0xFFFF};
    for (const ints *end = vectors + count; vectors < end; vectors++)
        for (int i = 0; i < 4; i++)
            differ[i] = _mm512_mask_cmpneq_epi32_mask(differ[i], (__m512i)*vectors,
                                                      _mm512_set1_epi32(values[i]));
    const uint64_t all = _mm512_kunpackd(_mm512_kunpackw(differ[3], differ[2]),
                                         _mm512_kunpackw(differ[1], differ[0]));
    /* Only a field of all ones carries into its top bit and has that set already. */
    const uint64_t tops = UINT64_C(0x8000800080008000);
    lacking = (uint32_t)gather_bits(((all & ~tops) + (tops >> 15)) & all, tops);
#else
    ints equal[4] = {0};
    for (const ints *end = vectors + count; vectors < end; vectors++)
        for (int i = 0; i < 4; i++) equal[i] |= *vectors == values[i];
    for (int i = 0; i < 4; i++) lacking |= (uint32_t)!sign_bits(equal[i]) << i;
#endif
    return lacking;
}

/* Four vectors of numbers as a vector of their lowest bytes, one of their second bytes, and so on.
 */
INLINE void split_bytes(const uints *numbers, bytes *split) {
#if LEVEL == LEVEL_BASELINE
    uint8_t all[4][BYTE_LANES];
    for (int i = 0; i < BYTE_LANES; i++)
        for (int byte = 0; byte < 4; byte++)
            all[byte][i] = ((const uint8_t *)numbers)[4 * i + byte];
    memcpy(split, all, sizeof all);
#else
    const __m128i by_byte = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
#if LEVEL == LEVEL_AVX512
    const __m512i lower =
        _mm512_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28, 1, 5, 9, 13, 17, 21, 25, 29);
    const __m512i upper = _mm512_add_epi32(lower, _mm512_set1_epi32(2));
    __m512i v[4];
    for (int i = 0; i < 4; i++)
        v[i] = _mm512_shuffle_epi8((__m512i)numbers[i], _mm512_broadcast_i32x4(by_byte));
    for (int pair = 0; pair < 2; pair++) {
        const __m512i a = _mm512_permutex2var_epi32(v[0], pair ? upper : lower, v[1]);
        const __m512i b = _mm512_permutex2var_epi32(v[2], pair ? upper : lower, v[3]);
        split[2 * pair] = (bytes)_mm512_shuffle_i64x2(a, b, 0x44);
        split[2 * pair + 1] = (bytes)_mm512_shuffle_i64x2(a, b, 0xEE);
    }
#else
    const __m256i in_order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    __m256i v[4];
    for (int i = 0; i < 4; i++)
        v[i] = _mm256_shuffle_epi8((__m256i)numbers[i], _mm256_broadcastsi128_si256(by_byte));
    for (int pair = 0; pair < 2; pair++) {
        const __m256i a =
            pair ? _mm256_unpackhi_epi32(v[0], v[1]) : _mm256_unpacklo_epi32(v[0], v[1]);
        const __m256i b =
            pair ? _mm256_unpackhi_epi32(v[2], v[3]) : _mm256_unpacklo_epi32(v[2], v[3]);
        split[2 * pair] = (bytes)_mm256_permutevar8x32_epi32(_mm256_unpacklo_epi64(a, b), in_order);
        split[2 * pair + 1] =
            (bytes)_mm256_permutevar8x32_epi32(_mm256_unpackhi_epi64(a, b), in_order);
    }
#endif
#endif
}

/* All ones in lane i if byte i is 0. */
INLINE ints zero_lanes(const uint8_t *some) {
#if LEVEL == LEVEL_AVX512
    return ((ints)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)some)) - 1) >> 31;
#elif LEVEL == LEVEL_AVX2
    return (ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)some)) == 0;
#else
    return (ints){some[0], some[1], some[2], some[3]} == 0;
#endif
}

/* The lanes that have the one bit of `place`. */
INLINE flags has_place(bytes a, bytes place) {
#if LEVEL == LEVEL_AVX512
    return _mm512_test_epi8_mask((__m512i)a, (__m512i)place);
#else
    return (flags)((a & place) == place);
#endif
}

/* The upper halves of the products: each lane's share of `bound`. */
INLINE uints scale_words(uints words, uint32_t bound) {
#if LEVEL == LEVEL_BASELINE
    for (int i = 0; i < INT_LANES; i++) words[i] = (uint32_t)((uint64_t)words[i] * bound >> 32);
    return words;
#else
    const plane even = (plane)words, odd = even >> 32, bounds = NO_SITES + bound;
#if LEVEL == LEVEL_AVX512
#define PRODUCTS(a) ((plane)_mm512_mul_epu32((__m512i)(a), (__m512i)bounds))
#else
#define PRODUCTS(a) ((plane)_mm256_mul_epu32((__m256i)(a), (__m256i)bounds))
#endif
    return (uints)(PRODUCTS(even) >> 32 | (PRODUCTS(odd) & UINT64_C(0xFFFFFFFF00000000)));
#undef PRODUCTS
#endif
}

/* List `first` plus the place of each set bit, and return the list's new end. They go four at a
 * time, writing past the last, so that the loop's length is predictable. */
INLINE uint32_t *list_few_bits(uint32_t *out, uint32_t first, uint64_t bits) {
    uint32_t *end = out + __builtin_popcountll(bits);
    do {
        for (int i = 0; i < 4; i++, bits &= bits - 1) *out++ = first + (uint32_t)lowest_bit(bits);
    } while (bits);
    return end;
}

/* The same in a fixed time. It writes up to a vector past the last. */
INLINE uint32_t *list_many_bits(uint32_t *out, uint32_t first, uint64_t bits) {
#if LEVEL == LEVEL_BASELINE
    FOR_EACH_BIT(bit, bits) *out++ = first + (uint32_t)bit;
#else
    uints places;
    for (int i = 0; i < INT_LANES; i++) places[i] = i;
    places += first;
    for (int lane = 0; lane < 64; lane += INT_LANES, places += INT_LANES)
        out += store_lanes(out, places, bits >> lane & ((1 << INT_LANES) - 1));
#endif
    return out;
}

#endif
