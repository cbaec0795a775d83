/* One thread's share of a span: some outputs, and the same range of each one's clauses.
 *
 * The learner looks ahead and stays exact. It matches its clauses at once on the coming examples,
 * its *lookahead*, and when feedback changes a clause's literals, matches that clause again.
 * A *lesson* is one example teaching one output; lessons wait in a queue for their commit.
 *
 * All of this is the same for every kind of bank. A kind puts the learner at the start of a struct
 * of its own, and supplies the matching and the moves as `kind_steps`.
 *
 * A *block* is a learner's clauses for one output, or all of them if the outputs share clauses. A
 * clause's *column* is its number within its block, and its *cell* is that within its learner.
 */
#ifndef TMKIT_CPU_LEARNING_LEARNER_H
#define TMKIT_CPU_LEARNING_LEARNER_H

#include "base/scratch.h"
#include "base/simd.h"
#include "learning/policy.h"
#include "learning/team.h"

/* For a function that is called through a constant table, which `always_inline` may refuse. */
#define STEP static inline

enum { FETCH_AHEAD = 6 };

typedef uint64_t column_bits __attribute__((may_alias)); /* two uint32 of a lesson's bits */

typedef struct {
    int64_t number;    /* in the queue, for what a kind keeps beside it */
    int64_t position;  /* of its example in the span */
    int64_t output;    /* counted from the share's first */
    int32_t direction; /* +1 to turn the output on, -1 to turn it off */
    uint64_t move_key;
    uint32_t *chosen; /* bits by column: gets an event that does something */
    uint32_t *fired;
} lesson;

typedef struct learner {
    learning_job job;
    team *team;
    int64_t first_output, n_outputs, first_column, n_columns;
    int64_t stride;   /* n_columns, padded to a multiple of 32 */
    int64_t n_blocks; /* runs of clauses: one if outputs share them, else one per output */
    int64_t n_cells;  /* a cell is block * stride + column */
    int64_t longest_commit, most_lessons;

    int32_t *weights;         /* [output][column], a padded copy */
    bool sums_fit_lanes;      /* no vote sum can overflow 32 bits in this lookahead */
    uint32_t *salts;          /* by cell */
    uint32_t *kept;           /* by cell: all ones, or 0 for padding and dropped clauses */
    uint32_t *learns;         /* the same, and 0 for frozen clauses too */
    uint32_t *fired;          /* by cell, over a slice of 32 examples, so that votes vectorise */
    int64_t slice;            /* of the lookahead; -1 while `fired` is out of date */
    const int64_t *positions; /* in the span, of the lookahead's examples */

    lesson *lessons;
    int64_t n_lessons;
    const lesson **of_block, **of_clause;
    uint32_t *touched, *forgetting; /* columns */
    uint32_t *taught;               /* bits by column */
    bool forgets_apart;
    int64_t next_chore;
    int64_t *weight_changes; /* by output; zero between clauses */
} learner;

typedef struct {
    int64_t *positions; /* in the span, of the examples that this share must look at */
    int64_t count;
    const int32_t *negatives; /* by position, where they are drawn uniformly */
    int64_t *outputs, *votes; /* of the example at hand */
} agenda;

