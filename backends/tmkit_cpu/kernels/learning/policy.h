/* The standard feedback policy: which outputs an example teaches, which way, and how likely. */
#ifndef TMKIT_CPU_LEARNING_POLICY_H
#define TMKIT_CPU_LEARNING_POLICY_H

#include "base/common.h"

#define LESSON_ABILITIES 0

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
} learning_job;

static learning_job make_job(tmkit_bank *bank, int64_t first_clause, const tmkit_geometry *geometry,
                             const tmkit_span *span, const tmkit_rule *rule,
                             const tmkit_vote_table *table, const tmkit_teaching *teaching) {
    const bool shard = TMKIT_HAS(tmkit_span, span, all_votes) && span->all_outputs;
    return (learning_job){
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
    };
}

INLINE bool teaches_every_output(const tmkit_teaching *teaching) {
    return teaching->method == TMKIT_EVERY_OUTPUT || teaching->method == TMKIT_EVERY_CLASS;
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
    int32_t direction; /* +1 to turn the output on, -1 to turn it off */
    int32_t chance;    /* that each of its clauses gets an event */
} correction;

INLINE correction correction_of(const learning_job *job, int64_t position, int64_t output,
                                int64_t votes, int64_t negative) {
    const tmkit_teaching *teaching = job->teaching;
    const int32_t *targets = job->span->targets;
    if (teaching->method == TMKIT_REGRESSION) {
        int64_t error = targets[position] - MAX(0, vote_level(teaching, votes));
        return (correction){error > 0 ? 1 : -1, (int32_t)(error * error >> 30)};
    }
    if (teaches_every_output(teaching)) {
        bool on = teaching->method == TMKIT_EVERY_CLASS
                      ? targets[position] == output
                      : targets[position * job->all_outputs + output];
        int64_t scale = on ? 1 << TMKIT_SCALE_BITS : teaching->negative_scale;
        int64_t chance = chance_of(teaching, votes, 2 * on - 1) * scale >> TMKIT_SCALE_BITS;
        return (correction){2 * on - 1, (int32_t)MIN(TMKIT_ONE, chance)};
    }
    int32_t direction = (output == targets[position]) - (output == negative);
    return (correction){direction, direction ? (int32_t)chance_of(teaching, votes, direction) : 0};
}

#endif
