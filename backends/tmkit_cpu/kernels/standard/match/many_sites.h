/* Matching clauses on one image, graph or row at a time, and drawing the sites that teach them. */
#ifndef TMKIT_CPU_STANDARD_MATCH_MANY_SITES_H
#define TMKIT_CPU_STANDARD_MATCH_MANY_SITES_H

#include "base/checks.h"
#include "sites/many_sites.h"
#include "sites/window.h"
#include "standard/bank.h"
#include "standard/match/nodes.h"
#include "standard/match/patches.h"

typedef struct {
    const tmkit_bank *bank;
    site_tiles tiles;
    conv_matcher conv;
    graph_matcher graph;
} site_matcher;

/* A clause that must learn from one of its matching sites. */
typedef struct {
    int64_t column, to_skip;
    uint64_t key;
} site_pick;

/* Roughly what one clause costs on one example, for deciding on threads. */
static double matching_cycles(const tmkit_geometry *geometry) {
    if (geometry->kind == TMKIT_GEOMETRY_GRAPHS) return 30.0 * geometry->graphs->depth;
    if (geometry->kind == TMKIT_GEOMETRY_GATHER)
        return 30.0 * CEIL_DIV(geometry->gather->n_sites, PLANE_SITES);
    if (geometry->kind != TMKIT_GEOMETRY_PATCHES) return 1;
    return 30.0 * CEIL_DIV(volume(geometry->window->grid), PLANE_SITES);
}

static bool knows_geometry(const tmkit_bank *bank, const tmkit_geometry *geometry) {
    const bool lists_offsets =
        geometry->kind == TMKIT_GEOMETRY_PATCHES || geometry->kind == TMKIT_GEOMETRY_GATHER;
    if (lists_offsets && bank->n_literals * PLANE_BYTES > UINT32_MAX)
        return false; /* too far for a list's offsets */
    return has_planes(geometry);
}

/* A graph's messages need every clause, so `n_cells` is ignored there. */
static site_matcher take_site_matcher(scratch *memory, const tmkit_bank *bank, site_tiles tiles,
                                      const uint64_t *counted, int64_t n_cells) {
    site_matcher m = {.bank = bank, .tiles = tiles};
    if (is_graph(&tiles)) m.graph = take_graph_matcher(memory, bank, &tiles.nodes, counted);
    else m.conv = take_conv_matcher(memory, bank, &tiles, counted, n_cells);
    return m;
}

/* Before first use, and whenever the clause's literals or the dropped ones change. */
INLINE void compile_clause(site_matcher *m, int64_t cell, int64_t clause) {
    if (is_graph(&m->tiles)) compile_graph_clause(&m->graph, &m->tiles.nodes, clause);
    else if (is_gathered(&m->tiles)) compile_gather_clause(&m->conv, cell, clause);
    else compile_conv_clause(&m->conv, cell, clause);
}

INLINE opened_example open_example(site_matcher *m, int64_t row) {
    const opened_example example = open_sites(&m->tiles, row);
    if (is_graph(&m->tiles)) match_graph(&m->graph, &m->tiles.nodes);
    return example;
}

/* 1 or 0 for each of a run of clauses: whether it matches anywhere in the open example. */
static void fire_clauses(site_matcher *m, int64_t first_cell, int64_t first_clause, int64_t count,
                         uint32_t *fired) {
    if (!is_graph(&m->tiles)) {
        fire_on_patches(&m->conv, &m->tiles, first_cell, first_clause, count, fired);
        return;
    }
    memset(fired, 0, count * sizeof *fired);
    for (int64_t tile = 0; tile < m->tiles.nodes.n_tiles; tile++)
        for (int64_t i = 0; i < count; i++)
            fired[i] |=
                has_any_site(m->graph.matches[tile * m->bank->n_clauses + first_clause + i]);
}

INLINE plane matches_in_tile(site_matcher *m, int64_t tile, int64_t cell, int64_t clause) {
    if (is_graph(&m->tiles)) return m->graph.matches[tile * m->bank->n_clauses + clause];
    return match_in_cell(&m->conv, site_planes(&m->tiles, tile), cell, clause);
}

enum { FEW_TILES = 8 };

/* Where all tiles are at hand and their matches are few enough to keep. */
INLINE int32_t pick_among_few(site_matcher *m, int64_t cell, int64_t clause, uint64_t key) {
    patch_tiles *patches = &m->tiles.patches;
    note_path("pick among few tiles");
    plane found[FEW_TILES];
    uint32_t before[FEW_TILES * PLANE_WORDS];
    for (int64_t tile = 0; tile < patches->n_tiles; tile++)
        found[tile] = match_in_cell(&m->conv, patch_planes(patches, tile), cell, clause);
    return (int32_t)patch_at(patches, draw_site(found, patches->n_tiles, before, key));
}

/* Draw each pick's site into `sites[column]`: one pass counts its matches, and one finds it. */
static void pick_sites(site_matcher *m, int64_t first_cell, int64_t first_clause, site_pick *picks,
                       int64_t n_picks, int32_t *sites) {
    const int64_t n_tiles = count_tiles(&m->tiles);
    if (m->tiles.patches.resident && n_tiles <= FEW_TILES) {
        for (site_pick *p = picks; p < picks + n_picks; p++)
            prefetch_list(&m->conv, first_cell + p->column);
        for (site_pick *p = picks; p < picks + n_picks; p++)
            sites[p->column] =
                pick_among_few(m, first_cell + p->column, first_clause + p->column, p->key);
        return;
    }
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
                sites[p->column] = (int32_t)site_at(&m->tiles, spot);
            }
            p->to_skip -= count;
        }
}

#endif
