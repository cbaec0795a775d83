/* Matching conv clauses while they learn, on a slice of small images. Their patterns are kept. */
#ifndef TMKIT_CPU_STANDARD_MATCH_SLICES_H
#define TMKIT_CPU_STANDARD_MATCH_SLICES_H

#include "sites/images.h"
#include "sites/slices.h"
#include "sites/window.h"
#include "standard/bank.h"
#include "standard/match/pattern.h"
#include "standard/moves.h"

enum { MOST_ABREAST = LEVEL == LEVEL_BASELINE ? 5 : 10 };

typedef struct {
    pattern_reader reader;
    image_slice images;
    /* By cell, the caller's number for a clause. Reading a pattern costs as much as matching it. */
    pattern *patterns; /* without tests if it must be read anew */
    uint32_t *tests;   /* an input bit in the lower half, and the literal in the upper */
    int8_t *sides;     /* by literal: the side that it bounds, or -1 for a window bit */
} slice_matcher;

static slice_matcher take_slice_matcher(scratch *memory, const tmkit_bank *bank,
                                        const tmkit_geometry *geometry, const uint64_t *counted,
                                        int64_t n_cells) {
    const tmkit_window *w = geometry->window;
    slice_matcher s = {.reader = take_pattern_reader(memory, bank, geometry, counted)};
    s.images = take_image_slice(memory, w);
    s.patterns = TAKE(memory, pattern, n_cells);
    if (s.patterns) memset(s.patterns, 0, n_cells * sizeof(pattern));
    s.tests = take_bytes(memory, n_cells, 4 * bank->list_capacity);
    s.sides = TAKE(memory, int8_t, bank->n_literals);
    if (memory->failed) return s;
    locate_window_bits(w, 1, s.reader.table);
    for (int64_t bit = 0, n_bits = s.reader.n_window_bits; bit < n_bits; bit++) {
        s.reader.table[bit] |= (uint32_t)bit << 16;
        s.reader.table[n_bits + bit] |= (uint32_t)(bank->n_features + bit) << 16;
    }
    memset(s.sides, -1, bank->n_literals);
    for (int side = 0; side < 2 * AXES; side++)
        memset(s.sides + s.reader.first_of_side[side], side, w->position_bits[side / 2]);
    return s;
}

INLINE void discard_pattern(slice_matcher *s, int64_t cell) { s->patterns[cell].tests = NULL; }

INLINE void prefetch_pattern(const slice_matcher *s, int64_t cell) {
    __builtin_prefetch(&s->patterns[cell]);
    for (int line = 0; line < 2; line++)
        __builtin_prefetch(s->tests + cell * s->reader.bank->list_capacity + 16 * line);
}

/* A pattern too long to keep is left in `spare`, and is valid until the next call. */
static const pattern *reread_pattern(slice_matcher *s, int64_t cell, int64_t clause,
                                     pattern *spare) {
    const int64_t capacity = s->reader.bank->list_capacity;
    *spare = read_pattern(&s->reader, clause);
    if (spare->n_tests >= capacity) return spare;
    s->patterns[cell] = *spare;
    s->patterns[cell].tests =
        memcpy(s->tests + cell * capacity, spare->tests, 4 * (spare->n_tests + 1));
    return &s->patterns[cell];
}

INLINE const pattern *pattern_of(slice_matcher *s, int64_t cell, int64_t clause, pattern *spare) {
    return s->patterns[cell].tests ? &s->patterns[cell] : reread_pattern(s, cell, clause, spare);
}

/* Tests are read in pairs. */
INLINE void end_tests(const slice_matcher *s, pattern *p, int32_t count) {
    p->n_tests = count;
    p->tests[count] = s->reader.table[2 * s->reader.n_window_bits];
}

/* Follow a clause with states of a byte that has only lost literals. False if that leaves its
 * pattern as it was, which a position literal inside the bounds does. */
INLINE bool loosen_pattern(slice_matcher *s, int64_t cell, int64_t clause) {
    pattern *p = &s->patterns[cell];
    if (!p->tests) return true;
    const uint8_t *automata = automata_of(s->reader.bank, clause);
    const int32_t boundary = s->reader.bank->n_states, n_tests = p->n_tests;
    uint64_t lost_sides = 0;
    for (int side = 0; side < 2 * AXES; side++)
        lost_sides |= ((p->bounds[side] >= 0) & (automata[MAX(0, p->bounds[side])] < boundary))
                      << side;
    int32_t count = 0;
    for (uint32_t *tests = p->tests, *test = tests; test < tests + n_tests; test++) {
        const uint32_t kept = tests[count] = *test;
        count += automata[kept >> 16] >= boundary;
    }
    end_tests(s, p, count);
    FOR_EACH_BIT(side, lost_sides) {
        const int64_t first = s->reader.first_of_side[side], outwards = side % 2 ? 1 : -1;
        const int64_t end = side % 2 ? first + s->reader.w->position_bits[side / 2] : first - 1;
        int64_t literal = p->bounds[side];
        while (literal != end && automata[literal] < boundary) literal += outwards;
        set_bound(&s->reader, p, (int)side, literal == end ? -1 : literal);
    }
    return lost_sides || count != n_tests;
}

