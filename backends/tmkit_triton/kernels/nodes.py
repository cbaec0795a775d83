"""Matching clauses at the nodes of graphs, a layer at a time, and drawing the node that teaches.

A window's nodes are stored as rows, and its graph i owns those from `node_starts[i]` up to the next
entry. `alive`, (words of 32 clauses, nodes), says where each clause has matched so far. It holds
one commit, and counts nodes from the commit's first.
"""

import triton.language as tl

from tmkit_triton.kernels import draws, inline, kernel
from tmkit_triton.kernels.layout import COUNT, COUNTER, FIRST, PLAN_STRIDE, SITE_STREAM, TYPE_IB
from tmkit_triton.kernels.sparse_rows import locate_row
from tmkit_triton.kernels.words import count_bits


@inline
def bits_between(word: tl.tensor, low: tl.tensor, high: tl.tensor) -> tl.tensor:
    """The bits of a word whose numbers, counted through all words, are from `low` up to `high`."""
    n_before = tl.minimum(tl.maximum(low - 32 * word, 0), 32).to(tl.int64)
    n_up_to = tl.minimum(tl.maximum(high - 32 * word, 0), 32).to(tl.int64)
    return ((1 << n_up_to) - (1 << n_before)).to(tl.int32)


@kernel
def match_nodes(
    included_ptr: tl.tensor,
    included_stride: tl.tensor,
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    live_ptr: tl.tensor,
    shown_ptr: tl.tensor,
    shown_stride: tl.tensor,
    plan_ptr: tl.tensor,
    node_starts_ptr: tl.tensor,
    types_ptr: tl.tensor,
    alive_ptr: tl.tensor,
    node_stride: tl.tensor,
    outputs_ptr: tl.tensor,
    slot: tl.tensor,
    capacity: tl.tensor,
    first_clause: tl.tensor,
    n_recorded: tl.tensor,
    n_clauses: tl.tensor,
    n_types: tl.tensor,
    n_features: tl.tensor,
    first_feature: tl.tensor,
    end_feature: tl.tensor,
    WORTH: tl.constexpr,
    GRAPHS: tl.constexpr,
    NODES: tl.constexpr,
) -> None:
    """Narrows `alive` by one layer's features. Doing so twice changes nothing more.

    It starts at the word that holds `first_clause`. From that clause on, `n_recorded` get a row of
    `outputs`, (clauses, graphs). A fuzzy clause stays alive only at its best nodes in a graph.
    """
    commit_ptr, graph_tiles = plan_ptr + slot * PLAN_STRIDE, capacity // GRAPHS
    first_graph, count = tl.program_id(0) % graph_tiles * GRAPHS, tl.load(commit_ptr + COUNT)
    if first_graph < count:
        graph = first_graph + tl.arange(0, GRAPHS)[None, :, None]
        first_place, present = tl.load(commit_ptr + FIRST), graph < count
        begin, size = locate_row(node_starts_ptr, first_place + graph, present)
        clause_word = (first_clause >> 5) + tl.program_id(0) // graph_tiles
        lane = tl.arange(0, 32)[:, None, None]
        clause = 32 * clause_word + lane
        real, own_type, longest = clause < n_clauses, clause % n_types, tl.max(size)
        own_alive_ptr = alive_ptr + clause_word.to(tl.int64) * node_stride
        own_alive_ptr -= tl.load(node_starts_ptr + first_place)
        # A fuzzy clause counts the misses of every layer so far.
        lowest = first_feature if WORTH is None else 0 * first_feature

        best = tl.full((32, GRAPHS, 1), 0, tl.int32)
        for sweep in tl.static_range(1 if WORTH is None else 2):
            first = 0
            while first < longest:
                place = first + tl.arange(0, NODES)[None, None, :]
                node, inside = begin + place, place < size
                eligible = real & (tl.load(types_ptr + node, inside, other=-1) == own_type)
                if first_feature > 0:
                    eligible &= (tl.load(own_alive_ptr + node, inside, other=0) >> lane & 1) != 0

                broken = tl.full((32, GRAPHS, NODES), 0, tl.int32)
                for negated in tl.static_range(2):
                    low, high = lowest + negated * n_features, end_feature + negated * n_features
                    word = low >> 5
                    while 32 * word < high:
                        wide = word.to(tl.int64)
                        tested = bits_between(word, low, high)
                        if live_ptr is not None:
                            tested &= tl.load(live_ptr + word)
                        own_included_ptr = included_ptr + wide * included_stride + clause
                        included = tl.load(own_included_ptr, real, other=0) & tested
                        false = tl.load(rows_ptr + wide * row_stride + node, inside, other=0)
                        if shown_ptr is not None:
                            own_shown_ptr = shown_ptr + wide * shown_stride + first_place
                            false &= tl.load(own_shown_ptr + graph, present, other=0)
                        if WORTH is None:
                            broken |= included & false
                        else:
                            broken += count_bits(included & false)
                        word += 1

                worth = (broken == 0).to(tl.int32) if WORTH is None else WORTH - broken
                score = tl.where(eligible, worth, 0)
                best = tl.maximum(best, tl.max(score, 2)[:, :, None])
                if WORTH is None or sweep == 1:
                    stays = ((score > 0) & (score == best)).to(tl.int32)
                    alive = tl.sum(stays << lane, 0)[None, :, :]
                    tl.debug_barrier()
                    tl.store(own_alive_ptr + node, alive, inside)
                first += NODES

        local = clause - first_clause
        recorded = (local >= 0) & (local < n_recorded) & present
        own_outputs_ptr = outputs_ptr + local.to(tl.int64) * capacity + graph
        tl.store(own_outputs_ptr, best.to(outputs_ptr.dtype.element_ty), recorded)


