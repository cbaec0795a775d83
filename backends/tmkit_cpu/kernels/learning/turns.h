/* Outputs that learn apart and all see every example may take *turns* on the same planes, each
 * going through a whole lookahead.
 *
 * Any thread may give an output its next turn. So hard and easy outputs even out among the threads,
 * and none waits for another.
 */
#ifndef TMKIT_CPU_LEARNING_TURNS_H
#define TMKIT_CPU_LEARNING_TURNS_H

#include "base/checks.h"
#include "learning/learner.h"
#include "learning/span.h"

enum { IN_ITS_TURN = -1 };

/* `reached` has each output's next visit on the agenda. Claims one that is at `*visit`, whose
 * planes are at hand, or else the one furthest behind, and returns it. -1 if none is free. */
static int64_t claim_turn(int64_t *reached, int64_t count, int64_t n_visits, int64_t *visit) {
    for (;;) {
        int64_t chosen = -1, from = n_visits;
        for (int64_t output = 0; output < count && from != *visit; output++) {
            const int64_t at = __atomic_load_n(reached + output, __ATOMIC_RELAXED);
            if (at != IN_ITS_TURN && (at < from || at == *visit)) chosen = output, from = at;
        }
        if (chosen < 0) return -1;
        if (__atomic_compare_exchange_n(reached + chosen, &from, IN_ITS_TURN, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            *visit = from;
            return chosen;
        }
    }
}

/* The whole commits from `first` on that fit a lookahead. */
static agenda agenda_of_turn(const tmkit_span *span, agenda a, int64_t first, int64_t lookahead) {
    int64_t end = MIN(first + lookahead, a.count);
    while (end < a.count && a.positions[end - 1] >= start_of_commit(span, a.positions[end])) end--;
    a.positions += first;
    a.count = end - first;
    return a;
}

/* For a learner of one output. The outputs go through the span in groups of `together`. */
INLINE void take_turns(const kind_steps *kind, learner *l, agenda *a, int64_t *reached,
                       int64_t together) {
    const int64_t n_outputs = l->job.table->n_outputs;
    learner of_all = *l;
    of_all.n_outputs = n_outputs;
    list_examples(&of_all, a, 0);
    clear_learner(l);
    for (int64_t first = 0; first < n_outputs && a->count; first += together)
        for (int64_t visit = 0, output;
             (output = claim_turn(reached + first, MIN(together, n_outputs - first), a->count,
                                  &visit)) >= 0;) {
            note_path("turns");
            const agenda turn = agenda_of_turn(l->job.span, *a, visit, kind->lookahead);
            begin_share(l, first + output);
            walk_examples(kind, l, l->team, &turn);
            end_share(l);
            __atomic_store_n(reached + first + output, visit + turn.count, __ATOMIC_RELEASE);
        }
}

#endif
