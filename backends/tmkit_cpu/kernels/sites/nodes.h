/* The planes of one graph's nodes, a layer and a tile of up to PLANE_SITES nodes at a time.
 *
 * A later layer's features are messages, so a bank must match each layer, and say where its clauses
 * still hold, before it gets the next: see messages.h.
 */
#ifndef TMKIT_CPU_SITES_NODES_H
#define TMKIT_CPU_SITES_NODES_H

#include "base/bitfields.h"
#include "sites/rows.h"
#include "sites/wide_rows.h"

typedef struct {
    const tmkit_geometry *geometry;
    int64_t node_features, node_words, message_words;
    plane *planes;      /* of one layer and one tile: the plain ones, the negated, all ones */
    plane *type_planes; /* of one tile, by node type */
    plane *sent_planes; /* by message position */
    uint64_t *sent;     /* [node]: what it sends, before the shift by edge type */
    uint64_t *inboxes;  /* [layer - 1][node], for each graph that is open */
    int64_t nodes_kept, most_kept, most_nodes, most_tiles;

    /* Of the threads that pass a graph's messages together. */
    int64_t me, n_members;
    uint64_t **sent_by;
    uint64_t *common_inboxes; /* the first member's; NULL unless they may split the nodes */
    double cycles_per_tile;   /* of matching all clauses on one layer */

    /* Of the graph that was opened last. */
    int64_t graph, n_nodes, n_tiles, tile_nodes;
    bool by_nodes; /* each member takes some tiles for all clauses, not all tiles for some */
    int64_t first_tile, end_tile; /* this thread's */
    uint64_t *own_inboxes;
} node_tiles;

INLINE int64_t layer_start(const node_tiles *n, int64_t layer) {
    return layer ? n->node_features + (layer - 1) * n->geometry->graphs->message_size : 0;
}

INLINE int64_t layer_width(const node_tiles *n, int64_t layer) {
    return layer ? n->geometry->graphs->message_size : n->node_features;
}

INLINE int64_t node_count(const tmkit_geometry *geometry, int64_t graph) {
    return geometry->graphs->node_starts[graph + 1] - geometry->graphs->node_starts[graph];
}

INLINE int64_t inbox_words(const node_tiles *n) {
    return (n->geometry->graphs->depth - 1) * n->message_words;
}

/* Roughly what the messages of one layer cost. */
INLINE double message_cycles(const tmkit_geometry *geometry, int64_t graph) {
    const int64_t *edge_starts = geometry->graphs->edge_starts;
    return 20.0 * (node_count(geometry, graph) + edge_starts[graph + 1] - edge_starts[graph]);
}

/* And a whole layer of a span's average graph, if its clauses take `per_tile`. */
static double layer_cycles(const tmkit_geometry *geometry, const tmkit_span *span,
                           double per_tile) {
    double cycles = 0;
    for (const int64_t *row = span->rows; row < span->rows + span->n_examples; row++)
        cycles += per_tile * CEIL_DIV(node_count(geometry, *row), PLANE_SITES) +
                  message_cycles(geometry, *row);
    return cycles / MAX(1, span->n_examples);
}

/* For the graphs listed in `rows`, or else `n_rows` from `first_row` on, of which `at_once` may be
 * open together. */
static node_tiles take_node_tiles(scratch *memory, const tmkit_geometry *geometry,
                                  int64_t n_features, const int64_t *rows, int64_t first_row,
                                  int64_t n_rows, int64_t at_once) {
    const tmkit_graphs *graphs = geometry->graphs;
    node_tiles n = {.geometry = geometry, .n_members = 1};
    int64_t total = 0;
    for (int64_t i = 0; i < n_rows; i++) {
        const int64_t n_nodes = node_count(geometry, rows ? rows[i] : first_row + i);
        n.most_nodes = MAX(n.most_nodes, n_nodes);
        total += n_nodes;
    }
    n.most_kept = MIN(total, n.most_nodes * at_once);
    n.most_tiles = CEIL_DIV(n.most_nodes, PLANE_SITES);
    n.node_features = n_features - (graphs->depth - 1) * graphs->message_size;
    n.node_words = CEIL_DIV(n.node_features, 64);
    n.message_words = graphs->depth > 1 ? CEIL_DIV(graphs->message_size, 64) : 0;
    n.planes = TAKE(memory, plane, 128 * MAX(n.node_words, n.message_words) + 1);
    n.type_planes = TAKE(memory, plane, graphs->n_node_types);
    n.sent_planes = TAKE(memory, plane, 64 * n.message_words);
    n.sent = take_bytes(memory, n.most_nodes, 8 * n.message_words);
    n.inboxes = take_bytes(memory, n.most_kept, 8 * inbox_words(&n));
    return n;
}

