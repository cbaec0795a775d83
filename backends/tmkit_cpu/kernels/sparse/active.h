/* Active literals: what an example offers to an output's ring, and what Type II takes from it.
 * The rings change only when a commit's clauses are done, so the order of those does not matter. */
#ifndef TMKIT_CPU_SPARSE_ACTIVE_H
#define TMKIT_CPU_SPARSE_ACTIVE_H

#include "base/dropout.h"
#include "sites/sparse_index.h"
#include "sparse/bank.h"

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
    int64_t n_false[2];
} sparse_lesson;

static sparse_lesson *take_sparse_lessons(scratch *memory, const sparse_bank *bank, int64_t count) {
    const int64_t each = bank->capacity + 2 * bank->n_active + 3; /* appending writes one ahead */
    sparse_lesson *lessons = TAKE(memory, sparse_lesson, count);
    int32_t *room = take_bytes(memory, count, 4 * each);
    for (int64_t i = 0; !memory->failed && i < count; i++, room += each) {
        lessons[i].filter_is_exact = bank->n_features <= FILTER_BITS;
        lessons[i].held = room;
        lessons[i].false_literals[0] = room + bank->capacity + 1;
        lessons[i].false_literals[1] = lessons[i].false_literals[0] + bank->n_active + 1;
    }
    return lessons;
}

INLINE void open_sparse_lesson(sparse_lesson *it, sparse_rows data, int64_t row, int64_t output,
                               row_index index, int64_t place) {
    it->features = data.features + data.starts[row];
    it->n_features = data.starts[row + 1] - data.starts[row];
    it->output = output;
    it->index = index;
    it->place = place;
    it->n_held = it->n_false[0] = -1;
    it->filter = (bit_filter){{0}};
    for (const int32_t *f = it->features; f < it->features + it->n_features; f++)
        it->filter.bits[*f % FILTER_BITS / 32] |= UINT32_C(1) << *f % 32;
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
    tidy_list(bank, first);
    it->n_held = 0;
    for (int64_t i = 0; i < count; i++) {
        const int32_t feature = it->held[it->n_held] = candidates[i];
        it->n_held += holds(bank->features + first, bank->capacity, feature);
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

static void list_false_literals(const sparse_bank *bank, sparse_lesson *it,
                                const literal_dropout *dropout) {
    const int32_t *ring = bank->rings + it->output * bank->ring_slots;
    it->n_false[0] = it->n_false[1] = 0;
    for (int64_t slot = 0; slot < bank->n_active; slot++) {
        if (ring[slot] == FREE_SLOT) continue;
        const int64_t negated = rows_with(&it->index, ring[slot]) >> it->place & 1;
        it->false_literals[negated][it->n_false[negated]] = ring[slot];
        it->n_false[negated] += !is_dropped(dropout, negated * bank->n_features + ring[slot]);
    }
}

/* Type II, after the moves. `newcomers` has room for a ring and one more. */
static void insert_literals(const sparse_bank *bank, int64_t clause, sparse_lesson *it,
                            const literal_dropout *dropout, int32_t *newcomers) {
    if (it->n_false[0] < 0) list_false_literals(bank, it, dropout);
    const int64_t capacity = bank->capacity;
    for (int64_t negated = 0; negated < bank->n_lists; negated++) {
        const int64_t first = first_slot(bank, clause, negated), n_false = it->n_false[negated];
        uint8_t *states = bank->states + first;
        int32_t *features = bank->features + first;
        int64_t n_free = capacity, n_new = 0;
        for (int64_t slot = 0; slot < capacity; slot += 64)
            n_free -= __builtin_popcountll(states_from(states + slot, 1));
        if (!n_free || !n_false) continue;
        tidy_list(bank, first);
        for (int64_t from = 0; from < n_false && n_new < n_free; from += 64) {
            const int32_t *candidates = it->false_literals[negated] + from;
            uint64_t lacking = 0; /* noted as bits, or each search would wait for the last write */
            for (int64_t i = 0, n = n_new; i < MIN(64, n_false - from) && n < n_free; i++) {
                const bool lacks = !holds(features, capacity, candidates[i]);
                lacking |= (uint64_t)lacks << i, n += lacks;
            }
            FOR_EACH_BIT(i, lacking) newcomers[n_new++] = candidates[i];
        }
        for (int64_t slot = 0, done = 0; done < n_new; slot += 64)
            for (uint64_t free_bits = ~states_from(states + slot, 1); free_bits && done < n_new;
                 free_bits &= free_bits - 1) {
                const int64_t at = slot + __builtin_ctzll(free_bits);
                features[at] = newcomers[done++];
                states[at] = (uint8_t)(SPARSE_BOUNDARY + HEAD_START - bank->threshold);
            }
    }
}

#endif
