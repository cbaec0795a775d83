/* The fuzzy bank's `learn_span`: it picks the learner that suits the examples and the weights. */
#ifndef TMKIT_CPU_FUZZY_LEARN_H
#define TMKIT_CPU_FUZZY_LEARN_H

#include "fuzzy/bank.h"
#include "fuzzy/counters.h"
#include "fuzzy/learn_rows.h"
#include "fuzzy/learn_sites.h"
#include "fuzzy/learn_weighted.h"
#include "fuzzy/misses.h"
#include "fuzzy/sites.h"
#include "learning/policy.h"
#include "learning/sharing.h"
#include "sites/many_sites.h"

static tmkit_status learn_fuzzy_span(tmkit_bank *opaque, const tmkit_geometry *geometry,
                                     const tmkit_span *span, const tmkit_rule *given,
                                     const tmkit_vote_table *table,
                                     const tmkit_teaching *teaching) {
    const fuzzy_bank *bank = (fuzzy_bank *)opaque;
    fuzzy_rule rule;
    if (!read_fuzzy_rule(bank, given, &rule)) return TMKIT_FAILED;
    if (!has_planes(geometry)) return TMKIT_DECLINED;
    const learning_job job =
        make_job(opaque, bank->first_clause, geometry, span, given, table, teaching);
    /* A graph's messages tie every clause to every other. */
    if (geometry->kind == TMKIT_GEOMETRY_GRAPHS) {
        const double per_layer = layer_cycles(geometry, span, 100.0 * bank->n_clauses);
        return run_threads(&job,
                           plan_one_team(&job, bank->threads, per_layer, geometry->graphs->depth),
                           learn_fuzzy_on_sites);
    }
    const bool many_sites = has_many_sites(geometry);
    /* However few the rows, all automata are read to count the clauses' misses on them. */
    const double per_span = 4.0 * bank->feature_words * bank->n_clauses / table->clauses_per_output;
    const double per_clause =
        0.2 * bank->feature_words +
        (many_sites ? scoring_cycles(geometry) : 2 + per_span / MAX(1, span->n_examples));
    thread_plan plan = plan_threads(&job, bank->threads, per_clause);
    group_outputs(&plan, &job, 2 * bank->half + 12 * sizeof(plane));
    if (many_sites) return run_threads(&job, plan, learn_fuzzy_on_sites);
    const bool weighted = !votes_fit_counter(bank, table);
    /* Making the planes of wide rows costs about as much as one output's learning. */
    if (goes_in_bands(bank, geometry)) plan_turns(&plan, &job, PLANE_SITES);
    return run_threads(&job, plan, weighted ? learn_weighted_fuzzy : learn_fuzzy);
}

#endif
