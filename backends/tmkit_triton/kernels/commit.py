"""Moving the automata. Tiles are (clauses, quads, 4), since one drawn word serves four literals.

A clause's events are summed, its automata saturate once, and its include bits are renewed. A clause
with only Type Ib events moves four one-byte automata in one operation.
"""

import triton.language as tl

from tmkit_triton.kernels import draws, inline, kernel, work
from tmkit_triton.kernels.layout import (
    BUDGET,
    FIRST,
    HIGH_BARRIER,
    LOW_BARRIER,
    MOVABLE_LITERALS,
    PLAN_STRIDE,
    TYPE_IA,
    TYPE_IB,
    TYPE_II,
)
from tmkit_triton.kernels.rows import read_stored_row
from tmkit_triton.kernels.words import bits_to_bytes, bytes_from, bytes_to_bits, count_bits


@inline
def pack_nibbles(nibbles: tl.tensor, CLAUSES: tl.constexpr, WORDS: tl.constexpr) -> tl.tensor:
    """From (clauses, quads) to (clauses, words)."""
    shifted = nibbles << tl.arange(0, 8 * WORDS)[None, :] % 8 * 4
    return tl.sum(tl.reshape(shifted, (CLAUSES, WORDS, 8)), 2)


@inline
def include_bits(
    states: tl.tensor, n_states: tl.tensor, CLAUSES: tl.constexpr, WORDS: tl.constexpr
) -> tl.tensor:
    """Of a tile of automata, as (clauses, words)."""
    # By the sign, since the compiler would gather the flags of a comparison in local memory.
    flags = n_states - 1 - states >> 31 & 1
    nibbles = tl.sum(flags << tl.arange(0, 4)[None, None, :], 2)
    return pack_nibbles(nibbles, CLAUSES, WORDS)


