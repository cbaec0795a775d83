/* One thread's walk through a span, for one share of the outputs.
 *
 * A *span* is the examples of one call. A *share* is the outputs that one thread or team takes
 * through it.
 */
#ifndef TMKIT_CPU_LEARNING_SPAN_H
#define TMKIT_CPU_LEARNING_SPAN_H

#include "base/planes.h"
#include "learning/learner.h"
#include "learning/lessons.h"
#include "learning/policy.h"
#include "learning/team.h"

/* Whether the share has an output, by its number in the whole machine. */
INLINE bool has_output(const learner *l, int64_t output) {
    return (uint64_t)(output - global_output(l, 0)) < (uint64_t)l->n_outputs;
}

/* The first of the share's outputs, from `from` on, that an example may teach; else their count. */
static int64_t next_taught(const learner *l, int64_t position, int64_t from) {
    const uint8_t *taught = l->job.taught + position * l->job.all_outputs + global_output(l, 0);
    for (uint64_t eight; from + 8 <= l->n_outputs; from += 8) {
        memcpy(&eight, taught + from, sizeof eight);
        if (eight) return from + lowest_bit(eight) / 8;
    }
    while (from < l->n_outputs && !taught[from]) from++;
    return from;
}

INLINE void vote_in_team(const kind_steps *kind, learner *l, team *t, int64_t *votes,
                         int64_t count) {
    enum { MOST_CHORES = 16 }; /* a longer wait must be timed, since a member may have no core */
    cast_votes(t, votes, count);
    for (int done = 0; kind->do_chore && done < MOST_CHORES && !all_have_voted(t); done++)
        if (!kind->do_chore(l)) break;
    collect_votes(t, votes, count);
}

INLINE void learn_example(const kind_steps *kind, learner *l, team *t, const agenda *a,
                          int64_t position, int64_t place) {
    const tmkit_span *span = l->job.span;
    const int64_t first = l->job.first_output;
    int64_t negative = a->negatives ? a->negatives[position] : -1, count = 0;
    if (a->negatives && !span->votes && l->n_outputs > 2) { /* the other votes play no part */
        const int64_t label = span->targets[position];
        if (has_output(l, label)) a->outputs[count++] = label - first;
        if (has_output(l, negative)) a->outputs[count++] = negative - first;
    } else if (l->job.taught && !span->votes && teaches_every_output(l->job.teaching)) {
        for (int64_t k = 0; (k = next_taught(l, position, k)) < l->n_outputs; k++)
            a->outputs[count++] = l->first_output + k;
    } else {
        for (; count < l->n_outputs; count++) a->outputs[count] = l->first_output + count;
    }
    for (int64_t i = 0; i < count; i++)
        a->votes[i] = kind->votes ? kind->votes(l, a->outputs[i] - l->first_output, place, i == 0)
                                  : partial_votes(l, a->outputs[i] - l->first_output, place);
    if (t->size > 1) vote_in_team(kind, l, t, a->votes, count);
    if (t->leaving) return;
    if (span->votes && t->me == 0)
        memcpy(span->votes + position * l->job.table->n_outputs + l->first_output, a->votes,
               count * sizeof *a->votes);
    if (span->takes_part && !span->takes_part[position]) return;

    const int64_t *all = l->job.all_votes ? l->job.all_votes + position * l->job.all_outputs : NULL;
    if (l->job.teaching->method == TMKIT_FOCUSED_NEGATIVE)
        negative = focused_negative(&l->job, position, all ? all : a->votes);
    for (int64_t i = 0; i < count; i++) {
        const int64_t output = first + a->outputs[i], votes = all ? all[output] : a->votes[i];
        correction wanted = correction_of(&l->job, position, output, votes, negative);
        if (wanted.of_one | wanted.of_two)
            queue_lesson(kind, l, position, place, a->outputs[i] - l->first_output, wanted);
    }
}

/* If `plain`, examples teach two classes each, and only that decides which are listed. */
INLINE void list_examples_as(const learner *l, agenda *a, int64_t start, bool some_classes,
                             const bool plain) {
    const tmkit_span *span = l->job.span;
    /* With copies, the compiler need not read them again after every store. */
    const uint8_t *takes_part = plain ? NULL : span->takes_part;
    const int32_t *targets = span->targets, *negatives = a->negatives;
    const uint64_t first = global_output(l, 0), n_outputs = l->n_outputs;
    const bool wants_votes = !plain && span->votes, masked = !plain && l->job.taught;
    int64_t *positions = a->positions, count = 0;
    for (int64_t position = start, end = span->n_examples; position < end; position++) {
        bool teaches = !takes_part || takes_part[position];
        if (some_classes)
            teaches &= MIN(targets[position] - first, negatives[position] - first) < n_outputs;
        if (masked) teaches &= next_taught(l, position, 0) < l->n_outputs;
        positions[count] = position;
        count += teaches | wants_votes;
    }
    a->count = count;
}

