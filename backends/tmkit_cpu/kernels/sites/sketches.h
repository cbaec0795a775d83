/* A *sketch* of some tiles' planes for one literal: a bit for each byte, set if any of its spots
 * is.
 *
 * A clause cannot match in a tile where the AND of its sketches is empty, and one load of a sketch
 * stands for several planes.
 */
#ifndef TMKIT_CPU_SITES_SKETCHES_H
#define TMKIT_CPU_SITES_SKETCHES_H

#include "base/automata.h"
#include "base/planes.h"

typedef uint64_t sketch __attribute__((vector_size(16), may_alias));

enum { TILE_SKETCH_BYTES = PLANE_BYTES / 8, SKETCHED_TILES = sizeof(sketch) / TILE_SKETCH_BYTES };

/* For a tile that has `place` among those of the sketches. */
static void sketch_tile(const plane *planes, int64_t n_planes, int64_t place, sketch *sketches) {
    for (int64_t i = 0; i < n_planes; i++) {
        const uint64_t bits = bits_of(at_most(all_bytes(1), (bytes)planes[i]));
        memcpy((char *)&sketches[i] + place * TILE_SKETCH_BYTES, &bits, TILE_SKETCH_BYTES);
    }
}

/* Which of 64 sketches have a spot in the tile at `place`. */
INLINE uint64_t sketches_in_tile(const uint16_t *empty_bytes, int64_t place) {
    const uint16_t own = (uint16_t)(((1 << TILE_SKETCH_BYTES) - 1) << place * TILE_SKETCH_BYTES);
    _Alignas(bytes) uint8_t any[64];
    for (int i = 0; i < 64; i++) any[i] = (empty_bytes[i] & own) != own;
    return states_from(any, 1);
}

/* A bit for each byte of a sketch that is 0. */
INLINE uint16_t empty_bytes_of(sketch it) {
#if defined(__x86_64__) && !defined(TMKIT_NO_INTRINSICS)
    return (uint16_t)_mm_movemask_epi8(_mm_cmpeq_epi8((__m128i)it, _mm_setzero_si128()));
#else
    return (uint16_t)bits_of(at_most((bytes)it, all_bytes(0)));
#endif
}

#endif
