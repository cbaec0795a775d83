/* The planes of the sites that a table gathers from one row, a tile of PLANE_SITES spots at a time.
 *
 * If the table slides, a feature's plane is the row read at an offset. Otherwise the sites are cut
 * out and transposed. All tiles are kept: at two bits for each of the table's 32, they are small.
 */
#ifndef TMKIT_CPU_SITES_GATHER_TILES_H
#define TMKIT_CPU_SITES_GATHER_TILES_H

#include "sites/gather.h"
#include "sites/rows.h"

typedef struct {
    site_cutter cutter;
    int64_t n_tiles, per_tile;
    /* Per tile: the literals' planes, and one of the spots that are sites. That one and those of
     * constant features hold before any row is opened. */
    plane *planes;
    int32_t *sites; /* by spot */
    uint64_t *cut;  /* the features of a tile's sites, unless the table slides */
} gather_tiles;

INLINE plane *gather_planes(const gather_tiles *t, int64_t tile) {
    return t->planes + tile * t->per_tile;
}

INLINE int64_t spots_in_tile(const gather_tiles *t, int64_t tile) {
    return MIN(PLANE_SITES, t->cutter.table.n_spots - tile * PLANE_SITES);
}

static gather_tiles take_gather_tiles(scratch *memory, const tmkit_geometry *geometry,
                                      int64_t n_features) {
    gather_tiles t = {.cutter = take_site_cutter(memory, geometry, n_features)};
    const gather_table *g = &t.cutter.table;
    t.n_tiles = CEIL_DIV(g->n_spots, PLANE_SITES);
    t.per_tile = 2 * n_features + 1;
    /* Transposing works on whole words, and so may reach into the tiles that follow. */
    t.planes = TAKE(memory, plane, t.n_tiles * t.per_tile + 64);
    t.sites = TAKE(memory, int32_t, g->n_spots);
    if (!g->slides) t.cut = take_bytes(memory, MIN(PLANE_SITES, g->n_sites), 8 * g->feature_words);
    if (memory->failed) return t;
    for (int64_t tile = 0, site = 0; tile < t.n_tiles; tile++) {
        int64_t sites[PLANE_SITES];
        plane real = NO_SITES;
        for (int64_t i = 0, spot = tile * PLANE_SITES; i < spots_in_tile(&t, tile); i++, spot++) {
            sites[i] = t.sites[spot] = (int32_t)site;
            if (spot_of(g, site) == spot) add_site(&real, i), site++;
        }
        plane_rows(t.cutter.always_on, g->feature_words, sites, spots_in_tile(&t, tile), n_features,
                   gather_planes(&t, tile));
        gather_planes(&t, tile)[2 * n_features] = real;
    }
    return t;
}

/* PLANE_SITES bits from `offset` on. Those from `end` on are not read. */
INLINE plane read_plane(const uint64_t *words, const uint64_t *end, uint64_t offset) {
    const uint64_t *source = words + offset / 64;
    uint64_t padded[PLANE_WORDS + 1];
    if (end - source <= PLANE_WORDS) {
        for (int i = 0; i <= PLANE_WORDS; i++) padded[i] = i < end - source ? source[i] : 0;
        source = padded;
    }
    plane low, high;
    memcpy(&low, source, sizeof low);
    memcpy(&high, source + 1, sizeof high);
    return low >> offset % 64 | high << 1 << (63 - offset % 64);
}

static void slide_tile(const gather_tiles *t, int64_t row, int64_t tile) {
    const gather_table *g = &t->cutter.table;
    const uint64_t *bits = row_at(g, row), *end = row_at(g, g->geometry->n_examples);
    const int32_t *positions = positions_at(g, 0);
    plane *plain = gather_planes(t, tile), *negated = plain + g->n_features;
    for (const feature_run *run = t->cutter.runs; run->count; run++)
        for (int64_t feature = run->first, last = feature + run->count; feature < last; feature++) {
            const plane read = read_plane(bits, end, positions[feature] + tile * PLANE_SITES);
            plain[feature] = read, negated[feature] = ~read;
        }
}

static void cut_tile(const gather_tiles *t, int64_t row, int64_t tile) {
    const gather_table *g = &t->cutter.table;
    const int64_t count = spots_in_tile(t, tile);
    for (int64_t i = 0; i < count; i++)
        cut_site(&t->cutter, row, tile * PLANE_SITES + i, t->cut + i * g->feature_words);
    plane_rows(t->cut, g->feature_words, NULL, count, g->n_features, gather_planes(t, tile));
    gather_planes(t, tile)[2 * g->n_features] = first_sites(count);
}

static void open_gathered_row(const gather_tiles *t, int64_t row) {
    for (int64_t tile = 0; tile < t->n_tiles; tile++)
        if (t->cutter.table.slides) slide_tile(t, row, tile);
        else cut_tile(t, row, tile);
}

#endif
