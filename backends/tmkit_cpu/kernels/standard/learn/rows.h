/* Learning from examples with one site each, rows and pixels. Planes run across the lookahead. */
#ifndef TMKIT_CPU_STANDARD_LEARN_ROWS_H
#define TMKIT_CPU_STANDARD_LEARN_ROWS_H

#include "base/checks.h"
#include "learning/learner.h"
#include "learning/lessons.h"
#include "learning/policy.h"
#include "learning/sharing.h"
#include "learning/team.h"
#include "sites/examples.h"
#include "standard/backlog.h"
#include "standard/bank.h"
#include "standard/checks.h"
#include "standard/learn/learner.h"
#include "standard/learn/put_off.h"
#include "standard/learn/row_matches.h"
#include "standard/match/planes.h"
#include "standard/moves.h"
#include "standard/watch.h"

static bool uses_backlog(const learning_job *job) {
    const int64_t n_outputs = job->table->n_outputs;
    const int64_t taught = MIN(n_outputs, job->most_taught);
    const int64_t n_lessons = job->span->n_examples * taught / (job->table->shared ? 1 : n_outputs);
    return job->n_hidden <= MOST_HIDDEN_IN_BACKLOG && moves_evenly(job) &&
           backlog_pays(job->bank, n_lessons);
}

static bool many_vote_together(const learner *l) {
    return l->job.table->shared && l->n_outputs >= 4 && l->n_outputs * l->stride >= 1024 &&
           !l->job.taught && l->job.teaching->method != TMKIT_UNIFORM_NEGATIVE;
}

static void take_row_memory(learner *l, scratch *memory) {
    row_learner *r = (row_learner *)l;
    const tmkit_bank *bank = l->job.bank;
    take_standard_memory(&r->base, memory);
    r->examples = take_example_planes(memory, l->job.geometry, bank->n_features);
    r->matches = TAKE(memory, plane, l->n_cells);
    r->narrow = take_narrow_sites(memory, bank, l->n_columns);
    if (many_vote_together(l)) {
        r->short_weights = TAKE(memory, int16_t, l->n_outputs * l->stride);
        r->firing = TAKE(memory, int16_t, l->stride);
    }
    r->has_backlog = uses_backlog(&l->job);
    if (!r->has_backlog) return;
    r->ledger = take_ledger(memory, &l->job, r->base.mover.limits, l->n_cells);
    r->included = TAKE(memory, uint16_t, LISTS_AT_A_TIME * bank->watch_lines * LINE_LITERALS);
    r->columns = TAKE(memory, uint32_t, l->stride + MAX(INT_LANES, DRAWS_AT_A_TIME));
    r->due = TAKE(memory, uint32_t, l->stride);
    r->left = TAKE(memory, uint64_t, CEIL_DIV(l->stride, 64));
    r->over_budget = TAKE(memory, uint64_t, CEIL_DIV(l->stride, 64));
    r->wanted = TAKE(memory, uint64_t, CEIL_DIV(l->stride, 64));
}

static void drop_row_literals(learner *l, uint64_t key) {
    row_learner *r = (row_learner *)l;
    if (l->job.span->drop_literal_chance) r->n_narrow_rows = 0; /* its truths were for others */
    draw_movable_literals(&r->base, key);
}

/* Take the lookahead's 64 sites of one word as the narrow ones. */
static void narrow_to(row_learner *r, int64_t word) {
    for (int64_t literal = 0; literal <= r->base.base.job.bank->n_literals; literal++)
        r->narrow.truths[literal] = r->examples.planes[literal][word];
}

/* Make each example's hidden literals true on it. */
static void hide_literals(const learner *l, int64_t n_rows, plane *planes) {
    for (int64_t place = 0; place < n_rows; place++) {
        const int32_t *hidden = hidden_at(&l->job, l->positions[place]);
        for (const int32_t *it = hidden; it < hidden + l->job.n_hidden; it++)
            if (*it >= 0) add_site(&planes[*it], place);
    }
}

/* A weight moves by at most 1 for each example of the lookahead and each lesson still queued. */
static void shorten_weights(row_learner *r, int64_t n_rows) {
    const learner *l = (learner *)r;
    int32_t lowest = 0, highest = 0;
    for (int64_t i = 0, end = l->n_outputs * l->stride; i < end; i++) {
        const int32_t weight = l->weights[i];
        r->short_weights[i] = (int16_t)weight;
        lowest = MIN(lowest, weight), highest = MAX(highest, weight);
    }
    r->weights_are_short = MAX(-(int64_t)lowest, highest) + n_rows + l->n_lessons <= INT16_MAX;
}

