/* Automata of one byte, a vector at a time: the draws and the moves that all banks share. */
#ifndef TMKIT_CPU_BASE_AUTOMATA_H
#define TMKIT_CPU_BASE_AUTOMATA_H

#include "base/simd.h"

/* Which of 64 states are at least `lowest`. */
INLINE uint64_t states_from(const uint8_t *states, uint8_t lowest) {
    uint64_t bits = 0;
    for (int lane = 0; lane < 64; lane += BYTE_LANES)
        bits |= bits_of(at_most(all_bytes(lowest), *(const bytes *)(states + lane))) << lane;
    return bits;
}

typedef struct {
    uint32_t key_low, multiplier;
    uint8_t highest_hit; /* a literal is hit if its byte is at most this... */
    bool can_hit;        /* ...unless the threshold was 0, which a byte cannot say */
    const uint64_t *literals;
    const uint64_t *shown; /* the literals that it may move, if its example hides any */
} event;

INLINE event make_event(uint64_t key, int64_t forget_chance, const uint64_t *literals) {
    uint32_t threshold = tmkit_hit_threshold(key, forget_chance);
    return (event){(uint32_t)key,  multiplier_of(key), (uint8_t)(threshold - 1),
                   threshold != 0, literals,           NULL};
}

INLINE flags hits(const event *e, uints salts) {
    return at_most((bytes)draw_words(salts, e->key_low, e->multiplier), all_bytes(e->highest_hit));
}

INLINE bytes step_up_to(bytes states, flags rises, bytes top) {
    return choose(rises, smaller(saturating_add(states, all_bytes(1)), top), states);
}

typedef struct {
    bytes up, down, push;
} move_counts;

/* Pushes stop at the boundary, and the sum of all moves saturates once. */
INLINE bytes moved(bytes before, move_counts counts, bytes boundary, bytes top) {
    bytes up = counts.up + smaller(counts.push, saturating_sub(boundary, before));
    /* Only one of the two differences is not zero. */
    bytes after = saturating_sub(saturating_add(before, saturating_sub(up, counts.down)),
                                 saturating_sub(counts.down, up));
    return smaller(after, top);
}

/* The moves of more events than a byte can count. */
typedef struct {
    int32_t net[BYTE_LANES], push[BYTE_LANES];
} wide_counts;

enum { MOST_IN_A_BYTE = 255 };

INLINE void add_counts(wide_counts *sums, move_counts counts) {
    for (int i = 0; i < BYTE_LANES; i++) {
        sums->net[i] += counts.up[i] - counts.down[i];
        sums->push[i] += counts.push[i];
    }
}

static void move_widely(bytes *states, const wide_counts *sums, int32_t boundary, int32_t top) {
    uint8_t *lanes = (uint8_t *)states;
    for (int i = 0; i < BYTE_LANES; i++) {
        int32_t after = lanes[i] + sums->net[i] + MIN(sums->push[i], MAX(0, boundary - lanes[i]));
        lanes[i] = (uint8_t)MAX(0, MIN(after, top));
    }
}

#endif
