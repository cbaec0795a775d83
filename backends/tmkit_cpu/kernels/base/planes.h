/* A *plane* has a bit for each of PLANE_SITES sites, such as whether a literal is true there.
 *
 * That is one vector: 128, 256 or 512 bits. A *tile* is as many sites as a plane has.
 */
#ifndef TMKIT_CPU_BASE_PLANES_H
#define TMKIT_CPU_BASE_PLANES_H

#include "base/simd.h"

enum { PLANE_BYTES = BYTE_LANES, PLANE_SITES = 8 * PLANE_BYTES, PLANE_WORDS = PLANE_BYTES / 8 };

typedef uint64_t plane __attribute__((vector_size(PLANE_BYTES), may_alias));
typedef uint32_t plane_slice __attribute__((may_alias)); /* 32 sites of one */

#define NO_SITES ((plane){0})
#define ALL_SITES (~NO_SITES)

INLINE void add_site(plane *sites, uint64_t site) {
    (*sites)[site / 64] |= UINT64_C(1) << site % 64;
}

INLINE bool has_any_site(plane sites) { return any_bit((bytes)sites); }

INLINE int64_t count_sites(plane sites) {
    int64_t count = 0;
    for (int i = 0; i < PLANE_WORDS; i++) count += __builtin_popcountll(sites[i]);
    return count;
}

/* The site with `rank` others before it, which must exist. */
INLINE int64_t nth_site(plane sites, int64_t rank) {
    int word = 0;
    int64_t before = 0, so_far = 0;
    for (int i = 0; i < PLANE_WORDS - 1; i++) { /* with no branch to guess */
        so_far += __builtin_popcountll(sites[i]);
        word += so_far <= rank;
        before = so_far <= rank ? so_far : before;
    }
    return 64 * word + nth_bit(sites[word], rank - before);
}

/* The site that a key draws from some planes, which must have one. `before` is room for a number
 * for each of their words. */
INLINE uint32_t draw_site(const plane *planes, int64_t n_planes, uint32_t *before, uint64_t key) {
    const uint64_t *words = (const uint64_t *)planes;
    __asm__("" : "+r"(words) : : "memory"); /* a load is cheaper than taking a lane out */
    uint32_t count = 0, word = UINT32_MAX;
    for (int64_t first = 0; first < n_planes * PLANE_WORDS; first += PLANE_WORDS)
        for (int i = 0; i < PLANE_WORDS; i++)
            before[first + i] = count, count += __builtin_popcountll(words[first + i]);
    const uint32_t rank = (uint32_t)tmkit_below(key, count);
    for (int64_t first = 0; first < n_planes * PLANE_WORDS; first += PLANE_WORDS)
        for (int i = 0; i < PLANE_WORDS; i++) word += before[first + i] <= rank;
    return 64 * word + nth_bit(words[word], rank - before[word]);
}

/* The first `count` sites, or all if there are fewer. */
INLINE plane first_sites(uint64_t count) {
    plane word;
    for (int i = 0; i < PLANE_WORDS; i++) word[i] = i;
    const uint64_t part = (UINT64_C(1) << count % 64) - 1;
    return (plane)(word < count / 64) | ((plane)(word == count / 64) & part);
}

/* Transpose a 64 x 64 bit matrix in every lane at once, by swapping ever smaller squares. */
static void transpose(plane *rows) {
    uint64_t mask = UINT64_C(0xFFFFFFFF);
    for (int size = 32; size; size /= 2, mask ^= mask << size)
        for (plane *square = rows; square < rows + 64; square += 2 * size)
            for (plane *it = square; it < square + size; it++) {
                const plane upper = it[0], lower = it[size];
                const plane difference = (upper >> size ^ lower) & mask;
                it[0] = upper ^ difference << size;
                it[size] = lower ^ difference;
            }
}

#endif
