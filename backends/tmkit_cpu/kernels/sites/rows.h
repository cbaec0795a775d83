/* Rows of packed bits, transposed into a plane for each literal. */
#ifndef TMKIT_CPU_SITES_ROWS_H
#define TMKIT_CPU_SITES_ROWS_H

#include "base/planes.h"
#include "base/scratch.h"

/* A guess from the first rows. */
static bool ones_are_rare(const tmkit_geometry *geometry, int64_t row_words) {
    int64_t n_words = MIN(1024, geometry->n_examples * row_words), ones = 0;
    for (int64_t word = 0; word < n_words; word++)
        ones += __builtin_popcountll(geometry->bits[word]);
    return ones <= 32 * n_words;
}

static plane *take_planes(scratch *memory, int64_t n_bits) {
    return TAKE(memory, plane, MAX(2 * n_bits + 1, ROUND_UP(n_bits, 64)));
}

/* The planes of up to PLANE_SITES rows of `n_bits` that lie `pitch` words apart: the rows listed
 * in `rows`, or else the first ones. Their negations follow, and then a plane of all ones. */
static void plane_rows(const uint64_t *bits, int64_t pitch, const int64_t *rows, int64_t n_sites,
                       int64_t n_bits, plane *planes) {
    const int64_t n_words = CEIL_DIV(n_bits, 64);
    if (n_sites < 64) memset(planes, 0, 64 * n_words * sizeof(plane));
    /* A whole plane at a time: one row's words go 4 KB apart, and would evict each other. */
    for (int64_t i = 0; i < MIN(64, n_sites); i++) {
        const uint64_t *source[PLANE_WORDS];
        plane real;
        for (int lane = 0; lane < PLANE_WORDS; lane++) {
            const int64_t site = 64 * lane + i < n_sites ? 64 * lane + i : 0;
            source[lane] = bits + (rows ? rows[site] : site) * pitch;
            real[lane] = -(uint64_t)(64 * lane + i < n_sites);
            if (rows && site + 4 < n_sites) {
                const uint64_t *later = bits + rows[site + 4] * pitch;
                for (int64_t word = 0; word < MIN(n_words + 7, 32); word += 8)
                    __builtin_prefetch(later + MIN(word, n_words - 1));
            }
        }
        for (int64_t word = 0; word < n_words; word++) {
            plane lanes;
            for (int lane = 0; lane < PLANE_WORDS; lane++) lanes[lane] = source[lane][word];
            planes[64 * word + i] = lanes & real;
        }
    }
    for (int64_t word = 0; word < n_words; word++) transpose(planes + 64 * word);
    for (int64_t bit = 0; bit < n_bits; bit++) planes[n_bits + bit] = ~planes[bit];
    planes[2 * n_bits] = ALL_SITES;
}

#endif