static void look_ahead_on_rows(learner *l, const int64_t *rows, int64_t n_rows) {
    row_learner *r = (row_learner *)l;
    const tmkit_bank *bank = l->job.bank;
    /* Where the planes overflow the cache, a match on one word is far cheaper. While clauses change
     * often enough, that repays matching them all anew for every 64 examples. */
    const bool restless =
        r->has_backlog && bank->n_literals > 4096 && 128 * r->n_changes >= r->n_rows * l->n_cells;
    r->narrow.all = n_rows <= 64 || restless ? ~UINT64_C(0) >> (64 - MIN(n_rows, 64)) : 0;
    r->n_rows = n_rows;
    r->n_changes = 0;
    r->weights_are_short = false;
    if (r->short_weights && n_rows >= 16) shorten_weights(r, n_rows);
    /* A small batch is the same lookahead for one share after another. */
    if (n_rows != r->n_narrow_rows || memcmp(rows, r->narrow_rows, n_rows * sizeof *rows)) {
        plane_examples(&r->examples, rows, 0, n_rows);
        ignore_literals(bank, r->base.movable, r->examples.planes);
        if (l->job.hidden) hide_literals(l, n_rows, r->examples.planes);
        if (r->narrow.all) narrow_to(r, 0);
        r->n_narrow_rows = n_rows <= 64 && !l->job.hidden ? n_rows : 0;
        memcpy(r->narrow_rows, rows, r->n_narrow_rows * sizeof *rows);
    }
    match_cells(r);
}

STEP int64_t move_to_row(learner *l, int64_t place, UNUSED int64_t row) {
    row_learner *r = (row_learner *)l;
    if (l->slice == place / 32) return place;
    l->slice = place / 32;
    if (r->narrow.all && place && place % 64 == 0) {
        narrow_to(r, place / 64);
        match_cells(r);
    }
    for (int64_t block = 0; block < l->n_blocks; block++)
        for (int64_t cell = block * l->stride, end = cell + l->n_columns; cell < end; cell++)
            l->fired[cell] = slice_of(r, cell, place / 32) & l->kept[cell];
    return place;
}

/* The weights of many outputs take longer to fetch than to add, so a copy in 16 bits serves while
 * they fit it. */
STEP int64_t votes_on_rows(learner *l, int64_t output, int64_t place, bool first_of_example) {
    const row_learner *r = (row_learner *)l;
    if (!r->weights_are_short || !l->sums_fit_lanes) return partial_votes(l, output, place);
    note_path("short weights");
    const int16_t *weights = r->short_weights + output * l->stride;
    int16_t *firing = r->firing;
    const uint32_t *fired = l->fired;
    const int64_t stride = l->stride / 32 * 32;
    for (int64_t column = 0; first_of_example && column < stride; column++)
        firing[column] = fired[column] >> (uint32_t)(place % 32) & 1;
    int32_t sum = 0;
#pragma GCC unroll 4
    for (int64_t column = 0; column < stride; column++) sum += weights[column] * firing[column];
    return sum;
}

STEP void note_row_lesson(learner *l, const lesson *it, int64_t position, int64_t place,
                          bool any_firing) {
    const row_learner *r = (row_learner *)l;
    const tmkit_bank *bank = l->job.bank;
    if (l->job.hidden)
        mark_shown(&r->base.mover.limits, hidden_at(&l->job, position), l->job.n_hidden,
                   r->base.teachers[it->number].shown);
    if (!any_firing) return;
    const uint64_t *features = example_features(&r->examples, l->job.span->rows[position], place);
    spell_literals(bank, features, r->base.teachers[it->number].literals);
}