@kernel
def summarize(
    states_ptr: tl.tensor,
    sizes_ptr: tl.tensor,
    included_ptr: tl.tensor,
    included_stride: tl.tensor,
    first_clause: tl.tensor,
    n_clauses: tl.tensor,
    n_states: tl.tensor,
    N_WORDS: tl.constexpr,
    CLAUSES: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """Works out the include bits and sizes, which `move_automata` then keeps up to date."""
    local = tl.program_id(0) * CLAUSES + tl.arange(0, CLAUSES)
    clause, real = (first_clause + local).to(tl.int64), local < n_clauses
    size = tl.full((CLAUSES,), 0, tl.int32)
    for first in range(0, N_WORDS, WORDS):
        quad = 8 * first + tl.arange(0, 8 * WORDS)[None, :, None]
        cell = clause[:, None, None] * (32 * N_WORDS) + 4 * quad + tl.arange(0, 4)[None, None, :]
        state = tl.load(states_ptr + cell, real[:, None, None] & (quad < 8 * N_WORDS), other=0)
        included = include_bits(state.to(tl.int32), n_states, CLAUSES, WORDS)
        word = first + tl.arange(0, WORDS)[None, :]
        own_ptr = included_ptr + word.to(tl.int64) * included_stride + clause[:, None]
        tl.store(own_ptr, included, real[:, None] & (word < N_WORDS))
        size += tl.sum(count_bits(included), 1)
    tl.store(sizes_ptr + clause, size, real)


@inline
def hold_back(
    before: tl.tensor, after: tl.tensor, literal: tl.tensor, rule_ptr: tl.tensor
) -> tl.tensor:
    """An automaton stops at a barrier and stays there, and some literals never move."""
    low, high = tl.load(rule_ptr + LOW_BARRIER).to(tl.int32), tl.load(rule_ptr + HIGH_BARRIER)
    free = (low < before) & (before <= (high - 1).to(tl.int32))  # `high` may be 2**31
    free &= literal < tl.load(rule_ptr + MOVABLE_LITERALS)
    top = tl.minimum(high, 0x7FFFFFFF).to(tl.int32)
    return tl.where(free, tl.minimum(tl.maximum(after, low), top), before)


@inline
def only_forgets(events_ptr: tl.tensor, count: tl.tensor, turns: tl.tensor) -> tl.tensor:
    """Whether every event of these clauses is of Type Ib."""
    others, turn = tl.zeros_like(count), 0
    while turn < turns:
        kind = tl.load(events_ptr + 2 * turn + 1, turn < count, other=TYPE_IB) & 3
        others |= (kind != TYPE_IB).to(tl.int32)
        turn += 1
    return tl.max(others, 0) == 0


@inline
def forget_bytes(
    states_ptr: tl.tensor,
    events_ptr: tl.tensor,
    count: tl.tensor,
    turns: tl.tensor,
    live_ptr: tl.tensor,
    chance: tl.tensor,
    n_states: tl.tensor,
    first_word: tl.tensor,
    N_WORDS: tl.constexpr,
    CLAUSES: tl.constexpr,
    WORDS: tl.constexpr,
) -> tl.tensor:
    """Type Ib on automata of one byte, four to an operation. Gives their include bits.

    Automata only fall, so stopping at 0 after each event is the same as saturating once.
    """
    quad = 8 * first_word + tl.arange(0, 8 * WORDS)[None, :]
    inside, salted = (count > 0)[:, None] & (quad < 8 * N_WORDS), draws.salt(quad)
    quad_ptr = states_ptr.to(tl.pointer_type(tl.uint32))[:, None] + quad
    states = tl.load(quad_ptr, inside, other=0)
    live = tl.load(live_ptr + (quad >> 3), quad < 8 * N_WORDS, other=0)
    live, turn = bits_to_bytes(live >> quad % 8 * 4), 0
    while turn < turns:
        key = tl.load(events_ptr + 2 * turn, turn < count, other=0)[:, None]
        limit = tl.where((turn < count)[:, None], draws.byte_limit(key, chance), 0)
        hit = bytes_from(draws.word(key, salted), limit) ^ 0x01010101
        states -= hit & live & bytes_from(states, tl.full((), 1, tl.int32))
        turn += 1
    tl.debug_barrier()
    tl.store(quad_ptr, states, inside)
    return pack_nibbles(bytes_to_bits(bytes_from(states, n_states)), CLAUSES, WORDS)


@inline
def sum_events(
    events_ptr: tl.tensor,
    start: tl.tensor,
    count: tl.tensor,
    turns: tl.tensor,
    over_budget: tl.tensor,
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    shown_ptr: tl.tensor,
    shown_stride: tl.tensor,
    lessons_ptr: tl.tensor,
    commit_ptr: tl.tensor,
    capacity: tl.tensor,
    chance: tl.tensor,
    quad: tl.tensor,
    inside: tl.tensor,
    BOOST: tl.constexpr,
) -> tl.tensor:
    """For each literal, the sum of the Type I moves and the number of Type II pushes.

    With `shown`, an event's example is named by its lesson, or if there are none by its site.
    """
    lane = tl.arange(0, 4)[None, None, :]
    bit, salted = quad % 8 * 4 + lane, draws.salt(quad)
    moves = tl.full((count.shape[0], quad.shape[1], 4), 0, tl.int32)
    pushes, turn = moves, 0
    while turn < turns:
        has_event = turn < count
        key = tl.load(events_ptr + 2 * turn, has_event, other=0)[:, None, None]
        # A clause that has run out of events gets a kind that means nothing.
        place = tl.load(events_ptr + 2 * turn + 1, has_event, other=3)
        kind = (place & 3).to(tl.int32)
        kind = tl.where(over_budget & (kind == TYPE_IA), TYPE_IB, kind)[:, None, None]
        # Type Ib is Type Ia on a row with no true literal.
        wanted = inside & ((kind == TYPE_IA) | (kind == TYPE_II))
        site = (place >> 2)[:, None, None]
        false = read_stored_row(rows_ptr, row_stride, site, quad >> 3, wanted) >> bit & 1

        hit = draws.literal_hit(key, salted, lane, chance)
        # A false literal falls on a hit. A true one rises, without boost only on a miss.
        move = (1 - false) - (hit & false if BOOST else hit)
        if shown_ptr is not None:
            example = site
            if lessons_ptr is not None:
                lesson = tl.load(lessons_ptr + start + turn, has_event, other=0)
                example = tl.load(commit_ptr + FIRST) + (lesson & capacity - 1)[:, None, None]
            shown = read_stored_row(shown_ptr, shown_stride, example, quad >> 3, inside)
            move *= shown >> bit & 1
            false &= shown >> bit
        moves += tl.where((kind == TYPE_IA) | (kind == TYPE_IB), move, 0)
        pushes += tl.where(kind == TYPE_II, false, 0)
        turn += 1
    return moves, pushes


@kernel
def move_automata(
    states_ptr: tl.tensor,
    sizes_ptr: tl.tensor,
    included_ptr: tl.tensor,
    included_stride: tl.tensor,
    fresh_ptr: tl.tensor,
    starts_ptr: tl.tensor,
    counts_ptr: tl.tensor,
    events_ptr: tl.tensor,
    busy_ptr: tl.tensor,
    n_busy_ptr: tl.tensor,
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    shown_ptr: tl.tensor,
    shown_stride: tl.tensor,
    lessons_ptr: tl.tensor,
    plan_ptr: tl.tensor,
    live_ptr: tl.tensor,
    forget_ptr: tl.tensor,
    rule_ptr: tl.tensor,
    slot: tl.tensor,
    capacity: tl.tensor,
    first_clause: tl.tensor,
    n_clauses: tl.tensor,
    n_states: tl.tensor,
    RANGED: tl.constexpr,
    BOOST: tl.constexpr,
    HOLDS_BACK: tl.constexpr,
    PLAIN_BYTES: tl.constexpr,
    N_WORDS: tl.constexpr,
    CLAUSES: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """Sums each busy clause's events against its state as it is, and saturates once.

    `PLAIN_BYTES` says that automata are bytes, and that Type Ib treats all live ones alike.
    """
    first_place, n_busy = tl.program_id(0) * CLAUSES, work.count_busy(n_busy_ptr, slot, n_clauses)
    while first_place < n_busy:
        place = first_place + tl.arange(0, CLAUSES)
        local = work.busy_at(place, busy_ptr, n_busy)
        count = tl.load(counts_ptr + local, place < n_busy, other=0)
        start = tl.load(starts_ptr + local, place < n_busy, other=0)
        clause, own_events_ptr = (first_clause + local).to(tl.int64), events_ptr + 2 * start
        size = tl.load(sizes_ptr + clause, place < n_busy, other=0)
        over_budget, active = size > tl.load(rule_ptr + BUDGET), count > 0
        own_states_ptr, turns = states_ptr + clause * (32 * N_WORDS), tl.max(count, 0)
        if PLAIN_BYTES:
            forgets = only_forgets(own_events_ptr, count, turns)

        size = tl.zeros_like(size)
        for first in range(0, N_WORDS, WORDS):
            if PLAIN_BYTES and forgets:
                included = forget_bytes(
                    own_states_ptr,
                    own_events_ptr,
                    count,
                    turns,
                    live_ptr,
                    tl.load(forget_ptr),
                    n_states,
                    first,
                    N_WORDS,
                    CLAUSES,
                    WORDS,
                )
                fresh = tl.zeros_like(included)
            else:
                quad = 8 * first + tl.arange(0, 8 * WORDS)[None, :, None]
                literal, inside = 4 * quad + tl.arange(0, 4)[None, None, :], quad < 8 * N_WORDS
                moves, pushes = sum_events(
                    own_events_ptr,
                    start,
                    count,
                    turns,
                    over_budget,
                    rows_ptr,
                    row_stride,
                    shown_ptr,
                    shown_stride,
                    lessons_ptr,
                    plan_ptr + slot * PLAN_STRIDE,
                    capacity,
                    tl.load(forget_ptr + literal, inside, other=0)
                    if RANGED
                    else tl.load(forget_ptr),
                    quad,
                    inside,
                    BOOST,
                )
                state_ptr = own_states_ptr[:, None, None] + literal
                before = tl.load(state_ptr, active[:, None, None] & inside, other=0).to(tl.int32)
                moves += tl.minimum(pushes, tl.maximum(n_states - before, 0))
                moves *= tl.load(live_ptr + (quad >> 3), inside, other=0) >> (literal & 31) & 1
                # Bounding the move instead of the sum keeps the widest states inside 32 bits.
                room = n_states - 1 - before + n_states
                after = before + tl.minimum(tl.maximum(moves, -before), room)
                if HOLDS_BACK:
                    after = hold_back(before, after, literal, rule_ptr)
                tl.debug_barrier()
                stored = after.to(states_ptr.dtype.element_ty)
                tl.store(state_ptr, stored, active[:, None, None] & inside)
                included = include_bits(after, n_states, CLAUSES, WORDS)
                fresh = included
                if fresh_ptr is not None:
                    fresh &= include_bits(before, n_states, CLAUSES, WORDS) ^ -1

            word = first + tl.arange(0, WORDS)[None, :]
            written = active[:, None] & (word < N_WORDS)
            own_ptr = included_ptr + word.to(tl.int64) * included_stride + clause[:, None]
            tl.store(own_ptr, included, written)
            size += tl.sum(count_bits(included), 1)
            if fresh_ptr is not None:
                tl.store(fresh_ptr + clause[:, None] * N_WORDS + word, fresh, written)
        tl.store(sizes_ptr + clause, size, active)
        first_place += tl.num_programs(0) * CLAUSES
