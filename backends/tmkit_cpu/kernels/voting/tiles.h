/* Predicting a tile at a time: as many examples as a plane has sites. */
#ifndef TMKIT_CPU_VOTING_TILES_H
#define TMKIT_CPU_VOTING_TILES_H

#include "voting/outputs.h"
#include "voting/tally.h"
#include "voting/voters.h"

typedef struct {
    const tmkit_geometry *geometry;
    const tmkit_vote_table *table;
    int64_t start, stop;
    bool learning;
    int64_t *votes;
    int32_t *outputs; /* of the clauses, in place of votes, if the table has no weights */
} prediction_job;

/* The table of a job that wants each clause's output. */
INLINE tmkit_vote_table table_of_clauses(int64_t n_clauses) {
    return (tmkit_vote_table){.n_outputs = 1, .clauses_per_output = n_clauses, .shared = true};
}

INLINE int32_t *outputs_of_example(const prediction_job *job, int64_t example) {
    return job->outputs + (example - job->start) * job->table->clauses_per_output;
}

/* The model compiled for one call, so that it cannot go stale. */
typedef struct {
    const voter_panel *panels;
    const tally *tallies;
} program;

static program compile_program(scratch *memory, const clause_source *source,
                               const tmkit_vote_table *table) {
    const voter_panel *panels = list_voters(memory, source, table);
    return (program){panels, table->weights ? list_tallies(memory, panels, table) : NULL};
}

INLINE int64_t widest_panel(const tmkit_vote_table *table) {
    return MIN(table->clauses_per_output, PANEL_CLAUSES);
}

/* With room behind them for what `tally_panel` needs. */
static plane *take_matches(scratch *memory, const tmkit_vote_table *table) {
    const int64_t count = widest_panel(table);
    return TAKE(memory, plane, count + (table->weights ? 1 : ROUND_UP(count, 64)));
}

INLINE int64_t tile_sites(const prediction_job *job, int64_t first) {
    return MIN(PLANE_SITES, job->stop - first);
}

/* Add a panel's votes or write its outputs, once `matches` has a plane for each of its voters.
 * Panels go in order. */
static void tally_panel(const prediction_job *job, const program *p, int64_t index, plane *matches,
                        int64_t first) {
    const voter_panel *panel = &p->panels[index];
    const int64_t n_outputs = job->table->n_outputs, n_sites = tile_sites(job, first),
                  own = panel->end_output - panel->first_output;
    if (!job->table->weights) {
        const int64_t n_clauses = job->table->clauses_per_output, from = index * PANEL_CLAUSES;
        write_outputs(panel, matches, from, MIN(PANEL_CLAUSES, n_clauses - from), n_sites,
                      n_clauses, matches + widest_panel(job->table),
                      outputs_of_example(job, first));
        return;
    }
    int64_t *votes = job->votes + (first - job->start) * n_outputs;
    if (index == 0) memset(votes, 0, n_sites * n_outputs * sizeof *votes);
    matches[panel->n_voters] = NO_SITES;
    for (int64_t i = 0; i < own; i++)
        tally_output(&p->tallies[index * own + i], matches, n_sites,
                     votes + panel->first_output + i, n_outputs);
}

/* The votes of the tile from example `first`, whose literals are in `planes`. */
static void vote_on_tile(const prediction_job *job, const program *p, const plane *planes,
                         plane *matches, int64_t first) {
    for (int64_t panel = 0; panel < count_panels(job->table); panel++) {
        match_voters(&p->panels[panel], planes, matches);
        tally_panel(job, p, panel, matches, first);
    }
}

#endif
