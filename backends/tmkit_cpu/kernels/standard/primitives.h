/* The standard bank's `evaluate` and `apply`, for layers and policies with no fused kernel. */
#ifndef TMKIT_CPU_STANDARD_PRIMITIVES_H
#define TMKIT_CPU_STANDARD_PRIMITIVES_H

#include "sites/rows.h"
#include "standard/bank.h"
#include "standard/checks.h"
#include "standard/match/planes.h"
#include "standard/moves.h"
#include "threads/pieces.h"
#include "threads/threads.h"

/* Match a run of clauses on the tile of sites that starts at `done`. */
static void match_tile(const tmkit_bank *bank, int64_t n_sites, const tmkit_evaluation *request,
                       int64_t first, int64_t end, int64_t done, const plane *planes) {
    const int64_t count = MIN(PLANE_SITES, n_sites - done);
    for (int64_t clause = first; clause < end; clause++) {
        plane matched;
        match_clause(bank, planes, clause, &matched);
        uint8_t *out = request->matches + clause * n_sites + done;
        for (int64_t site = 0; site < count; site += BYTE_LANES) {
            bytes lanes = step_up(all_bytes(0), flags_of(matched[site / 64] >> site % 64));
            memcpy(out + site, &lanes, MIN(BYTE_LANES, count - site));
        }
        for (int64_t site = 0; request->start && site < count; site++)
            out[site] &= request->start[clause * n_sites + done + site] != 0;
    }
}

static void fire_groups(const tmkit_bank *bank, const tmkit_sites *sites,
                        const tmkit_evaluation *request, int64_t first, int64_t end) {
    const int64_t n_sites = sites->n_sites;
    /* 64 clauses at a time, so that both the reads and the transposed writes stay in cache. */
    for (int64_t from = first; from < end; from += 64)
        for (int64_t group = 0; group < sites->n_groups; group++) {
            int64_t start = sites->group_starts[group],
                    count = sites->group_starts[group + 1] - start;
            for (int64_t clause = from; clause < MIN(from + 64, end); clause++) {
                const uint8_t *matches = request->matches + clause * n_sites + start;
                bool fired = count == 1 ? *matches : count && memchr(matches, 1, count);
                request->outputs[group * bank->n_clauses + clause] =
                    fired & (request->learning || bank->sizes[clause]);
            }
        }
}

/* A piece is one part of the clauses on one tile. They come in the order of the tiles, so a thread
 * builds a tile's planes only once, however many parts fall to it. */
typedef struct {
    const tmkit_bank *bank;
    const tmkit_sites *sites;
    const tmkit_evaluation *request;
    int64_t n_tiles, n_parts, part_length;
    uint64_t *counted;
    int64_t *tiles_matched; /* by part */
} evaluation_plan;

static void evaluate_on_thread(const void *context, pieces *work) {
    const evaluation_plan *plan = context;
    const tmkit_bank *bank = plan->bank;
    const tmkit_sites *sites = plan->sites;
    scratch memory = {0};
    plane *planes = take_planes(&memory, bank->n_features);
    for (int64_t piece, next, built = -1; !memory.failed && claim_piece(work, &piece, &next);) {
        const int64_t done = piece / plan->n_parts * PLANE_SITES, part = piece % plan->n_parts;
        const int64_t first = part * plan->part_length;
        const int64_t end = MIN(first + plan->part_length, bank->n_clauses);
        if (sites->n_sites) {
            if (built != done) {
                plane_rows(sites->bits + done * bank->feature_words, bank->feature_words, NULL,
                           MIN(PLANE_SITES, sites->n_sites - done), bank->n_features, planes);
                ignore_literals(bank, plan->counted, planes);
            }
            built = done;
            match_tile(bank, sites->n_sites, plan->request, first, end, done, planes);
        }
        if (__atomic_add_fetch(&plan->tiles_matched[part], 1, __ATOMIC_ACQ_REL) == plan->n_tiles)
            fire_groups(bank, sites, plan->request, first, end);
    }
    release(&memory);
}

static tmkit_status evaluate(tmkit_bank *bank, const tmkit_sites *sites,
                             const tmkit_evaluation *request) {
    if (CHECKS_CACHES) check_bank(bank);
    double cycles = (double)bank->n_clauses * (50 + 2 * sites->n_sites);
    int threads =
        tmkit_cpu_threads_for(bank->threads, bank->n_clauses, cycles, CYCLES_WORTH_A_THREAD);
    evaluation_plan plan = {bank, sites, request,
                            .n_tiles = MAX(1, CEIL_DIV(sites->n_sites, PLANE_SITES))};
    /* A part writes a byte a clause for each group, and should have those cache lines alone. */
    plan.part_length = MIN(ROUND_UP(piece_length(bank->n_clauses, threads), 2 * CACHE_LINE),
                           MAX(1, CEIL_DIV(bank->n_clauses, threads)));
    plan.n_parts = CEIL_DIV(bank->n_clauses, plan.part_length);
    scratch shared = {0};
    plan.counted = TAKE(&shared, uint64_t, bank->literal_words);
    plan.tiles_matched = TAKE(&shared, int64_t, plan.n_parts);
    bool failed = shared.failed;
    if (!failed) {
        mark_literals(bank, request->first_feature, request->end_feature, request->dropped_literals,
                      plan.counted);
        memset(plan.tiles_matched, 0, plan.n_parts * sizeof *plan.tiles_matched);
        failed = !share_pieces(
            threads, (pieces){0, plan.n_tiles * plan.n_parts, 1, evaluate_on_thread, &plan});
    }
    release(&shared);
    return failed ? TMKIT_NO_MEMORY : TMKIT_OK;
}

