/* The standard bank's `learn_span`: it picks the learner in learn/ that suits the examples.
 *
 * Images of over 2,048 bits or without position bits go one by one, unless they have few patches.
 * So do small images with many channels while the clauses change often, which the bank counts from
 * span to span. With several sites to an example, hidden literals are left to the primitives.
 */
#ifndef TMKIT_CPU_STANDARD_LEARN_H
#define TMKIT_CPU_STANDARD_LEARN_H

#include "learning/policy.h"
#include "learning/sharing.h"
#include "sites/many_sites.h"
#include "sites/slices.h"
#include "sites/tape.h"
#include "standard/backlog.h"
#include "standard/bank.h"
#include "standard/checks.h"
#include "standard/learn/one_by_one.h"
#include "standard/learn/rows.h"
#include "standard/learn/small_images.h"
#include "standard/learn/tape.h"
#include "standard/learn/tiny.h"
#include "standard/match/many_sites.h"

static tmkit_status learn_span(tmkit_bank *bank, const tmkit_geometry *geometry,
                               const tmkit_span *span, const tmkit_rule *rule,
                               const tmkit_vote_table *table, const tmkit_teaching *teaching) {
    if (!knows_geometry(bank, geometry)) return TMKIT_DECLINED;
    const learning_job job =
        make_job(bank, bank->first_clause, geometry, span, rule, table, teaching);
    if (job.hidden && has_many_sites(geometry)) return TMKIT_DECLINED;
    const double typical_event_share = 0.02;
    const double per_clause =
        typical_event_share * (100 + 10 * bank->literal_words) + matching_cycles(geometry);
    /* A graph's messages tie every clause to every other. */
    const thread_plan plan =
        geometry->kind == TMKIT_GEOMETRY_GRAPHS
            ? plan_one_team(&job, bank->threads,
                            layer_cycles(geometry, span, cycles_per_node_tile(bank)),
                            geometry->graphs->depth)
            : plan_threads(&job, bank->threads, per_clause);

    const bool backlog = !has_many_sites(geometry) && uses_backlog(&job);
    if (backlog && !open_backlog(bank)) return TMKIT_NO_MEMORY;
    /* Only the learner of rows keeps the watch lists true. */
    if (has_many_sites(geometry))
        for (int64_t clause = 0; bank->accounts && clause < bank->n_clauses; clause++)
            unwatch(bank, clause);
    const bool on_slices = learns_on_slices(bank, &job);
    const bool on_tape = suits_tape(geometry, bank->n_features, true);
    const tmkit_status status = run_threads(&job, plan,
                                            is_tiny(&job, &plan)       ? learn_tiny
                                            : on_slices                ? learn_on_small_images
                                            : on_tape                  ? learn_on_tape
                                            : has_many_sites(geometry) ? learn_one_by_one
                                                                       : learn_on_rows);
    if (CHECKS_CACHES) check_bank(bank);
    return status;
}

#endif
