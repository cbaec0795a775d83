/* Matching clauses on the nodes of one graph, layer by layer.
 *
 * With up to 64 nodes, a word takes the place of a plane.
 */
#ifndef TMKIT_CPU_STANDARD_MATCH_NODES_H
#define TMKIT_CPU_STANDARD_MATCH_NODES_H

#include "learning/team.h"
#include "sites/messages.h"
#include "sites/nodes.h"
#include "standard/bank.h"
#include "standard/match/planes.h"

typedef struct {
    const tmkit_bank *bank;
    const uint64_t *counted; /* the literals that are not dropped */
    uint32_t *lists; /* [clause][layer]: each layer's literals, as the numbers of its planes */
    int32_t *sizes;  /* likewise; -1 means matching on the automata */
    plane *matches;  /* [tile][clause], through the layers so far */
    team *team;      /* NULL for a lone thread. All members use the leader's lists and matches */
    clause_runs own;
} graph_matcher;

/* Roughly, for one layer. */
INLINE double cycles_per_node_tile(const tmkit_bank *bank) { return 60.0 * bank->n_clauses; }

static graph_matcher take_graph_matcher(scratch *memory, const tmkit_bank *bank,
                                        const node_tiles *nodes, const uint64_t *counted) {
    const int64_t n_lists = bank->n_clauses * nodes->geometry->graphs->depth;
    graph_matcher g = {.bank = bank, .counted = counted, .own = all_clauses(bank->n_clauses)};
    g.lists = take_bytes(memory, n_lists, 4 * bank->list_capacity);
    g.sizes = TAKE(memory, int32_t, n_lists);
    g.matches = take_bytes(memory, nodes->most_tiles, bank->n_clauses * sizeof(plane));
    return g;
}

static void compile_graph_clause(const graph_matcher *g, const node_tiles *nodes, int64_t clause) {
    const tmkit_bank *bank = g->bank;
    const int64_t depth = nodes->geometry->graphs->depth, size = bank->sizes[clause];
    const uint32_t *all = list_of(bank, clause);
    for (int64_t layer = 0; layer < depth; layer++) {
        uint32_t *list = g->lists + (clause * depth + layer) * bank->list_capacity;
        const int64_t start = layer_start(nodes, layer), width = layer_width(nodes, layer);
        int32_t n = 0;
        for (int64_t i = 0; size <= bank->list_capacity && i < size; i++) {
            bool negated = all[i] >= bank->n_features;
            int64_t feature = all[i] - negated * bank->n_features - start;
            list[n] = (uint32_t)(feature + negated * width);
            n += (feature >= 0) & (feature < width) & bit_at(g->counted, all[i]);
        }
        g->sizes[clause * depth + layer] = size <= bank->list_capacity ? n : -1;
        while (n % LIST_GROUP) list[n++] = (uint32_t)(2 * width);
    }
}

/* For a clause with too many literals for a list. */
INLINE plane match_layer_on_automata(const graph_matcher *g, const node_tiles *nodes,
                                     int64_t clause, int64_t layer, plane sites,
                                     const bool narrow) {
    const tmkit_bank *bank = g->bank;
    const uint64_t *words = (const uint64_t *)nodes->planes;
    const int64_t width = layer_width(nodes, layer);
    for (int64_t half = 0; half < 2; half++) {
        int64_t first = half * bank->n_features + layer_start(nodes, layer);
        for (int64_t word = first / 64; 64 * word < first + width && has_any_site(sites); word++)
            FOR_EACH_BIT(bit,
                         included_bits(bank, automata_of(bank, clause), word) & g->counted[word]) {
                const int64_t feature = 64 * word + bit - first, literal = half * width + feature;
                if (feature >= 0 && feature < width)
                    sites &= narrow ? (plane){words[literal]} : nodes->planes[literal];
            }
    }
    return sites;
}

INLINE plane match_narrow_list(const uint64_t *words, const uint32_t *list, int64_t size) {
    uint64_t sites = UINT64_MAX;
    for (int64_t done = 0; done < size; done += LIST_GROUP)
        for (int i = 0; i < LIST_GROUP; i++) {
            sites &= words[list[done + i]];
            __asm__("" : "+r"(sites)); /* vectors, gathered or pieced together, are slower */
        }
    return (plane){sites};
}

INLINE void match_layer(const graph_matcher *g, const node_tiles *nodes, clause_runs clauses,
                        int64_t layer, plane *matches, const bool narrow) {
    const int64_t depth = nodes->geometry->graphs->depth, capacity = g->bank->list_capacity;
    const plane *planes = nodes->planes;
    FOR_EACH_CLAUSE(clause, clauses) {
        const int32_t size = g->sizes[clause * depth + layer];
        const uint32_t *list = g->lists + (clause * depth + layer) * capacity;
        if (size < 0)
            matches[clause] =
                match_layer_on_automata(g, nodes, clause, layer, matches[clause], narrow);
        else if (narrow) matches[clause] &= match_narrow_list((const uint64_t *)planes, list, size);
        else matches[clause] &= match_list(planes, list, size);
    }
}

static void start_by_node_type(const graph_matcher *g, const node_tiles *nodes, clause_runs clauses,
                               plane *matches) {
    const int64_t n_types = nodes->geometry->graphs->n_node_types;
    for (int64_t first = clauses.first; first < clauses.end; first += clauses.pitch)
        for (int64_t i = 0, type = (g->bank->first_clause + first) % n_types; i < clauses.count;
             i++) {
            matches[first + i] = nodes->type_planes[type];
            type = type + 1 < n_types ? type + 1 : 0;
        }
}

/* All layers of the graph that has just been opened. Then a member has its own clauses' matches. */
static void match_graph(const graph_matcher *g, const node_tiles *nodes) {
    const int64_t depth = nodes->geometry->graphs->depth, n_clauses = g->bank->n_clauses;
    const clause_runs clauses = nodes->by_nodes ? all_clauses(n_clauses) : g->own;
    if (nodes->by_nodes) {
        note_path("graph split by nodes");
        wait_for_team(g->team); /* the others may still be changing their clauses */
    }
    for (int64_t layer = 0; layer < depth; layer++) {
        const bool sends = layer + 1 < depth;
        for (int64_t tile = nodes->first_tile; tile < nodes->end_tile; tile++) {
            plane *matches = g->matches + tile * n_clauses;
            if (layer == 0) {
                plane_node_types(nodes, tile);
                start_by_node_type(g, nodes, clauses, matches);
            }
            if (has_few_nodes(nodes)) {
                narrow_layer(nodes, layer, tile);
                match_layer(g, nodes, clauses, layer, matches, true);
            } else {
                plane_layer(nodes, layer, tile);
                match_layer(g, nodes, clauses, layer, matches, false);
            }
            if (sends) write_messages(nodes, layer, tile, matches, clauses);
        }
        if (g->team && (sends || nodes->by_nodes)) wait_for_team(g->team);
        if (sends) deliver_messages(nodes, layer);
    }
}

#endif
