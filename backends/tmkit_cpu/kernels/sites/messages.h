/* A graph's messages, from the planes where clauses hold to the next layer's inboxes.
 *
 * They travel as rows, one for each node, so that an edge costs one shifted OR of a row.
 *
 * Threads that pass them together must wait for each other between writing and delivering. Each
 * writes the messages of its own clauses, and delivers those of all. If they go `by_nodes`, each
 * writes what its own nodes send, and delivers what they get.
 */
#ifndef TMKIT_CPU_SITES_MESSAGES_H
#define TMKIT_CPU_SITES_MESSAGES_H

#include "base/checks.h"
#include "sites/nodes.h"

/* `count` clauses from `first` on, and as many again every `pitch`, up to `end`. */
typedef struct {
    int64_t first, count, pitch, end;
} clause_runs;

INLINE clause_runs all_clauses(int64_t count) { return (clause_runs){0, count, count, count}; }

#define FOR_EACH_CLAUSE(clause, runs)                                                              \
    for (int64_t start_ = (runs).first; start_ < (runs).end; start_ += (runs).pitch)               \
        for (int64_t clause = start_; clause < start_ + (runs).count; clause++)

/* For one of several threads. What it sends alternates between two places, since the others may
 * still be reading the layer before. */
static void share_messages(scratch *memory, node_tiles *n, int64_t me, int64_t n_members) {
    n->me = me;
    n->n_members = n_members;
    n->sent_by = TAKE(memory, uint64_t *, n_members);
    uint64_t *own = take_bytes(memory, 2 * n->most_nodes, 8 * n->message_words);
    if (!memory->failed) n->sent_by[me] = own;
}

/* After that, for a bank whose matches on one tile do not depend on the others. */
static void share_nodes(scratch *memory, node_tiles *n, double cycles_per_tile) {
    n->cycles_per_tile = cycles_per_tile;
    n->most_tiles = ROUND_UP(n->most_tiles, n->n_members);
    if (n->me == 0) n->common_inboxes = take_bytes(memory, n->most_kept, 8 * inbox_words(n));
}

/* With each of the others, once all have their memory. */
static void meet_member(node_tiles *n, const node_tiles *other) {
    n->sent_by[other->me] = other->sent_by[other->me];
    if (other->me == 0) n->common_inboxes = other->common_inboxes;
}

INLINE uint64_t *sent_by_member(const node_tiles *n, int64_t member, int64_t layer) {
    if (n->n_members == 1) return n->sent;
    return n->sent_by[n->by_nodes ? 0 : member] + layer % 2 * n->most_nodes * n->message_words;
}

/* As in `narrow_layer`, the lanes take the words of a row. */
static void write_few_messages(const node_tiles *n, int64_t tile, const plane *matches,
                               clause_runs clauses, uint64_t *sent) {
    note_path("messages of few nodes");
    const int32_t *codes = n->geometry->graphs->codes;
    const int64_t code_bits = n->geometry->graphs->code_bits, n_words = n->message_words;
    plane *planes = n->sent_planes;
    memset(planes, 0, 64 * CEIL_DIV(n_words, PLANE_WORDS) * sizeof(plane));
    FOR_EACH_CLAUSE(clause, clauses)
        for (int64_t i = 0; i < code_bits; i++) {
            const uint32_t at = codes[clause * code_bits + i];
            planes[at / PLANE_SITES * 64 + at % 64][at / 64 % PLANE_WORDS] |= matches[clause][0];
        }
    for (int64_t first = 0; first < n_words; first += PLANE_WORDS, planes += 64) {
        transpose_in_registers(planes);
        for (int64_t lane = 0; lane < MIN(PLANE_WORDS, n_words - first); lane++)
            for (int64_t node = 0, end = nodes_in_tile(n, tile); node < end; node++)
                sent[node * n_words + first + lane] = planes[node][lane];
    }
}