static void list_examples(const learner *l, agenda *a, int64_t start) {
    const tmkit_span *span = l->job.span;
    const bool some_classes = a->negatives && l->n_outputs < l->job.all_outputs;
    if (some_classes && !span->takes_part && !span->votes && !l->job.taught)
        list_examples_as(l, a, start, true, true);
    else list_examples_as(l, a, start, some_classes, false);
}

INLINE int64_t start_of_commit(const tmkit_span *span, int64_t position) {
    return span->commit_size == 1 ? position
                                  : position - position % span->step_size % span->commit_size;
}

/* The end of the lookahead that starts at `visit` on the agenda, and stops short of `horizon`. */
INLINE int64_t end_of_lookahead(const kind_steps *kind, const tmkit_span *span, const agenda *a,
                                int64_t visit, int64_t horizon, int64_t commit_end) {
    int64_t end = MIN(visit + kind->lookahead, a->count);
    if (kind->whole_commits) {
        if (visit && a->positions[visit - 1] >= start_of_commit(span, a->positions[visit]))
            horizon = commit_end;
        else if (end < a->count)
            horizon = MIN(horizon, MAX(commit_end, start_of_commit(span, a->positions[end])));
    }
    while (a->positions[end - 1] >= horizon) end--;
    return end;
}

/* Returns the position that it has learned up to, which is the end unless the team leaves. */
INLINE int64_t walk_examples(const kind_steps *kind, learner *l, team *t, const agenda *a) {
    const tmkit_span *span = l->job.span;
    const bool clauses_change = span->new_masks_per_step && span->drop_clause_chance,
               literals_change = span->new_masks_per_step && span->drop_literal_chance;
    const bool lookahead_ends_with_step =
        literals_change || (clauses_change && kind->lookahead_holds_votes);
    int64_t step_end = 0, commit_start = 0, commit_end = 0, lookahead_start = 0, lookahead_end = 0;
    for (int64_t visit = 0;; visit++) {
        if (visit && (visit == a->count || a->positions[visit] >= commit_end))
            commit(kind, l, t, commit_start);
        if (visit == a->count) return span->n_examples;
        const int64_t position = a->positions[visit];
        if (position >= step_end) {
            int64_t step = position / span->step_size;
            int64_t round = span->dropout_round + (span->new_masks_per_step ? step : 0);
            step_end = (step + 1) * span->step_size;
            if (!visit || clauses_change)
                drop_clauses(l, mask_key(l, TMKIT_DRAW_DROP_CLAUSE, round));
            if (!visit || literals_change)
                kind->drop_literals(l, mask_key(l, TMKIT_DRAW_DROP_LITERAL, round));
        }
        if (position >= commit_end) {
            commit_start = start_of_commit(span, position);
            commit_end = MIN(commit_start + span->commit_size, step_end);
        }
        if (visit == lookahead_end) {
            int64_t rows[PLANE_SITES];
            int64_t horizon = lookahead_ends_with_step ? step_end : span->n_examples;
            lookahead_start = visit;
            lookahead_end = end_of_lookahead(kind, span, a, visit, horizon, commit_end);
            for (int64_t i = visit; i < lookahead_end; i++)
                rows[i - visit] = span->rows[a->positions[i]];
            l->slice = -1;
            l->positions = a->positions + visit;
            if (kind->look_ahead) kind->look_ahead(l, rows, lookahead_end - visit);
            bound_sums(l, lookahead_end - visit);
        }
        int64_t place = kind->move_to(l, visit - lookahead_start, span->rows[position]);
        learn_example(kind, l, t, a, position, place);
        if (t->leaving) return commit_start; /* queued lessons have changed nothing yet */
    }
}

/* From the position `start`, which begins a commit. Returns the one that it reached. */
INLINE int64_t learn_share(const kind_steps *kind, learner *l, team *t, agenda *a,
                           int64_t first_output, int64_t start) {
    int64_t reached = l->job.span->n_examples;
    begin_share(l, first_output);
    list_examples(l, a, start);
    if (kind->walk) kind->walk(l, a);
    else reached = walk_examples(kind, l, t, a);
    /* The team may still be reading this thread's lessons, unless it has just voted to leave. */
    if (reached == l->job.span->n_examples) wait_for_team(t);
    if (kind->end_share) kind->end_share(l);
    end_share(l);
    return reached;
}

#endif
