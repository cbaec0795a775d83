/* Matching clauses on the nodes of one graph, layer by layer.
 *
 * Clauses match on planes, which run across nodes. Messages travel as rows, one for each node, so
 * that an edge costs one shifted OR of a row. A transposition leads from each form to the other.
 */

typedef struct {
    const tmkit_bank *bank;
    const tmkit_geometry *geometry;
    const uint64_t *counted; /* the literals that are not dropped */
    int64_t node_features, node_words, message_words;

    uint32_t *lists;    /* [clause][layer]: each layer's literals, as indices into `planes` */
    int32_t *sizes;     /* likewise; -1 means matching on the automata */
    plane *planes;      /* of one layer and one tile: the plain ones, the negated, all ones */
    plane *type_planes; /* by node type */
    plane *sent_planes; /* by message position */
    plane *matches;     /* [tile][clause], through the layers so far */
    uint64_t *sent;     /* [node]: what it sends, before the shift by edge type */
    uint64_t *inboxes;  /* [node][layer - 1], of every graph that a queued lesson may need */
    int64_t nodes_kept, n_tiles;
} graph_matcher;

INLINE int64_t layer_start(const graph_matcher *g, int64_t layer) {
    return layer ? g->node_features + (layer - 1) * g->geometry->graphs->message_size : 0;
}

INLINE int64_t layer_width(const graph_matcher *g, int64_t layer) {
    return layer ? g->geometry->graphs->message_size : g->node_features;
}

INLINE int64_t node_count(const tmkit_geometry *geometry, int64_t graph) {
    return geometry->graphs->node_starts[graph + 1] - geometry->graphs->node_starts[graph];
}

INLINE int64_t inbox_words(const graph_matcher *g) {
    return (g->geometry->graphs->depth - 1) * g->message_words;
}

static graph_matcher take_graph_matcher(scratch *memory, const tmkit_bank *bank,
                                        const tmkit_geometry *geometry, const uint64_t *counted,
                                        int64_t most_nodes, int64_t most_kept) {
    const tmkit_graphs *graphs = geometry->graphs;
    graph_matcher g = {.bank = bank, .geometry = geometry, .counted = counted};
    g.node_features = bank->n_features - (graphs->depth - 1) * graphs->message_size;
    g.node_words = CEIL_DIV(g.node_features, 64);
    g.message_words = graphs->depth > 1 ? CEIL_DIV(graphs->message_size, 64) : 0;
    g.lists = take_bytes(memory, bank->n_clauses * graphs->depth, 4 * bank->list_capacity);
    g.sizes = TAKE(memory, int32_t, bank->n_clauses * graphs->depth);
    g.planes = TAKE(memory, plane, 128 * MAX(g.node_words, g.message_words) + 1);
    g.type_planes = TAKE(memory, plane, graphs->n_node_types);
    g.sent_planes = TAKE(memory, plane, 64 * g.message_words);
    g.matches =
        take_bytes(memory, CEIL_DIV(most_nodes, PLANE_SITES), bank->n_clauses * sizeof(plane));
    g.sent = take_bytes(memory, most_nodes, 8 * g.message_words);
    g.inboxes = take_bytes(memory, most_kept, 8 * inbox_words(&g));
    return g;
}

