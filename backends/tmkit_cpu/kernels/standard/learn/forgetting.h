/* Type Ib for conv clauses, a few at a time: first all their sweeps, and then their lists. */
#ifndef TMKIT_CPU_STANDARD_LEARN_FORGETTING_H
#define TMKIT_CPU_STANDARD_LEARN_FORGETTING_H

#include "learning/lessons.h"
#include "standard/bank.h"
#include "standard/learn/learner.h"
#include "standard/moves.h"

enum { FORGET_AT_ONCE = 32 };

/* The clauses that have lost literals. */
typedef struct {
    int64_t count;
    uint32_t columns[FORGET_AT_ONCE];
    /* Bits by literal for each, with room for a `bit_filter`. Literal -1 is there too, and is 0. */
    uint64_t *lost;
    int64_t n_words;
} shrunk_clauses;

static shrunk_clauses take_shrunk_clauses(scratch *memory, const tmkit_bank *bank) {
    enum { LINE = CACHE_LINE / 8 };
    shrunk_clauses it = {.n_words = ROUND_UP(MAX(FILTER_BITS / 64, bank->literal_words + 1), LINE)};
    const int64_t room = LINE + FORGET_AT_ONCE * it.n_words;
    uint64_t *words = TAKE(memory, uint64_t, room);
    if (words) it.lost = (uint64_t *)memset(words, 0, 8 * room) + LINE;
    return it;
}

INLINE const uint64_t *lost_by(const shrunk_clauses *shrunk, int64_t i) {
    return shrunk->lost + i * shrunk->n_words;
}

/* For a clause that has forgotten by itself: what it lost, as `lost_by` would give it. */
INLINE const uint64_t *note_crossings(shrunk_clauses *shrunk, const mover *m) {
    memset(shrunk->lost, 0, 8 * shrunk->n_words);
    for (int64_t i = 0; i < m->n_crossings; i++)
        shrunk->lost[m->crossings[i].word] = m->crossings[i].lost;
    return shrunk->lost;
}

/* As the step `forget`, for the first FORGET_AT_ONCE columns. It keeps only the sizes true, and
 * has `prefetch` fetch what else is kept for each cell. */
INLINE void forget_some(standard_learner *s, int64_t block, const lesson *it,
                        const uint32_t *columns, int64_t count, shrunk_clauses *shrunk,
                        void (*prefetch)(const learner *l, int64_t cell)) {
    const learner *l = &s->base;
    tmkit_bank *bank = l->job.bank;
    const int64_t first = first_clause_of(l, block), chance = l->job.rule->forget_chances[0];
    int64_t n_shrunk = 0;
    for (int64_t i = 0; i < MIN(count, FORGET_AT_ONCE); i++) {
        const int64_t clause = first + columns[i];
        const event e = make_event(event_key(l, it, clause), chance, NULL);
        if (!e.can_hit) continue;
        prefetch(l, block * l->stride + columns[i]);
        const int32_t n_lost = forget_and_count(bank, &s->mover, automata_of(bank, clause),
                                                automata_of(bank, first + columns[i + FETCH_AHEAD]),
                                                e, shrunk->lost + n_shrunk * shrunk->n_words);
        bank->sizes[clause] -= n_lost;
        shrunk->columns[n_shrunk] = columns[i];
        n_shrunk += n_lost != 0;
    }
    shrunk->count = n_shrunk;
}

#endif
