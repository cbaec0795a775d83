/* The ABI's `predict_span`.
 *
 * Planes run across examples wherever they can, images included: a clause then visits only the
 * positions that it allows. Graphs, and images that are too few or too large, go one at a time.
 */

/* On images, clauses are read as patterns instead. */
static int32_t list_nothing(const void *context, int64_t clause, uint32_t *planes) { return 0; }

typedef struct {
    plane *planes, *matches;
    uint64_t *patches;     /* for pixels */
    pattern_reader reader; /* for images */
} tile_memory;

static void predict_tile(const tmkit_bank *bank, const prediction_job *job, const program *p,
                         const tile_memory *m, int64_t first) {
    const tmkit_geometry *geometry = job->geometry;
    const int64_t n_sites = tile_sites(job, first);
    int64_t examples[PLANE_SITES];
    for (int64_t i = 0; i < n_sites; i++) examples[i] = first + i;
    if (geometry->kind != TMKIT_GEOMETRY_PATCHES) {
        plane_examples(bank, geometry, examples, n_sites, bank->real_literals, m->patches,
                       m->planes);
        vote_on_tile(job, p, m->planes, m->matches, first);
        return;
    }
    plane_images(geometry, examples, n_sites, m->planes);
    for (int64_t panel = 0; panel < count_panels(job->table); panel++) {
        for (int64_t i = 0; i < p->panels[panel].n_voters; i++) {
            const pattern it = read_pattern(&m->reader, column_zero(&p->panels[panel], job->table) +
                                                            p->panels[panel].voters[i].column);
            m->matches[i] = match_images(geometry->window, m->planes, &it);
        }
        tally_panel(job, p, panel, m->matches, first);
    }
}

typedef struct {
    const tmkit_bank *bank;
    const prediction_job *job;
    const program *program; /* for tiles */
} prediction;

static void predict_tiles_on_thread(const void *context, pieces *tiles) {
    const prediction *it = context;
    const tmkit_bank *bank = it->bank;
    const prediction_job *job = it->job;
    const bool images = job->geometry->kind == TMKIT_GEOMETRY_PATCHES;
    scratch memory = {0};
    tile_memory m = {0};
    m.planes = images ? take_image_planes(&memory, job->geometry->window)
                      : take_planes(&memory, bank->n_features);
    m.matches = take_matches(&memory, job->table);
    m.patches = take_patches(&memory, bank, job->geometry);
    if (images) m.reader = take_pattern_reader(&memory, bank, job->geometry, bank->real_literals);
    if (!memory.failed) {
        if (images) tabulate_input_bits(&m.reader, PLANE_BYTES);
        for (int64_t first, end; claim_piece(tiles, &first, &end);)
            predict_tile(bank, job, it->program, &m, first);
    }
    release(&memory);
}

static bool predict_in_tiles(const tmkit_bank *bank, const prediction_job *job) {
    const bool images = job->geometry->kind == TMKIT_GEOMETRY_PATCHES;
    scratch shared = {0};
    const literal_filter filter = survey_literals(&shared, bank, job);
    const clause_source source = {images ? list_nothing : list_varying_literals,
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
        failed =
            !share_pieces(threads, (pieces){job->start, job->stop, PLANE_SITES,
                                            predict_tiles_on_thread, &(prediction){bank, job, &p}});
    }
    release(&shared);
    return !failed;
}

static void predict_example(const prediction_job *job, site_matcher *m, uint32_t *fired,
                            int64_t example) {
    const tmkit_bank *bank = m->bank;
    const tmkit_vote_table *table = job->table;
    close_examples(m);
    open_example(m, example);
    fire_clauses(m, 0, 0, bank->n_clauses, fired);
    for (int64_t clause = 0; !job->learning && clause < bank->n_clauses; clause++)
        fired[clause] &= bank->sizes[clause] != 0;
    for (int64_t output = 0; output < table->n_outputs; output++) {
        const int32_t *weights = table->weights + output * table->clauses_per_output;
        const uint32_t *own = fired + (table->shared ? 0 : output * table->clauses_per_output);
        int64_t sum = 0;
        for (int64_t column = 0; column < table->clauses_per_output; column++)
            sum += weights[column] & -(int32_t)own[column];
        job->votes[(example - job->start) * table->n_outputs + output] = sum;
    }
}

static void predict_examples_on_thread(const void *context, pieces *examples) {
    const prediction *it = context;
    const tmkit_bank *bank = it->bank;
    const prediction_job *job = it->job;
    scratch memory = {0};
    site_matcher m =
        take_site_matcher(&memory, bank, job->geometry, bank->real_literals, bank->n_clauses, NULL,
                          job->start, job->stop - job->start, 1);
    uint32_t *fired = TAKE(&memory, uint32_t, bank->n_clauses);
    if (!memory.failed) {
        for (int64_t clause = 0; clause < bank->n_clauses; clause++)
            compile_clause(&m, clause, clause);
        for (int64_t example, end; claim_piece(examples, &example, &end);)
            for (; example < end; example++) predict_example(job, &m, fired, example);
    }
    release(&memory);
}

static bool predict_one_by_one(const tmkit_bank *bank, const prediction_job *job) {
    const int64_t count = job->stop - job->start;
    double cycles = count * (1000 + matching_cycles(job->geometry) * bank->n_clauses);
    int threads = tmkit_cpu_threads_for(bank->threads, count, cycles, CYCLES_WORTH_A_THREAD);
    return share_pieces(threads, (pieces){job->start, job->stop, piece_length(count, threads),
                                          predict_examples_on_thread, &(prediction){bank, job}});
}

static tmkit_status predict_span(tmkit_bank *bank, const tmkit_geometry *geometry, int64_t start,
                                 int64_t stop, const tmkit_vote_table *table, int32_t learning,
                                 int64_t *votes) {
    enum { MOST_PIXEL_PLANE_BYTES = 8 << 20 };
    if (!knows_geometry(bank, geometry)) return TMKIT_DECLINED;
    const prediction_job job = {geometry, table, start, stop, learning, votes};
    if (predict_few_rows(bank, &job)) return TMKIT_OK;
    bool one_by_one = geometry->kind == TMKIT_GEOMETRY_GRAPHS;
    if (geometry->kind == TMKIT_GEOMETRY_PATCHES)
        one_by_one = stop - start < PLANE_SITES / 8 ||
                     3 * image_bits(geometry->window) * PLANE_BYTES > MOST_PIXEL_PLANE_BYTES;
    const bool done = one_by_one ? predict_one_by_one(bank, &job) : predict_in_tiles(bank, &job);
    return done ? TMKIT_OK : TMKIT_NO_MEMORY;
}
