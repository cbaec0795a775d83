/* Wide rows as planes, a *band* of their words at a time, so that a band is used while in cache. */
#ifndef TMKIT_CPU_SITES_WIDE_ROWS_H
#define TMKIT_CPU_SITES_WIDE_ROWS_H

#include "base/planes.h"
#include "base/shuffles.h"

enum { BAND_WORDS = 64 };

INLINE void transpose_words(plane *square) {
    for (int size = PLANE_WORDS; size > 1; size /= 2) {
        plane zipped[PLANE_WORDS];
        for (int i = 0; i < PLANE_WORDS; i++)
            zipped[i] = zip_words(square[i / 2], square[i / 2 + PLANE_WORDS / 2], i % 2);
        for (int i = 0; i < PLANE_WORDS; i++) square[i] = zipped[i];
    }
}

/* Three of the six rounds of `transpose`, in registers, for eight rows that are `apart` apart. */
INLINE void swap_squares(plane *rows, const int apart) {
    plane eight[8];
    for (int i = 0; i < 8; i++) eight[i] = rows[i * apart];
#pragma GCC unroll 3
    for (int step = 4; step; step /= 2) {
        const int size = step * apart;
        const uint64_t mask = UINT64_MAX / ((UINT64_C(1) << size) + 1);
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            if (i & step) continue;
            const plane upper = eight[i], lower = eight[i + step];
#if LEVEL == LEVEL_AVX512 /* where each of these blends is one instruction */
            eight[i] = upper ^ ((upper ^ lower << size) & ~mask);
            eight[i + step] = lower ^ ((lower ^ upper >> size) & mask);
#else
            const plane difference = (upper >> size ^ lower) & mask;
            eight[i] = upper ^ difference << size;
            eight[i + step] = lower ^ difference;
#endif
        }
    }
    for (int i = 0; i < 8; i++) rows[i * apart] = eight[i];
}

INLINE void transpose_in_registers(plane *square) {
    for (int i = 0; i < 8; i++) swap_squares(square + i, 8);
    for (int i = 0; i < 8; i++) swap_squares(square + 8 * i, 1);
}

/* The planes that `plane_rows` gives for the words from `first` up to `end`, which is at least
 * PLANE_WORDS, but with no negations. `rows` has PLANE_SITES rows. */
static void plane_band(const uint64_t *const *rows, int64_t first, int64_t end, plane *planes) {
    for (int64_t i = 0; i < 64; i++)
        for (int64_t next = first; next < end; next += PLANE_WORDS) {
            const int64_t word = MIN(next, end - PLANE_WORDS);
            plane square[PLANE_WORDS];
            for (int lane = 0; lane < PLANE_WORDS; lane++) {
                __builtin_prefetch(rows[64 * lane + (i + 1) % 64] + word, 0, 2);
                memcpy(&square[lane], rows[64 * lane + i] + word, sizeof(plane));
            }
            transpose_words(square);
            for (int lane = 0; lane < PLANE_WORDS; lane++)
                planes[64 * (word + lane) + i] = square[lane];
        }
    for (plane *square = planes + 64 * MIN(first, end - PLANE_WORDS); square < planes + 64 * end;
         square += 64)
        transpose_in_registers(square);
}

#endif
