/* Active literals: what an example offers to an output's ring, and which of them it finds false.
 * The rings change only when a commit's clauses are done, so the order of those does not matter. */
#ifndef TMKIT_CPU_SPARSE_ACTIVE_H
#define TMKIT_CPU_SPARSE_ACTIVE_H

#include "base/dropout.h"
#include "sites/sparse_index.h"
#include "sparse/bank.h"

enum { CANDIDATES_AT_A_TIME = 32 }; /* false literals, in a search of many lists */

/* One example teaching one output. */
typedef struct {
    const int32_t *features; /* of the example, ascending */
    int64_t n_features, output;
    row_index index;
    int64_t place;
    bit_filter filter; /* of its features */
    bool filter_is_exact;
    /* Those of its features that every clause reinforced so far stores. -1 before the first. */
    int32_t *held;
    int64_t n_held;
    /* The ring's literals that are false on it, by list. -1 until Type II needs them. */
    int32_t *false_literals[2];
    uint32_t *false_rows[2]; /* for each, the rows of the index that it is false on */
    int64_t n_false[2];
} sparse_lesson;

static sparse_lesson *take_sparse_lessons(scratch *memory, const sparse_bank *bank, int64_t count) {
    const int64_t ring = bank->n_active + CANDIDATES_AT_A_TIME; /* searches read past the last */
    const int64_t each = bank->capacity + 1 + 4 * ring;
    sparse_lesson *lessons = TAKE(memory, sparse_lesson, count);
    int32_t *room = take_bytes(memory, count, 4 * each);
    for (int64_t i = 0; !memory->failed && i < count; i++, room += each) {
        lessons[i].filter_is_exact = bank->n_features <= FILTER_BITS;
        lessons[i].held = room;
        for (int negated = 0; negated < 2; negated++) {
            lessons[i].false_literals[negated] = room + bank->capacity + 1 + 2 * negated * ring;
            lessons[i].false_rows[negated] = (uint32_t *)lessons[i].false_literals[negated] + ring;
        }
    }
    return lessons;
}

INLINE void fill_filter(bit_filter *filter, const int32_t *features, int64_t count) {
    *filter = (bit_filter){{0}};
    for (const uint32_t *f = (const uint32_t *)features, *end = f + count; f < end; f++)
        filter->bits[*f % FILTER_BITS / 32] |= UINT32_C(1) << *f % 32;
}

INLINE void open_sparse_lesson(sparse_lesson *it, sparse_rows data, int64_t row, int64_t output,
                               row_index index, int64_t place) {
    it->features = data.features + data.starts[row];
    it->n_features = data.starts[row + 1] - data.starts[row];
    it->output = output;
    it->index = index;
    it->place = place;
    it->n_held = it->n_false[0] = -1;
    fill_filter(&it->filter, it->features, it->n_features);
}

/* Which of the `asked` among `count` features the example has. The filter rules most out. */
INLINE uint64_t present_bits(const sparse_lesson *it, const int32_t *features, int64_t count,
                             uint64_t asked) {
    uint64_t maybe = 0, present = 0;
    for (int64_t i = 0; i < count; i += INT_LANES)
        maybe |= (uint64_t)filter_lanes(&it->filter, features + i) << i;
    if (it->filter_is_exact) return maybe;
    FOR_EACH_BIT(bit, maybe & asked)
        present |= (uint64_t)(rows_with(&it->index, features[bit]) >> it->place & 1) << bit;
    return present;
}

/* For a clause that gets Type Ia, before it moves. Soon nothing is left, and this is free. */
static void reduce_held(const sparse_bank *bank, int64_t clause, sparse_lesson *it) {
    const int64_t first = first_slot(bank, clause, 0);
    const int32_t *candidates = it->n_held < 0 ? it->features : it->held;
    const int64_t count = it->n_held < 0 ? it->n_features : it->n_held;
    const int64_t reach = reach_of(bank, clause, 0);
    tidy_list(bank, first, reach);
    it->n_held = 0;
    for (int64_t i = 0; i < count; i++) {
        const int32_t feature = it->held[it->n_held] = candidates[i];
        it->n_held += holds(bank->features + first, reach, feature);
    }
}

/* Join what two threads found for their clauses. */
static void merge_held(sparse_lesson *it, const sparse_lesson *other) {
    if (other->n_held < 0) return;
    if (it->n_held < 0) {
        memcpy(it->held, other->held, 4 * (it->n_held = other->n_held));
        return;
    }
    int64_t n_both = 0;
    for (int64_t i = 0, j = 0; i < it->n_held && j < other->n_held;) {
        const int32_t own = it->held[i], theirs = other->held[j];
        if (own == theirs) it->held[n_both++] = own;
        i += own <= theirs;
        j += own >= theirs;
    }
    it->n_held = n_both;
}

/* The example's features that some reinforced clause lacks. */
static void offer_features(const sparse_bank *bank, const sparse_lesson *it, bool dynamic) {
    int32_t *ring = bank->rings + it->output * bank->ring_slots;
    int32_t cursor = bank->cursors[it->output];
    for (int64_t i = 0, passed = 0; it->n_held >= 0 && i < it->n_features; i++) {
        if (!dynamic && ring[cursor] != FREE_SLOT) break;
        if (passed < it->n_held && it->held[passed] == it->features[i]) {
            passed++;
        } else if (!holds(ring, bank->n_active, it->features[i])) {
            ring[cursor] = it->features[i];
            cursor = cursor + 1 < bank->n_active ? cursor + 1 : 0;
        }
    }
    bank->cursors[it->output] = cursor;
}

INLINE void list_false_literals(const sparse_bank *bank, sparse_lesson *it,
                                const literal_dropout *dropout) {
    const int32_t *ring = bank->rings + it->output * bank->ring_slots;
    const row_index index = it->index;
    int64_t n_plain = 0, n_negated = 0;
    for (int64_t slot = 0, end = bank->n_active; slot < end; slot++) {
        const int32_t feature = ring[slot];
        if (feature == FREE_SLOT) continue;
        const uint32_t rows = rows_with(&index, feature);
        const int64_t negated = rows >> it->place & 1;
        const bool counts = !is_dropped(dropout, negated * bank->n_features + feature);
        it->false_literals[0][n_plain] = it->false_literals[1][n_negated] = feature;
        it->false_rows[0][n_plain] = ~rows, it->false_rows[1][n_negated] = rows;
        n_plain += counts & !negated, n_negated += counts & negated;
    }
    it->n_false[0] = n_plain, it->n_false[1] = n_negated;
}

#endif
