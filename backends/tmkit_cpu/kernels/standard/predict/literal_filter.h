/* A standard bank's lists for one call of prediction, without the literals that are true on all of
 * its rows. On sparse data and on small batches, those are many. */
#ifndef TMKIT_CPU_STANDARD_PREDICT_LITERAL_FILTER_H
#define TMKIT_CPU_STANDARD_PREDICT_LITERAL_FILTER_H

#include "standard/bank.h"
#include "voting/tiles.h"
#include "voting/voters.h"

enum { ALWAYS_TRUE = 0, VARIES = 1, NEVER_TRUE = 1 << 16 };

typedef struct {
    const tmkit_bank *bank;
    uint64_t *ever_true, *ever_false; /* bits, by literal */
    uint32_t *behaviour;              /* the same by literal, and for the lists' padding */
    uint64_t *included;               /* of the clause at hand */
} literal_filter;

static literal_filter survey_literals(scratch *memory, const tmkit_bank *bank,
                                      const prediction_job *job) {
    const int64_t n_words = bank->feature_words;
    const literal_filter f = {bank, TAKE(memory, uint64_t, bank->literal_words),
                              TAKE(memory, uint64_t, bank->literal_words),
                              TAKE(memory, uint32_t, bank->n_literals + 1),
                              TAKE(memory, uint64_t, bank->literal_words)};
    uint64_t *restrict ever_on = TAKE(memory, uint64_t, n_words);
    uint64_t *restrict ever_off = TAKE(memory, uint64_t, n_words);
    if (memory->failed) return f;
    /* Rows of one word would take longer to survey than there is to gain. */
    const bool surveyed = job->geometry->kind == TMKIT_GEOMETRY_FLAT && n_words > 1;
    memset(ever_on, surveyed ? 0 : 0xFF, 8 * n_words);
    memset(ever_off, surveyed ? 0 : 0xFF, 8 * n_words);
    for (int64_t row = job->start; surveyed && row < job->stop; row++) {
        const uint64_t *bits = job->geometry->bits + row * n_words;
        for (int64_t word = 0; word < n_words; word++)
            ever_on[word] |= bits[word], ever_off[word] |= ~bits[word];
    }
    memset(f.ever_true, 0, 8 * bank->literal_words);
    memset(f.ever_false, 0, 8 * bank->literal_words);
    for (int64_t literal = 0; literal < bank->n_literals; literal++) {
        const bool negated = literal >= bank->n_features;
        const uint64_t feature = literal - negated * bank->n_features;
        const uint64_t holds = (negated ? ever_off : ever_on)[feature / 64] >> feature % 64 & 1,
                       fails = (negated ? ever_on : ever_off)[feature / 64] >> feature % 64 & 1;
        f.ever_true[literal / 64] |= holds << literal % 64;
        f.ever_false[literal / 64] |= fails << literal % 64;
        f.behaviour[literal] = holds ? fails * VARIES : NEVER_TRUE;
    }
    f.behaviour[bank->n_literals] = ALWAYS_TRUE;
    return f;
}

/* In two passes, so that reading the automata never waits for the place of a write. */
static int32_t filter_automata(const literal_filter *f, int64_t clause, uint32_t *planes) {
    enum { AT_ONCE = 4 };
    const tmkit_bank *bank = f->bank;
    const uint8_t *automata = automata_of(bank, clause);
    uint64_t never = 0;
    for (int64_t word = 0; word < bank->literal_words; word++) {
        __builtin_prefetch(automata + MIN(64 * word + 2048, bank->clause_bytes));
        const uint64_t bits = included_bits(bank, automata, word);
        never |= bits & ~f->ever_true[word];
        f->included[word] = bits & f->ever_false[word];
    }
    if (never) return NEVER_VOTES;
    int32_t count = 0;
    for (int64_t word = 0; word < bank->literal_words; word++) {
        uint64_t bits = f->included[word];
        uint32_t *next = planes + count;
        count += __builtin_popcountll(bits);
        do /* whether they are there or not, since a branch on each would be guessed wrong */
            for (int i = 0; i < AT_ONCE; i++, bits &= bits - 1)
                *next++ = (uint32_t)(64 * word + lowest_bit(bits));
        while (bits);
    }
    return count;
}

static int32_t list_varying_literals(const void *context, int64_t clause, uint32_t *planes) {
    const literal_filter *f = context;
    const tmkit_bank *bank = f->bank;
    const int32_t size = bank->sizes[clause];
    prefetch_literals(bank, MIN(clause + 16, bank->n_clauses - 1));
    if (size > bank->list_capacity) return filter_automata(f, clause, planes);
    const uint32_t *list = list_of(bank, clause), *behaviour = f->behaviour;
    uint32_t count = 0, seen = 0;
    for (const uint32_t *end = list + size; list < end; list += INT_LANES) {
        uint32_t lanes = 0;
        for (int i = INT_LANES - 1; i >= 0; i--) {
            lanes = 2 * lanes + behaviour[list[i]];
            __asm__("" : "+r"(lanes)); /* or the compiler makes slow gathers */
        }
        count += store_lanes(planes + count, *(const uints *)list, lanes % NEVER_TRUE);
        seen |= lanes;
    }
    return seen >= NEVER_TRUE ? NEVER_VOTES : (int32_t)count;
}

#endif
