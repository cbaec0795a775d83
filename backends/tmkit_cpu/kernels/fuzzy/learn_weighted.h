/* The fuzzy bank's learner of rows and pixels, for any weights.
 *
 * Weights move, so a lookahead keeps only the counters, and each example adds up its own votes.
 */
#ifndef TMKIT_CPU_FUZZY_LEARN_WEIGHTED_H
#define TMKIT_CPU_FUZZY_LEARN_WEIGHTED_H

#include "base/checks.h"
#include "fuzzy/bank.h"
#include "fuzzy/counters.h"
#include "fuzzy/learn_rows.h"
#include "fuzzy/misses.h"
#include "learning/learner.h"
#include "learning/lessons.h"
#include "learning/sharing.h"
#include "learning/team.h"

typedef struct {
    fuzzy_learner rows;
    int n_digits;
    int64_t pitch;    /* the cells of the largest share */
    uint32_t *digits; /* [bit][cell]: of the output less 1, over the slice that `fired` covers */
    int32_t *scores;  /* by column, of the block that voted last */
} weighted_learner;

static void take_weighted_memory(learner *l, scratch *memory) {
    weighted_learner *w = (weighted_learner *)l;
    take_fuzzy_memory(l, memory);
    w->n_digits = score_bits((fuzzy_bank *)l->job.bank);
    w->pitch = l->n_cells;
    w->digits = TAKE(memory, uint32_t, w->n_digits * w->pitch);
    w->scores = TAKE(memory, int32_t, l->stride);
    if (!memory->failed) memset(w->digits, 0, w->n_digits * w->pitch * sizeof *w->digits);
}

INLINE uint32_t digit_in_slice(const fuzzy_learner *f, int64_t cell, int bit) {
    return ~((const plane_slice *)(counter_of(f, cell) + bit))[f->base.slice];
}

INLINE void slice_counter(weighted_learner *w, int64_t cell) {
    w->rows.base.fired[cell] = firing_in_slice(&w->rows, cell);
    for (int bit = 0; bit < w->n_digits; bit++)
        w->digits[bit * w->pitch + cell] = digit_in_slice(&w->rows, cell, bit);
}

STEP int64_t move_to_weighted(learner *l, int64_t place, UNUSED int64_t row) {
    if (l->slice == place / 32) return place;
    l->slice = place / 32;
    for (int64_t first = 0; first < l->n_cells; first += l->stride)
        for (int64_t cell = first; cell < first + l->n_columns; cell++)
            if (l->kept[cell]) slice_counter((weighted_learner *)l, cell);
            else l->fired[cell] = 0;
    return place;
}

STEP int64_t weighted_votes(learner *l, int64_t output, int64_t place, bool first_of_example) {
    const weighted_learner *w = (weighted_learner *)l;
    if (first_of_example || !l->job.table->shared)
        for (int64_t column = 0; column < l->n_columns; column += INT_LANES) {
            const int64_t cell = block_of(l, output) * l->stride + column;
            ints scores = {0};
            for (int bit = w->n_digits - 1; bit >= 0; bit--)
                scores += scores - fired_lanes(w->digits + bit * w->pitch + cell, place);
            *(ints *)(w->scores + column) = (scores + 1) & fired_lanes(l->fired + cell, place);
        }
    return weighted_scores(l->weights + output * l->stride, w->scores, l->n_columns);
}

STEP void teach_weighted(learner *l, int64_t block, int64_t column, UNUSED int64_t next_column,
                         const lesson *const *lessons, int64_t n_lessons,
                         UNUSED uint64_t repair_key) {
    fuzzy_learner *f = (fuzzy_learner *)l;
    const fuzzy_bank *bank = f->mover.bank;
    const int64_t cell = block * l->stride + column;
    const uint8_t *automata = move_in_lessons(f, block, column, lessons, n_lessons);
    const bool crossed = f->mover.n_crossings, few = crosses_few(f, cell);
    if (crossed && !few) mend_counter(f, first_clause_of(l, block) + column, cell);
    for (int64_t i = 0; few && i < f->mover.n_crossings; i++) {
        const int64_t slot = f->mover.crossings[i];
        const bool lost = automata[slot] < bank->include_limit;
        ripple(counter_of(f, cell), 0, f->misses.counter_bits, missed_by(&f->misses, slot),
               NO_SITES - (uint64_t)lost);
    }
    if (crossed) slice_counter((weighted_learner *)l, cell);
    learn_weights(l, column, lessons, n_lessons);
}

static void check_weighted(learner *l, int64_t block) {
    const weighted_learner *w = (weighted_learner *)l;
    for (int64_t column = 0, cell = block * l->stride; column < l->n_columns; column++, cell++) {
        if (!l->kept[cell]) continue;
        const int64_t clause = first_clause_of(l, block) + column;
        check_counter(&w->rows, clause, cell);
        for (int bit = 0; bit < w->n_digits; bit++)
            expect_fresh(w->digits[bit * w->pitch + cell] == digit_in_slice(&w->rows, cell, bit),
                         "outputs of clause", clause);
    }
}

static const kind_steps WEIGHTED_STEPS = {
    .lookahead = PLANE_SITES,
    .lookahead_holds_votes = true, /* dropped clauses have no counter */
    .may_take_turns = true,
    .take_memory = take_weighted_memory,
    .drop_literals = drop_fuzzy_literals,
    .look_ahead = count_clauses,
    .move_to = move_to_weighted,
    .votes = weighted_votes,
    .note_lesson = note_fuzzy_lesson,
    .teach = teach_weighted,
    .check = IF_CHECKING(check_weighted),
};

static void learn_weighted_fuzzy(shared_span *shared, team *t) {
    weighted_learner w = {0};
    learn_on_thread(&WEIGHTED_STEPS, (learner *)&w, shared, t);
}

#endif
