"""The standard feedback policy's second half: each clause's events, and its new weights."""

import triton.language as tl

from tmkit_triton.kernels import draws, kernel, votes
from tmkit_triton.kernels.layout import (
    COUNT,
    FIRST,
    MAX_WEIGHT,
    PLAN_STRIDE,
    TYPE_IA,
    TYPE_IB,
    TYPE_II,
)
from tmkit_triton.kernels.words import count_bits


@kernel
def select_events(
    plan_ptr: tl.tensor,
    settings_ptr: tl.tensor,
    chances_ptr: tl.tensor,
    type_two_ptr: tl.tensor,
    keys_ptr: tl.tensor,
    frozen_ptr: tl.tensor,
    weights_ptr: tl.tensor,
    fired_ptr: tl.tensor,
    starts_ptr: tl.tensor,
    counts_ptr: tl.tensor,
    events_ptr: tl.tensor,
    lessons_ptr: tl.tensor,
    slot: tl.tensor,
    capacity: tl.tensor,
    first_tile: tl.tensor,
    first_clause: tl.tensor,
    n_outputs: tl.tensor,
    output_stride: tl.tensor,
    SHARED: tl.constexpr,
    KEEP_SIGN: tl.constexpr,
    CLAUSES: tl.constexpr,
    EXAMPLES: tl.constexpr,
) -> None:
    """An event's site is its example's place in the window.

    With `lessons`, it is the event's own number instead, and the lesson names its example.
    """
    commit_ptr = plan_ptr + slot * PLAN_STRIDE
    n_examples, first_site = tl.load(commit_ptr + COUNT), tl.load(commit_ptr + FIRST)
    max_weight = tl.load(settings_ptr + MAX_WEIGHT)
    origin, column, output, end_output = votes.locate_tile(
        first_tile + tl.program_id(0), n_outputs, output_stride, SHARED, CLAUSES
    )
    clause = origin + tl.arange(0, CLAUSES)
    number = votes.in_machine(clause, settings_ptr)
    real, local, salted = column < output_stride, clause - first_clause, draws.salt(number)
    learns = real & votes.takes_part(commit_ptr, settings_ptr, salted)
    if frozen_ptr is not None:
        learns &= tl.load(frozen_ptr + clause, real, other=0) == 0
    own_fired_ptr = fired_ptr + local.to(tl.int64)[:, None] * capacity
    start = tl.load(starts_ptr + local, real, other=0)
    count = tl.full((CLAUSES,), 0, tl.int32)
    tl.static_assert(EXAMPLES <= 32)
    own_bit = tl.full((1, EXAMPLES), 1, tl.uint32) << tl.arange(0, EXAMPLES)[None, :].to(tl.uint32)

    while output < end_output:
        weight_ptr = weights_ptr + output.to(tl.int64) * output_stride + column
        weight = tl.load(weight_ptr, real, other=0)
        votes_for = weight >= 0
        change = tl.full((CLAUSES,), 0, tl.int32)
        first = 0
        while first < n_examples:
            example = first + tl.arange(0, EXAMPLES)[None, :]
            lesson = output.to(tl.int64) * capacity + example
            chance = tl.load(chances_ptr + lesson, example < n_examples, other=0)
            direction = chance
            if type_two_ptr is not None:
                of_two = tl.load(type_two_ptr + lesson, example < n_examples, other=0)
                direction |= of_two  # the two never have opposite signs
            if tl.max(tl.abs(direction)) > 0:
                key = tl.load(keys_ptr + 2 * lesson)
                type_one = votes_for[:, None] == (direction > 0)
                if type_two_ptr is None:
                    odds = tl.abs(chance)
                else:
                    odds = tl.where(type_one, tl.abs(chance), tl.abs(of_two))
                chosen = learns[:, None] & draws.happens(key, salted[:, None], odds)
                fired = tl.load(own_fired_ptr + example, chosen, other=0) != 0
                change += tl.sum(tl.where(fired, tl.where(direction > 0, 1, -1), 0), 1)

                happens = fired | chosen & type_one  # a silent Type II does nothing
                bits = tl.sum(tl.where(happens, own_bit, 0), 1)
                rank = (start + count)[:, None] + count_bits(bits[:, None] & own_bit - 1)
                kind = tl.where(type_one, tl.where(fired, TYPE_IA, TYPE_IB), TYPE_II)
                move_key = draws.derive(tl.load(keys_ptr + 2 * lesson + 1), number[:, None])
                tl.store(events_ptr + 2 * rank, move_key.to(tl.int64), happens)
                if lessons_ptr is None:
                    site = first_site + example
                else:
                    site = rank
                    tl.store(lessons_ptr + rank, lesson, happens)
                tl.store(events_ptr + 2 * rank + 1, 4 * site + kind, happens)
                count += count_bits(bits)
            first += EXAMPLES

        moved = tl.minimum(tl.maximum(weight.to(tl.int64) + change, -max_weight), max_weight)
        if KEEP_SIGN:
            moved = tl.where(votes_for, tl.maximum(moved, 1), tl.minimum(moved, -1))
        tl.debug_barrier()
        tl.store(weight_ptr, moved.to(tl.int32), change != 0)
        output += 1
    tl.store(counts_ptr + local, count, real)
