/* Many rows with a table of sites, as planes that run across the rows.
 *
 * No site is cut out. The *tape* names an input bit at each of its places, such that a literal that
 * is not constant finds its value at its own start plus the site's spot. For a table that slides,
 * the tape is the row itself; for any other, it is the table, a feature after another. The
 * negations fill its second half.
 *
 * A few rows, very wide rows and very large tables that do not slide go a row at a time instead,
 * which is much slower: see `suits_tape`. The table is surveyed anew at each call.
 */
#ifndef TMKIT_CPU_SITES_TAPE_H
#define TMKIT_CPU_SITES_TAPE_H

#include "sites/gather.h"
#include "sites/rows.h"

enum { TAPE_RUN = MAX(8, INT_LANES) }; /* neighbouring places that are read together */

typedef struct {
    const gather_table *table;
    int64_t n_bits, half; /* of a row, and of the tape's length */
    plane *planes;        /* of the input bits, of their negations, of ones and of zeros */
    uint32_t *sources;    /* by place: the number of its plane */
} tape;

INLINE int64_t half_of_tape(const gather_table *g) {
    return g->slides ? g->geometry->gather->n_bits : g->n_varying * ROUND_UP(g->n_spots, TAPE_RUN);
}

/* Whether the geometry is a table that is best matched on a tape, and not a row at a time. A row's
 * own planes are cheap to make only if the table slides, so any other is allowed more memory. */
static bool suits_tape(const tmkit_geometry *geometry, int64_t n_features, bool to_learn) {
    enum { MOST_SLIDING_BITS = 1 << 16, MOST_ROW_BITS = 1 << 18, MOST_PLACES = 1 << 22 };
    if (geometry->kind != TMKIT_GEOMETRY_GATHER || geometry->gather->n_bits > MOST_ROW_BITS)
        return false;
    scratch memory = {0};
    const gather_table g = survey_table(&memory, geometry, n_features);
    release(&memory);
    if (!g.slides) return !memory.failed && half_of_tape(&g) <= MOST_PLACES;
    /* Without constant features, every clause visits every site. */
    const int64_t most_sites = g.n_varying < n_features ? 1024 : 128;
    return half_of_tape(&g) <= MOST_SLIDING_BITS && (!to_learn || g.n_sites <= most_sites);
}

static void write_feature(const tape *t, int64_t feature, uint32_t *sources) {
    const gather_table *g = t->table;
    const uint32_t n_bits = (uint32_t)t->n_bits, ones = 2 * n_bits, zeros = ones + 1;
    for (int64_t site = 0; site < ROUND_UP(g->n_sites, TAPE_RUN); site++) {
        const int32_t at = site < g->n_sites ? positions_at(g, site)[feature] : TMKIT_GATHER_OFF;
        sources[site] = at >= 0 ? (uint32_t)at : at == TMKIT_GATHER_ON ? ones : zeros;
        sources[t->half + site] = at >= 0 ? n_bits + at : at == TMKIT_GATHER_ON ? zeros : ones;
    }
}

/* Fills in `starts` for the literals that are not constant. */
static tape take_tape(scratch *memory, const gather_table *g, uint32_t *starts) {
    tape t = {g, g->geometry->gather->n_bits, .half = memory->failed ? 0 : half_of_tape(g)};
    t.planes = take_planes(memory, t.n_bits + 1);
    t.sources = TAKE(memory, uint32_t, 2 * t.half);
    if (memory->failed) return t;
    for (uint32_t place = 0; g->slides && place < 2 * t.half; place++) t.sources[place] = place;
    for (int64_t feature = 0, next = 0; feature < g->n_features; feature++) {
        if (is_constant(g, feature)) continue;
        const int64_t start = g->slides ? positions_at(g, 0)[feature] : next;
        if (!g->slides) write_feature(&t, feature, t.sources + start);
        starts[feature] = (uint32_t)start;
        starts[g->n_features + feature] = (uint32_t)(t.half + start);
        next += ROUND_UP(g->n_spots, TAPE_RUN);
    }
    return t;
}

/* Of up to PLANE_SITES rows. */
static void plane_tape(const tape *t, const int64_t *rows, int64_t count) {
    plane_rows(t->table->geometry->bits, t->table->row_words, rows, count, t->n_bits, t->planes);
    t->planes[2 * t->n_bits + 1] = NO_SITES;
}

/* The tape played for 32 of the rows, so that a vector is filled with neighbouring spots. */
typedef struct {
    uint32_t *of_planes, *of_places;
} tape_slice;

static tape_slice take_tape_slice(scratch *memory, const tape *t) {
    const int64_t n_places = t->table->slides ? 0 : 2 * t->half,
                  room = n_places + 2 * t->n_bits + 2 + TAPE_RUN;
    uint32_t *bits = TAKE(memory, uint32_t, room);
    if (!bits) return (tape_slice){0};
    return (tape_slice){bits + n_places, memset(bits, 0, 4 * room)};
}

static void load_tape_slice(const tape_slice *s, const tape *t, int64_t slice) {
    const int64_t half = t->table->slides ? 0 : t->half;
    for (int64_t i = 0; i < 2 * t->n_bits + 2; i++)
        s->of_planes[i] = ((const plane_slice *)&t->planes[i])[slice];
    for (int64_t place = 0; place < half; place++)
        s->of_places[place] = s->of_planes[t->sources[place]];
    for (int64_t place = 0; place < half; place++)
        s->of_places[half + place] = ~s->of_places[place];
}

#endif
