/* Type II's second part: the active literals that are false take a clause's free slots. */
#ifndef TMKIT_CPU_SPARSE_INSERTION_H
#define TMKIT_CPU_SPARSE_INSERTION_H

#include "sparse/active.h"
#include "sparse/bank.h"
#include "sparse/marks.h"

/* For long lists: by the low bits of a feature, the slot where such a one was last seen in any. */
typedef struct {
    uint16_t *seen_at;
    uint32_t low_bits;
} inserter;

static inserter take_inserter(scratch *memory, const sparse_bank *bank) {
    if (!bank->reaches) return (inserter){0};
    const int64_t n_buckets = INT64_C(1)
                              << (64 - __builtin_clzll(MIN(bank->n_features, 16 * bank->capacity)));
    const inserter it = {TAKE(memory, uint16_t, n_buckets), (uint32_t)n_buckets - 1};
    if (!memory->failed) memset(it.seen_at, 0, n_buckets * sizeof *it.seen_at);
    return it;
}

/* Which of up to 64 candidates a tidy list lacks. It may stop once it has found `enough`. */
INLINE uint64_t search_list(const int32_t *features, int64_t reach, const int32_t *candidates,
                            int64_t count, int64_t enough) {
    uint64_t lacking = 0;
    for (int64_t i = 0; i < count && __builtin_popcountll(lacking) < enough; i += 4)
        lacking |=
            (uint64_t)lacking_of_four((const ints *)features, reach / INT_LANES, candidates + i)
            << i;
    return lacking & ~slots_from(count);
}

INLINE void index_list(const inserter it, const int32_t *features, int64_t reach) {
    note_path("indexed list");
#pragma GCC unroll 8
    for (int64_t slot = 0; slot < reach; slot++)
        it.seen_at[features[slot] & it.low_bits] = (uint16_t)slot;
}

/* As `search_list`, for the list that was indexed last. What others have left leads to a feature
 * with other low bits, which shows that this list has none with these. */
INLINE uint64_t look_up_in_list(const inserter it, const int32_t *features, int64_t reach,
                                const int32_t *candidates, int64_t count) {
    uint64_t lacking = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint32_t difference =
            features[it.seen_at[candidates[i] & it.low_bits]] ^ candidates[i];
        bool lacks = difference;
        if (__builtin_expect((difference & it.low_bits) < lacks, 0))
            lacks = !holds(features, reach, candidates[i]);
        lacking |= (uint64_t)lacks << i;
    }
    return lacking;
}

INLINE uint8_t first_state(const sparse_bank *bank) {
    return (uint8_t)(SPARSE_BOUNDARY + HEAD_START - bank->threshold);
}

/* For a list with a free slot. `marks` are the clause's, or NULL. */
INLINE void fill_list(const inserter *it, const sparse_bank *bank, int64_t clause, int64_t negated,
                      const sparse_lesson *from, const slot_marks *marks) {
    enum { MOST_SEARCHES = 24 };
    const int64_t first = first_slot(bank, clause, negated),
                  reach = reach_of(bank, clause, negated);
    const int64_t n_false = from->n_false[negated];
    const uint8_t state = first_state(bank);
    uint8_t *states = bank->states + first, *octets[N_OCTETS];
    int32_t *features = bank->features + first;
    /* The bytes of past octets go to the one at hand, and are overwritten. */
    for (int octet = 0; marks && octet < N_OCTETS; octet++)
        octets[octet] =
            marks->first + MAX(octet, marks->octet) * marks->pitch + negated * bank->list_slots;
    int64_t n_free = count_free(bank, clause, negated), slot = 0;
    uint64_t free_bits = free_slots(bank, first, 0);
    tidy_list(bank, first, reach);
    const bool indexed = bank->reaches && MIN(n_false, n_free) > MOST_SEARCHES;
    if (indexed) index_list(*it, features, reach);
    for (int64_t done = 0; done < n_false && n_free; done += 64) {
        const int32_t *candidates = from->false_literals[negated] + done;
        const uint32_t *false_rows = from->false_rows[negated] + done;
        const int64_t count = MIN(64, n_false - done);
        uint64_t lacking = indexed ? look_up_in_list(*it, features, reach, candidates, count)
                                   : search_list(features, reach, candidates, count, n_free);
        int64_t n_new = MIN(n_free, __builtin_popcountll(lacking));
        for (n_free -= n_new; n_new; n_new--, lacking &= lacking - 1, free_bits &= free_bits - 1) {
            while (!free_bits) free_bits = free_slots(bank, first, slot += 64);
            const int64_t at = slot + __builtin_ctzll(free_bits), i = __builtin_ctzll(lacking);
            const uint32_t rows = false_rows[i];
            features[at] = candidates[i];
            states[at] = state;
            for (int octet = 0; marks && octet < N_OCTETS; octet++)
                octets[octet][at] = (uint8_t)(rows >> 8 * octet);
        }
    }
    if (bank->reaches) find_reach(bank, clause, negated, MAX(reach, slot + 64));
}

/* After the moves. */
static void insert_literals(const inserter *it, const sparse_bank *given, int64_t clause,
                            sparse_lesson *from, const literal_dropout *dropout) {
    const sparse_bank bank = *given;
    if (from->n_false[0] < 0) list_false_literals(given, from, dropout);
    for (int64_t negated = 0; negated < bank.n_lists; negated++)
        if (from->n_false[negated] && count_free(&bank, clause, negated))
            fill_list(it, &bank, clause, negated, from, NULL);
}

#endif
