/* Scoring fuzzy clauses on one image or graph at a time, and drawing the sites that teach them.
 *
 * A clause outputs the score of its best sites. A graph has several layers: only the best nodes of
 * one go on to the next, so they all have the same score so far. An image has a single layer.
 */
#ifndef TMKIT_CPU_FUZZY_SITES_H
#define TMKIT_CPU_FUZZY_SITES_H

#include "fuzzy/bank.h"
#include "fuzzy/misses.h"
#include "learning/team.h"
#include "sites/many_sites.h"
#include "sites/messages.h"
#include "sites/nodes.h"
#include "sites/window.h"

enum { MOST_LISTED = 256, MOST_KEPT_TILES = 4 };

typedef struct {
    const fuzzy_bank *bank;
    site_tiles tiles;
    const uint64_t *counted; /* by slot: the literals that are not dropped */
    int64_t n_layers, list_room;
    /* [clause][layer]: the planes of its misses, padded with the plane of all sites. A list longer
     * than `list_room` is made anew in `spare` at each use. */
    uint32_t *lists, *spare;
    int32_t *lengths;
    int32_t *scores, *scores_before; /* by clause: after this layer, and after the one before */
    plane *best; /* [tile][clause]: the sites with that score. NULL for an image of many tiles */
    team *team;  /* that scores graphs together; NULL for a lone thread */
    clause_runs own;
} site_scorer;

/* A clause that must learn from one of its best sites. */
typedef struct {
    int64_t column, to_skip;
    uint64_t key;
} best_pick;

/* Roughly what one clause costs on one example, for deciding on threads. */
static double scoring_cycles(const tmkit_geometry *geometry) {
    if (geometry->kind == TMKIT_GEOMETRY_GRAPHS) return 80.0 * geometry->graphs->depth;
    if (geometry->kind == TMKIT_GEOMETRY_GATHER)
        return 80.0 * CEIL_DIV(geometry->gather->n_sites, PLANE_SITES);
    return 80.0 * CEIL_DIV(volume(geometry->window->grid), PLANE_SITES);
}

static site_scorer take_site_scorer(scratch *memory, const fuzzy_bank *bank, site_tiles tiles,
                                    const uint64_t *counted) {
    site_scorer s = {
        .bank = bank, .tiles = tiles, .counted = counted, .own = all_clauses(bank->n_clauses)};
    s.n_layers = is_graph(&tiles) ? tiles.geometry->graphs->depth : 1;
    s.list_room = MIN(MOST_LISTED, ROUND_UP(2 * bank->n_features, MISS_GROUP));
    s.lists = take_bytes(memory, bank->n_clauses * s.n_layers, 4 * s.list_room);
    s.spare = TAKE(memory, uint32_t, 2 * bank->n_features + MISS_GROUP);
    s.lengths = TAKE(memory, int32_t, bank->n_clauses *s.n_layers);
    s.scores = TAKE(memory, int32_t, bank->n_clauses);
    s.scores_before = TAKE(memory, int32_t, bank->n_clauses);
    const int64_t most_tiles = is_graph(&tiles) ? tiles.nodes.most_tiles : count_tiles(&tiles);
    if (is_graph(&tiles) || most_tiles <= MOST_KEPT_TILES)
        s.best = take_bytes(memory, most_tiles, bank->n_clauses * sizeof(plane));
    return s;
}

/* Fill and pad `spare`. Returns the length without padding. */
static int64_t list_layer(const site_scorer *s, int64_t clause, int64_t layer) {
    const int64_t n_features = s->bank->n_features;
    uint32_t *list = s->spare;
    int64_t n = list_each_miss(s->bank, clause, s->counted, list), width = n_features;
    if (s->n_layers > 1) {
        const int64_t first = layer_start(&s->tiles.nodes, layer), n_all = n;
        width = layer_width(&s->tiles.nodes, layer);
        n = 0;
        for (int64_t i = 0; i < n_all; i++) {
            const bool negated = list[i] >= n_features;
            const int64_t feature = list[i] - negated * n_features - first;
            list[n] = (uint32_t)(feature + negated * width);
            n += (feature >= 0) & (feature < width);
        }
    }
    for (int i = 0; i < MISS_GROUP; i++) list[n + i] = (uint32_t)(2 * width);
    return n;
}

INLINE uint32_t *layer_list(const site_scorer *s, int64_t clause, int64_t layer) {
    return s->lists + (clause * s->n_layers + layer) * s->list_room;
}

/* Before first use, and whenever the clause's literals or the dropped ones change. */
static void list_layers(const site_scorer *s, int64_t clause) {
    for (int64_t layer = 0; layer < s->n_layers; layer++) {
        const int64_t n = s->lengths[clause * s->n_layers + layer] =
            (int32_t)list_layer(s, clause, layer);
        if (n <= s->list_room)
            memcpy(layer_list(s, clause, layer), s->spare, 4 * ROUND_UP(n, MISS_GROUP));
    }
}

/* Narrow `sites`, whose score was `before`, to the best in this layer. Returns their score. */
INLINE int32_t keep_best_sites(const site_scorer *s, const plane *planes, int64_t clause,
                               int64_t layer, int64_t before, plane *sites) {
    const int64_t n = s->lengths[clause * s->n_layers + layer], padded = ROUND_UP(n, MISS_GROUP);
    const uint32_t *list = layer_list(s, clause, layer);
    if (n > s->list_room) list_layer(s, clause, layer), list = s->spare;
    const int n_bits = MAX(5, bits_to_hold(MAX(n, s->bank->full_output)));
    plane counter[MOST_COUNTER_BITS];
    count_planes(planes, list, padded, n - padded - before, n_bits, counter); /* padding misses */
    plane best = *sites &= counter[n_bits - 1];
    if (!has_any_site(best)) return 0;
    int32_t score = 1;
    for (int bit = score_bits(s->bank) - 1; bit >= 0; bit--) {
        const uint64_t any = has_any_site(best & ~counter[bit]);
        best &= ~(counter[bit] & -any);
        score += (int32_t)any << bit;
    }
    *sites = best;
    return score;
}

