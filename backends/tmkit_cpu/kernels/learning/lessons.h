/* Lessons: which clauses an example's feedback reaches, and the commit that carries it out.
 *
 * A lesson gives some clauses an *event* each. The *commit* is the point at which the queued
 * lessons change the automata.
 */
#ifndef TMKIT_CPU_LEARNING_LESSONS_H
#define TMKIT_CPU_LEARNING_LESSONS_H

#include "base/checks.h"
#include "learning/learner.h"
#include "learning/policy.h"
#include "learning/team.h"

typedef struct {
    bool any, any_firing;
} selection;

/* Fill in a lesson's bits. `by_type` is whether the two chances may differ. */
INLINE selection select_columns(const learner *l, lesson *next, uint64_t key, int64_t place,
                                int64_t output, correction wanted, const bool by_type) {
    const int64_t offset = block_of(l, output) * l->stride, stride = l->stride;
    const int64_t n_columns = l->n_columns;
    const int32_t *weights = l->weights + output * stride, flip = wanted.direction > 0 ? -1 : 0;
    const uint32_t *salts = l->salts + offset, *fired = l->fired + offset;
    const uint32_t *learns = l->learns + offset;
    uint32_t *chosen_bits = next->chosen, *fired_bits = next->fired, any = 0, any_firing = 0;
    for (int64_t first = 0; first < stride; first += 32) {
        uint32_t chosen = 0, firing = 0;
        for (int lane = 0; lane < 32 && first + lane < n_columns; lane += INT_LANES) {
            int64_t column = first + lane;
            /* Only the sign bits count. A silent clause has nothing to learn from Type II. */
            ints fires = (ints)(*(const uints *)(fired + column) << (31 - place % 32));
            ints type_one = *(const ints *)(weights + column) ^ flip;
            uints draws =
                draw_words(*(const uints *)(salts + column), (uint32_t)key, multiplier_of(key));
            ints selected = (ints)(draws >> 2) - wanted.of_two;
            if (by_type) selected -= (type_one >> 31) & (wanted.of_one - wanted.of_two);
            chosen |= sign_bits(selected & (type_one | fires) & *(const ints *)(learns + column))
                      << lane;
            firing |= sign_bits(fires) << lane;
        }
        chosen_bits[first / 32] = chosen;
        fired_bits[first / 32] = firing;
        any |= chosen;
        any_firing |= chosen & firing;
    }
    return (selection){any, any_firing};
}

/* Select clauses for the example at `position` in the span. */
INLINE void queue_lesson(const kind_steps *kind, learner *l, int64_t position, int64_t place,
                         int64_t output, correction wanted) {
    const uint64_t example = l->job.span->first_example + position;
    const uint64_t global = global_output(l, output);
    const uint64_t key = lesson_key(l->job.select_stream, example, global);
    lesson *next = &l->lessons[l->n_lessons];
    const selection chosen = wanted.of_one == wanted.of_two
                                 ? select_columns(l, next, key, place, output, wanted, false)
                                 : select_columns(l, next, key, place, output, wanted, true);
    if (!chosen.any && !kind->keeps_idle_lessons) return;
    next->position = position;
    next->output = output;
    next->direction = wanted.direction;
    next->move_key = lesson_key(l->job.move_stream, example, global);
    kind->note_lesson(l, next, position, place, chosen.any_firing);
    l->n_lessons++;
}

INLINE bool has_bit(const uint32_t *bits, int64_t column) {
    return bits[column / 32] >> column % 32 & 1;
}

/* Of the event that a lesson gives a chosen clause. */
INLINE int event_type(const learner *l, const lesson *it, int64_t column) {
    if (!has_bit(it->fired, column)) return TMKIT_TYPE_IB;
    bool votes_for = l->weights[it->output * l->stride + column] >= 0;
    return votes_for == (it->direction > 0) ? TMKIT_TYPE_IA : TMKIT_TYPE_II;
}

INLINE uint64_t event_key(const learner *l, const lesson *it, int64_t clause) {
    return tmkit_derive(it->move_key, l->job.first_clause + clause);
}

INLINE int32_t changed_weight(const tmkit_vote_table *table, int32_t weight, int64_t change) {
    int64_t highest = table->keep_sign && weight < 0 ? -1 : table->max_weight;
    int64_t lowest = table->keep_sign && weight >= 0 ? 1 : -table->max_weight;
    return (int32_t)MAX(lowest, MIN(highest, weight + change));
}

