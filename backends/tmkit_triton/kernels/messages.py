"""A window's graphs, and the messages between their nodes. kernels/nodes.py describes the arrays.

A program takes a run of nodes or edges of any graphs, so that no size or degree stalls it.
"""

import triton.language as tl

from tmkit_triton.kernels import inline, kernel
from tmkit_triton.kernels.layout import COUNT, FIRST, PLAN_STRIDE
from tmkit_triton.kernels.nodes import bits_between


@inline
def bits_from(
    words_ptr: tl.tensor, stride: tl.tensor, n_words: tl.tensor, bit: tl.tensor, wanted: tl.tensor
) -> tl.tensor:
    """The 32 bits of a row that begin at `bit`. Those before and after the row are clear."""
    at = bit >> 5
    low_ptr = words_ptr + at.to(tl.int64) * stride
    low = tl.load(low_ptr, wanted & (at >= 0) & (at < n_words), other=0)
    high = tl.load(low_ptr + stride, wanted & (at >= -1) & (at + 1 < n_words), other=0)
    return ((high.to(tl.int64) << 32 | low.to(tl.int64) & 0xFFFFFFFF) >> (bit & 31)).to(tl.int32)


@inline
def trace_back(
    item: tl.tensor,
    starts_ptr: tl.tensor,
    source_starts_ptr: tl.tensor,
    picks_ptr: tl.tensor,
    n_graphs: tl.tensor,
) -> tl.tensor:
    """For nodes or edges of the window: their graphs in it, and their numbers in the data set."""
    graph = tl.full(item.shape, 0, tl.int32)
    span = n_graphs
    while span > 1:
        probe = graph + (span >> 1)
        graph = tl.where(tl.load(starts_ptr + probe) <= item, probe, graph)
        span -= span >> 1
    source_start = tl.load(source_starts_ptr + tl.load(picks_ptr + graph))
    return graph, source_start + item - tl.load(starts_ptr + graph)


@inline
def commit_range(plan_ptr: tl.tensor, slot: tl.tensor, starts_ptr: tl.tensor) -> tl.tensor:
    """A commit's first node or edge, and how many it has."""
    own_starts_ptr = starts_ptr + tl.load(plan_ptr + slot * PLAN_STRIDE + FIRST)
    begin = tl.load(own_starts_ptr)
    return begin, tl.load(own_starts_ptr + tl.load(plan_ptr + slot * PLAN_STRIDE + COUNT)) - begin


