/* The standard feedback policy: which outputs an example teaches, which way, and how likely. */
#ifndef TMKIT_CPU_LEARNING_POLICY_H
#define TMKIT_CPU_LEARNING_POLICY_H

#include "base/common.h"

#define LESSON_ABILITIES                                                                           \
    (TMKIT_CAN_CHANCES | TMKIT_CAN_TARGETS | TMKIT_CAN_TAUGHT | TMKIT_CAN_FROZEN)

typedef struct {
    tmkit_bank *bank; /* of any kind */
    int64_t first_clause;
    const tmkit_geometry *geometry;
    const tmkit_span *span;
    const tmkit_rule *rule;
    const tmkit_vote_table *table;
    const tmkit_teaching *teaching;
    uint64_t select_stream, move_stream, site_stream, negative_stream, repair_stream;
    /* The bank may be a shard. This file numbers the outputs as the whole machine does. */
    int64_t first_output, all_outputs;
    const int64_t *all_votes;
    /* The ABI's later fields, which are NULL if the caller has none. */
    const int32_t *chances;
    const uint8_t *taught, *frozen;
    const int32_t *hidden;
    int64_t n_hidden;
    int64_t most_taught; /* outputs, by one example */
} learning_job;

INLINE bool teaches_every_output(const tmkit_teaching *teaching) {
    return teaching->method == TMKIT_EVERY_OUTPUT || teaching->method == TMKIT_EVERY_CLASS ||
           teaching->method == TMKIT_REGRESSION;
}

INLINE bool is_taught(const learning_job *job, int64_t position, int64_t output) {
    return !job->taught || job->taught[position * job->all_outputs + output];
}

/* The `n_hidden` literals that an example hides, of which any may be -1. */
INLINE const int32_t *hidden_at(const learning_job *job, int64_t position) {
    return job->hidden + position * job->n_hidden;
}

static int64_t count_most_taught(const learning_job *job) {
    if (!teaches_every_output(job->teaching)) return 2;
    if (!job->taught) return job->all_outputs;
    int64_t most = 1;
    for (int64_t position = 0; position < job->span->n_examples; position++) {
        const uint8_t *taught = job->taught + position * job->all_outputs;
        uint32_t count = 0;
        for (int64_t output = 0; output < job->all_outputs; output++) count += taught[output] != 0;
        most = MAX(most, count);
    }
    return most;
}

static learning_job make_job(tmkit_bank *bank, int64_t first_clause, const tmkit_geometry *geometry,
                             const tmkit_span *span, const tmkit_rule *rule,
                             const tmkit_vote_table *table, const tmkit_teaching *teaching) {
    const bool shard = TMKIT_HAS(tmkit_span, span, all_votes) && span->all_outputs;
    learning_job job = {
        bank,
        first_clause,
        geometry,
        span,
        rule,
        table,
        teaching,
        .select_stream = tmkit_stream(span->seed, TMKIT_DRAW_SELECT),
        .move_stream = tmkit_stream(span->seed, TMKIT_DRAW_MOVE),
        .site_stream = tmkit_stream(span->seed, TMKIT_DRAW_SITE),
        .negative_stream = tmkit_stream(span->seed, TMKIT_DRAW_NEGATIVE),
        .repair_stream = tmkit_stream(span->seed, TMKIT_DRAW_REPAIR),
        .first_output = shard ? span->first_output : 0,
        .all_outputs = shard ? span->all_outputs : table->n_outputs,
        .all_votes = shard ? span->all_votes : NULL,
        .chances = TMKIT_HAS(tmkit_teaching, teaching, chances) ? teaching->chances : NULL,
        .taught = TMKIT_HAS(tmkit_span, span, taught) ? span->taught : NULL,
        .frozen = TMKIT_HAS(tmkit_span, span, frozen) ? span->frozen : NULL,
    };
    if (TMKIT_HAS(tmkit_span, span, n_hidden) && span->hidden && span->n_hidden)
        job.hidden = span->hidden, job.n_hidden = span->n_hidden;
    job.most_taught = count_most_taught(&job);
    return job;
}