typedef struct {
    tmkit_bank *bank;
    const tmkit_feedback *feedback;
    const tmkit_rule *rule;
    int64_t *run_starts; /* a run is the events of one clause */
    int64_t n_runs, longest_run;
    uint64_t *literals; /* of every site */
    uint64_t *movable;  /* of every range */
    uint64_t *shown;    /* of every example; NULL if none hides a literal */
} commit_plan;

static void apply_run(tmkit_bank *bank, const commit_plan *plan, int64_t run, mover *m) {
    const tmkit_feedback *feedback = plan->feedback;
    const tmkit_rule *rule = plan->rule;
    int64_t first = plan->run_starts[run], end = plan->run_starts[run + 1],
            clause = feedback->clause[first];
    const uint8_t *next_automata =
        automata_of(bank, feedback->clause[MIN(end, feedback->n_events - 1)]);
    /* Literals move independently of each other, so each range can take a pass of its own. */
    for (int64_t range = 0; range < rule->n_ranges; range++) {
        for (int64_t i = first; i < end; i++) {
            int64_t site = feedback->kind[i] == TMKIT_TYPE_IB ? 0 : feedback->site[i];
            const uint64_t *literals = plan->literals + site * bank->literal_words;
            event e = make_event(feedback->key[i], rule->forget_chances[range], literals);
            if (plan->shown) e.shown = plan->shown + feedback->example[i] * m->limits.n_words;
            add_event(m, feedback->kind[i], over_budget(bank, rule, clause), e);
        }
        move_clause(bank, m, automata_of(bank, clause), next_automata,
                    plan->movable + range * bank->literal_words, rule->boost);
    }
    unwatch(bank, clause);
    if (m->n_crossings) settle_clause(bank, m, clause, rule, feedback->repair_key);
}

static void apply_on_thread(const void *context, pieces *runs) {
    const commit_plan *plan = context;
    scratch memory = {0};
    mover m = take_mover(&memory, plan->bank, plan->rule, plan->longest_run, plan->shown);
    for (int64_t run, end; !memory.failed && claim_piece(runs, &run, &end);)
        for (; run < end; run++) apply_run(plan->bank, plan, run, &m);
    release(&memory);
}

static uint64_t *take_shown(scratch *memory, const commit_plan *plan, int64_t n_examples) {
    const tmkit_feedback *feedback = plan->feedback;
    if (!TMKIT_HAS(tmkit_feedback, feedback, n_hidden) || !feedback->hidden) return NULL;
    const limits lim = limits_of(plan->bank, plan->rule, true);
    uint64_t *shown = take_bytes(memory, n_examples, 8 * lim.n_words);
    for (int64_t i = 0; shown && i < n_examples; i++)
        mark_shown(&lim, feedback->hidden + i * feedback->n_hidden, feedback->n_hidden,
                   shown + i * lim.n_words);
    return shown;
}

static tmkit_status apply(tmkit_bank *bank, const tmkit_sites *sites,
                          const tmkit_feedback *feedback, const tmkit_rule *rule) {
    scratch shared = {0};
    commit_plan plan = {.bank = bank, .feedback = feedback, .rule = rule};
    plan.run_starts = TAKE(&shared, int64_t, feedback->n_events + 1);
    plan.literals = take_bytes(&shared, sites->n_sites, 8 * bank->literal_words);
    plan.movable = take_bytes(&shared, rule->n_ranges, 8 * bank->literal_words);
    plan.shown = take_shown(&shared, &plan, sites->n_groups);
    bool failed = shared.failed;
    if (!failed) {
        plan.run_starts[0] = 0;
        for (int64_t i = 1; i <= feedback->n_events; i++)
            if (i == feedback->n_events || feedback->clause[i] != feedback->clause[i - 1]) {
                plan.longest_run = MAX(plan.longest_run, i - plan.run_starts[plan.n_runs]);
                plan.run_starts[++plan.n_runs] = i;
            }
        for (int64_t site = 0; site < sites->n_sites; site++)
            spell_literals(bank, sites->bits + site * bank->feature_words,
                           plan.literals + site * bank->literal_words);
        for (int64_t range = 0; range < rule->n_ranges; range++)
            mark_literals(bank, range ? rule->range_ends[range - 1] : 0, rule->range_ends[range],
                          feedback->dropped_literals, plan.movable + range * bank->literal_words);

        double cycles = (double)feedback->n_events * (100 + 10 * bank->literal_words);
        int threads =
            tmkit_cpu_threads_for(bank->threads, plan.n_runs, cycles, CYCLES_WORTH_A_THREAD);
        failed = !share_pieces(threads, (pieces){0, plan.n_runs, piece_length(plan.n_runs, threads),
                                                 apply_on_thread, &plan});
    }
    release(&shared);
    if (CHECKS_CACHES) check_bank(bank);
    return failed ? TMKIT_NO_MEMORY : TMKIT_OK;
}

#endif
