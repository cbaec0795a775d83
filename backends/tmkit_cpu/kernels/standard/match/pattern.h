/* A conv clause as a *pattern*: the window bits that it tests, and the region that its position
 * literals leave. Matching then skips those literals, and the patches outside the region. */
#ifndef TMKIT_CPU_STANDARD_MATCH_PATTERN_H
#define TMKIT_CPU_STANDARD_MATCH_PATTERN_H

#include "sites/rows.h"
#include "sites/window.h"
#include "standard/bank.h"
#include "standard/match/codes.h"

typedef struct {
    uint32_t *tests; /* by the reader's table, padded to TEST_GROUP with the table's last entry */
    int32_t n_tests;
    int32_t first[AXES], last[AXES];
    int32_t bounds[2 * AXES]; /* the tightest position literal on each side, or -1 */
} pattern;

enum { TEST_GROUP = 4 };

typedef struct {
    const tmkit_bank *bank;
    const tmkit_window *w;
    const uint64_t *counted; /* the literals that are not dropped */
    int64_t n_window_bits;
    int64_t first_of_side[2 * AXES]; /* by axis: its position literals, and then their negations */
    bool ones_are_rare;              /* tests that are likely to fail go first */
    /* What to list for a window bit, then for its negation, and last for a test that passes. */
    uint32_t *table;
    uint64_t *included;
    uint32_t *tests;
} pattern_reader;

static pattern_reader take_pattern_reader(scratch *memory, const tmkit_bank *bank,
                                          const tmkit_geometry *geometry, const uint64_t *counted) {
    const tmkit_window *w = geometry->window;
    pattern_reader r = {bank, w, counted, .n_window_bits = window_bits(w)};
    for (int64_t axis = 0, feature = r.n_window_bits; axis < AXES; axis++) {
        r.first_of_side[2 * axis] = feature;
        r.first_of_side[2 * axis + 1] = bank->n_features + feature;
        feature += w->position_bits[axis];
    }
    r.table = TAKE(memory, uint32_t, 2 * r.n_window_bits + 65);
    r.included = TAKE(memory, uint64_t, bank->literal_words + 1);
    if (r.included) r.included[bank->literal_words] = 0;
    r.tests = TAKE(memory, uint32_t, 2 * r.n_window_bits + 2 * LIST_GROUP);
    if (r.table) memset(r.table, 0, 4 * (2 * r.n_window_bits + 65));
    r.ones_are_rare = ones_are_rare(geometry, CEIL_DIV(image_bits(w), 64));
    return r;
}

INLINE uint32_t *list_tests(const pattern_reader *r, bool negated, uint32_t *out) {
    const int64_t n_bits = r->n_window_bits, first = negated ? r->bank->n_features : 0;
    for (int64_t done = 0; done < n_bits; done += 64) {
        const uint32_t *table = r->table + negated * n_bits + done;
        out = list_codes(table, read_bits(r->included, first + done, MIN(64, n_bits - done)), out);
    }
    return out;
}

/* The highest or lowest of `count` literals in a bit set, counted from `first`; or -1. */
INLINE int64_t outermost(const uint64_t *literals, int64_t first, int64_t count, bool highest) {
    int64_t found = -1;
    for (int64_t done = 0; done < count; done += 64) {
        uint64_t bits = read_bits(literals, first + done, MIN(64, count - done));
        int64_t place = done + (highest ? 63 - __builtin_clzll(bits | 1) : lowest_bit(bits));
        int64_t take = -(int64_t)((bits != 0) & (highest | (found < 0)));
        found = (place & take) | (found & ~take);
    }
    return found;
}

/* Make a position literal the tightest on its side, or with -1 leave that side open. */
INLINE void set_bound(const pattern_reader *r, pattern *p, int side, int64_t literal) {
    const int axis = side / 2;
    const int64_t threshold =
        literal < 0 ? side % 2 * r->w->grid[axis]
                    : position_threshold(r->w, axis, literal - r->first_of_side[side]);
    p->bounds[side] = (int32_t)literal;
    if (side % 2) p->last[axis] = (int32_t)threshold - 1;
    else p->first[axis] = (int32_t)threshold;
}

INLINE void read_included(const pattern_reader *r, int64_t clause) {
    const tmkit_bank *bank = r->bank;
    const uint8_t *automata = automata_of(bank, clause);
    const uint64_t *counted = r->counted;
    uint64_t *restrict included = r->included;
    if (bank->state_bytes == 1)
        for (int64_t word = 0, end = bank->literal_words, lowest = bank->n_states; word < end;
             word++)
            included[word] = states_from(automata + 64 * word, (uint8_t)lowest) & counted[word];
    else
        for (int64_t word = 0; word < bank->literal_words; word++)
            included[word] = included_bits(bank, automata, word) & counted[word];
}

/* Take the literals in the bit set `lost` out of a list, and count those that stay. An entry over
 * `scale` is its literal. The list is aligned, and has room for whole pairs of vectors. */
INLINE int32_t remove_lost(const tmkit_bank *bank, const uint64_t *lost, uint32_t *list,
                           int64_t size, const uint32_t scale) {
    int32_t count = 0;
    if (LEVEL == LEVEL_BASELINE || bank->n_literals > FILTER_BITS) {
        for (int64_t i = 0; i < size; i++) count += !bit_at(lost, (list[count] = list[i]) / scale);
        return count;
    }
    for (int64_t i = 0; i < size; i += 2 * INT_LANES) { /* so that most lists take as long */
        const uints entries[2] = {((uints *)(list + i))[0], ((uints *)(list + i))[1]};
        const uint64_t real = (UINT64_C(1) << MIN(size - i, 2 * INT_LANES)) - 1;
        uint32_t kept[2];
        for (int half = 0; half < 2; half++) {
            const uints literals = entries[half] / scale;
            kept[half] = real >> half * INT_LANES & ((1 << INT_LANES) - 1) &
                         ~filter_lanes((const bit_filter *)lost, (int32_t *)&literals);
        }
        for (int half = 0; half < 2; half++)
            count += store_lanes(list + count, entries[half], kept[half]);
    }
    return count;
}

/* The tests are valid until the reader's next use. */
INLINE pattern read_pattern(const pattern_reader *r, int64_t clause) {
    const tmkit_window *w = r->w;
    read_included(r, clause);
    pattern p = {.tests = r->tests};
    uint32_t *end = list_tests(r, r->ones_are_rare, list_tests(r, !r->ones_are_rare, p.tests));
    for (int i = 0; i < TEST_GROUP; i++) end[i] = r->table[2 * r->n_window_bits];
    p.n_tests = (int32_t)(end - p.tests);

    for (int side = 0; side < 2 * AXES; side++) {
        const int64_t first = r->first_of_side[side], count = w->position_bits[side / 2];
        const int64_t found = outermost(r->included, first, count, side % 2 == 0);
        set_bound(r, &p, side, found < 0 ? -1 : first + found);
    }
    return p;
}

#endif