@kernel
def pick_nodes(
    plan_ptr: tl.tensor,
    settings_ptr: tl.tensor,
    node_starts_ptr: tl.tensor,
    alive_ptr: tl.tensor,
    node_stride: tl.tensor,
    starts_ptr: tl.tensor,
    counts_ptr: tl.tensor,
    events_ptr: tl.tensor,
    lessons_ptr: tl.tensor,
    slot: tl.tensor,
    capacity: tl.tensor,
    first_clause: tl.tensor,
    n_clauses: tl.tensor,
    by_output: tl.tensor,
    CLAUSES: tl.constexpr,
    EVENTS: tl.constexpr,
    NODES: tl.constexpr,
) -> None:
    """Draws a matching node for each event on a clause that fired, and makes it the event's site.

    `by_output` is 0 if a graph's events on a clause share their draw, and otherwise 1.
    """
    local = tl.program_id(0) * CLAUSES + tl.arange(0, CLAUSES)[:, None, None]
    count = tl.load(counts_ptr + local, local < n_clauses, other=0)
    commit_ptr, clause = plan_ptr + slot * PLAN_STRIDE, first_clause + local
    lane = tl.arange(0, NODES)[None, None, :]
    turn, turns = 0, tl.max(count)
    while turn < turns:
        place = turn + tl.arange(0, EVENTS)[None, :, None]
        event = tl.load(starts_ptr + local, count > 0, other=0) + place
        kind = tl.load(events_ptr + 2 * event + 1, place < count, other=TYPE_IB) & 3
        fired = kind != TYPE_IB
        lesson = tl.load(lessons_ptr + event, fired, other=0)
        graph, first_place = lesson & capacity - 1, tl.load(commit_ptr + FIRST)
        begin, size = locate_row(node_starts_ptr, first_place + graph, fired)
        first_cell = begin - tl.load(node_starts_ptr + first_place)
        own_alive_ptr = alive_ptr + (clause >> 5).to(tl.int64) * node_stride + first_cell + lane

        n_matches = tl.full((CLAUSES, EVENTS, 1), 0, tl.int32)
        first, longest = 0, tl.max(size)
        while first < longest:
            alive = tl.load(own_alive_ptr + first, first + lane < size, other=0)
            n_matches += tl.sum(alive >> (clause & 31) & 1, 2)[:, :, None]
            first += NODES

        counter = tl.load(commit_ptr + COUNTER) + graph
        key = draws.derive(tl.load(settings_ptr + SITE_STREAM), counter)
        key = draws.derive(draws.derive(key, lesson // capacity * by_output), clause)
        skip = draws.below(key, tl.maximum(n_matches, 1)).to(tl.int32)
        node = begin
        first = 0
        while first < longest:
            alive = tl.load(own_alive_ptr + first, first + lane < size, other=0)
            matches = alive >> (clause & 31) & 1
            node += tl.sum((tl.cumsum(matches, 2) <= skip).to(tl.int32), 2)[:, :, None]
            skip -= tl.sum(matches, 2)[:, :, None]
            first += NODES
        tl.debug_barrier()
        tl.store(events_ptr + 2 * event + 1, 4 * node + kind, fired)
        turn += EVENTS
