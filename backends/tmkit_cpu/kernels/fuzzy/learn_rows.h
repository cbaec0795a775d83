/* The fuzzy bank's learner of rows and pixels, for weights of 1 and -1.
 *
 * A lookahead keeps each clause's counter and each output's votes. A literal that comes or goes
 * changes both by one where it is false, whatever the clause's size.
 */
#ifndef TMKIT_CPU_FUZZY_LEARN_ROWS_H
#define TMKIT_CPU_FUZZY_LEARN_ROWS_H

#include "fuzzy/bank.h"
#include "fuzzy/counters.h"
#include "fuzzy/misses.h"
#include "fuzzy/moves.h"
#include "learning/learner.h"
#include "learning/lessons.h"
#include "learning/policy.h"
#include "learning/sharing.h"
#include "learning/team.h"
#include "sites/examples.h"

typedef struct {
    learner base;
    miss_planes misses;
    int64_t n_rows;   /* of the lookahead */
    plane *counters;  /* by cell */
    int64_t *counted; /* by cell: the words of features that its counter has seen */
    int32_t *votes;   /* [output][place] */
    fuzzy_mover mover;
    const uint64_t **features; /* by lesson */
    uint64_t *copies;          /* of those, for pixels, whose commit may outlast their planes */
    const uint64_t *in_bands[PLANE_SITES]; /* the wide rows that the planes hold */
} fuzzy_learner;

INLINE plane *counter_of(const fuzzy_learner *f, int64_t cell) {
    return f->counters + cell * f->misses.counter_bits;
}

INLINE uint32_t firing_in_slice(const fuzzy_learner *f, int64_t cell) {
    return ((const plane_slice *)(counter_of(f, cell + 1) - 1))[f->base.slice];
}

static void take_fuzzy_memory(learner *l, scratch *memory) {
    fuzzy_learner *f = (fuzzy_learner *)l;
    const fuzzy_bank *bank = (fuzzy_bank *)l->job.bank;
    fuzzy_rule rule;
    read_fuzzy_rule(bank, l->job.rule, &rule);
    f->misses = take_miss_planes(memory, bank, l->job.geometry);
    f->counters = TAKE(memory, plane, l->n_cells * f->misses.counter_bits);
    f->counted = TAKE(memory, int64_t, l->n_cells);
    f->votes = TAKE(memory, int32_t, l->n_outputs *PLANE_SITES);
    f->mover = take_fuzzy_mover(memory, bank, rule, l->most_lessons);
    f->features = TAKE(memory, const uint64_t *, l->most_lessons);
    if (f->misses.examples.patches)
        f->copies = take_bytes(memory, l->most_lessons, 8 * bank->feature_words);
}

static void drop_fuzzy_literals(learner *l, uint64_t key) {
    drop_from_moves(&((fuzzy_learner *)l)->mover,
                    (literal_dropout){NULL, key, l->job.span->drop_literal_chance});
}

static void count_in_bands(fuzzy_learner *f, const int64_t *rows, int64_t n_rows) {
    const learner *l = &f->base;
    const miss_planes *m = &f->misses;
    bool planed = true; /* for another output */
    for (int64_t i = 0; i < PLANE_SITES; i++) {
        const uint64_t *row = example_features(&m->examples, rows[i < n_rows ? i : 0], i);
        planed &= f->in_bands[i] == row;
        f->in_bands[i] = row;
    }
    m->examples.planes[2 * m->bank->n_features] = NO_SITES;
    memset(f->counted, 0, l->n_cells * sizeof *f->counted);
    note_path(planed ? "fuzzy bands shared" : "fuzzy bands");
    for (int64_t first = 0, end; first < m->bank->feature_words; first = end) {
        end = MIN(first + BAND_WORDS, m->bank->feature_words);
        if (!planed) plane_band(f->in_bands, first, end, m->examples.planes);
        for (int64_t block = 0; block < l->n_blocks; block++)
            for (int64_t column = 0, cell = block * l->stride; column < l->n_columns;
                 column++, cell++)
                if (l->kept[cell] && needs_band(m, counter_of(f, cell), f->counted[cell]))
                    count_band(m, first_clause_of(l, block) + column, f->mover.movable,
                               f->counted + cell, counter_of(f, cell));
    }
}

INLINE void count_clause(const fuzzy_learner *f, int64_t clause, plane *counter) {
    const miss_planes *m = &f->misses;
    count_misses(m, m->list, list_misses(m->bank, clause, f->mover.movable, m->list), counter);
}