/* `matches` has a plane for each clause: the tile's nodes that send its code. */
static void write_messages(const node_tiles *n, int64_t layer, int64_t tile, const plane *matches,
                           clause_runs clauses) {
    const int32_t *codes = n->geometry->graphs->codes;
    const int64_t code_bits = n->geometry->graphs->code_bits, n_words = n->message_words;
    plane *planes = n->sent_planes;
    uint64_t *sent = sent_by_member(n, n->me, layer) + tile_start(n, tile) * n_words;
    if (has_few_nodes(n)) {
        write_few_messages(n, tile, matches, clauses, sent);
        return;
    }
    memset(planes, 0, 64 * n_words * sizeof(plane));
    FOR_EACH_CLAUSE(clause, clauses)
        for (int64_t i = 0; i < code_bits; i++)
            planes[codes[clause * code_bits + i]] |= matches[clause];
    for (int64_t word = 0; word < n_words; word++) transpose_in_registers(planes + 64 * word);
    for (uint64_t node = 0, count = nodes_in_tile(n, tile); node < count; node++)
        for (int64_t word = 0; word < n_words; word++)
            *sent++ = planes[64 * word + node % 64][node / 64];
}

/* OR `message` into `inbox`, rotated up by `shift` within `size` bits. */
APART void deliver_far(const uint64_t *message, int64_t size, int64_t shift, uint64_t *inbox) {
    note_path("messages shifted far");
    for (int64_t first = 0; first < size; first += 64) {
        int64_t count = MIN(64, size - first), from = first - shift + (first < shift ? size : 0);
        int64_t before_wrap = MIN(count, size - from);
        uint64_t bits = read_bits(message, from, before_wrap);
        if (before_wrap < count) bits |= read_bits(message, 0, count - before_wrap) << before_wrap;
        inbox[first / 64] |= bits;
    }
}

/* The same for an edge of any type. It leaves the rest of the last word arbitrary. */
INLINE void deliver(const uint64_t *message, uint64_t size, uint64_t type, uint64_t *inbox) {
    const uint64_t top = MIN(64, size);
    if (type >= top) {
        deliver_far(message, size, type % size, inbox);
        return;
    }
    uint64_t carry = read_bits(message, size - top, top) >> 1 >> (top - 1 - type);
    for (uint64_t word = 0; word < CEIL_DIV(size, 64); word++) {
        const uint64_t bits = message[word];
        inbox[word] |= bits << type | carry;
        carry = bits >> 1 >> (63 - type);
    }
}

static const uint64_t *all_sent(const node_tiles *n, int64_t layer) {
    const uint64_t *so_far = sent_by_member(n, 0, layer);
    for (int64_t member = 1; !n->by_nodes && member < n->n_members; member++, so_far = n->sent) {
        note_path("messages joined");
        const uint64_t *more = sent_by_member(n, member, layer);
        for (int64_t i = 0, end = n->n_nodes * n->message_words; i < end; i++)
            n->sent[i] = so_far[i] | more[i];
    }
    return so_far;
}

/* To this thread's tiles, once all messages of a layer are written. */
static void deliver_messages(const node_tiles *n, int64_t layer) {
    enum { AT_A_TIME = 128 };
    const tmkit_graphs *graphs = n->geometry->graphs;
    const int64_t size = graphs->message_size, n_words = n->message_words;
    const uint64_t first = tile_start(n, n->first_tile), count = tile_start(n, n->end_tile) - first;
    const uint64_t *sent = all_sent(n, layer);
    uint64_t *inboxes = inbox_of(n, layer + 1, 0);
    memset(inboxes + first * n_words, 0, 8 * count * n_words);
    const int32_t *edge = graphs->edges + 3 * graphs->edge_starts[n->graph];
    const int32_t *end = graphs->edges + 3 * graphs->edge_starts[n->graph + 1];
    /* Edges are picked before they are followed, so that no branch depends on where they lead. */
    while (edge < end) {
        const int32_t *picked[AT_A_TIME];
        int64_t n_picked = 0;
        for (const int32_t *stop = edge + MIN(3 * AT_A_TIME, end - edge); edge < stop; edge += 3) {
            picked[n_picked] = edge;
            n_picked += edge[1] - first < count;
        }
        for (int64_t i = 0; i < n_picked; i++) {
            __builtin_prefetch(sent + picked[MIN(i + 8, n_picked - 1)][0] * n_words);
            deliver(sent + picked[i][0] * n_words, size, picked[i][2],
                    inboxes + picked[i][1] * n_words);
        }
    }
}

#endif
