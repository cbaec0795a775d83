/* The standard bank's `predict_span` and `outputs_span`.
 *
 * Planes run across examples wherever they can, images included: a clause then visits only the
 * positions that it allows. Graphs go one at a time, as do images and rows with a table of sites
 * if they are too few or too large.
 */
#ifndef TMKIT_CPU_STANDARD_PREDICT_H
#define TMKIT_CPU_STANDARD_PREDICT_H

#include "sites/tape.h"
#include "sites/window.h"
#include "standard/bank.h"
#include "standard/checks.h"
#include "standard/match/many_sites.h"
#include "standard/predict/few_rows.h"
#include "standard/predict/one_by_one.h"
#include "standard/predict/tiles.h"
#include "voting/tiles.h"

static tmkit_status predict(tmkit_bank *bank, const prediction_job *job) {
    enum { MOST_PIXEL_PLANE_BYTES = 8 << 20 };
    const tmkit_geometry *geometry = job->geometry;
    const int64_t count = job->stop - job->start;
    if (CHECKS_CACHES) check_bank(bank);
    if (!knows_geometry(bank, geometry)) return TMKIT_DECLINED;
    if (predict_few_rows(bank, job)) return TMKIT_OK;
    bool one_by_one = geometry->kind == TMKIT_GEOMETRY_GRAPHS;
    if (geometry->kind == TMKIT_GEOMETRY_PATCHES)
        one_by_one = count < PLANE_SITES / 8 ||
                     2 * image_bits(geometry->window) * PLANE_BYTES > MOST_PIXEL_PLANE_BYTES;
    if (geometry->kind == TMKIT_GEOMETRY_GATHER)
        one_by_one = count < PLANE_SITES / 8 || !suits_tape(geometry, bank->n_features, false);
    const bool done = one_by_one ? predict_one_by_one(bank, job) : predict_in_tiles(bank, job);
    return done ? TMKIT_OK : TMKIT_NO_MEMORY;
}

static tmkit_status predict_span(tmkit_bank *bank, const tmkit_geometry *geometry, int64_t start,
                                 int64_t stop, const tmkit_vote_table *table, int32_t learning,
                                 int64_t *votes) {
    return predict(bank, &(prediction_job){geometry, table, start, stop, learning, votes, NULL});
}

static tmkit_status outputs_span(tmkit_bank *bank, const tmkit_geometry *geometry, int64_t start,
                                 int64_t stop, int32_t learning, int32_t *outputs) {
    const tmkit_vote_table table = table_of_clauses(bank->n_clauses);
    return predict(bank, &(prediction_job){geometry, &table, start, stop, learning, NULL, outputs});
}

#endif