INLINE int64_t vote_level(const tmkit_teaching *teaching, int64_t votes) {
    int64_t size =
        MIN(votes < 0 ? -votes : votes, teaching->margin_cap) * teaching->margin_reciprocal >> 30;
    return votes < 0 ? -MIN(size, TMKIT_ONE) : MIN(size, TMKIT_ONE);
}

INLINE int64_t chance_of(const tmkit_teaching *teaching, int64_t votes, int32_t direction) {
    return (TMKIT_ONE - direction * vote_level(teaching, votes)) >> 1;
}

INLINE uint64_t negative_key(const learning_job *job, int64_t position) {
    return tmkit_derive(job->negative_stream, job->span->first_example + position);
}

INLINE int32_t uniform_negative(const learning_job *job, int64_t position) {
    int32_t other = (int32_t)tmkit_below(negative_key(job, position), job->all_outputs - 1);
    return other + (other >= job->span->targets[position]);
}

/* -1 if no wrong class has any share. */
static int64_t focused_negative(const learning_job *job, int64_t position, const int64_t *votes) {
    int64_t label = job->span->targets[position], total = 0, n_outputs = job->all_outputs;
    for (int64_t k = 0; k < n_outputs; k++)
        total += k == label ? 0 : chance_of(job->teaching, votes[k], -1);
    int64_t point = tmkit_below(negative_key(job, position), MAX(total, 1));
    for (int64_t k = 0; k < n_outputs; k++)
        if (k != label && (point -= chance_of(job->teaching, votes[k], -1)) < 0) return k;
    return -1;
}

typedef struct {
    int32_t direction;      /* +1 to turn the output on, -1 to turn it off, 0 for no lesson */
    int32_t of_one, of_two; /* the chances that a clause gets its event, of Type I or Type II */
} correction;

INLINE correction for_both_types(int32_t direction, int64_t chance) {
    return (correction){direction, (int32_t)chance, (int32_t)chance};
}

INLINE correction standard_correction(const learning_job *job, int64_t position, int64_t output,
                                      int64_t votes, int64_t negative) {
    const tmkit_teaching *teaching = job->teaching;
    const int32_t *targets = job->span->targets;
    if (teaching->method == TMKIT_REGRESSION) {
        int64_t error =
            targets[position * job->all_outputs + output] - MAX(0, vote_level(teaching, votes));
        return for_both_types(error > 0 ? 1 : -1, error * error >> 30);
    }
    if (teaches_every_output(teaching)) {
        bool on = teaching->method == TMKIT_EVERY_CLASS
                      ? targets[position] == output
                      : targets[position * job->all_outputs + output];
        int64_t scale = on ? 1 << TMKIT_SCALE_BITS : teaching->negative_scale;
        int64_t chance = chance_of(teaching, votes, 2 * on - 1) * scale >> TMKIT_SCALE_BITS;
        return for_both_types(2 * on - 1, MIN(TMKIT_ONE, chance));
    }
    int32_t direction = (output == targets[position]) - (output == negative);
    return for_both_types(direction, direction ? chance_of(teaching, votes, direction) : 0);
}

INLINE correction correction_of(const learning_job *job, int64_t position, int64_t output,
                                int64_t votes, int64_t negative) {
    if (!is_taught(job, position, output)) return (correction){0};
    const correction own = standard_correction(job, position, output, votes, negative);
    if (!job->chances || !own.direction) return own;
    enum { ROW = TMKIT_CHANCE_STEPS + 1 };
    const int32_t *rows = job->chances + (own.direction > 0) * 2 * ROW;
    return (correction){own.direction, tmkit_chance(rows + ROW, own.of_one),
                        tmkit_chance(rows, own.of_two)};
}

#endif