static void count_clauses(learner *l, const int64_t *rows, int64_t n_rows) {
    fuzzy_learner *f = (fuzzy_learner *)l;
    f->n_rows = n_rows;
    if (goes_in_bands(f->misses.bank, l->job.geometry)) {
        count_in_bands(f, rows, n_rows);
        return;
    }
    load_miss_planes(&f->misses, rows, 0, n_rows);
    for (int64_t cell = 0; cell < l->n_cells; cell++)
        f->counted[cell] = f->misses.bank->feature_words;
    for (int64_t block = 0; block < l->n_blocks; block++)
        for (int64_t column = 0, cell = block * l->stride; column < l->n_columns; column++, cell++)
            if (l->kept[cell])
                count_clause(f, first_clause_of(l, block) + column, counter_of(f, cell));
}

static void look_ahead_fuzzy(learner *l, const int64_t *rows, int64_t n_rows) {
    const fuzzy_learner *f = (fuzzy_learner *)l;
    const miss_planes *m = &f->misses;
    count_clauses(l, rows, n_rows);
    for (int64_t output = 0; output < l->n_outputs; output++) {
        vote_counter votes;
        clear_votes(&votes, m->bank, l->n_columns);
        for (int64_t cell = output * l->stride, end = cell + l->n_columns; cell < end; cell++)
            if (l->kept[cell])
                add_clause_votes(&votes, counter_of(f, cell), m->counter_bits, l->weights[cell]);
        spell_votes(&votes, n_rows, f->votes + output * PLANE_SITES);
    }
}

STEP int64_t move_to_fuzzy(learner *l, int64_t place, UNUSED int64_t row) {
    if (l->slice == place / 32) return place;
    l->slice = place / 32;
    for (int64_t first = 0; first < l->n_cells; first += l->stride)
        for (int64_t cell = first; cell < first + l->n_columns; cell++)
            l->fired[cell] = l->kept[cell] ? firing_in_slice((fuzzy_learner *)l, cell) : 0;
    return place;
}

STEP int64_t fuzzy_votes(learner *l, int64_t output, int64_t place, UNUSED bool first_of_example) {
    return ((fuzzy_learner *)l)->votes[output * PLANE_SITES + place];
}

STEP void note_fuzzy_lesson(learner *l, const lesson *it, int64_t position, int64_t place,
                            UNUSED bool any_firing) {
    fuzzy_learner *f = (fuzzy_learner *)l;
    const int64_t n_words = f->misses.examples.feature_words;
    const uint64_t *features =
        example_features(&f->misses.examples, l->job.span->rows[position], place);
    f->features[it->number] =
        f->copies ? memcpy(f->copies + it->number * n_words, features, 8 * n_words) : features;
}

INLINE bool crosses_few(const fuzzy_learner *f, int64_t cell) {
    return f->mover.n_crossings < MANY_CROSSINGS &&
           f->counted[cell] == f->mover.bank->feature_words;
}

APART void mend_counter(fuzzy_learner *f, int64_t clause, int64_t cell) {
    if (f->counted[cell] < f->mover.bank->feature_words)
        count_crossings_so_far(&f->misses, &f->mover, clause, f->counted + cell,
                               counter_of(f, cell));
    else
        count_many_crossings(&f->misses, &f->mover, fuzzy_automata(f->mover.bank, clause),
                             counter_of(f, cell));
}

/* The clause's output changes by no more than it has crossings. */
APART void count_crossings_together(fuzzy_learner *f, int64_t output, int64_t column) {
    learner *l = &f->base;
    const int64_t cell = output * l->stride + column;
    const int n_bits = f->misses.counter_bits;
    plane *counter = counter_of(f, cell);
    const plane fired = counter[n_bits - 1];
    vote_counter change;
    change.n_bits = bits_to_hold(MIN(f->mover.n_crossings, f->mover.bank->full_output));
    for (int bit = 0; bit < change.n_bits; bit++) change.bits[bit] = NO_SITES;
    add_clause_votes(&change, counter, n_bits, -l->weights[cell]);
    mend_counter(f, first_clause_of(l, output) + column, cell);
    if (!has_any_site(fired | counter[n_bits - 1])) return;
    add_clause_votes(&change, counter, n_bits, l->weights[cell]);
    add_votes(&change, 32 * l->slice, f->n_rows, f->votes + output * PLANE_SITES);
    l->fired[cell] = firing_in_slice(f, cell);
}

