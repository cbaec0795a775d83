"""Moving the automata. Tiles are (clauses, quads, 4), since one drawn word serves four literals."""

import triton.language as tl

from tmkit_triton.kernels import draws, inline, kernel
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
from tmkit_triton.kernels.words import count_bits


@inline
def pack_quads(flags: tl.tensor, CLAUSES: tl.constexpr, WORDS: tl.constexpr) -> tl.tensor:
    """A tile of flags as (clauses, words)."""
    shift = tl.arange(0, 8 * WORDS)[None, :, None] % 8 * 4 + tl.arange(0, 4)[None, None, :]
    nibbles = tl.sum(flags.to(tl.int32) << shift, 2)
    return tl.sum(tl.reshape(nibbles, (CLAUSES, WORDS, 8)), 2)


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
        included = pack_quads(state.to(tl.int32) >= n_states, CLAUSES, WORDS)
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
    N_WORDS: tl.constexpr,
    CLAUSES: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """Sums each clause's events against its state as it is, and saturates once.

    With `shown`, an event's example is named by its lesson, or if there are none by its site.
    """
    local = tl.program_id(0) * CLAUSES + tl.arange(0, CLAUSES)
    count = tl.load(counts_ptr + local, local < n_clauses, other=0)
    turns = tl.max(count, 0)
    if turns > 0:
        clause, active = (first_clause + local).to(tl.int64), count > 0
        start = tl.load(starts_ptr + local, active, other=0)
        own_events_ptr = events_ptr + 2 * start
        over_budget = tl.load(sizes_ptr + clause, active, other=0) > tl.load(rule_ptr + BUDGET)
        lane = tl.arange(0, 4)[None, None, :]
        size = tl.full((CLAUSES,), 0, tl.int32)
        for first in range(0, N_WORDS, WORDS):
            quad = 8 * first + tl.arange(0, 8 * WORDS)[None, :, None]
            inside, bit, salted = quad < 8 * N_WORDS, quad % 8 * 4 + lane, draws.salt(quad)
            if RANGED:
                forget = tl.load(forget_ptr + 4 * quad + lane, inside, other=0)
            else:
                forget = tl.load(forget_ptr)

            moves = tl.full((CLAUSES, 8 * WORDS, 4), 0, tl.int32)
            pushes = tl.full((CLAUSES, 8 * WORDS, 4), 0, tl.int32)
            turn = 0
            while turn < turns:
                has_event = turn < count
                key = tl.load(own_events_ptr + 2 * turn, has_event, other=0)[:, None, None]
                # A clause that has run out of events gets a kind that means nothing.
                place = tl.load(own_events_ptr + 2 * turn + 1, has_event, other=3)
                kind = (place & 3).to(tl.int32)
                kind = tl.where(over_budget & (kind == TYPE_IA), TYPE_IB, kind)[:, None, None]
                # Type Ib is Type Ia on a row with no true literal.
                wanted = inside & ((kind == TYPE_IA) | (kind == TYPE_II))
                site = (place >> 2)[:, None, None]
                false = read_stored_row(rows_ptr, row_stride, site, quad >> 3, wanted) >> bit & 1

                hit = draws.literal_hit(key, salted, lane, forget)
                # A false literal falls on a hit. A true one rises, without boost only on a miss.
                move = (1 - false) - (hit & false if BOOST else hit)
                if shown_ptr is not None:
                    example = site
                    if lessons_ptr is not None:
                        lesson = tl.load(lessons_ptr + start + turn, has_event, other=0)
                        origin = tl.load(plan_ptr + slot * PLAN_STRIDE + FIRST)
                        example = origin + (lesson & capacity - 1)[:, None, None]
                    shown = read_stored_row(shown_ptr, shown_stride, example, quad >> 3, inside)
                    move *= shown >> bit & 1
                    false &= shown >> bit
                moves += tl.where((kind == TYPE_IA) | (kind == TYPE_IB), move, 0)
                pushes += tl.where(kind == TYPE_II, false, 0)
                turn += 1

            state_ptr = states_ptr + clause[:, None, None] * (32 * N_WORDS) + 4 * quad + lane
            before = tl.load(state_ptr, active[:, None, None] & inside, other=0).to(tl.int32)
            moves += tl.minimum(pushes, tl.maximum(n_states - before, 0))
            moves *= tl.load(live_ptr + (quad >> 3), inside, other=0) >> bit & 1
            # Bounding the move instead of the sum keeps the widest states inside 32 bits.
            after = before + tl.minimum(
                tl.maximum(moves, -before), n_states - 1 - before + n_states
            )
            if HOLDS_BACK:
                after = hold_back(before, after, 4 * quad + lane, rule_ptr)
            tl.debug_barrier()
            tl.store(
                state_ptr, after.to(states_ptr.dtype.element_ty), active[:, None, None] & inside
            )

            word = first + tl.arange(0, WORDS)[None, :]
            written = active[:, None] & (word < N_WORDS)
            included = pack_quads(after >= n_states, CLAUSES, WORDS)
            own_ptr = included_ptr + word.to(tl.int64) * included_stride + clause[:, None]
            tl.store(own_ptr, included, written)
            size += tl.sum(count_bits(included), 1)
            if fresh_ptr is not None:
                fresh = pack_quads((after >= n_states) & (before < n_states), CLAUSES, WORDS)
                tl.store(fresh_ptr + clause[:, None] * N_WORDS + word, fresh, written)
        tl.store(sizes_ptr + clause, size, active)