/* For a clause that has had its events from these lessons. */
INLINE void learn_weights(learner *l, int64_t column, const lesson *const *lessons,
                          int64_t n_lessons) {
    for (int64_t i = 0; i < n_lessons; i++)
        l->weight_changes[lessons[i]->output] +=
            has_bit(lessons[i]->fired, column) * lessons[i]->direction;
    for (int64_t i = 0; i < n_lessons; i++) {
        int64_t output = lessons[i]->output;
        int32_t *weight = &l->weights[output * l->stride + column];
        *weight = changed_weight(l->job.table, *weight, l->weight_changes[output]);
        l->weight_changes[output] = 0;
    }
}

/* Four at a time, writing past the last, so that the loop's length is predictable. */
INLINE int64_t append_columns(uint32_t *columns, int64_t count, int64_t word, uint64_t bits) {
    uint32_t *out = columns + count;
    count += __builtin_popcountll(bits);
    do {
        for (int i = 0; i < 4; i++, bits &= bits - 1)
            *out++ = (uint32_t)(64 * word + lowest_bit(bits));
    } while (bits);
    return count;
}

INLINE void commit_block(const kind_steps *kind, learner *l, int64_t block, int64_t n_lessons,
                         uint64_t repair_key) {
    const bool apart = kind->forget && l->forgets_apart;
    const int64_t n_words = CEIL_DIV(l->stride, 64);
    uint32_t *touched = l->touched;
    column_bits *taught = (column_bits *)l->taught;
    int64_t n_touched = 0;
    for (int64_t word = 0; word < n_words; word++) {
        uint64_t bits = 0;
        for (int64_t i = 0; i < n_lessons; i++)
            bits |= ((column_bits *)l->of_block[i]->chosen)[word] &
                    (((column_bits *)l->of_block[i]->fired)[word] | ((uint64_t)apart - 1));
        taught[word] = bits;
        if (!apart || bits) n_touched = append_columns(touched, n_touched, word, bits);
    }
    for (int64_t i = 0; apart && i < n_lessons; i++) {
        const column_bits *chosen = (column_bits *)l->of_block[i]->chosen;
        int64_t count = 0;
        for (int64_t word = 0; word < n_words; word++)
            count = append_columns(l->forgetting, count, word, chosen[word] & ~taught[word]);
        for (int ahead = 0; ahead < FETCH_AHEAD; ahead++)
            l->forgetting[count + ahead] = ahead < n_touched ? touched[ahead] : 0;
        kind->forget(l, block, l->of_block[i], l->forgetting, count);
    }
    /* One clause's feedback is over sooner than the next one's automata can come from memory. */
    enum { AHEAD = 2 };
    for (int i = 0; i < AHEAD; i++) touched[n_touched + i] = touched[0];

    for (int64_t t = 0; t < n_touched; t++) {
        int64_t n_events = 0;
        for (int64_t i = 0; n_lessons > 1 && i < n_lessons; i++) {
            l->of_clause[n_events] = l->of_block[i];
            n_events += has_bit(l->of_block[i]->chosen, touched[t]);
        }
        const lesson *const *lessons = n_lessons > 1 ? l->of_clause : l->of_block;
        /* A constant count gives the common case code of its own. */
        if (n_events > 1)
            kind->teach(l, block, touched[t], touched[t + AHEAD], lessons, n_events, repair_key);
        else kind->teach(l, block, touched[t], touched[t + AHEAD], lessons, 1, repair_key);
    }
}

/* Commit the queued lessons, of the commit that starts at `position` in the span. */
INLINE void commit(const kind_steps *kind, learner *l, team *t, int64_t position) {
    uint64_t repair_key = tmkit_derive(l->job.repair_stream, l->job.span->first_example + position);
    for (int64_t block = 0; l->n_lessons && block < l->n_blocks; block++) {
        int64_t count = 0;
        for (const lesson *it = l->lessons; it < l->lessons + l->n_lessons; it++)
            if (block_of(l, it->output) == block) l->of_block[count++] = it;
        if (count && kind->teach_block && kind->teach_block(l, block, count)) continue;
        if (count) commit_block(kind, l, block, count, repair_key);
    }
    if (kind->end_commit) kind->end_commit(l, t);
    l->n_lessons = 0;
    for (int64_t block = 0; CHECKS_CACHES && block < l->n_blocks; block++) kind->check(l, block);
}

#endif
