/* Learning from examples with one site each, rows and pixels. Planes run across the lookahead. */
#ifndef TMKIT_CPU_STANDARD_LEARN_ROWS_H
#define TMKIT_CPU_STANDARD_LEARN_ROWS_H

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
#include "standard/match/narrow.h"
#include "standard/match/planes.h"
#include "standard/moves.h"

typedef struct {
    standard_learner base;
    example_planes examples;
    plane *matches;      /* by cell, over the lookahead; only a word each while it is narrow */
    narrow_sites narrow; /* has no sites unless matching goes 64 examples at a time */
    int64_t narrow_rows[64], n_narrow_rows;
    int64_t n_rows, n_changes; /* in this lookahead */
    backlog_terms terms;
} row_learner;

static bool uses_backlog(const learning_job *job) {
    const int64_t n_outputs = job->table->n_outputs;
    const int64_t taught = MIN(n_outputs, job->most_taught);
    const int64_t n_lessons = job->span->n_examples * taught / (job->table->shared ? 1 : n_outputs);
    if (job->hidden &&
        (job->n_hidden > MOST_HIDDEN_IN_BACKLOG || job->span->n_examples > UINT32_MAX))
        return false;
    return moves_evenly(job) && backlog_pays(job->bank, n_lessons);
}

static void take_row_memory(learner *l, scratch *memory) {
    row_learner *r = (row_learner *)l;
    const tmkit_bank *bank = l->job.bank;
    take_standard_memory(&r->base, memory);
    r->examples = take_example_planes(memory, l->job.geometry, bank->n_features);
    r->matches = TAKE(memory, plane, l->n_cells);
    r->narrow = take_narrow_sites(memory, bank, l->n_columns);
    l->forgets_apart = uses_backlog(&l->job);
    r->terms = (backlog_terms){&l->job, l->job.rule->forget_chances[0], r->base.mover.limits};
}

static void drop_row_literals(learner *l, uint64_t key) {
    row_learner *r = (row_learner *)l;
    if (l->job.span->drop_literal_chance) r->n_narrow_rows = 0; /* its truths were for others */
    draw_movable_literals(&r->base, key);
}

INLINE bool is_watched(const learner *l, int64_t clause) {
    return l->forgets_apart && l->job.bank->accounts[clause].watch != UNWATCHED;
}

/* A cell's matches in one slice of the lookahead. */
INLINE uint32_t slice_of(const row_learner *r, int64_t cell, uint64_t slice) {
    const plane_slice *slices = (plane_slice *)r->matches;
    return r->narrow.all ? slices[2 * cell + slice % 2] : slices[PLANE_SITES / 32 * cell + slice];
}

INLINE void match_watched_cell(row_learner *r, const tmkit_bank *bank, int64_t cell,
                               int64_t clause) {
    if (r->narrow.all)
        ((uint64_t *)r->matches)[cell] = match_watched_narrow(bank, &r->narrow, clause);
    else r->matches[cell] = match_watched(bank, r->examples.planes, clause);
}

INLINE void match_cell(row_learner *r, int64_t cell, int64_t clause) {
    const learner *l = (learner *)r;
    tmkit_bank *bank = l->job.bank;
    uint64_t *word = (uint64_t *)r->matches + cell;
    if (is_watched(l, clause)) match_watched_cell(r, bank, cell, clause);
    else if (!r->narrow.all) match_clause(bank, r->examples.planes, clause, &r->matches[cell]);
    else if (!l->forgets_apart) *word = rematch_narrow(bank, &r->narrow, clause);
    else *word = match_without_lines(bank, r->narrow.truths, clause, r->narrow.all);
}