/* Each kind's table is a constant, so the compiler makes a loop for it with no indirect calls. */
typedef struct {
    int64_t lookahead;          /* examples, at most */
    bool whole_commits;         /* a lookahead that has a part of one commit must have no other */
    bool lookahead_holds_votes; /* and so cannot outlast a clause mask */
    bool keeps_idle_lessons;    /* so that all threads of a team number theirs alike */
    bool may_take_turns;        /* it keeps nothing for an output from one lookahead to the next */

    void (*take_memory)(learner *l, scratch *memory);
    /* At the start of a share, and whenever the dropped literals change. */
    void (*drop_literals)(learner *l, uint64_t key);
    /* Make `fired` cover an example of the lookahead. Returns the place to find it at. */
    int64_t (*move_to)(learner *l, int64_t place, int64_t row);
    /* Now, while the example is open, although the commit may be some examples away. */
    void (*note_lesson)(learner *l, const lesson *it, int64_t position, int64_t place,
                        bool any_firing);
    /* Give one clause its events, all judged by the weights before the commit, and keep its
     * matches up to date. `next_column` is the clause to fetch meanwhile. */
    void (*teach)(learner *l, int64_t block, int64_t column, int64_t next_column,
                  const lesson *const *lessons, int64_t n_lessons, uint64_t repair_key);

    /* After every commit, in a build that checks caches: all that is kept for a block's clauses. */
    void (*check)(learner *l, int64_t block);

    /* The rest are optional. */
    void (*look_ahead)(learner *l, const int64_t *rows, int64_t n_rows);
    /* By default, the sum of the weights of the clauses in `fired`. */
    int64_t (*votes)(learner *l, int64_t output, int64_t place, bool first_of_example);
    /* Carry out the lessons `of_block` and learn their weights. If it returns false, `teach` gets
     * the clauses that it has left in their `chosen`. */
    bool (*teach_block)(learner *l, int64_t block, int64_t n_lessons);
    void (*end_commit)(learner *l, team *t);
    void (*end_share)(learner *l);
    /* While waiting for the team's votes: a little work that would have to be done later. Returns
     * whether it found any. */
    bool (*do_chore)(learner *l);
    /* For outputs that learn apart, in place of all steps but `take_memory`. */
    void (*walk)(learner *l, const agenda *a);
    /* While the learner `forgets_apart`, in place of `teach`: one lesson's events for clauses that
     * get nothing but Type Ib in this commit. `columns` is followed by FETCH_AHEAD valid ones. */
    void (*forget)(learner *l, int64_t block, const lesson *it, const uint32_t *columns,
                   int64_t count);
} kind_steps;

INLINE int64_t block_of(const learner *l, int64_t output) {
    return l->job.table->shared ? 0 : output;
}

/* The number that draws and targets have for one of the share's outputs. */
INLINE int64_t global_output(const learner *l, int64_t output) {
    return l->job.first_output + l->first_output + output;
}

INLINE int64_t first_clause_of(const learner *l, int64_t block) {
    const tmkit_vote_table *table = l->job.table;
    return (table->shared ? 0 : (l->first_output + block) * table->clauses_per_output) +
           l->first_column;
}

static learner take_learner(scratch *memory, const learning_job *job, int64_t n_outputs,
                            int64_t first_column, int64_t n_columns) {
    const tmkit_span *span = job->span;
    learner l = {
        .job = *job, .n_outputs = n_outputs, .first_column = first_column, .n_columns = n_columns};
    l.stride = ROUND_UP(n_columns, 32);
    l.n_blocks = job->table->shared ? 1 : n_outputs;
    l.n_cells = l.n_blocks * l.stride;
    l.longest_commit = MIN(span->n_examples, MIN(span->commit_size, span->step_size));
    l.most_lessons = l.longest_commit * MIN(n_outputs, job->most_taught);
    l.weights = TAKE(memory, int32_t, n_outputs *l.stride);
    l.salts = TAKE(memory, uint32_t, l.n_cells);
    l.kept = TAKE(memory, uint32_t, l.n_cells);
    l.learns = job->frozen ? TAKE(memory, uint32_t, l.n_cells) : l.kept;
    l.fired = TAKE(memory, uint32_t, l.n_cells);
    l.lessons = TAKE(memory, lesson, l.most_lessons);
    l.of_block = TAKE(memory, const lesson *, l.most_lessons);
    l.of_clause = TAKE(memory, const lesson *, l.most_lessons);
    l.touched = TAKE(memory, uint32_t, l.stride + 8);
    l.forgetting = TAKE(memory, uint32_t, l.stride + 8);
    l.weight_changes = TAKE(memory, int64_t, n_outputs);
    const int64_t bit_uints = 2 * CEIL_DIV(l.stride, 64);
    l.taught = TAKE(memory, uint32_t, bit_uints);
    uint32_t *bits = take_bytes(memory, l.most_lessons, 8 * bit_uints);
    if (memory->failed) return l;
    for (int64_t i = 0; i < l.most_lessons; i++) {
        uint32_t *own = bits + 2 * i * bit_uints;
        l.lessons[i] = (lesson){.number = i, .chosen = own, .fired = own + bit_uints};
        own[bit_uints - 1] = own[2 * bit_uints - 1] = 0;
    }
    memset(l.weight_changes, 0, n_outputs * sizeof *l.weight_changes);
    return l;
}

/* Not in `take_learner`, since one that only stands by for a team is seldom used. */
static void clear_learner(learner *l) {
    memset(l->weights, 0, l->n_outputs * l->stride * sizeof *l->weights);
    memset(l->fired, 0, l->n_cells * sizeof *l->fired);
}

