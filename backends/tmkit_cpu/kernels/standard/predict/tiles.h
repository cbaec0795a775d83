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
    plane *images;           /* ...or these two... */
    pattern_reader reader;
    tape_matcher gathered; /* ...or rows with a table of sites */
    plane *matches;
} tile_memory;

static void predict_tile(const prediction_job *job, const program *p, const tile_memory *m,
                         int64_t first) {
    const tmkit_geometry *geometry = job->geometry;
    const int64_t n_sites = tile_sites(job, first);
    int64_t examples[PLANE_SITES];
    for (int64_t i = 0; i < n_sites; i++) examples[i] = first + i;
    if (!has_many_sites(geometry)) {
        plane_examples(&m->examples, examples, 0, n_sites);
        vote_on_tile(job, p, m->examples.planes, m->matches, first);
        return;
    }
    if (m->images) plane_images(geometry, examples, n_sites, m->images);
    else plane_tape(&m->gathered.tape, examples, n_sites);
    for (int64_t panel = 0; panel < count_panels(job->table); panel++) {
        for (int64_t i = 0; i < p->panels[panel].n_voters; i++) {
            const int64_t clause =
                column_zero(&p->panels[panel], job->table) + p->panels[panel].voters[i].column;
            if (m->images) {
                const pattern it = read_pattern(&m->reader, clause);
                m->matches[i] = match_images(geometry->window, m->images, &it);
            } else {
                m->matches[i] = match_tape(&m->gathered, clause);
            }
        }
        tally_panel(job, p, panel, m->matches, first);
    }
}

typedef struct {
    const tmkit_bank *bank;
    const prediction_job *job;
    const program *program;
} tile_prediction;

static void predict_tiles_on_thread(const void *context, pieces *tiles) {
    const tile_prediction *it = context;
    const tmkit_bank *bank = it->bank;
    const prediction_job *job = it->job;
    const bool images = job->geometry->kind == TMKIT_GEOMETRY_PATCHES;
    scratch memory = {0};
    tile_memory m = {.matches = take_matches(&memory, job->table)};
    if (images) {
        m.images = take_image_planes(&memory, job->geometry->window);
        m.reader = take_pattern_reader(&memory, bank, job->geometry, bank->real_literals);
    } else if (job->geometry->kind == TMKIT_GEOMETRY_GATHER) {
        take_tape_matcher(&m.gathered, &memory, bank, job->geometry, bank->real_literals);
    } else {
        m.examples = take_example_planes(&memory, job->geometry, bank->n_features);
    }
    if (!memory.failed) {
        if (images) locate_window_bits(job->geometry->window, PLANE_BYTES, m.reader.table);
        for (int64_t first, end; claim_piece(tiles, &first, &end);)
            predict_tile(job, it->program, &m, first);
    }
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
    const program p = compile_program(&shared, &source, job->table);
    bool failed = shared.failed;
    if (!failed) {
        int64_t n_tiles = CEIL_DIV(job->stop - job->start, PLANE_SITES);
        double cycles = n_tiles * (100 * matching_cycles(job->geometry) * bank->n_clauses +
                                   50.0 * bank->n_features);
        int threads = tmkit_cpu_threads_for(bank->threads, n_tiles, cycles, CYCLES_WORTH_A_THREAD);
        failed = !share_pieces(threads,
                               (pieces){job->start, job->stop, PLANE_SITES, predict_tiles_on_thread,
                                        &(tile_prediction){bank, job, &p}});
    }
    release(&shared);
    return !failed;
}

#endif
