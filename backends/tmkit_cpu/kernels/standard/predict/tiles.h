/* Predicting with planes that run across the examples: rows, pixels, small images or a tape. */
#ifndef TMKIT_CPU_STANDARD_PREDICT_TILES_H
#define TMKIT_CPU_STANDARD_PREDICT_TILES_H

#include "sites/examples.h"
#include "sites/images.h"
#include "standard/bank.h"
#include "standard/match/images.h"
#include "standard/match/many_sites.h"
#include "standard/match/pattern.h"
#include "standard/match/tape.h"
#include "standard/predict/literal_filter.h"
#include "threads/pieces.h"
#include "threads/threads.h"
#include "voting/tiles.h"
#include "voting/voters.h"

/* With many sites, clauses are read as patterns instead. */
static int32_t list_nothing(UNUSED const void *context, UNUSED int64_t clause,
                            UNUSED uint32_t *planes) {
    return 0;
}

typedef struct {
    example_planes examples; /* rows or pixels... */
    plane *images;           /* ...or small images... */
    tape_matcher gathered;   /* ...or rows with a table of sites */
    plane *matches;
} tile_memory;

typedef struct {
    const tmkit_bank *bank;
    const prediction_job *job;
    program program;
    image_program images;
} tile_prediction;

static void predict_tile(const tile_prediction *it, const tile_memory *m, int64_t first) {
    const prediction_job *job = it->job;
    const program *p = &it->program;
    const tmkit_geometry *geometry = job->geometry;
    const int64_t n_sites = tile_sites(job, first);
    int64_t examples[PLANE_SITES];
    for (int64_t i = 0; i < n_sites; i++) examples[i] = first + i;
    if (!has_many_sites(geometry)) {
        plane_examples(&m->examples, examples, 0, n_sites);
        vote_on_tile(job, p, m->examples.planes, m->matches, first);
        return;
    }
    const plane *pixels = NULL;
    if (!m->images) plane_tape(&m->gathered.tape, examples, n_sites);
    else pixels = plane_by_pixel(geometry, examples, n_sites, it->images.negated, m->images);
    for (int64_t panel = 0; panel < count_panels(job->table); panel++) {
        const voter_panel *voters = &p->panels[panel];
        if (pixels) match_images(&it->images, panel, voters->n_voters, pixels, m->matches);
        else
            for (int64_t i = 0; i < voters->n_voters; i++)
                m->matches[i] = match_tape(&m->gathered, column_zero(voters, job->table) +
                                                             voters->voters[i].column);
        tally_panel(job, p, panel, m->matches, first);
    }
}

static void predict_tiles_on_thread(const void *context, pieces *tiles) {
    const tile_prediction *it = context;
    const tmkit_bank *bank = it->bank;
    const prediction_job *job = it->job;
    scratch memory = {0};
    tile_memory m = {.matches = take_matches(&memory, job->table)};
    if (job->geometry->kind == TMKIT_GEOMETRY_PATCHES) {
        m.images = take_planes(&memory, image_bits(job->geometry->window));
    } else if (job->geometry->kind == TMKIT_GEOMETRY_GATHER) {
        take_tape_matcher(&m.gathered, &memory, bank, job->geometry, bank->real_literals);
    } else {
        m.examples = take_example_planes(&memory, job->geometry, bank->n_features);
    }
    for (int64_t first, end; !memory.failed && claim_piece(tiles, &first, &end);)
        predict_tile(it, &m, first);
    release(&memory);
}

static bool predict_in_tiles(const tmkit_bank *bank, const prediction_job *job) {
    scratch shared = {0};
    const literal_filter filter = survey_literals(&shared, bank, job);
    const clause_source source = {has_many_sites(job->geometry) ? list_nothing
                                                                : list_varying_literals,
                                  &filter,
                                  bank->sizes,
                                  (uint32_t)bank->n_literals,
                                  (uint32_t)bank->n_literals,
                                  job->learning};
    tile_prediction it = {bank, job, .program = compile_program(&shared, &source, job->table)};
    if (!shared.failed && job->geometry->kind == TMKIT_GEOMETRY_PATCHES)
        it.images = compile_images(&shared, bank, job->geometry, it.program.panels, job->table);
    bool failed = shared.failed;
    if (!failed) {
        int64_t n_tiles = CEIL_DIV(job->stop - job->start, PLANE_SITES);
        double cycles = n_tiles * (100 * matching_cycles(job->geometry) * bank->n_clauses +
                                   50.0 * bank->n_features);
        int threads = tmkit_cpu_threads_for(bank->threads, n_tiles, cycles, CYCLES_WORTH_A_THREAD);
        failed = !share_pieces(
            threads, (pieces){job->start, job->stop, PLANE_SITES, predict_tiles_on_thread, &it});
    }
    release(&shared);
    return !failed;
}

#endif