@kernel
def gather_nodes(
    source_starts_ptr: tl.tensor,
    source_bits_ptr: tl.tensor,
    source_types_ptr: tl.tensor,
    picks_ptr: tl.tensor,
    node_starts_ptr: tl.tensor,
    types_ptr: tl.tensor,
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    first_pick: tl.tensor,
    n_graphs: tl.tensor,
    n_packed: tl.tensor,
    n_features: tl.tensor,
    NODES: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """Stores the types and rows of the picked graphs' nodes, with every inbox empty."""
    first_node, n_nodes = tl.program_id(0).to(tl.int64) * NODES, tl.load(node_starts_ptr + n_graphs)
    if first_node < n_nodes:
        node = first_node + tl.arange(0, NODES)[None, :]
        inside = node < n_nodes
        _, source = trace_back(
            node, node_starts_ptr, source_starts_ptr, picks_ptr + first_pick, n_graphs
        )
        tl.store(types_ptr + node, tl.load(source_types_ptr + source, inside), inside)
        own_bits_ptr = source_bits_ptr + source * n_packed
        first = 0
        while 32 * first < 2 * n_features:
            word = first + tl.arange(0, WORDS)[:, None]
            plain = tl.load(own_bits_ptr + word, inside & (word < n_packed), other=0)
            false = (plain ^ -1) & bits_between(word, 0, n_features)
            false |= bits_from(own_bits_ptr, 1, n_packed, 32 * word - n_features, inside)
            row_ptr = rows_ptr + word.to(tl.int64) * row_stride + node
            tl.store(row_ptr, false, inside & (32 * word < 2 * n_features))
            first += WORDS


@kernel
def gather_edges(
    source_starts_ptr: tl.tensor,
    source_edges_ptr: tl.tensor,
    picks_ptr: tl.tensor,
    node_starts_ptr: tl.tensor,
    edge_starts_ptr: tl.tensor,
    edges_ptr: tl.tensor,
    first_pick: tl.tensor,
    n_graphs: tl.tensor,
    message_size: tl.tensor,
    EDGES: tl.constexpr,
) -> None:
    """Stores each edge of the picked graphs as its two nodes in the window, and its shift."""
    first_edge, n_edges = tl.program_id(0).to(tl.int64) * EDGES, tl.load(edge_starts_ptr + n_graphs)
    if first_edge < n_edges:
        edge = first_edge + tl.arange(0, EDGES)
        inside = edge < n_edges
        graph, source = trace_back(
            edge, edge_starts_ptr, source_starts_ptr, picks_ptr + first_pick, n_graphs
        )
        from_ptr, to_ptr = source_edges_ptr + 3 * source, edges_ptr + 3 * edge
        first_node = tl.load(node_starts_ptr + graph)
        tl.store(to_ptr, first_node + tl.load(from_ptr, inside), inside)
        tl.store(to_ptr + 1, first_node + tl.load(from_ptr + 1, inside), inside)
        tl.store(to_ptr + 2, tl.load(from_ptr + 2, inside, other=0) % message_size, inside)


@kernel
def send_messages(
    plan_ptr: tl.tensor,
    node_starts_ptr: tl.tensor,
    sender_starts_ptr: tl.tensor,
    senders_ptr: tl.tensor,
    alive_ptr: tl.tensor,
    sent_ptr: tl.tensor,
    node_stride: tl.tensor,
    slot: tl.tensor,
    n_words: tl.tensor,
    NODES: tl.constexpr,
) -> None:
    """Fills `sent`, (words, nodes), with the OR of the codes of the clauses alive at each node.

    `senders` lists, for every bit of those words, the clauses whose codes have it.
    """
    word = tl.program_id(0) % n_words
    first_node = (tl.program_id(0) // n_words).to(tl.int64) * NODES
    _, n_nodes = commit_range(plan_ptr, slot, node_starts_ptr)
    if first_node < n_nodes:
        node, lane = first_node + tl.arange(0, NODES)[None, :], tl.arange(0, 32)[:, None]
        inside, position = node < n_nodes, 32 * word + lane
        begin = tl.load(sender_starts_ptr + position)
        count = (tl.load(sender_starts_ptr + position + 1) - begin).to(tl.int32)
        on = tl.full((32, NODES), 0, tl.int32)
        turn, turns = 0, tl.max(count)
        while turn < turns:
            clause = tl.load(senders_ptr + begin + turn, turn < count, other=0)
            own_alive_ptr = alive_ptr + (clause >> 5).to(tl.int64) * node_stride + node
            on |= tl.load(own_alive_ptr, inside & (turn < count), other=0) >> (clause & 31) & 1
            turn += 1
        own_sent_ptr = sent_ptr + word.to(tl.int64) * node_stride + node
        tl.store(own_sent_ptr, tl.sum(on << lane, 0)[None, :], inside)


@kernel
def deliver_messages(
    plan_ptr: tl.tensor,
    node_starts_ptr: tl.tensor,
    edge_starts_ptr: tl.tensor,
    edges_ptr: tl.tensor,
    sent_ptr: tl.tensor,
    node_stride: tl.tensor,
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    slot: tl.tensor,
    n_features: tl.tensor,
    first_feature: tl.tensor,
    message_size: tl.tensor,
    EDGES: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """Rotates what each edge's source sent into its destination's inbox at `first_feature`.

    A feature that turns on clears the bit of its literal and sets that of its negation. No bit is
    both cleared and set, so the order of the atomics does not matter.
    """
    begin, n_edges = commit_range(plan_ptr, slot, edge_starts_ptr)
    first_edge = tl.program_id(0).to(tl.int64) * EDGES
    if first_edge < n_edges:
        edge = first_edge + tl.arange(0, EDGES)[None, :]
        own_ptr, inside = edges_ptr + 3 * (begin + edge), edge < n_edges
        first_node, _ = commit_range(plan_ptr, slot, node_starts_ptr)
        own_sent_ptr = sent_ptr + (tl.load(own_ptr, inside, other=0) - first_node)
        own_row_ptr = rows_ptr + tl.load(own_ptr + 1, inside, other=0)
        shift, n_words = tl.load(own_ptr + 2, inside, other=0).to(tl.int32), message_size + 31 >> 5
        for negated in tl.static_range(2):
            low = first_feature + negated * n_features
            first = low >> 5
            while 32 * first < low + message_size:
                word = first + tl.arange(0, WORDS)[:, None]
                bit = 32 * word - low - shift
                heard = bits_from(own_sent_ptr, node_stride, n_words, bit, inside)
                heard |= bits_from(own_sent_ptr, node_stride, n_words, bit + message_size, inside)
                heard &= bits_between(word, low, low + message_size)
                row_ptr = own_row_ptr + word.to(tl.int64) * row_stride
                if negated:
                    tl.atomic_or(row_ptr, heard, heard != 0, sem="relaxed")
                else:
                    tl.atomic_and(row_ptr, heard ^ -1, heard != 0, sem="relaxed")
                first += WORDS