STEP void teach_on_rows(learner *l, int64_t block, int64_t column, int64_t next_column,
                        const lesson *const *lessons, int64_t n_lessons, uint64_t repair_key) {
    row_learner *r = (row_learner *)l;
    tmkit_bank *bank = l->job.bank;
    mover *m = &r->base.mover;
    const int64_t clause = first_clause_of(l, block) + column, next = clause - column + next_column;
    if (r->has_backlog) {
        prefetch_account(bank, next);
        pay(bank, clause, &r->ledger, automata_of(bank, next));
    } else {
        for (int line = 0; line < 3; line++) __builtin_prefetch(list_of(bank, next) + 16 * line);
    }
    move_automata(&r->base, clause, column, automata_of(bank, next), lessons, n_lessons, false);
    for (int64_t i = 0; i < n_lessons; i++) note_weight(r, lessons[i]->output * l->stride + column);
    const bool crossed = m->n_crossings;
    if (r->has_backlog) {
        resize_clause(bank, m, clause, l->job.rule, repair_key);
        m->n_crossings = 0;
        watch(bank, clause, m->limits.n_words, false);
        rematch_columns(r, block, &(uint32_t){(uint32_t)column}, crossed);
        return;
    }
    unwatch(bank, clause);
    if (!crossed) return;
    const int64_t cell = block * l->stride + column;
    settle_clause(bank, m, clause, l->job.rule, repair_key);
    match_cell(r, cell, clause);
    l->fired[cell] = slice_of(r, cell, l->slice);
}

/* Pay for one clause of the first block, and fetch the next that owes enough to repay the trip. */
static bool pay_early(learner *l) {
    enum { WORTH_PAYING = MOST_OWED / 4, MOST_PASSED = 32 };
    const row_learner *r = (row_learner *)l;
    if (!r->has_backlog) return false;
    tmkit_bank *bank = l->job.bank;
    const int64_t first = first_clause_of(l, 0), clause = first + l->next_chore;
    int64_t next = l->next_chore, passed = 0;
    do next = next + 1 < l->n_columns ? next + 1 : 0;
    while (bank->accounts[first + next].n_owed < WORTH_PAYING && ++passed < MOST_PASSED);
    l->next_chore = next;
    if (bank->accounts[clause].n_owed < WORTH_PAYING) return passed < MOST_PASSED;
    note_path("paid while waiting");
    __builtin_prefetch(tickets_of(bank, first + next));
    pay(bank, clause, &r->ledger, automata_of(bank, first + next));
    return true;
}

static void end_row_share(learner *l) {
    row_learner *r = (row_learner *)l;
    for (int64_t block = 0; r->has_backlog && block < l->n_blocks; block++)
        catch_up(l->job.bank, first_clause_of(l, block), first_clause_of(l, block) + l->n_columns,
                 &r->ledger);
    r->ledger.n_debts = r->ledger.words_used = 0;
}

static void check_on_rows(learner *l, int64_t block) {
    const row_learner *r = (row_learner *)l;
    const tmkit_bank *bank = l->job.bank;
    for (int64_t column = 0; column < l->n_columns; column++) {
        const int64_t clause = first_clause_of(l, block) + column,
                      cell = block * l->stride + column;
        check_clause(bank, clause, &r->ledger, false);
        plane sites = ALL_SITES;
        for (int64_t word = 0; word < bank->literal_words; word++)
            FOR_EACH_BIT(bit, paid_bits(bank, clause, word, &r->ledger))
                sites &= r->examples.planes[64 * word + bit];
        const bool differs =
            r->narrow.all ? (sites[l->slice / 2] ^ ((uint64_t *)r->matches)[cell]) & r->narrow.all
                          : has_any_site(sites ^ r->matches[cell]);
        expect_fresh(!differs && l->fired[cell] == (slice_of(r, cell, l->slice) & l->kept[cell]),
                     "matches of clause", clause);
        for (int64_t at = column; r->weights_are_short && at < l->n_outputs * l->stride;
             at += l->stride)
            expect_fresh(r->short_weights[at] == l->weights[at], "short weights of clause", clause);
    }
}

static const kind_steps ROW_STEPS = {
    .lookahead = PLANE_SITES,
    .take_memory = take_row_memory,
    .drop_literals = drop_row_literals,
    .look_ahead = look_ahead_on_rows,
    .move_to = move_to_row,
    .votes = votes_on_rows,
    .note_lesson = note_row_lesson,
    .teach = teach_on_rows,
    .check = IF_CHECKING(check_on_rows),
    .teach_block = put_off_on_rows,
    .end_share = end_row_share,
    .do_chore = pay_early,
};

static void learn_on_rows(shared_span *shared, team *t) {
    row_learner r = {0};
    learn_on_thread(&ROW_STEPS, (learner *)&r, shared, t);
}

#endif