static void match_cells(row_learner *r) {
    const learner *l = (learner *)r;
    tmkit_bank *bank = l->job.bank;
    for (int64_t block = 0; block < l->n_blocks; block++) {
        const int64_t first = first_clause_of(l, block), cell = block * l->stride;
        if (r->narrow.all && !l->forgets_apart) {
            match_narrow(bank, &r->narrow, first, l->n_columns, (uint64_t *)r->matches + cell);
            continue;
        }
        for (int64_t column = 0; column < l->n_columns; column++) {
            const int64_t later = first + MIN(column + 32, l->n_columns - 1);
            if (!is_watched(l, later)) prefetch_literals(bank, later);
            else prefetch_entries(bank, later, watch_list_of(bank, later).literals);
            match_cell(r, cell + column, first + column);
        }
    }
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

static void look_ahead_on_rows(learner *l, const int64_t *rows, int64_t n_rows) {
    row_learner *r = (row_learner *)l;
    const tmkit_bank *bank = l->job.bank;
    /* Where the planes overflow the cache, a match on one word is far cheaper. While clauses change
     * often enough, that repays matching them all anew for every 64 examples. */
    const bool restless =
        l->forgets_apart && bank->n_literals > 4096 && 128 * r->n_changes >= r->n_rows * l->n_cells;
    r->narrow.all = n_rows <= 64 || restless ? ~UINT64_C(0) >> (64 - MIN(n_rows, 64)) : 0;
    r->n_rows = n_rows;
    r->n_changes = 0;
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

STEP void note_row_lesson(learner *l, const lesson *it, int64_t position, int64_t place,
                          bool any_firing) {
    const row_learner *r = (row_learner *)l;
    const tmkit_bank *bank = l->job.bank;
    if (l->job.hidden)
        mark_shown(&r->terms.limits, hidden_at(&l->job, position), l->job.n_hidden,
                   r->base.teachers[it->number].shown);
    if (!any_firing) return;
    const uint64_t *features = example_features(&r->examples, l->job.span->rows[position], place);
    spell_literals(bank, features, r->base.teachers[it->number].literals);
}

/* After moves of this type on a clause's automata: bring its lists and matches up to date. */
INLINE void settle_cell(row_learner *r, int64_t cell, int64_t clause, int type,
                        uint64_t repair_key) {
    learner *l = (learner *)r;
    tmkit_bank *bank = l->job.bank;
    const tmkit_rule *rule = l->job.rule;
    mover *m = &r->base.mover;
    const bool crossed = m->n_crossings, raised = type == TMKIT_TYPE_IA && rule->boost;
    if (is_watched(l, clause)) {
        if (!(raised || type == TMKIT_TYPE_II) || !amend_watched(bank, m, clause, raised))
            settle_watched(bank, m, clause, rule, repair_key);
    } else {
        if (crossed) settle_clause(bank, m, clause, rule, repair_key);
        if (l->forgets_apart) watch(bank, clause);
        else unwatch(bank, clause);
    }
    if (!crossed) return;
    match_cell(r, cell, clause);
    l->fired[cell] = slice_of(r, cell, l->slice);
    r->n_changes++;
}

STEP void teach_on_rows(learner *l, int64_t block, int64_t column, int64_t next_column,
                        const lesson *const *lessons, int64_t n_lessons, uint64_t repair_key) {
    row_learner *r = (row_learner *)l;
    tmkit_bank *bank = l->job.bank;
    const int64_t clause = first_clause_of(l, block) + column, next = clause - column + next_column;
    if (l->forgets_apart) {
        prefetch_account(bank, next);
        __builtin_prefetch(bank->owed + next * MOST_OWED);
        pay(bank, clause, &r->terms, automata_of(bank, next));
    } else {
        for (int line = 0; line < 3; line++) __builtin_prefetch(list_of(bank, next) + 16 * line);
    }
    const int type =
        move_automata(&r->base, clause, column, automata_of(bank, next), lessons, n_lessons, false);
    settle_cell(r, block * l->stride + column, clause, type, repair_key);
}

/* For a clause that is too long to watch, or owes all that it may. */
static void forget_now(row_learner *r, int64_t cell, int64_t clause, int64_t next, const lesson *it,
                       uint64_t key) {
    tmkit_bank *bank = r->base.base.job.bank;
    const event e = teachers_event(&r->base.teachers[it->number], key, r->terms.forget_chance);
    pay(bank, clause, &r->terms, automata_of(bank, clause));
    move_once(bank, &r->base.mover, automata_of(bank, clause), automata_of(bank, next), &e,
              TMKIT_TYPE_IB, 0);
    settle_cell(r, cell, clause, TMKIT_TYPE_IB, 0); /* with no gains there is nothing to repair */
}

INLINE void forget_columns(learner *l, int64_t block, const lesson *it, const uint32_t *columns,
                           int64_t count, const bool limited) {
    row_learner *r = (row_learner *)l;
    /* With a copy, the compiler need not read its fields again after every store. */
    tmkit_bank copy = *l->job.bank, *bank = &copy;
    const int64_t first_cell = block * l->stride, first_clause = first_clause_of(l, block);
    const backlog_terms terms = r->terms;
    const uint64_t named = lesson_ticket(it->position, global_output(l, it->output));
    for (int ahead = 0; ahead < FETCH_AHEAD; ahead++)
        prefetch_account(bank, first_clause + columns[ahead]);
    for (int64_t first = 0; first < count; first += 64) {
        _Alignas(CACHE_LINE) uint8_t shrunk[64] = {0};
        for (int64_t i = first; i < MIN(first + 64, count); i++) {
            const int64_t clause = first_clause + columns[i];
            const account a = bank->accounts[clause];
            const uint64_t key = event_key(l, it, clause);
            const uint64_t ticket = limited && terms.limits.hides ? named : key;
            prefetch_account(bank, first_clause + columns[i + FETCH_AHEAD]);
            /* Meanwhile, the automata that will be taught first. */
            const int64_t at = MIN(i, bank->literal_words - 1) * 64;
            __builtin_prefetch(automata_of(bank, first_clause + columns[count]) + at, 0, 2);
            __builtin_prefetch(automata_of(bank, first_clause + columns[count + 1]) + at, 0, 2);
            if (a.watch != UNWATCHED ? a.n_owed < MOST_OWED : watch(l->job.bank, clause))
                shrunk[i - first] = forget_later(bank, clause, key, ticket, &terms, limited);
            else
                forget_now(r, first_cell + columns[i], clause, first_clause + columns[i + 1], it,
                           key);
        }
        /* In a loop of its own, so that the one above has no branch on the outcome; and soon
         * after it, while the lists are in cache. */
        FOR_EACH_BIT(i, states_from(shrunk, 1)) {
            const int64_t column = columns[first + i];
            match_watched_cell(r, bank, first_cell + column, first_clause + column);
            l->fired[first_cell + column] = slice_of(r, first_cell + column, l->slice);
            r->n_changes++;
        }
    }
}

APART void forget_within_limits(learner *l, int64_t block, const lesson *it,
                                const uint32_t *columns, int64_t count) {
    forget_columns(l, block, it, columns, count, true);
}

STEP void forget_on_rows(learner *l, int64_t block, const lesson *it, const uint32_t *columns,
                         int64_t count) {
    if (((row_learner *)l)->terms.limits.any) forget_within_limits(l, block, it, columns, count);
    else forget_columns(l, block, it, columns, count, false);
}

static void end_row_share(learner *l) {
    for (int64_t block = 0; l->forgets_apart && block < l->n_blocks; block++)
        catch_up(l->job.bank, first_clause_of(l, block), first_clause_of(l, block) + l->n_columns,
                 &((row_learner *)l)->terms);
}

static void check_on_rows(learner *l, int64_t block) {
    const row_learner *r = (row_learner *)l;
    const tmkit_bank *bank = l->job.bank;
    for (int64_t column = 0; column < l->n_columns; column++) {
        const int64_t clause = first_clause_of(l, block) + column,
                      cell = block * l->stride + column;
        check_clause(bank, clause, &r->terms, false);
        plane sites = ALL_SITES;
        for (int64_t word = 0; word < bank->literal_words; word++)
            FOR_EACH_BIT(bit, paid_bits(bank, clause, word, &r->terms))
                sites &= r->examples.planes[64 * word + bit];
        const bool differs =
            r->narrow.all ? (sites[l->slice / 2] ^ ((uint64_t *)r->matches)[cell]) & r->narrow.all
                          : has_any_site(sites ^ r->matches[cell]);
        expect_fresh(!differs && l->fired[cell] == (slice_of(r, cell, l->slice) & l->kept[cell]),
                     "matches of clause", clause);
    }
}

static const kind_steps ROW_STEPS = {
    .lookahead = PLANE_SITES,
    .take_memory = take_row_memory,
    .drop_literals = drop_row_literals,
    .look_ahead = look_ahead_on_rows,
    .move_to = move_to_row,
    .note_lesson = note_row_lesson,
    .teach = teach_on_rows,
    .check = IF_CHECKING(check_on_rows),
    .forget = forget_on_rows,
    .end_share = end_row_share,
};

static void learn_on_rows(shared_span *shared, team *t) {
    row_learner r = {0};
    learn_on_thread(&ROW_STEPS, (learner *)&r, shared, t);
}

#endif
