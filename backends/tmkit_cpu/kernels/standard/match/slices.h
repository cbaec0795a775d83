/* Matching conv clauses while they learn, on a slice of small images. Their patterns are kept. */
#ifndef TMKIT_CPU_STANDARD_MATCH_SLICES_H
#define TMKIT_CPU_STANDARD_MATCH_SLICES_H

#include "base/lanes.h"
#include "sites/images.h"
#include "sites/slices.h"
#include "sites/window.h"
#include "standard/bank.h"
#include "standard/match/pattern.h"

enum { MOST_ABREAST = 10 };
enum { MOST_KEPT = 9 * 16 }; /* tests, in an odd number of cache lines */

typedef struct {
    pattern_reader reader;
    image_slice images;
    brick_layouts bricks;
    /* By cell, the caller's number for a clause. Reading a pattern costs as much as matching it. */
    pattern *patterns; /* without tests if it must be read anew */
    uint32_t *tests;   /* a place in the slice in the lower half, and the literal in the upper */
    int64_t stride;
    uint32_t *by_literal; /* its test */
    uint64_t *of_window;  /* bits by literal: it has one */
} slice_matcher;

static slice_matcher take_slice_matcher(scratch *memory, const tmkit_bank *bank,
                                        const tmkit_geometry *geometry, const uint64_t *counted,
                                        int64_t n_cells) {
    const tmkit_window *w = geometry->window;
    slice_matcher s = {.reader = take_pattern_reader(memory, bank, geometry, counted)};
    s.images = take_image_slice(memory, w, n_cells);
    s.bricks = take_brick_layouts(memory, w, &s.images);
    s.patterns = TAKE(memory, pattern, n_cells);
    if (s.patterns) memset(s.patterns, 0, n_cells * sizeof(pattern));
    s.stride = MIN(MOST_KEPT, ROUND_UP(2 * window_bits(w), 16) + 16);
    s.tests = take_bytes(memory, n_cells, 4 * s.stride);
    s.by_literal = take_bytes(memory, bank->literal_words, 4 * 64);
    s.of_window = TAKE(memory, uint64_t, bank->literal_words);
    if (memory->failed) return s;
    locate_window_bits(w, 1 << s.images.shift, s.reader.table);
    memset(s.by_literal, 0, 4 * 64 * bank->literal_words);
    mark_literals(bank, 0, window_bits(w), NULL, s.of_window);
    for (int64_t i = 0, n_bits = window_bits(w); i < 2 * n_bits; i++) {
        const int64_t literal = i < n_bits ? i : bank->n_features + i - n_bits;
        s.by_literal[literal] = s.reader.table[i] |= (uint32_t)literal << 16;
    }
    return s;
}

INLINE void discard_pattern(slice_matcher *s, int64_t cell) { s->patterns[cell].tests = NULL; }

INLINE void prefetch_pattern(const slice_matcher *s, int64_t cell) {
    __builtin_prefetch(&s->patterns[cell]);
    for (int line = 0; line < 2; line++)
        __builtin_prefetch(s->tests + cell * s->stride + 16 * line);
}

/* A pattern too long to keep is left in `spare`, and is valid until the next call. */
static const pattern *reread_pattern(slice_matcher *s, int64_t cell, int64_t clause,
                                     pattern *spare) {
    *spare = read_pattern(&s->reader, clause);
    if (spare->n_tests + INT_LANES > s->stride) return spare;
    s->patterns[cell] = *spare;
    s->patterns[cell].tests = memcpy(s->tests + cell * s->stride, spare->tests, 4 * spare->n_tests);
    return &s->patterns[cell];
}

INLINE const pattern *pattern_of(slice_matcher *s, int64_t cell, int64_t clause, pattern *spare) {
    return s->patterns[cell].tests ? &s->patterns[cell] : reread_pattern(s, cell, clause, spare);
}

/* An open side's bound is -1, so `lost` must have a word of zeros before it. */
INLINE uint64_t has_lost(const uint64_t *lost, int32_t bound) {
    return lost[bound >> 6] >> (bound & 63) & 1;
}

/* Follow a clause with states of a byte that has only lost literals. False if that leaves its
 * pattern as it was, which a position literal inside the bounds does. */
INLINE bool loosen_pattern(slice_matcher *s, int64_t cell, int64_t clause, const uint64_t *lost) {
    pattern *p = &s->patterns[cell];
    if (!p->tests) return true;
    const uint8_t *automata = automata_of(s->reader.bank, clause);
    const int32_t boundary = s->reader.bank->n_states, n_tests = p->n_tests;
    uint64_t lost_sides = 0;
    for (int side = 2 * HEIGHT; side < 2 * AXES; side++)
        lost_sides |= has_lost(lost, p->bounds[side]) << side;
    if (s->reader.w->position_bits[DEPTH])
        lost_sides |= has_lost(lost, p->bounds[0]) | has_lost(lost, p->bounds[1]) << 1;
    const int32_t count = p->n_tests =
        remove_lost(s->reader.bank, lost, p->tests, n_tests, 1 << 16);
    FOR_EACH_BIT(side, lost_sides) {
        const int64_t first = s->reader.first_of_side[side], outwards = side % 2 ? 1 : -1;
        const int64_t end = side % 2 ? first + s->reader.w->position_bits[side / 2] : first - 1;
        int64_t literal = p->bounds[side];
        while (literal != end && automata[literal] < boundary) literal += outwards;
        set_bound(&s->reader, p, (int)side, literal == end ? -1 : literal);
    }
    return lost_sides || count != n_tests;
}