/* Returns the graph's inboxes, still to be filled. They last until `nodes_kept` is reset. */
static const uint64_t *open_graph(node_tiles *n, int64_t graph) {
    n->graph = graph;
    n->n_nodes = node_count(n->geometry, graph);
    n->tile_nodes = PLANE_SITES;
    n->first_tile = 0;
    n->end_tile = n->n_tiles = CEIL_DIV(n->n_nodes, PLANE_SITES);
    /* With too few tiles, members must repeat either the matching or the messages. */
    n->by_nodes =
        n->common_inboxes && n->n_nodes > 64 &&
        (n->n_tiles >= n->n_members || message_cycles(n->geometry, graph) > n->cycles_per_tile);
    if (n->by_nodes) { /* in smaller tiles, so that all get as many nodes */
        n->tile_nodes = CEIL_DIV(n->n_nodes, ROUND_UP(n->n_tiles, n->n_members));
        n->n_tiles = CEIL_DIV(n->n_nodes, n->tile_nodes);
        n->first_tile = n->n_tiles * n->me / n->n_members;
        n->end_tile = n->n_tiles * (n->me + 1) / n->n_members;
    }
    n->own_inboxes =
        (n->by_nodes ? n->common_inboxes : n->inboxes) + n->nodes_kept * inbox_words(n);
    n->nodes_kept += n->n_nodes;
    return n->own_inboxes;
}

/* Whether a word has a bit for each node of a tile. */
INLINE bool has_few_nodes(const node_tiles *n) { return MIN(n->n_nodes, n->tile_nodes) <= 64; }

/* Counted within the graph. */
INLINE int64_t tile_start(const node_tiles *n, int64_t tile) {
    return MIN(n->n_nodes, tile * n->tile_nodes);
}

INLINE int64_t nodes_in_tile(const node_tiles *n, int64_t tile) {
    return tile_start(n, tile + 1) - tile_start(n, tile);
}

INLINE int64_t first_node(const node_tiles *n, int64_t tile) {
    return n->geometry->graphs->node_starts[n->graph] + tile_start(n, tile);
}

INLINE uint64_t *inbox_of(const node_tiles *n, int64_t layer, int64_t node) {
    return n->own_inboxes + ((layer - 1) * n->n_nodes + node) * n->message_words;
}

INLINE const uint64_t *rows_of_layer(const node_tiles *n, int64_t layer, int64_t tile) {
    return layer ? inbox_of(n, layer, tile_start(n, tile))
                 : n->geometry->bits + first_node(n, tile) * n->node_words;
}

static void plane_node_types(const node_tiles *n, int64_t tile) {
    const int32_t *types = n->geometry->graphs->node_types + first_node(n, tile);
    memset(n->type_planes, 0, n->geometry->graphs->n_node_types * sizeof(plane));
    for (int64_t node = 0, count = nodes_in_tile(n, tile); node < count; node++)
        add_site(&n->type_planes[types[node]], node);
}

static void plane_layer(const node_tiles *n, int64_t layer, int64_t tile) {
    const int64_t width = layer_width(n, layer);
    plane_rows(rows_of_layer(n, layer, tile), CEIL_DIV(width, 64), NULL, nodes_in_tile(n, tile),
               width, n->planes);
}

/* For few nodes: the first word of each plane that `plane_layer` gives, side by side in their
 * place. One transposition then serves a whole vector of each row. */
static void narrow_layer(const node_tiles *n, int64_t layer, int64_t tile) {
    const int64_t width = layer_width(n, layer), n_words = CEIL_DIV(width, 64);
    const uint64_t *rows = rows_of_layer(n, layer, tile);
    uint64_t *words = (uint64_t *)n->planes;
    for (int64_t first = 0; first < n_words; first += PLANE_WORDS) {
        const int64_t count = MIN(PLANE_WORDS, n_words - first);
        plane square[64] = {0};
        for (int64_t lane = 0; lane < count; lane++)
            for (int64_t node = 0, end = nodes_in_tile(n, tile); node < end; node++)
                square[node][lane] = rows[node * n_words + first + lane];
        transpose_in_registers(square);
        for (int64_t lane = 0; lane < count; lane++)
            for (int bit = 0; bit < 64; bit++) words[64 * (first + lane) + bit] = square[bit][lane];
    }
    for (int64_t bit = 0; bit < width; bit++) words[width + bit] = ~words[bit];
    words[2 * width] = UINT64_MAX;
}

static void node_features(const node_tiles *n, int64_t graph, const uint64_t *inboxes, int64_t node,
                          uint64_t *features) {
    const tmkit_graphs *graphs = n->geometry->graphs;
    const int64_t n_nodes = node_count(n->geometry, graph);
    bit_writer out = {features, 0, 0};
    copy_bits(&out, n->geometry->bits + (graphs->node_starts[graph] + node) * n->node_words, 0,
              n->node_features);
    for (int64_t layer = 1; layer < graphs->depth; layer++)
        copy_bits(&out, inboxes + ((layer - 1) * n_nodes + node) * n->message_words, 0,
                  graphs->message_size);
    finish_bits(&out);
}

#endif
