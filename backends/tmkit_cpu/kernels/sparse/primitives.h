/* The sparse bank's `evaluate` and `apply`, which serve layers and policies with no fused kernel.
 */
#ifndef TMKIT_CPU_SPARSE_PRIMITIVES_H
#define TMKIT_CPU_SPARSE_PRIMITIVES_H

#include "sites/sparse_index.h"
#include "sparse/active.h"
#include "sparse/bank.h"
#include "sparse/match.h"
#include "sparse/moves.h"

static void fire_in_groups(const sparse_bank *bank, const tmkit_sites *sites,
                           const tmkit_evaluation *request) {
    for (int64_t clause = 0; clause < bank->n_clauses; clause++) {
        const uint8_t *matches = request->matches + clause * sites->n_sites;
        const bool counts = request->learning || bank->sizes[clause];
        for (int64_t group = 0, site = 0; group < sites->n_groups; group++) {
            uint8_t any = 0;
            for (; site < sites->group_starts[group + 1]; site++) any |= matches[site];
            request->outputs[group * bank->n_clauses + clause] = any & counts;
        }
    }
}

static tmkit_status evaluate_sparse(tmkit_bank *opaque, const tmkit_sites *sites,
                                    const tmkit_evaluation *request) {
    const sparse_bank *bank = (sparse_bank *)opaque;
    if (CHECKS_CACHES) check_sparse_sizes(bank, 0, bank->n_clauses);
    const sparse_rows data = {sites->feature_starts, sites->features};
    const literal_dropout dropout = {.listed = request->dropped_literals};
    const int64_t n_sites = sites->n_sites;
    scratch memory = {0};
    index_pool pool = take_index_pool(&memory, bank->n_features,
                                      most_entries(data, NULL, 0, n_sites, INDEX_ROWS), 1);
    for (int64_t first = 0; !memory.failed && first < n_sites; first += INDEX_ROWS) {
        const int64_t count = MIN(INDEX_ROWS, n_sites - first);
        pool.used = 0;
        const row_index index = index_rows(&pool, data, NULL, first, count);
        for (int64_t clause = 0; clause < bank->n_clauses; clause++) {
            uint32_t rows = match_slots(bank, clause, &index, &dropout, request->first_feature,
                                        request->end_feature);
            for (int64_t at = clause * n_sites + first, end = at + count; at < end;
                 at++, rows >>= 1)
                request->matches[at] = rows & (!request->start || request->start[at]);
        }
    }
    if (!memory.failed) fire_in_groups(bank, sites, request);
    release(&memory);
    return memory.failed ? TMKIT_NO_MEMORY : TMKIT_OK;
}

INLINE uint64_t site_and_output(const sparse_bank *bank, const tmkit_feedback *feedback,
                                int64_t i) {
    return (uint64_t)feedback->site[i] * bank->n_outputs + feedback->output[i];
}

/* The distinct (site, output) of the events on which a clause fired, in order. */
static int64_t list_site_and_outputs(const sparse_bank *bank, const tmkit_feedback *feedback,
                                     uint64_t *keys) {
    int64_t count = 0, distinct = 0;
    for (int64_t i = 0; i < feedback->n_events; i++)
        if (feedback->kind[i] != TMKIT_TYPE_IB) keys[count++] = site_and_output(bank, feedback, i);
    qsort(keys, count, sizeof *keys, compare_keys);
    for (int64_t i = 0; i < count; i++)
        if (!distinct || keys[i] != keys[distinct - 1]) keys[distinct++] = keys[i];
    return distinct;
}

static void apply_sparse_events(const sparse_mover *m, const tmkit_feedback *feedback,
                                const uint64_t *keys, sparse_lesson *lessons, int64_t n_lessons) {
    for (int64_t first = 0, end; first < feedback->n_events; first = end) {
        const int64_t clause = feedback->clause[first];
        end = end_of_run(feedback, first);
        for (int64_t i = first; i < end; i++) {
            sparse_lesson *it = NULL;
            if (feedback->kind[i] != TMKIT_TYPE_IB) {
                const uint64_t key = site_and_output(m->bank, feedback, i),
                               *found = bsearch(&key, keys, n_lessons, sizeof key, compare_keys);
                it = lessons + (found - keys);
            }
            m->events[i - first] =
                make_sparse_event(m, clause, feedback->kind[i], feedback->key[i], it);
        }
        move_sparse_clause(m, clause, end - first);
    }
    for (int64_t i = 0; i < n_lessons; i++) offer_features(m->bank, &lessons[i], m->rule.dynamic);
}

static tmkit_status apply_sparse(tmkit_bank *opaque, const tmkit_sites *sites,
                                 const tmkit_feedback *feedback, const tmkit_rule *given) {
    const sparse_bank *bank = (sparse_bank *)opaque;
    sparse_rule rule;
    if (!read_sparse_rule(given, &rule)) return TMKIT_FAILED;
    for (int64_t i = 0; i < feedback->n_events; i++)
        if ((uint64_t)feedback->output[i] >= (uint64_t)bank->n_outputs) return TMKIT_FAILED;
    const sparse_rows data = {sites->feature_starts, sites->features};
    const int64_t n_sites = sites->n_sites;

    scratch memory = {0};
    uint64_t *keys = TAKE(&memory, uint64_t, feedback->n_events);
    const int64_t n_lessons = keys ? list_site_and_outputs(bank, feedback, keys) : 0;
    sparse_lesson *lessons = take_sparse_lessons(&memory, bank, n_lessons);
    sparse_mover m = take_sparse_mover(&memory, bank, rule, feedback->n_events);
    m.dropout.listed = feedback->dropped_literals;
    index_pool pool =
        take_index_pool(&memory, bank->n_features, most_entries(data, NULL, 0, n_sites, n_sites),
                        CEIL_DIV(n_sites, INDEX_ROWS));
    if (!memory.failed) {
        row_index index = {0};
        for (int64_t i = 0, indexed = -1; i < n_lessons; i++) {
            const int64_t site = keys[i] / bank->n_outputs, first = site - site % INDEX_ROWS;
            if (first != indexed)
                index = index_rows(&pool, data, NULL, first, MIN(INDEX_ROWS, n_sites - first));
            indexed = first;
            open_sparse_lesson(&lessons[i], data, site, keys[i] % bank->n_outputs, index,
                               site - first);
        }
        apply_sparse_events(&m, feedback, keys, lessons, n_lessons);
        if (CHECKS_CACHES) check_sparse_sizes(bank, 0, bank->n_clauses);
    }
    release(&memory);
    return memory.failed ? TMKIT_NO_MEMORY : TMKIT_OK;
}

#endif
