/* A table of sites: what structure it has, and one site's features.
 *
 * A feature is *constant* if it reads no bit of the row at any site, like a position bit. A table
 * *slides* if its other features all move along the row together from one site to the next, as in
 * a convolution. A site's *spot* is then how far it has slid, and otherwise its number.
 */
#ifndef TMKIT_CPU_SITES_GATHER_H
#define TMKIT_CPU_SITES_GATHER_H

#include "base/bitfields.h"
#include "base/scratch.h"
#include "base/simd.h"

/* What a feature does at some site or other. */
enum {
    READS_ROW = 1,
    READS_NOTHING = 2,
    LAGS = 4,    /* it has not moved as far as the leading feature */
    JUMPS = 8,   /* it does not read the bit after the previous feature's */
    EXCEEDS = 16 /* it is GATHER_ON, and the previous feature is not */
};

typedef struct {
    const tmkit_geometry *geometry;
    int64_t n_sites, n_features, feature_words, row_words;
    int32_t *traits; /* by feature */
    int64_t n_varying, n_spots;
    int64_t leader; /* the first feature that reads a bit at the first site */
    bool slides;
} gather_table;

INLINE const int32_t *positions_at(const gather_table *g, int64_t site) {
    return g->geometry->gather->positions + site * g->n_features;
}

INLINE const uint64_t *row_at(const gather_table *g, int64_t row) {
    return g->geometry->bits + row * g->row_words;
}

INLINE bool is_constant(const gather_table *g, int64_t feature) {
    return !(g->traits[feature] & READS_ROW);
}

INLINE int64_t slide_of(const gather_table *g, int64_t site) {
    return (int64_t)positions_at(g, site)[g->leader] - positions_at(g, 0)[g->leader];
}

INLINE int64_t spot_of(const gather_table *g, int64_t site) {
    return g->slides ? slide_of(g, site) : site;
}

INLINE int32_t traits_of(int32_t position, int32_t previous, int32_t first, uint32_t slide) {
    return (position >= 0 ? READS_ROW : READS_NOTHING) |
           ((uint32_t)position - first != slide) * LAGS |
           ((previous < 0) | (position != previous + 1)) * JUMPS |
           ((position == TMKIT_GATHER_ON) & (previous != TMKIT_GATHER_ON)) * EXCEEDS;
}

static gather_table survey_table(scratch *memory, const tmkit_geometry *geometry,
                                 int64_t n_features) {
    enum { MOST_SPOTS_PER_SITE = 3 };
    const int64_t n_sites = geometry->gather->n_sites;
    int32_t *restrict traits = TAKE(memory, int32_t, n_features);
    gather_table g = {geometry,
                      n_sites,
                      n_features,
                      CEIL_DIV(n_features, 64),
                      CEIL_DIV(geometry->gather->n_bits, 64),
                      .traits = traits};
    if (memory->failed) return g;
    const int32_t *first = positions_at(&g, 0);
    while (g.leader + 1 < n_features && first[g.leader] < 0) g.leader++;
    memset(traits, 0, n_features * sizeof *traits);
    g.slides = first[g.leader] >= 0 && slide_of(&g, n_sites - 1) < MOST_SPOTS_PER_SITE * n_sites;
    for (int64_t site = 0; site < n_sites; site++) {
        const int32_t *at = positions_at(&g, site);
        const uint32_t slide = (uint32_t)slide_of(&g, site);
        g.slides &= !site || slide_of(&g, site) > slide_of(&g, site - 1);
        traits[0] |= traits_of(at[0], TMKIT_GATHER_OFF, first[0], slide);
        for (int64_t feature = 1; feature < n_features; feature++)
            traits[feature] |= traits_of(at[feature], at[feature - 1], first[feature], slide);
    }
    for (int64_t feature = 0; feature < n_features; feature++) {
        g.n_varying += !is_constant(&g, feature);
        g.slides &= is_constant(&g, feature) || !(traits[feature] & (READS_NOTHING | LAGS));
    }
    g.n_spots = spot_of(&g, n_sites - 1) + 1;
    return g;
}

/* Features within one word that read neighbouring bits at every site. */
typedef struct {
    int32_t first, count;
} feature_run;

typedef struct {
    gather_table table;
    uint64_t *always_on; /* by site: its features on a row of zeros */
    feature_run *runs;   /* of the features that are not constant, and then one past all words */
} site_cutter;

static void mark_always_on(const int32_t *positions, int64_t n_features, uint64_t *features) {
    for (int64_t first = 0; first < n_features; first += 64) {
        const int64_t count = MIN(64, n_features - first);
        uint64_t word = 0;
        int64_t i = 0;
        for (ints some; i + INT_LANES <= count; i += INT_LANES) {
            memcpy(&some, positions + first + i, sizeof some);
            word |= (uint64_t)equal_bits(some, TMKIT_GATHER_ON) << i;
        }
        for (; i < count; i++) word |= (uint64_t)(positions[first + i] == TMKIT_GATHER_ON) << i;
        *features++ = word;
    }
}

static site_cutter take_site_cutter(scratch *memory, const tmkit_geometry *geometry,
                                    int64_t n_features) {
    site_cutter c = {.table = survey_table(memory, geometry, n_features)};
    const gather_table *g = &c.table;
    c.always_on = take_bytes(memory, g->n_sites, 8 * g->feature_words);
    c.runs = TAKE(memory, feature_run, g->n_varying + 1);
    if (memory->failed) return c;
    for (int64_t site = 0; site < g->n_sites; site++)
        mark_always_on(positions_at(g, site), n_features, c.always_on + site * g->feature_words);
    feature_run *next = c.runs;
    for (int32_t feature = 0; feature < n_features; feature++) {
        if (is_constant(g, feature)) continue;
        if (feature % 64 && !(g->traits[feature] & JUMPS)) next[-1].count++;
        else *next++ = (feature_run){feature, 1};
    }
    *next = (feature_run){INT32_MAX, 0};
    return c;
}

static void cut_site(const site_cutter *c, int64_t row, int64_t site, uint64_t *features) {
    const gather_table *g = &c->table;
    const int32_t *positions = positions_at(g, site);
    const uint64_t *bits = row_at(g, row), *always_on = c->always_on + site * g->feature_words;
    const feature_run *run = c->runs;
    for (int64_t word = 0, n_words = g->feature_words; word < n_words; word++) {
        uint64_t found = always_on[word];
        for (; run->first < 64 * (word + 1); run++) {
            const int32_t position = positions[run->first];
            if (position < 0) continue;
            found |=
                (run->count == 1 ? bit_at(bits, position) : read_bits(bits, position, run->count))
                << (run->first & 63);
        }
        features[word] = found;
    }
}

#endif
