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
#include "sparse/marked_lessons.h"
#include "sparse/marks.h"
#include "sparse/match.h"
#include "sparse/moves.h"

typedef struct {
    learner base;
    sparse_rows data;
    index_pool pool;
    row_index index;
    sparse_lesson *lessons;
    sparse_mover mover;
    slot_marks marks; /* of the first clause; the others follow */
    bool marked;      /* in this lookahead. If so, `fired` covers only the octet at hand */
    int64_t n_events; /* since the lookahead began */
    uint32_t *room;   /* for a clause's slots, or a block's columns */
    roomy_list *roomy;
    firing_columns *firing; /* by lesson */
    /* In a team, each thread fills rings of its own, and the first thread's are the bank's. */
    sparse_bank bank; /* the mover's */
    bool has_rings;   /* for this share */
    int32_t *held;
    sparse_lesson *queues[2]; /* `lessons` is one, and the other has those of the last commit */
    bool queue;
    int64_t n_offering; /* of those, until their features are in the rings */
} sparse_learner;

INLINE slot_marks marks_of(const sparse_learner *s, int64_t block, int64_t column) {
    return later_marks(s->marks, s->mover.bank, block * s->base.n_columns + column);
}

/* A span's first lookahead never has marks. A block's slots are counted in 32 bits. */
static bool may_mark(const learner *l) {
    const tmkit_span *span = l->job.span;
    return l->longest_commit == 1 && !span->drop_literal_chance && span->n_examples > INDEX_ROWS &&
           first_slot((sparse_bank *)l->job.bank, l->n_columns, 0) <= UINT32_MAX;
}

static void take_sparse_memory(learner *l, scratch *memory) {
    sparse_learner *s = (sparse_learner *)l;
    const sparse_bank *bank = (sparse_bank *)l->job.bank;
    const tmkit_span *span = l->job.span;
    sparse_rule rule;
    read_sparse_rule(l->job.rule, &rule);
    s->data = (sparse_rows){l->job.geometry->feature_starts, l->job.geometry->features};
    const int64_t rows_held = MAX(INDEX_ROWS, l->longest_commit);
    /* The index also answers for the feature of a free slot. */
    s->pool = take_index_pool(memory, bank->n_features + 1,
                              most_entries(s->data, span->rows, 0, span->n_examples, rows_held),
                              CEIL_DIV(rows_held, INDEX_ROWS));
    s->lessons = take_sparse_lessons(memory, bank, l->most_lessons);
    s->bank = *bank;
    s->mover = take_sparse_mover(memory, &s->bank, rule, l->most_lessons);
    if (l->team->size > 1) {
        s->queues[0] = s->lessons;
        s->queues[1] = take_sparse_lessons(memory, bank, l->most_lessons);
        s->held = TAKE(memory, int32_t, bank->capacity + 1);
    }
    if (l->team->me) {
        s->bank.rings = TAKE(memory, int32_t, bank->n_outputs * bank->ring_slots);
        s->bank.cursors = TAKE(memory, int32_t, bank->n_outputs);
    }
    if (!may_mark(l)) return;
    s->marks.pitch = first_slot(bank, l->n_blocks * l->n_columns, 0) + CACHE_LINE;
    s->marks.first = take_bytes(memory, N_OCTETS, s->marks.pitch);
    s->room = TAKE(memory, uint32_t, MAX(bank->clause_slots, l->n_columns + INT_LANES));
    s->roomy = TAKE(memory, roomy_list, l->n_columns);
    s->firing = take_firing_columns(memory, l);
}

static void drop_sparse_literals(learner *l, uint64_t key) {
    ((sparse_learner *)l)->mover.dropout =
        (literal_dropout){NULL, key, l->job.span->drop_literal_chance};
}

/* Before the share's first votes, which the first thread waits for before it changes its rings. */
static void copy_rings(sparse_learner *s) {
    const sparse_bank *bank = (sparse_bank *)s->base.job.bank;
    const int64_t first = s->base.first_output, count = s->base.n_outputs, each = bank->ring_slots;
    memcpy(s->bank.rings + first * each, bank->rings + first * each, 4 * count * each);
    memcpy(s->bank.cursors + first, bank->cursors + first, 4 * count);
    s->has_rings = true;
}

/* A team makes a commit's offers after its next votes, when all members are known to have finished
 * it. Each then reads the others' lessons only if its own clauses all hold some feature. */
static void offer_as_team(sparse_learner *s) {
    for (int64_t i = 0; i < s->n_offering; i++) {
        note_path("offers in a team");
        sparse_lesson it = s->queues[!s->queue][i];
        it.held = memcpy(s->held, it.held, 4 * MAX(0, it.n_held));
        for (int64_t other = 0; other < s->base.team->size && it.n_held; other++)
            merge_held(&it,
                       &((sparse_learner *)s->base.team->members[other])->queues[!s->queue][i]);
        offer_features(&s->bank, &it, s->mover.rule.dynamic);
    }
    s->n_offering = 0;
}

static void look_ahead_sparse(learner *l, const int64_t *rows, int64_t n_rows) {
    sparse_learner *s = (sparse_learner *)l;
    if (l->team->me && !s->has_rings) copy_rings(s);
    if (!l->n_lessons) s->pool.used = 0;
    s->index = index_rows(&s->pool, s->data, rows, 0, n_rows);
    /* The last lookahead says whether there will be events enough to repay the marks. */
    const int64_t events_worth_marks = s->index.by_feature ? 3 : 5;
    s->marked = s->marks.first && s->n_events >= events_worth_marks * l->n_blocks * l->n_columns;
    s->n_events = 0;
    s->marks.octet = -1;
}