static void count_crossings(fuzzy_learner *f, int64_t output, int64_t cell,
                            const uint8_t *automata) {
    learner *l = &f->base;
    const fuzzy_bank *bank = f->mover.bank;
    const int n_bits = f->misses.counter_bits;
    plane *counter = counter_of(f, cell);
    for (int64_t i = 0; i < f->mover.n_crossings; i++) {
        const int64_t slot = f->mover.crossings[i];
        const bool lost = automata[slot] < bank->include_limit;
        const plane missed = missed_by(&f->misses, slot);
        const plane fired = counter[n_bits - 1];
        ripple(counter, 0, n_bits, missed, NO_SITES - (uint64_t)lost);
        const plane changed = missed & (fired | counter[n_bits - 1]);
        add_where(f->votes + output * PLANE_SITES, &changed,
                  lost ? l->weights[cell] : -l->weights[cell], 32 * l->slice, f->n_rows);
    }
    l->fired[cell] = firing_in_slice(f, cell);
}

/* Returns the clause's automata, whose crossings are still to be counted. */
INLINE const uint8_t *move_in_lessons(fuzzy_learner *f, int64_t block, int64_t column,
                                      const lesson *const *lessons, int64_t n_lessons) {
    const learner *l = &f->base;
    const int64_t clause = first_clause_of(l, block) + column;
    uint8_t *automata = fuzzy_automata(f->mover.bank, clause);
    for (int64_t i = 0; i < n_lessons; i++)
        f->mover.events[i] =
            (fuzzy_event){event_type(l, lessons[i], column), event_key(l, lessons[i], clause),
                          f->features[lessons[i]->number]};
    move_fuzzy_clause(&f->mover, automata, n_lessons);
    return automata;
}

STEP void teach_fuzzy(learner *l, int64_t block, int64_t column, UNUSED int64_t next_column,
                      const lesson *const *lessons, int64_t n_lessons, UNUSED uint64_t repair_key) {
    fuzzy_learner *f = (fuzzy_learner *)l;
    const uint8_t *automata = move_in_lessons(f, block, column, lessons, n_lessons);
    const int64_t cell = block * l->stride + column;
    if (!f->mover.n_crossings) return;
    if (crosses_few(f, cell)) count_crossings(f, block, cell, automata);
    else count_crossings_together(f, block, column);
}

static void check_counter(const fuzzy_learner *f, int64_t clause, int64_t cell) {
    const miss_planes *m = &f->misses;
    plane counter[MOST_COUNTER_BITS];
    int64_t counted = 0;
    do count_band(m, clause, f->mover.movable, &counted, counter);
    while (counted < f->counted[cell]);
    expect_fresh(!needs_band(m, counter, f->counted[cell]), "bands of clause", clause);
    expect_fresh(!memcmp(counter, counter_of(f, cell), f->misses.counter_bits * sizeof(plane)),
                 "counter of clause", clause);
    expect_fresh(f->base.fired[cell] == firing_in_slice(f, cell), "matches of clause", clause);
}

/* The bank itself has no cache. Votes are kept up only from the slice at hand on. */
static void check_fuzzy(learner *l, int64_t block) {
    const fuzzy_learner *f = (fuzzy_learner *)l;
    const miss_planes *m = &f->misses;
    vote_counter votes;
    clear_votes(&votes, m->bank, l->n_columns);
    for (int64_t column = 0; column < l->n_columns; column++) {
        const int64_t clause = first_clause_of(l, block) + column,
                      cell = block * l->stride + column;
        if (!l->kept[cell]) continue;
        check_counter(f, clause, cell);
        add_clause_votes(&votes, counter_of(f, cell), m->counter_bits, l->weights[cell]);
    }
    _Alignas(ints) int32_t numbers[PLANE_SITES];
    spell_votes(&votes, f->n_rows, numbers);
    const int64_t first = 32 * l->slice;
    expect_fresh(
        !memcmp(numbers + first, f->votes + block * PLANE_SITES + first, 4 * (f->n_rows - first)),
        "votes of output", l->first_output + block);
}

static const kind_steps FUZZY_STEPS = {
    .lookahead = PLANE_SITES,
    .lookahead_holds_votes = true,
    .may_take_turns = true,
    .take_memory = take_fuzzy_memory,
    .drop_literals = drop_fuzzy_literals,
    .look_ahead = look_ahead_fuzzy,
    .move_to = move_to_fuzzy,
    .votes = fuzzy_votes,
    .note_lesson = note_fuzzy_lesson,
    .teach = teach_fuzzy,
    .check = IF_CHECKING(check_fuzzy),
};

static void learn_fuzzy(shared_span *shared, team *t) {
    fuzzy_learner f = {0};
    learn_on_thread(&FUZZY_STEPS, &f.base, shared, t);
}

#endif
