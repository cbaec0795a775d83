/* Examples with many sites, images and graphs, behind one interface. They are matched one at a
 * time, with the planes running across their own sites. */

typedef struct {
    const tmkit_bank *bank;
    const tmkit_geometry *geometry;
    conv_matcher conv;
    graph_matcher graph;
} site_matcher;

/* What is needed to read an example's sites later, at its commit. */
typedef struct {
    int64_t row;
    const uint64_t *inboxes;
} opened_example;

/* A clause that must learn from one of its matching sites. */
typedef struct {
    int64_t column, to_skip;
    uint64_t key;
} site_pick;

INLINE bool has_many_sites(const tmkit_geometry *geometry) {
    return geometry->kind == TMKIT_GEOMETRY_PATCHES || geometry->kind == TMKIT_GEOMETRY_GRAPHS;
}

INLINE bool is_graph(const site_matcher *m) { return m->geometry->kind == TMKIT_GEOMETRY_GRAPHS; }

/* Roughly what one clause costs on one example, for deciding on threads. */
static double matching_cycles(const tmkit_geometry *geometry) {
    if (geometry->kind == TMKIT_GEOMETRY_GRAPHS) return 30.0 * geometry->graphs->depth;
    if (geometry->kind != TMKIT_GEOMETRY_PATCHES) return 1;
    return 30.0 * CEIL_DIV(volume(geometry->window->grid), PLANE_SITES);
}

static bool knows_geometry(const tmkit_bank *bank, const tmkit_geometry *geometry) {
    if (geometry->kind == TMKIT_GEOMETRY_PATCHES && bank->n_literals * PLANE_BYTES > UINT32_MAX)
        return false; /* too far for a list's offsets */
    for (int axis = 0; geometry->kind == TMKIT_GEOMETRY_PATCHES && axis < AXES; axis++) {
        const tmkit_window *w = geometry->window;
        if (w->padding[axis] ||
            (w->grid[axis] - 1) * w->stride[axis] + w->extent[axis] > w->shape[axis])
            return false; /* strips have no padding */
    }
    return geometry->kind >= TMKIT_GEOMETRY_FLAT && geometry->kind <= TMKIT_GEOMETRY_GRAPHS;
}

/* For the examples listed in `rows`, or else `n_rows` from `first_row` on, of which `at_once`
 * may be open together. A graph's messages need every clause, so `n_cells` is ignored there. */
static site_matcher take_site_matcher(scratch *memory, const tmkit_bank *bank,
                                      const tmkit_geometry *geometry, const uint64_t *counted,
                                      int64_t n_cells, const int64_t *rows, int64_t first_row,
                                      int64_t n_rows, int64_t at_once) {
    site_matcher m = {.bank = bank, .geometry = geometry};
    if (is_graph(&m)) {
        int64_t most = 0, total = 0;
        for (int64_t i = 0; i < n_rows; i++) {
            int64_t n_nodes = node_count(geometry, rows ? rows[i] : first_row + i);
            most = MAX(most, n_nodes);
            total += n_nodes;
        }
        m.graph =
            take_graph_matcher(memory, bank, geometry, counted, most, MIN(total, most * at_once));
    } else {
        m.conv = take_conv_matcher(memory, bank, geometry, counted, n_cells);
    }
    return m;
}

/* Before first use, and whenever the clause's literals or the dropped ones change. */
INLINE void compile_clause(site_matcher *m, int64_t cell, int64_t clause) {
    if (is_graph(m)) compile_graph_clause(&m->graph, clause);
    else compile_conv_clause(&m->conv, cell, clause);
}

INLINE opened_example open_example(site_matcher *m, int64_t row) {
    if (is_graph(m)) return (opened_example){row, open_graph(&m->graph, row)};
    open_image(&m->conv.tiles, image_at(m->geometry, row));
    return (opened_example){row, NULL};
}

INLINE void close_examples(site_matcher *m) { m->graph.nodes_kept = 0; }

/* 1 or 0 for each of a run of clauses: whether it matches anywhere in the open example. */
static void fire_clauses(site_matcher *m, int64_t first_cell, int64_t first_clause, int64_t count,
                         uint32_t *fired) {
    if (!is_graph(m)) {
        fire_on_patches(&m->conv, first_cell, first_clause, count, fired);
        return;
    }
    memset(fired, 0, count * sizeof *fired);
    for (int64_t tile = 0; tile < m->graph.n_tiles; tile++)
        for (int64_t i = 0; i < count; i++)
            fired[i] |=
                has_any_site(m->graph.matches[tile * m->bank->n_clauses + first_clause + i]);
}

INLINE plane matches_in_tile(site_matcher *m, int64_t tile, int64_t cell, int64_t clause) {
    if (is_graph(m)) return m->graph.matches[tile * m->bank->n_clauses + clause];
    const plane *planes = patch_planes(&m->conv.tiles, tile);
    return match_head(&m->conv, planes, cell) & match_tail(&m->conv, planes, cell, clause);
}

/* Draw each pick's site into `sites[column]`: one pass counts its matches, and one finds it. */
static void pick_sites(site_matcher *m, int64_t first_cell, int64_t first_clause, site_pick *picks,
                       int64_t n_picks, int32_t *sites) {
    const int64_t n_tiles = is_graph(m) ? m->graph.n_tiles : m->conv.tiles.n_tiles;
    for (int64_t tile = 0; tile < n_tiles; tile++)
        for (site_pick *p = picks; p < picks + n_picks; p++)
            p->to_skip += count_sites(
                matches_in_tile(m, tile, first_cell + p->column, first_clause + p->column));
    for (site_pick *p = picks; p < picks + n_picks; p++)
        p->to_skip = tmkit_below(p->key, p->to_skip);
    for (int64_t tile = 0; tile < n_tiles; tile++)
        for (site_pick *p = picks; p < picks + n_picks; p++) {
            if (p->to_skip < 0) continue;
            plane matched =
                matches_in_tile(m, tile, first_cell + p->column, first_clause + p->column);
            int64_t count = count_sites(matched);
            if (p->to_skip < count) {
                int64_t spot = tile * PLANE_SITES + nth_site(matched, p->to_skip);
                sites[p->column] = (int32_t)(is_graph(m) ? spot : patch_at(&m->conv.tiles, spot));
            }
            p->to_skip -= count;
        }
}