INLINE void match_octet_on(const sparse_learner *s, const sparse_bank bank,
                           const row_index *unmarked) {
    const learner *l = &s->base;
    for (int64_t block = 0; block < l->n_blocks; block++) {
        const int64_t first = first_clause_of(l, block);
        const uint32_t *kept = l->kept + block * l->stride;
        uint32_t *fired = l->fired + block * l->stride, *rows = s->room;
        slot_marks marks = marks_of(s, block, 0);
        bytes failed[BUNCH] = {0};
        _Alignas(plane) uint64_t matched[BUNCH];
        for (int64_t column = 0, end = l->n_columns; column < end; column += BUNCH) {
            const int64_t count = MIN(BUNCH, end - column);
            for (int64_t i = 0; i < count; i++, marks = later_marks(marks, &bank, 1)) {
                if (unmarked) mark_clause(&bank, first + column + i, unmarked, marks, rows);
                failed[i] = failing_marks(&bank, first + column + i, marks);
            }
            find_unmarked(failed, count, marks.octet, matched);
            for (int64_t i = 0; i < count; i++)
                fired[column + i] = kept[column + i] & (uint32_t)matched[i];
        }
    }
}

APART void match_octet(sparse_learner *s, int64_t octet) {
    const sparse_bank bank = *s->mover.bank;
    const row_index index = s->index;
    const bool has_marks = s->marks.octet >= 0;
    s->marks.octet = octet;
    /* Constant arguments give the common cases loops of their own. */
    if (has_marks && bank.reaches) match_octet_on(s, bank, NULL);
    else if (has_marks) match_octet_on(s, with_short_lists(bank), NULL);
    else if (index.by_feature)
        match_octet_on(s, bank, &(row_index){.by_feature = index.by_feature});
    else match_octet_on(s, bank, &index);
}

STEP int64_t move_to_sparse(learner *l, int64_t place, UNUSED int64_t row) {
    sparse_learner *s = (sparse_learner *)l;
    if (s->marked && (l->slice < 0 || s->marks.octet != place / 8)) match_octet(s, place / 8);
    for (int64_t block = 0; !s->marked && l->slice < 0 && block < l->n_blocks; block++)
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
    if (s->n_offering) offer_as_team(s);
    open_sparse_lesson(&s->lessons[it->number], s->data, l->job.span->rows[position],
                       l->first_output + it->output, s->index, place);
}

STEP void teach_sparse(learner *l, int64_t block, int64_t column, int64_t next_column,
                       const lesson *const *lessons, int64_t n_lessons,
                       UNUSED uint64_t repair_key) {
    sparse_learner *s = (sparse_learner *)l;
    const sparse_mover *m = &s->mover;
    const int64_t clause = first_clause_of(l, block) + column;
    for (int64_t negated = 0; has_bit(lessons[0]->fired, next_column) && negated < m->bank->n_lists;
         negated++)
        prefetch_features(m->bank, clause - column + next_column, negated);
    for (int64_t i = 0; i < n_lessons; i++)
        m->events[i] =
            make_sparse_event(m, clause, event_type(l, lessons[i], column),
                              event_key(l, lessons[i], clause), &s->lessons[lessons[i]->number]);
    if (move_sparse_clause(m, clause, n_lessons))
        l->fired[block * l->stride + column] =
            match_sparse(m->bank, clause, &s->index, &m->dropout);
    learn_weights(l, column, lessons, n_lessons);
}

STEP bool teach_sparse_block(learner *l, int64_t block, int64_t n_lessons) {
    sparse_learner *s = (sparse_learner *)l;
    for (int64_t i = 0; s->marks.first && i < n_lessons; i++)
        for (int64_t word = 0; word < CEIL_DIV(l->stride, 64); word++)
            s->n_events += __builtin_popcountll(((column_bits *)l->of_block[i]->chosen)[word]);
    if (!s->marked) return false;
    const marked_block b = {l,
                            &s->mover,
                            first_clause_of(l, block),
                            s->lessons->place,
                            marks_of(s, block, 0),
                            l->fired + block * l->stride,
                            s->room,
                            s->roomy};
    commit_marked(&b, n_lessons, s->lessons, s->firing);
    return true;
}

STEP void end_sparse_commit(learner *l, team *t) {
    sparse_learner *s = (sparse_learner *)l;
    for (int64_t i = 0; t->size == 1 && i < l->n_lessons; i++)
        offer_features(&s->bank, &s->lessons[i], s->mover.rule.dynamic);
    if (t->size == 1 || !l->n_lessons) return;
    s->n_offering = l->n_lessons;
    s->queue = !s->queue;
    s->lessons = s->queues[s->queue];
}

/* A share ends with a wait or a vote. One more keeps all lessons until they have been read. */
static void end_sparse_share(learner *l) {
    sparse_learner *s = (sparse_learner *)l;
    offer_as_team(s);
    wait_for_team(l->team);
    s->has_rings = false;
}

static void check_sparse(learner *l, int64_t block) {
    const sparse_learner *s = (sparse_learner *)l;
    for (int64_t column = 0; column < l->n_columns; column++) {
        const int64_t clause = first_clause_of(l, block) + column,
                      cell = block * l->stride + column;
        check_sparse_sizes(s->mover.bank, clause, clause + 1);
        uint32_t rows = match_sparse(s->mover.bank, clause, &s->index, &s->mover.dropout);
        if (s->marked) {
            check_marks(s->mover.bank, clause, &s->index, marks_of(s, block, column));
            rows &= UINT32_C(0xFF) << 8 * s->marks.octet;
        }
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
    .end_share = end_sparse_share,
    .teach_block = teach_sparse_block,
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