/* Take a tile's best sites into the clause's best of the example. */
INLINE void note_best(const site_scorer *s, int64_t tile, int64_t clause, int32_t score,
                      plane sites) {
    const int64_t n_clauses = s->bank->n_clauses;
    if (s->best) {
        for (int64_t earlier = 0; earlier < tile && score > s->scores[clause]; earlier++)
            s->best[earlier * n_clauses + clause] = NO_SITES;
        s->best[tile * n_clauses + clause] = score < s->scores[clause] ? NO_SITES : sites;
    }
    s->scores[clause] = MAX(s->scores[clause], score);
}

/* The scores of a run of clauses on the open image. */
static void score_patches(site_scorer *s, int64_t first, int64_t count) {
    memset(s->scores + first, 0, count * sizeof *s->scores);
    for (int64_t tile = 0; tile < count_tiles(&s->tiles); tile++) {
        const plane *planes = site_planes(&s->tiles, tile);
        for (int64_t clause = first; clause < first + count; clause++) {
            plane sites = planes[2 * s->bank->n_features];
            const int32_t score =
                keep_best_sites(s, planes, clause, 0, s->bank->full_output, &sites);
            note_best(s, tile, clause, score, sites);
        }
    }
}

static void score_layer(const site_scorer *s, int64_t layer, int64_t tile) {
    const node_tiles *nodes = &s->tiles.nodes;
    const fuzzy_bank *bank = s->bank;
    const uint32_t n_types = (uint32_t)nodes->geometry->graphs->n_node_types;
    if (layer == 0) plane_node_types(nodes, tile);
    plane_layer(nodes, layer, tile);
    FOR_EACH_CLAUSE(clause, s->own) {
        plane sites = layer ? s->best[tile * bank->n_clauses + clause]
                            : nodes->type_planes[(uint32_t)(bank->first_clause + clause) % n_types];
        const int64_t before = layer ? s->scores_before[clause] : bank->full_output;
        const int32_t score = keep_best_sites(s, nodes->planes, clause, layer, before, &sites);
        note_best(s, tile, clause, score, sites);
    }
}

/* A graph's messages need every clause, so all are scored as it is opened. */
static opened_example open_scored(site_scorer *s, int64_t row) {
    const opened_example example = open_sites(&s->tiles, row);
    const int64_t n_clauses = s->bank->n_clauses, n_tiles = count_tiles(&s->tiles);
    for (int64_t layer = 0; is_graph(&s->tiles) && layer < s->n_layers; layer++) {
        if (layer) {
            for (int64_t tile = 0; tile < n_tiles; tile++)
                write_messages(&s->tiles.nodes, layer - 1, tile, s->best + tile * n_clauses,
                               s->own);
            if (s->team) wait_for_team(s->team);
            deliver_messages(&s->tiles.nodes, layer - 1);
            memcpy(s->scores_before, s->scores, n_clauses * sizeof *s->scores);
        }
        memset(s->scores, 0, n_clauses * sizeof *s->scores);
        for (int64_t tile = 0; tile < n_tiles; tile++) score_layer(s, layer, tile);
    }
    return example;
}

/* The outputs of a run of clauses on the open example. */
INLINE const int32_t *score_clauses(site_scorer *s, int64_t first, int64_t count) {
    if (!is_graph(&s->tiles)) score_patches(s, first, count);
    return s->scores + first;
}

static plane best_in_tile(site_scorer *s, int64_t tile, int64_t clause) {
    if (s->best) return s->best[tile * s->bank->n_clauses + clause];
    const plane *planes = site_planes(&s->tiles, tile);
    plane sites = planes[2 * s->bank->n_features];
    const int32_t score = keep_best_sites(s, planes, clause, 0, s->bank->full_output, &sites);
    return score == s->scores[clause] ? sites : NO_SITES;
}

/* Draw each pick's site into `sites[column]`: one pass counts its best, and one finds it. */
static void pick_best_sites(site_scorer *s, int64_t first_clause, best_pick *picks, int64_t n_picks,
                            int32_t *sites) {
    const int64_t n_tiles = count_tiles(&s->tiles);
    for (int64_t tile = 0; tile < n_tiles; tile++)
        for (best_pick *p = picks; p < picks + n_picks; p++)
            p->to_skip += count_sites(best_in_tile(s, tile, first_clause + p->column));
    for (best_pick *p = picks; p < picks + n_picks; p++)
        p->to_skip = tmkit_below(p->key, p->to_skip);
    for (int64_t tile = 0; tile < n_tiles; tile++)
        for (best_pick *p = picks; p < picks + n_picks; p++) {
            if (p->to_skip < 0) continue;
            const plane best = best_in_tile(s, tile, first_clause + p->column);
            const int64_t count = count_sites(best);
            if (p->to_skip < count)
                sites[p->column] =
                    (int32_t)site_at(&s->tiles, tile * PLANE_SITES + nth_site(best, p->to_skip));
            p->to_skip -= count;
        }
}

#endif