INLINE int32_t *table_weights(const learner *l, int64_t output) {
    const tmkit_vote_table *table = l->job.table;
    return table->weights + (l->first_output + output) * table->clauses_per_output +
           l->first_column;
}

static void begin_share(learner *l, int64_t first_output) {
    l->first_output = first_output;
    if (l->n_outputs > l->job.table->n_outputs - first_output) { /* the last share is smaller */
        l->n_outputs = l->n_blocks = l->job.table->n_outputs - first_output;
        l->n_cells = l->n_blocks * l->stride;
    }
    for (int64_t output = 0; output < l->n_outputs; output++)
        memcpy(l->weights + output * l->stride, table_weights(l, output), 4 * l->n_columns);
    for (int64_t block = 0; block < l->n_blocks; block++) {
        int64_t first = l->job.first_clause + first_clause_of(l, block);
        for (int64_t column = 0; column < l->stride; column++)
            l->salts[block * l->stride + column] = tmkit_salt((uint32_t)(first + column));
    }
}

static void end_share(const learner *l) {
    for (int64_t output = 0; output < l->n_outputs; output++)
        memcpy(table_weights(l, output), l->weights + output * l->stride, 4 * l->n_columns);
}

/* All ones in the lanes where tmkit_happens. */
INLINE ints happens(uints salts, uint64_t key, int32_t chance) {
    return (ints)(draw_words(salts, (uint32_t)key, multiplier_of(key)) >> 2) < chance;
}

/* The key of a stream's draws for one example and output, by its number in the whole machine. */
INLINE uint64_t lesson_key(uint64_t stream, uint64_t example, uint64_t output) {
    return tmkit_derive(tmkit_derive(stream, example), output);
}

INLINE uint64_t mask_key(const learner *l, uint64_t purpose, int64_t round) {
    return tmkit_derive(tmkit_stream(l->job.span->seed, purpose), round);
}

static void freeze_clauses(learner *l) {
    memcpy(l->learns, l->kept, l->n_cells * sizeof *l->kept);
    for (int64_t block = 0; block < l->n_blocks; block++) {
        const uint8_t *frozen = l->job.frozen + first_clause_of(l, block);
        uint32_t *learns = l->learns + block * l->stride;
        for (int64_t column = 0, end = l->n_columns; column < end; column++)
            learns[column] &= -(uint32_t)!frozen[column];
    }
}

static void drop_clauses(learner *l, uint64_t key) {
    for (int64_t cell = 0; cell < l->n_cells; cell += INT_LANES)
        *(ints *)(l->kept + cell) =
            ~happens(*(uints *)(l->salts + cell), key, (int32_t)l->job.span->drop_clause_chance);
    for (int64_t block = 0; block < l->n_blocks; block++)
        memset(l->kept + block * l->stride + l->n_columns, 0, 4 * (l->stride - l->n_columns));
    if (l->job.frozen) freeze_clauses(l);
    l->slice = -1;
}

/* A weight moves by at most 1 for each example of the lookahead and each lesson still queued. */
static void bound_sums(learner *l, int64_t n_rows) {
    uint32_t heaviest = 0;
    for (int64_t i = 0; i < l->n_outputs * l->stride; i++)
        heaviest |= l->weights[i] < 0 ? -(uint32_t)l->weights[i] : (uint32_t)l->weights[i];
    l->sums_fit_lanes = (double)(heaviest + n_rows + l->n_lessons) * l->n_columns < 0x1p31;
}

INLINE ints fired_lanes(const uint32_t *fired, int64_t place) {
    return (*(const uints *)fired & UINT32_C(1) << place % 32) != 0;
}

INLINE int64_t partial_votes(const learner *l, int64_t output, int64_t place) {
    const int32_t *weights = l->weights + output * l->stride;
    const uint32_t *fired = l->fired + block_of(l, output) * l->stride;
    if (l->sums_fit_lanes) {
        ints sums = {0};
        for (int64_t column = 0; column < l->n_columns; column += INT_LANES)
            sums += *(const ints *)(weights + column) & fired_lanes(fired + column, place);
        return sum_lanes(sums);
    }
    int64_t sum = 0;
    for (int64_t column = 0; column < l->n_columns; column++)
        sum += fired[column] >> place % 32 & 1 ? weights[column] : 0;
    return sum;
}

#endif
