/* Matching clauses on the nodes of one graph, layer by layer. */
#ifndef TMKIT_CPU_STANDARD_MATCH_NODES_H
#define TMKIT_CPU_STANDARD_MATCH_NODES_H

#include "sites/nodes.h"
#include "standard/bank.h"
#include "standard/match/planes.h"

typedef struct {
    const tmkit_bank *bank;
    const uint64_t *counted; /* the literals that are not dropped */
    uint32_t *lists; /* [clause][layer]: each layer's literals, as the numbers of its planes */
    int32_t *sizes;  /* likewise; -1 means matching on the automata */
    plane *matches;  /* [tile][clause], through the layers so far */
} graph_matcher;

static graph_matcher take_graph_matcher(scratch *memory, const tmkit_bank *bank,
                                        const node_tiles *nodes, const uint64_t *counted) {
    const int64_t n_lists = bank->n_clauses * nodes->geometry->graphs->depth;
    graph_matcher g = {.bank = bank, .counted = counted};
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
static void match_layer_on_automata(const graph_matcher *g, const node_tiles *nodes, int64_t clause,
                                    int64_t layer, plane *sites) {
    const tmkit_bank *bank = g->bank;
    const int64_t width = layer_width(nodes, layer);
    for (int64_t half = 0; half < 2; half++) {
        int64_t first = half * bank->n_features + layer_start(nodes, layer);
        for (int64_t word = first / 64; 64 * word < first + width && has_any_site(*sites); word++)
            FOR_EACH_BIT(bit,
                         included_bits(bank, automata_of(bank, clause), word) & g->counted[word]) {
                int64_t feature = 64 * word + bit - first;
                if (feature >= 0 && feature < width)
                    *sites &= nodes->planes[half * width + feature];
            }
    }
}

static void match_layer(const graph_matcher *g, const node_tiles *nodes, int64_t layer,
                        plane *matches) {
    const int64_t depth = nodes->geometry->graphs->depth, capacity = g->bank->list_capacity;
    for (int64_t clause = 0; clause < g->bank->n_clauses; clause++) {
        int32_t size = g->sizes[clause * depth + layer];
        if (size >= 0)
            matches[clause] &=
                match_list(nodes->planes, g->lists + (clause * depth + layer) * capacity, size);
        else match_layer_on_automata(g, nodes, clause, layer, &matches[clause]);
    }
}

static void start_by_node_type(const graph_matcher *g, const node_tiles *nodes, plane *matches) {
    const int64_t n_types = nodes->geometry->graphs->n_node_types;
    for (int64_t clause = 0, type = g->bank->first_clause % n_types; clause < g->bank->n_clauses;
         clause++) {
        matches[clause] = nodes->type_planes[type];
        type = type + 1 < n_types ? type + 1 : 0;
    }
}

/* All layers of the graph that has just been opened. */
static void match_graph(const graph_matcher *g, const node_tiles *nodes) {
    const int64_t depth = nodes->geometry->graphs->depth, n_clauses = g->bank->n_clauses;
    for (int64_t layer = 0; layer < depth; layer++) {
        for (int64_t tile = 0; tile < nodes->n_tiles; tile++) {
            plane *matches = g->matches + tile * n_clauses;
            if (layer == 0) {
                plane_node_types(nodes, tile);
                start_by_node_type(g, nodes, matches);
            }
            plane_layer(nodes, layer, tile);
            match_layer(g, nodes, layer, matches);
            if (layer + 1 < depth) write_messages(nodes, tile, matches, n_clauses);
        }
        if (layer + 1 < depth) deliver_messages(nodes, layer);
    }
}

#endif
