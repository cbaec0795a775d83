/* The planes of one graph's nodes, a layer and a tile of PLANE_SITES nodes at a time.
 *
 * A later layer's features are messages, so a bank must match each layer, and say where its clauses
 * still hold, before it gets the next. Messages travel as rows, one for each node, so that an edge
 * costs one shifted OR of a row. A transposition leads from each form to the other.
 */
#ifndef TMKIT_CPU_SITES_NODES_H
#define TMKIT_CPU_SITES_NODES_H

#include "base/bitfields.h"
#include "sites/rows.h"

typedef struct {
    const tmkit_geometry *geometry;
    int64_t node_features, node_words, message_words;
    plane *planes;      /* of one layer and one tile: the plain ones, the negated, all ones */
    plane *type_planes; /* of one tile, by node type */
    plane *sent_planes; /* by message position */
    uint64_t *sent;     /* [node]: what it sends, before the shift by edge type */
    uint64_t *inboxes;  /* [node][layer - 1], of every graph that is open */
    int64_t nodes_kept, most_tiles;

    /* Of the graph that was opened last. */
    int64_t graph, n_nodes, n_tiles;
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

/* For the graphs listed in `rows`, or else `n_rows` from `first_row` on, of which `at_once` may be
 * open together. */
static node_tiles take_node_tiles(scratch *memory, const tmkit_geometry *geometry,
                                  int64_t n_features, const int64_t *rows, int64_t first_row,
                                  int64_t n_rows, int64_t at_once) {
    const tmkit_graphs *graphs = geometry->graphs;
    int64_t most = 0, total = 0;
    for (int64_t i = 0; i < n_rows; i++) {
        const int64_t n_nodes = node_count(geometry, rows ? rows[i] : first_row + i);
        most = MAX(most, n_nodes);
        total += n_nodes;
    }
    node_tiles n = {.geometry = geometry, .most_tiles = CEIL_DIV(most, PLANE_SITES)};
    n.node_features = n_features - (graphs->depth - 1) * graphs->message_size;
    n.node_words = CEIL_DIV(n.node_features, 64);
    n.message_words = graphs->depth > 1 ? CEIL_DIV(graphs->message_size, 64) : 0;
    n.planes = TAKE(memory, plane, 128 * MAX(n.node_words, n.message_words) + 1);
    n.type_planes = TAKE(memory, plane, graphs->n_node_types);
    n.sent_planes = TAKE(memory, plane, 64 * n.message_words);
    n.sent = take_bytes(memory, most, 8 * n.message_words);
    n.inboxes = take_bytes(memory, MIN(total, most * at_once), 8 * inbox_words(&n));
    return n;
}

/* Returns the graph's inboxes, empty so far. They last until `nodes_kept` is reset. */
static const uint64_t *open_graph(node_tiles *n, int64_t graph) {
    n->graph = graph;
    n->n_nodes = node_count(n->geometry, graph);
    n->n_tiles = CEIL_DIV(n->n_nodes, PLANE_SITES);
    n->own_inboxes = n->inboxes + n->nodes_kept * inbox_words(n);
    n->nodes_kept += n->n_nodes;
    return memset(n->own_inboxes, 0, 8 * n->n_nodes * inbox_words(n));
}

INLINE int64_t nodes_in_tile(const node_tiles *n, int64_t tile) {
    return MIN(PLANE_SITES, n->n_nodes - tile * PLANE_SITES);
}

INLINE int64_t first_node(const node_tiles *n, int64_t tile) {
    return n->geometry->graphs->node_starts[n->graph] + tile * PLANE_SITES;
}

static void plane_node_types(const node_tiles *n, int64_t tile) {
    const int32_t *types = n->geometry->graphs->node_types + first_node(n, tile);
    memset(n->type_planes, 0, n->geometry->graphs->n_node_types * sizeof(plane));
    for (int64_t node = 0, count = nodes_in_tile(n, tile); node < count; node++)
        add_site(&n->type_planes[types[node]], node);
}

static void plane_layer(const node_tiles *n, int64_t layer, int64_t tile) {
    const int64_t pitch = layer ? inbox_words(n) : n->node_words;
    const uint64_t *rows =
        layer ? n->own_inboxes + tile * PLANE_SITES * pitch + (layer - 1) * n->message_words
              : n->geometry->bits + first_node(n, tile) * pitch;
    plane_rows(rows, pitch, NULL, nodes_in_tile(n, tile), layer_width(n, layer), n->planes);
}

/* `matches` has a plane for each clause: the tile's nodes that send its code. */
static void write_messages(const node_tiles *n, int64_t tile, const plane *matches,
                           int64_t n_clauses) {
    const int32_t *codes = n->geometry->graphs->codes;
    const int64_t code_bits = n->geometry->graphs->code_bits, n_words = n->message_words;
    const int64_t count = nodes_in_tile(n, tile);
    plane *planes = n->sent_planes;
    uint64_t *sent = n->sent + tile * PLANE_SITES * n_words;
    memset(planes, 0, 64 * n_words * sizeof(plane));
    for (int64_t clause = 0; clause < n_clauses; clause++)
        for (int64_t i = 0; i < code_bits; i++)
            planes[codes[clause * code_bits + i]] |= matches[clause];
    for (int64_t word = 0; word < n_words; word++) {
        plane *square = planes + 64 * word;
        transpose(square);
        for (int64_t node = 0; node < count; node++)
            sent[node * n_words + word] = square[node % 64][node / 64];
    }
}

/* OR `message` into `inbox`, rotated up by `shift` within `size` bits. */
INLINE void deliver(const uint64_t *message, int64_t size, int64_t shift, uint64_t *inbox) {
    for (int64_t first = 0; first < size; first += 64) {
        int64_t count = MIN(64, size - first), from = first - shift + (first < shift ? size : 0);
        int64_t before_wrap = MIN(count, size - from);
        uint64_t bits = read_bits(message, from, before_wrap);
        if (before_wrap < count) bits |= read_bits(message, 0, count - before_wrap) << before_wrap;
        inbox[first / 64] |= bits;
    }
}

/* Once all tiles have written their messages of a layer. */
static void deliver_messages(const node_tiles *n, int64_t layer) {
    const tmkit_graphs *graphs = n->geometry->graphs;
    const int64_t pitch = inbox_words(n), size = graphs->message_size, n_words = n->message_words;
    const int32_t *end = graphs->edges + 3 * graphs->edge_starts[n->graph + 1];
    for (const int32_t *edge = graphs->edges + 3 * graphs->edge_starts[n->graph]; edge < end;
         edge += 3)
        deliver(n->sent + edge[0] * n_words, size, edge[2] < size ? edge[2] : edge[2] % size,
                n->own_inboxes + edge[1] * pitch + layer * n_words);
}

static void node_features(const node_tiles *n, int64_t graph, const uint64_t *inboxes, int64_t node,
                          uint64_t *features) {
    const tmkit_graphs *graphs = n->geometry->graphs;
    bit_writer out = {features, 0, 0};
    copy_bits(&out, n->geometry->bits + (graphs->node_starts[graph] + node) * n->node_words, 0,
              n->node_features);
    for (int64_t layer = 1; layer < graphs->depth; layer++)
        copy_bits(&out, inboxes + node * inbox_words(n) + (layer - 1) * n->message_words, 0,
                  graphs->message_size);
    finish_bits(&out);
}

#endif
