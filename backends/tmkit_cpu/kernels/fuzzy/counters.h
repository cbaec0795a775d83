/* A learner's counters: making them for a lookahead, and mending them when literals come and go.
 *
 * Wide rows have no planes for negations, which would double the traffic to memory. So a negated
 * literal adds its feature's plane, and a plain one adds 1 and subtracts the plane. Their counters
 * go through the bands only while they fire somewhere: further misses would change no output.
 */
#ifndef TMKIT_CPU_FUZZY_COUNTERS_H
#define TMKIT_CPU_FUZZY_COUNTERS_H

#include "base/checks.h"
#include "base/shuffles.h"
#include "fuzzy/bank.h"
#include "fuzzy/misses.h"
#include "fuzzy/moves.h"
#include "sites/wide_rows.h"

INLINE bool goes_in_bands(const fuzzy_bank *bank, const tmkit_geometry *geometry) {
    return geometry->kind == TMKIT_GEOMETRY_FLAT && bank->feature_words > BAND_WORDS;
}

_Static_assert(BAND_WORDS <= 64, "a word has a bit for each of a band's");

/* The features of one half of a clause, in a band. Returns their number. */
static int64_t list_band(const fuzzy_bank *bank, const uint8_t *automata, const uint64_t *movable,
                         int64_t first, int64_t end, uint32_t *list) {
    uint64_t included[BAND_WORDS], in_use = 0;
    int64_t count = 0;
    const uint8_t limit = (uint8_t)bank->include_limit;
    for (int64_t i = 0; i < end - first; i++) {
        included[i] = states_from(automata + 64 * (first + i), limit) & movable[first + i];
        in_use |= (uint64_t)(included[i] != 0) << i;
        count += __builtin_popcountll(included[i]);
    }
    if (count > 3 * __builtin_popcountll(in_use))
        FOR_EACH_BIT(i, in_use) list = list_many_bits(list, 64 * (first + i), included[i]);
    else
        FOR_EACH_BIT(i, in_use) list = list_few_bits(list, 64 * (first + i), included[i]);
    return count;
}

INLINE bool needs_band(const miss_planes *m, const plane *counter, int64_t counted) {
    return counted < m->bank->feature_words &&
           (!counted || has_any_site(counter[m->counter_bits - 1]));
}

/* Add the next band to a counter that has the misses in `*counted` words of features. */
static void count_band(const miss_planes *m, int64_t clause, const uint64_t *movable,
                       int64_t *counted, plane *counter) {
    const fuzzy_bank *bank = m->bank;
    const uint8_t *automata = fuzzy_automata(bank, clause);
    const int64_t first = *counted, end = *counted = MIN(first + BAND_WORDS, bank->feature_words);
    for (int bit = 0; !first && bit < m->counter_bits; bit++)
        counter[bit] = bit_of_all(-bank->full_output, bit);
    const int64_t n_plain = list_band(bank, automata, movable, first, end, m->list);
    add_features(m, m->list, n_plain, ALL_SITES, counter);
    add_number(m, n_plain, counter);
    const int64_t n_negated =
        list_band(bank, automata + bank->half, movable + bank->feature_words, first, end, m->list);
    add_features(m, m->list, n_negated, NO_SITES, counter);
}

INLINE plane missed_by(const miss_planes *m, int64_t slot) {
    const bool plain = slot < m->bank->half;
    return m->examples.planes[plain ? slot : slot - m->bank->half] ^ (NO_SITES - (uint64_t)plain);
}

/* Fewer crossings are counted one by one. */
enum { MANY_CROSSINGS = 5 };

static void count_many_crossings(const miss_planes *m, const fuzzy_mover *mover,
                                 const uint8_t *automata, plane *counter) {
    const fuzzy_bank *bank = m->bank;
    const int64_t half = bank->half, limit = bank->include_limit;
    note_path("many fuzzy crossings");
    uint32_t *more = m->list, *fewer = more + list_room(bank);
    int64_t n_more = 0, n_fewer = 0, plain_gain = 0;
    for (int64_t i = 0, n = mover->n_crossings; i < n; i++) {
        const int64_t slot = mover->crossings[i];
        const bool plain = slot < half, lost = automata[slot] < limit;
        const uint32_t feature = (uint32_t)(plain ? slot : slot - half);
        __builtin_prefetch(m->examples.planes + feature);
        more[n_more] = fewer[n_fewer] = feature;
        n_more += plain == lost;
        n_fewer += plain != lost;
        plain_gain += plain * (1 - 2 * lost);
    }
    add_features(m, more, n_more, NO_SITES, counter);
    add_features(m, fewer, n_fewer, ALL_SITES, counter);
    add_number(m, plain_gain, counter);
}

/* For a counter that has left out some bands, and takes them up if the clause now fires. */
static void count_crossings_so_far(const miss_planes *m, fuzzy_mover *mover, int64_t clause,
                                   int64_t *counted, plane *counter) {
    const int64_t half = m->bank->half, end = 64 * *counted;
    uint32_t *crossings = mover->crossings;
    int64_t kept = 0;
    for (int64_t i = 0; i < mover->n_crossings; i++) {
        const int64_t slot = crossings[kept] = crossings[i];
        kept += (slot < half ? slot : slot - half) < end;
    }
    mover->n_crossings = kept;
    count_many_crossings(m, mover, fuzzy_automata(m->bank, clause), counter);
    while (needs_band(m, counter, *counted)) {
        note_path("fuzzy bands taken up");
        count_band(m, clause, mover->movable, counted, counter);
    }
}

#endif
