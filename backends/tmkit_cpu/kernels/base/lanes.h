/* Vectors of numbers: the lanes' own, and looking them up in a table of bits. */
#ifndef TMKIT_CPU_BASE_LANES_H
#define TMKIT_CPU_BASE_LANES_H

#include "base/simd.h"

INLINE uints lane_numbers(void) {
    uints numbers;
    for (int i = 0; i < INT_LANES; i++) numbers[i] = i;
    return numbers;
}

INLINE uint32_t nonzero_lanes(uints lanes) {
#if LEVEL == LEVEL_AVX512
    return _mm512_test_epi32_mask((__m512i)lanes, (__m512i)lanes);
#else
    return sign_bits(lanes != 0);
#endif
}

/* Which of the first 64 of `count` words are not 0. They are aligned, and padded with zeros. */
INLINE uint64_t nonzero_words(const uint64_t *words, int64_t count) {
    uint64_t found = 0;
    for (int64_t i = 0; i < MIN(64, count); i += INT_LANES / 2) {
#if LEVEL == LEVEL_AVX512
        const __m512i some = *(const __m512i *)(words + i);
        found |= (uint64_t)_mm512_test_epi64_mask(some, some) << i;
#elif LEVEL == LEVEL_AVX2
        const __m256i none = _mm256_cmpeq_epi64(*(const __m256i *)(words + i), (__m256i){0});
        found |= (uint64_t)(_mm256_movemask_pd((__m256d)none) ^ 15) << i;
#else
        found |= (uint64_t)((words[i] != 0) + 2 * (words[i + 1] != 0)) << i;
#endif
    }
    return found;
}

enum { LOOKUPS = 32, TABLE_WORDS = 16 };

/* For each of LOOKUPS numbers, all ones if the table has that bit. The table is aligned and padded
 * to a multiple of TABLE_WORDS. Numbers past `n_words` must lie in it too, and find anything. */
INLINE void look_up_bits(const uint64_t *table, UNUSED int64_t n_words, const uint16_t *numbers,
                         ushorts *found) {
#if LEVEL == LEVEL_AVX512
    if (n_words <= 16 * TABLE_WORDS) {
        const ushorts all = *(const ushorts *)numbers;
        const __m512i place = (__m512i)(all >> 4), *part = (const __m512i *)table;
        __m512i near = _mm512_permutex2var_epi16(part[0], place, part[1]);
        ushorts first = {0};
        for (int64_t word = TABLE_WORDS; word < n_words; word += TABLE_WORDS) {
            part += 2, first += 4 * TABLE_WORDS;
            near = _mm512_mask_mov_epi16(near, _mm512_cmpge_epu16_mask(place, (__m512i)first),
                                         _mm512_permutex2var_epi16(part[0], place, part[1]));
        }
        *found = (ushorts)_mm512_srai_epi16(_mm512_sllv_epi16(near, (__m512i)(~all & 15)), 15);
        return;
    }
#elif LEVEL == LEVEL_AVX2
    if (n_words <= 32) { /* so that a byte can number the table's */
        const ushorts low = ((const ushorts *)numbers)[0], high = ((const ushorts *)numbers)[1];
        bytes place = (bytes)_mm256_packus_epi16((__m256i)(low >> 3), (__m256i)(high >> 3));
        bytes near = {0};
        /* A shuffle gives 0 where the top bit is set, which the sum does past 15. */
        for (int64_t word = 0; word < n_words; word += 2, place -= 16)
            near |= (bytes)_mm256_shuffle_epi8(
                _mm256_broadcastsi128_si256(*(const __m128i *)(table + word)),
                (__m256i)saturating_add(place, all_bytes(0x70)));
        const bytes bit = (bytes)_mm256_shuffle_epi8(
            _mm256_set1_epi64x(INT64_MIN | 0x40201008040201),
            _mm256_packus_epi16((__m256i)(low & 7), (__m256i)(high & 7)));
        const __m256i set = (__m256i)((near & bit) == bit);
        found[0] = (ushorts)_mm256_unpacklo_epi8(set, set);
        found[1] = (ushorts)_mm256_unpackhi_epi8(set, set);
        return;
    }
#endif
    _Alignas(ushorts) uint16_t each[LOOKUPS];
    for (int i = 0; i < LOOKUPS; i++) {
        uint64_t near = table[numbers[i] / 64] >> numbers[i] % 64;
        __asm__("" : "+r"(near)); /* or the compiler makes slow gathers */
        each[i] = (uint16_t)near;
    }
    for (int i = 0; i < LOOKUPS / SHORT_LANES; i++) found[i] = -(((ushorts *)each)[i] & 1);
}

#endif