static void compile_graph_clause(graph_matcher *g, int64_t clause) {
    const tmkit_bank *bank = g->bank;
    const int64_t depth = g->geometry->graphs->depth, size = bank->sizes[clause];
    const uint32_t *all = list_of(bank, clause);
    for (int64_t layer = 0; layer < depth; layer++) {
        uint32_t *list = g->lists + (clause * depth + layer) * bank->list_capacity;
        const int64_t start = layer_start(g, layer), width = layer_width(g, layer);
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
static void match_layer_on_automata(const graph_matcher *g, int64_t clause, int64_t layer,
                                    plane *sites) {
    const tmkit_bank *bank = g->bank;
    const int64_t width = layer_width(g, layer);
    for (int64_t half = 0; half < 2; half++) {
        int64_t first = half * bank->n_features + layer_start(g, layer);
        for (int64_t word = first / 64; 64 * word < first + width && has_any_site(*sites); word++)
            FOR_EACH_BIT(bit,
                         included_bits(bank, automata_of(bank, clause), word) & g->counted[word]) {
                int64_t feature = 64 * word + bit - first;
                if (feature >= 0 && feature < width) *sites &= g->planes[half * width + feature];
            }
    }
}

static void start_by_node_type(graph_matcher *g, const int32_t *types, int64_t n_nodes,
                               plane *matches) {
    const int64_t n_types = g->geometry->graphs->n_node_types;
    memset(g->type_planes, 0, n_types * sizeof(plane));
    for (int64_t node = 0; node < n_nodes; node++) add_site(&g->type_planes[types[node]], node);
    for (int64_t clause = 0, type = g->bank->first_clause % n_types; clause < g->bank->n_clauses;
         clause++) {
        matches[clause] = g->type_planes[type];
        type = type + 1 < n_types ? type + 1 : 0;
    }
}

static void match_layer(const graph_matcher *g, int64_t layer, plane *matches) {
    const int64_t depth = g->geometry->graphs->depth, capacity = g->bank->list_capacity;
    for (int64_t clause = 0; clause < g->bank->n_clauses; clause++) {
        int32_t size = g->sizes[clause * depth + layer];
        if (size >= 0)
            matches[clause] &=
                match_list(g->planes, g->lists + (clause * depth + layer) * capacity, size);
        else match_layer_on_automata(g, clause, layer, &matches[clause]);
    }
}

static void write_messages(graph_matcher *g, const plane *matches, int64_t n_nodes,
                           uint64_t *sent) {
    const tmkit_graphs *graphs = g->geometry->graphs;
    memset(g->sent_planes, 0, 64 * g->message_words * sizeof(plane));
    for (int64_t clause = 0; clause < g->bank->n_clauses; clause++)
        for (int64_t i = 0; i < graphs->code_bits; i++)
            g->sent_planes[graphs->codes[clause * graphs->code_bits + i]] |= matches[clause];
    for (int64_t word = 0; word < g->message_words; word++) {
        plane *square = g->sent_planes + 64 * word;
        transpose(square);
        for (int64_t node = 0; node < n_nodes; node++)
            sent[node * g->message_words + word] = square[node % 64][node / 64];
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

/* Match all layers, and return the graph's inboxes. They last until `nodes_kept` is reset. */
static const uint64_t *open_graph(graph_matcher *g, int64_t graph) {
    const tmkit_graphs *graphs = g->geometry->graphs;
    const int64_t first_node = graphs->node_starts[graph], n_nodes = node_count(g->geometry, graph);
    const int64_t pitch = inbox_words(g), size = graphs->message_size;
    uint64_t *inboxes = g->inboxes + g->nodes_kept * pitch;
    memset(inboxes, 0, 8 * n_nodes * pitch);
    g->nodes_kept += n_nodes;
    g->n_tiles = CEIL_DIV(n_nodes, PLANE_SITES);
    for (int64_t layer = 0; layer < graphs->depth; layer++) {
        const bool sends = layer + 1 < graphs->depth;
        for (int64_t first = 0; first < n_nodes; first += PLANE_SITES) {
            const int64_t count = MIN(PLANE_SITES, n_nodes - first);
            plane *matches = g->matches + first / PLANE_SITES * g->bank->n_clauses;
            if (layer == 0)
                start_by_node_type(g, graphs->node_types + first_node + first, count, matches);
            const uint64_t *rows = layer ? inboxes + first * pitch + (layer - 1) * g->message_words
                                         : g->geometry->bits + (first_node + first) * g->node_words;
            plane_rows(rows, layer ? pitch : g->node_words, NULL, count, layer_width(g, layer),
                       g->planes);
            match_layer(g, layer, matches);
            if (sends) write_messages(g, matches, count, g->sent + first * g->message_words);
        }
        for (int64_t i = graphs->edge_starts[graph]; sends && i < graphs->edge_starts[graph + 1];
             i++) {
            const int32_t *edge = graphs->edges + 3 * i;
            deliver(g->sent + edge[0] * g->message_words, size,
                    edge[2] < size ? edge[2] : edge[2] % size,
                    inboxes + edge[1] * pitch + layer * g->message_words);
        }
    }
    return inboxes;
}

static void node_features(const graph_matcher *g, int64_t graph, const uint64_t *inboxes,
                          int64_t node, uint64_t *features) {
    const tmkit_graphs *graphs = g->geometry->graphs;
    bit_writer out = {features, 0, 0};
    copy_bits(&out, g->geometry->bits + (graphs->node_starts[graph] + node) * g->node_words, 0,
              g->node_features);
    for (int64_t layer = 1; layer < graphs->depth; layer++)
        copy_bits(&out, inboxes + node * inbox_words(g) + (layer - 1) * g->message_words, 0,
                  graphs->message_size);
    finish_bits(&out);
}