/* The same for a clause that has only gained literals. `gained` is in whole cache lines. */
INLINE bool tighten_pattern(slice_matcher *s, int64_t cell, const uint64_t *gained) {
    const pattern_reader *r = &s->reader;
    pattern *p = &s->patterns[cell];
    if (!p->tests) return true;
    const int64_t n_words = r->bank->literal_words, n_tests = p->n_tests;
    int64_t count = n_tests;
    for (int64_t first = 0; first < n_words; first += 64)
        FOR_EACH_BIT(i, nonzero_words(gained + first, n_words - first)) {
            const uint64_t tested = gained[first + i] & s->of_window[first + i];
            if (count + __builtin_popcountll(tested) + INT_LANES > s->stride) {
                discard_pattern(s, cell);
                return true;
            }
            const uints *tests = (const uints *)(s->by_literal + 64 * (first + i));
            for (int part = 0; part < 64 / INT_LANES; part++)
                count += store_lanes(p->tests + count, tests[part],
                                     tested >> part * INT_LANES & ((1 << INT_LANES) - 1));
        }
    p->n_tests = (int32_t)count;
    uint64_t tighter = 0;
    int64_t found[2 * AXES];
#pragma GCC unroll 6
    for (int side = 0; side < 2 * AXES; side++) {
        const int64_t first = r->first_of_side[side];
        const int64_t place =
            outermost(gained, first, r->w->position_bits[side / 2], side % 2 == 0);
        found[side] = first + place;
        /* As unsigned, an open upper side is past every literal. */
        tighter |= (uint64_t)((place >= 0) & (side % 2 ? found[side] < (uint32_t)p->bounds[side]
                                                       : found[side] > p->bounds[side]))
                   << side;
    }
    FOR_EACH_BIT(side, tighter) set_bound(r, p, (int)side, found[side]);
    return tighter || count != n_tests;
}

/* `count` bricks, each with registers of its own. The pattern must have a test. */
INLINE uints match_bricks(const uint32_t *corner, const uint16_t *starts, const int count,
                          const pattern *p) {
    const uint32_t *bricks[MOST_ABREAST], *test = p->tests, *end = test + p->n_tests;
    uints alive[MOST_ABREAST], fired = {0};
    for (int i = 0; i < count; i++) {
        bricks[i] = corner + starts[i];
        __asm__("" : "+r"(bricks[i])); /* or the compiler adds them up again for each test */
        alive[i] = load_lanes(bricks[i] + (uint16_t)test[0]);
    }
    for (test += p->n_tests & 1; test < end; test += 2)
        for (int i = 0; i < count; i++)
            alive[i] &= load_lanes(bricks[i] + (uint16_t)test[0]) &
                        load_lanes(bricks[i] + (uint16_t)test[1]);
    for (int i = 0; i < count; i++) fired |= alive[i];
    return fired;
}

/* The images of the slice in which a pattern matches some patch. */
INLINE uint32_t match_pattern_on_slice(slice_matcher *s, const pattern *p) {
    const tmkit_window *w = s->reader.w;
    const int32_t width = p->last[WIDTH] - p->first[WIDTH] + 1,
                  height = p->last[HEIGHT] - p->first[HEIGHT] + 1;
    if (width <= 0 || height <= 0 || p->last[DEPTH] < p->first[DEPTH]) return 0;
    if (!p->n_tests) return UINT32_MAX;
    const brick_layout layout = layout_of(&s->bricks, height, width);
    uints fired = {0};
    for (int64_t z = p->first[DEPTH]; z <= p->last[DEPTH]; z++) {
        const uint32_t *corner =
            s->images.bits +
            ((scanline_start(w, z, p->first[HEIGHT]) + p->first[WIDTH]) << s->images.shift);
        const uint16_t *starts = s->bricks.starts + layout.first;
        for (int64_t left = layout.count; left > 0; left -= MOST_ABREAST, starts += MOST_ABREAST) {
#define SOME(count)                                                                                \
    case count:                                                                                    \
        fired |= match_bricks(corner, starts, count, p);                                           \
        break;
            switch (MIN(left, MOST_ABREAST)) {
                SOME(1) SOME(2) SOME(3) SOME(4) SOME(5) SOME(6) SOME(7) SOME(8) SOME(9) SOME(10)
            }
#undef SOME
        }
    }
    fired &= (uints)((s->bricks.lane_x < width) & (s->bricks.lane_y < height));
    uint32_t images = 0;
    for (int i = 0; i < INT_LANES; i++) images |= fired[i];
    return images;
}

static uint32_t match_slice(slice_matcher *s, int64_t cell, int64_t clause) {
    pattern spare;
    return match_pattern_on_slice(s, pattern_of(s, cell, clause, &spare));
}

#endif
