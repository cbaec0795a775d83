/* The sparse bank's `learn_span`. A lookahead is one index, which lasts until its lessons' commit.
 */
#ifndef TMKIT_CPU_SPARSE_LEARN_H
#define TMKIT_CPU_SPARSE_LEARN_H

#include "learning/learner.h"
#include "learning/lessons.h"
#include "learning/policy.h"
#include "learning/sharing.h"
#include "learning/team.h"
#include "sites/sparse_index.h"
#include "sparse/active.h"
#include "sparse/bank.h"
#include "sparse/match.h"
#include "sparse/moves.h"

typedef struct {
    learner base;
    sparse_rows data;
    index_pool pool;
    row_index index;
    sparse_lesson *lessons;
    sparse_mover mover;
} sparse_learner;

static void take_sparse_memory(learner *l, scratch *memory) {
    sparse_learner *s = (sparse_learner *)l;
    const sparse_bank *bank = (sparse_bank *)l->job.bank;
    const tmkit_span *span = l->job.span;
    sparse_rule rule;
    read_sparse_rule(l->job.rule, &rule);
    s->data = (sparse_rows){l->job.geometry->feature_starts, l->job.geometry->features};
    const int64_t rows_held = MAX(INDEX_ROWS, l->longest_commit);
    s->pool = take_index_pool(memory, bank->n_features,
                              most_entries(s->data, span->rows, 0, span->n_examples, rows_held),
                              CEIL_DIV(rows_held, INDEX_ROWS));
    s->lessons = take_sparse_lessons(memory, bank, l->most_lessons);
    s->mover = take_sparse_mover(memory, bank, rule, l->most_lessons);
}

static void drop_sparse_literals(learner *l, uint64_t key) {
    ((sparse_learner *)l)->mover.dropout =
        (literal_dropout){NULL, key, l->job.span->drop_literal_chance};
}

static void look_ahead_sparse(learner *l, const int64_t *rows, int64_t n_rows) {
    sparse_learner *s = (sparse_learner *)l;
    if (!l->n_lessons) s->pool.used = 0;
    s->index = index_rows(&s->pool, s->data, rows, 0, n_rows);
}

STEP int64_t move_to_sparse(learner *l, int64_t place, UNUSED int64_t row) {
    const sparse_learner *s = (sparse_learner *)l;
    for (int64_t block = 0; l->slice < 0 && block < l->n_blocks; block++)
        for (int64_t column = 0, cell = block * l->stride; column < l->n_columns; column++, cell++)
            l->fired[cell] =
                l->kept[cell] & match_sparse(s->mover.bank, first_clause_of(l, block) + column,
                                             &s->index, &s->mover.dropout);
    l->slice = 0;
    return place;
}

STEP void note_sparse_lesson(learner *l, const lesson *it, int64_t position, int64_t place,
                             UNUSED bool any_firing) {
    sparse_learner *s = (sparse_learner *)l;
    open_sparse_lesson(&s->lessons[it->number], s->data, l->job.span->rows[position],
                       l->first_output + it->output, s->index, place);
}

STEP void teach_sparse(learner *l, int64_t block, int64_t column, int64_t next_column,
                       const lesson *const *lessons, int64_t n_lessons,
                       UNUSED uint64_t repair_key) {
    sparse_learner *s = (sparse_learner *)l;
    const sparse_mover *m = &s->mover;
    const int64_t clause = first_clause_of(l, block) + column;
    if (has_bit(lessons[0]->fired, next_column))
        prefetch_lists(m->bank, clause - column + next_column);
    for (int64_t i = 0; i < n_lessons; i++)
        m->events[i] =
            make_sparse_event(m, clause, event_type(l, lessons[i], column),
                              event_key(l, lessons[i], clause), &s->lessons[lessons[i]->number]);
    if (move_sparse_clause(m, clause, n_lessons))
        l->fired[block * l->stride + column] =
            match_sparse(m->bank, clause, &s->index, &m->dropout);
    learn_weights(l, column, lessons, n_lessons);
}

/* The first thread fills the rings. The others next wait for its votes, and so for this too. */
STEP void end_sparse_commit(learner *l, team *t) {
    const sparse_learner *s = (sparse_learner *)l;
    if (l->n_lessons) wait_for_team(t);
    for (int64_t i = 0; t->me == 0 && i < l->n_lessons; i++) {
        for (int64_t other = 1; other < t->size; other++)
            merge_held(&s->lessons[i], &((sparse_learner *)t->members[other])->lessons[i]);
        offer_features(s->mover.bank, &s->lessons[i], s->mover.rule.dynamic);
    }
}

static void check_sparse(learner *l, int64_t block) {
    const sparse_learner *s = (sparse_learner *)l;
    for (int64_t column = 0; column < l->n_columns; column++) {
        const int64_t clause = first_clause_of(l, block) + column,
                      cell = block * l->stride + column;
        check_sparse_sizes(s->mover.bank, clause, clause + 1);
        const uint32_t rows = match_sparse(s->mover.bank, clause, &s->index, &s->mover.dropout);
        expect_fresh(l->fired[cell] == (rows & l->kept[cell]), "matches of clause", clause);
    }
}

static const kind_steps SPARSE_STEPS = {
    .lookahead = INDEX_ROWS,
    .whole_commits = true,
    .keeps_idle_lessons = true,
    .take_memory = take_sparse_memory,
    .drop_literals = drop_sparse_literals,
    .look_ahead = look_ahead_sparse,
    .move_to = move_to_sparse,
    .note_lesson = note_sparse_lesson,
    .teach = teach_sparse,
    .check = IF_CHECKING(check_sparse),
    .end_commit = end_sparse_commit,
};

static void learn_sparse(shared_span *shared, team *t) {
    sparse_learner s = {0};
    learn_on_thread(&SPARSE_STEPS, &s.base, shared, t);
}

static tmkit_status learn_sparse_span(tmkit_bank *opaque, const tmkit_geometry *geometry,
                                      const tmkit_span *span, const tmkit_rule *given,
                                      const tmkit_vote_table *table,
                                      const tmkit_teaching *teaching) {
    const sparse_bank *bank = (sparse_bank *)opaque;
    sparse_rule rule;
    if (!read_sparse_rule(given, &rule) || table->n_outputs != bank->n_outputs) return TMKIT_FAILED;
    const learning_job job =
        make_job(opaque, bank->first_clause, geometry, span, given, table, teaching);
    const double per_clause = 2 + 0.1 * bank->n_lists * bank->capacity;
    return run_threads(&job, plan_threads(&job, bank->threads, per_clause), learn_sparse);
}

#endif
