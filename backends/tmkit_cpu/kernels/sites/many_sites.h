/* Examples with many sites, images, graphs and rows with a table, behind one interface. They are
 * opened one at a time, and their own sites fill tiles of planes. */
#ifndef TMKIT_CPU_SITES_MANY_SITES_H
#define TMKIT_CPU_SITES_MANY_SITES_H

#include "sites/gather_tiles.h"
#include "sites/nodes.h"
#include "sites/patch_cutter.h"
#include "sites/patches.h"
#include "sites/window.h"

typedef struct {
    const tmkit_geometry *geometry;
    patch_tiles patches;
    patch_cutter cutter;
    node_tiles nodes;
    gather_tiles gathered;
} site_tiles;

/* What is needed to read an example's sites later, at its commit. */
typedef struct {
    int64_t row;
    const uint64_t *inboxes;   /* of a graph */
    const site_cutter *cutter; /* of a table */
    const patch_cutter *plan;  /* of an image */
} opened_example;

INLINE bool has_many_sites(const tmkit_geometry *geometry) {
    return geometry->kind == TMKIT_GEOMETRY_PATCHES || geometry->kind == TMKIT_GEOMETRY_GRAPHS ||
           geometry->kind == TMKIT_GEOMETRY_GATHER;
}

INLINE bool is_graph(const site_tiles *t) { return t->geometry->kind == TMKIT_GEOMETRY_GRAPHS; }

INLINE bool is_gathered(const site_tiles *t) { return t->geometry->kind == TMKIT_GEOMETRY_GATHER; }

/* False for a geometry that nothing in this folder can make planes of. */
static bool has_planes(const tmkit_geometry *geometry) {
    if (geometry->kind == TMKIT_GEOMETRY_PATCHES) return fits_strips(geometry->window);
    return geometry->kind >= TMKIT_GEOMETRY_FLAT && geometry->kind <= TMKIT_GEOMETRY_GATHER;
}

/* The examples are given as to `take_node_tiles`. */
static site_tiles take_site_tiles(scratch *memory, const tmkit_geometry *geometry,
                                  int64_t n_features, const int64_t *rows, int64_t first_row,
                                  int64_t n_rows, int64_t at_once) {
    site_tiles t = {.geometry = geometry};
    if (is_graph(&t))
        t.nodes = take_node_tiles(memory, geometry, n_features, rows, first_row, n_rows, at_once);
    else if (is_gathered(&t)) t.gathered = take_gather_tiles(memory, geometry, n_features);
    else {
        t.patches = take_patch_tiles(memory, geometry->window, n_features);
        t.cutter = take_patch_cutter(memory, geometry->window);
    }
    return t;
}

INLINE opened_example open_sites(site_tiles *t, int64_t row) {
    if (is_graph(t)) return (opened_example){row, .inboxes = open_graph(&t->nodes, row)};
    if (is_gathered(t)) {
        open_gathered_row(&t->gathered, row);
        return (opened_example){row, .cutter = &t->gathered.cutter};
    }
    open_image(&t->patches, image_at(t->geometry, row));
    return (opened_example){row, .plan = &t->cutter};
}

INLINE void close_examples(site_tiles *t) { t->nodes.nodes_kept = 0; }

/* Of the example that was opened last. */
INLINE int64_t count_tiles(const site_tiles *t) {
    return is_graph(t)      ? t->nodes.n_tiles
           : is_gathered(t) ? t->gathered.n_tiles
                            : t->patches.n_tiles;
}

/* For all but graphs: a tile's plane for each literal, and then one of the spots that are sites.
 * They last until another tile is asked for. */
INLINE const plane *site_planes(site_tiles *t, int64_t tile) {
    return is_gathered(t) ? gather_planes(&t->gathered, tile) : patch_planes(&t->patches, tile);
}

INLINE int64_t site_at(const site_tiles *t, int64_t spot) {
    return is_graph(t)      ? spot / PLANE_SITES * t->nodes.tile_nodes + spot % PLANE_SITES
           : is_gathered(t) ? t->gathered.sites[spot]
                            : patch_at(&t->patches, spot);
}

/* `nodes` is NULL for all but graphs. */
INLINE void site_features(const tmkit_geometry *geometry, const node_tiles *nodes,
                          opened_example example, int64_t site, uint64_t *features) {
    if (nodes) node_features(nodes, example.row, example.inboxes, site, features);
    else if (example.cutter) cut_site(example.cutter, example.row, site, features);
    else
        cut_by_plan(example.plan, geometry, example.row, &(uint32_t){(uint32_t)site}, 1, features,
                    0);
}

#endif