/* The same for a clause that has only gained literals. */
INLINE bool tighten_pattern(slice_matcher *s, int64_t cell, const crossing *crossings,
                            int64_t n_crossings) {
    const pattern_reader *r = &s->reader;
    const int64_t n_features = r->bank->n_features;
    pattern *p = &s->patterns[cell];
    if (!p->tests) return true;
    int32_t count = p->n_tests;
    bool bounded = false;
    for (const crossing *it = crossings; it < crossings + n_crossings; it++)
        FOR_EACH_BIT(bit, it->gained) {
            const int64_t literal = 64 * it->word + bit;
            const int side = s->sides[literal];
            if (side >= 0) {
                /* As unsigned, an open upper side is past every literal. */
                if (side % 2 ? literal < (uint32_t)p->bounds[side] : literal > p->bounds[side])
                    set_bound(r, p, side, literal), bounded = true;
            } else if (count + 1 < r->bank->list_capacity) {
                p->tests[count++] =
                    r->table[literal - (literal >= n_features) * (n_features - r->n_window_bits)];
            } else {
                discard_pattern(s, cell);
                return true;
            }
        }
    const bool differs = bounded || count != p->n_tests;
    end_tests(s, p, count);
    return differs;
}

/* `height` scanlines of a region that starts at `corner`, each with a register of its own. */
INLINE void match_scanlines(const uint32_t *corner, int64_t pitch, const int height, int64_t width,
                            const pattern *p, slice_run *fired) {
    const slice_run lanes = {0, 1, 2, 3, 4, 5, 6, 7};
    const uint32_t *first = p->tests, *end = first + p->n_tests;
    for (int64_t x = 0; x < width; x += RUN) {
        slice_run alive[MOST_ABREAST];
        const uint32_t *scanlines[MOST_ABREAST];
        for (int i = 0; i < height; i++) {
            alive[i] = (slice_run)(lanes < (uint32_t)(width - x));
            scanlines[i] = corner + x + i * pitch;
            __asm__("" : "+r"(scanlines[i])); /* or the compiler adds them up again for each test */
        }
        for (const uint32_t *test = first; test < end; test += 2)
            for (int i = 0; i < height; i++)
                alive[i] &= *(const slice_run *)(scanlines[i] + (uint16_t)test[0]) &
                            *(const slice_run *)(scanlines[i] + (uint16_t)test[1]);
        for (int i = 0; i < height; i++) *fired |= alive[i];
    }
}

/* The images of the slice in which a pattern matches some patch. */
INLINE uint32_t match_pattern_on_slice(const slice_matcher *s, const pattern *p) {
    const tmkit_window *w = s->reader.w;
    const int64_t pitch = scanline_start(w, 0, 1), width = p->last[WIDTH] - p->first[WIDTH] + 1;
    slice_run fired = {0};
    for (int64_t z = p->first[DEPTH]; z <= p->last[DEPTH]; z++)
        for (int64_t y = p->first[HEIGHT]; y <= p->last[HEIGHT]; y += MOST_ABREAST) {
            const uint32_t *corner = s->images.bits + scanline_start(w, z, y) + p->first[WIDTH];
#define SCAN(height)                                                                               \
    case height:                                                                                   \
        if (height <= MOST_ABREAST) match_scanlines(corner, pitch, height, width, p, &fired);      \
        break;
            switch (MIN(p->last[HEIGHT] - y + 1, MOST_ABREAST)) {
                SCAN(1) SCAN(2) SCAN(3) SCAN(4) SCAN(5) SCAN(6) SCAN(7) SCAN(8) SCAN(9) SCAN(10)
            }
#undef SCAN
        }
    uint32_t images = 0;
    for (int i = 0; i < RUN; i++) images |= fired[i];
    return images;
}

static uint32_t match_slice(slice_matcher *s, int64_t cell, int64_t clause) {
    pattern spare;
    return match_pattern_on_slice(s, pattern_of(s, cell, clause, &spare));
}

#endif
