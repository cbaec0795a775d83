"""The standard feedback policy's first half: how hard each example teaches each output."""

import triton.language as tl

from tmkit_triton.kernels import draws, inline, kernel
from tmkit_triton.kernels.layout import (
    CHANCE_STEPS,
    COUNT,
    COUNTER,
    EVERY_CLASS,
    EVERY_OUTPUT,
    FIRST,
    FOCUSED_NEGATIVE,
    MARGIN_CAP,
    MARGIN_RECIPROCAL,
    MOVE_STREAM,
    NEGATIVE_SCALE,
    NEGATIVE_STREAM,
    ONE,
    PLAN_STRIDE,
    REGRESSION,
    SCALE_BITS,
    SELECT_STREAM,
    STEP_BITS,
    UNIFORM_NEGATIVE,
)


@inline
def load_levels(votes_ptr: tl.tensor, inside: tl.tensor, settings_ptr: tl.tensor) -> tl.tensor:
    """clip(v) / T, from -ONE to ONE."""
    votes = tl.load(votes_ptr, inside, other=0)
    size = tl.minimum(tl.abs(votes), tl.load(settings_ptr + MARGIN_CAP))
    size = tl.minimum(size * tl.load(settings_ptr + MARGIN_RECIPROCAL) >> 30, ONE)
    return tl.where(votes < 0, -size, size)


@inline
def look_up(curve_ptr: tl.tensor, chance: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    """A policy's own chance, between the two entries nearest the standard one. Unwanted, 0."""
    step = chance >> STEP_BITS
    part = chance - (step << STEP_BITS)
    low = tl.load(curve_ptr + step, wanted, other=0)
    high = tl.load(curve_ptr + tl.minimum(step + 1, CHANCE_STEPS), wanted, other=0)
    return (low + ((high - low) * part >> STEP_BITS)).to(tl.int32)


@kernel
def plan_lessons(
    plan_ptr: tl.tensor,
    settings_ptr: tl.tensor,
    votes_ptr: tl.tensor,
    targets_ptr: tl.tensor,
    takes_part_ptr: tl.tensor,
    taught_ptr: tl.tensor,
    curves_ptr: tl.tensor,
    chances_ptr: tl.tensor,
    type_two_ptr: tl.tensor,
    keys_ptr: tl.tensor,
    slot: tl.tensor,
    capacity: tl.tensor,
    n_outputs: tl.tensor,
    first_voted: tl.tensor,
    n_voted: tl.tensor,
    METHOD: tl.constexpr,
    EXAMPLES: tl.constexpr,
    OUTPUTS: tl.constexpr,
) -> None:
    """Writes, by (output, example), a chance and the keys for selecting and for moving.

    The chance is positive where the vote should rise, and negative where it should fall. With
    `curves`, which is `Teaching.chances`, it is that of Type I, and `type_two` gets the other.
    `votes` covers `n_voted` outputs from `first_voted`, and the others get no lesson.
    """
    commit_ptr = plan_ptr + slot * PLAN_STRIDE
    count = tl.load(commit_ptr + COUNT)
    if tl.program_id(0) * EXAMPLES < count:
        example = tl.program_id(0) * EXAMPLES + tl.arange(0, EXAMPLES)[:, None]
        place = tl.load(commit_ptr + FIRST) + example
        counter = tl.load(commit_ptr + COUNTER) + example
        teaches = tl.load(takes_part_ptr + place, example < count, other=0) != 0
        own_votes_ptr = votes_ptr + (place * n_voted - first_voted)
        lane = tl.arange(0, OUTPUTS)[None, :]
        if METHOD != EVERY_OUTPUT and METHOD != REGRESSION:
            target = tl.load(targets_ptr + place, teaches, other=0)

        if METHOD == UNIFORM_NEGATIVE:
            key = draws.derive(tl.load(settings_ptr + NEGATIVE_STREAM), counter)
            negative = draws.below(key, tl.maximum(n_outputs - 1, 1))
            negative += (negative >= target).to(tl.int64)
        if METHOD == FOCUSED_NEGATIVE:
            total = tl.full((EXAMPLES, 1), 0, tl.int64)
            first = 0
            while first < n_outputs:
                wrong = teaches & (first + lane < n_outputs) & (first + lane != target)
                levels = load_levels(own_votes_ptr + first + lane, wrong, settings_ptr)
                total += tl.sum(tl.where(wrong, ONE + levels >> 1, 0), 1)[:, None]
                first += OUTPUTS
            key = draws.derive(tl.load(settings_ptr + NEGATIVE_STREAM), counter)
            point = draws.below(key, tl.maximum(total, 1))

        select_key = draws.derive(tl.load(settings_ptr + SELECT_STREAM), counter)
        move_key = draws.derive(tl.load(settings_ptr + MOVE_STREAM), counter)
        first_output = 0
        while first_output < n_outputs:
            output = first_output + lane
            inside = teaches & (output >= first_voted) & (output < first_voted + n_voted)
            level = load_levels(own_votes_ptr + output, inside, settings_ptr)
            to_raise, to_lower = ONE - level >> 1, ONE + level >> 1
            due, cell = inside, place * n_outputs + output
            if METHOD == REGRESSION:
                target = tl.load(targets_ptr + cell, inside, other=0)
                error = target - tl.maximum(level, 0)
                on = error > 0
                to_raise = error * error >> 30
                to_lower = to_raise
            elif METHOD == EVERY_OUTPUT or METHOD == EVERY_CLASS:  # noqa: SIM109 - Triton has no `in`
                if METHOD == EVERY_OUTPUT:
                    on = tl.load(targets_ptr + cell, inside, other=0) != 0
                else:
                    on = output == target
                scaled = to_lower * tl.load(settings_ptr + NEGATIVE_SCALE) >> SCALE_BITS
                to_lower = tl.minimum(scaled, ONE)
            elif METHOD == UNIFORM_NEGATIVE:
                on = output == target
                due &= on | (output == negative)
            else:
                on = output == target
                share = tl.where(inside & (output != target), to_lower, 0)
                end = tl.cumsum(share, 1)
                due &= on | (end - share <= point) & (point < end)
                point -= tl.sum(share, 1)[:, None]
            if taught_ptr is not None:
                due &= tl.load(taught_ptr + cell, inside, other=0) != 0

            lesson = output.to(tl.int64) * capacity + example
            if curves_ptr is None:
                chance = tl.where(due, tl.where(on, to_raise, -to_lower), 0).to(tl.int32)
                taught = chance != 0
            else:
                standard, sign = tl.where(on, to_raise, to_lower), tl.where(on, 1, -1)
                curve_ptr = curves_ptr + tl.where(on, 2 * (CHANCE_STEPS + 1), 0)
                of_two = sign * look_up(curve_ptr, standard, due)
                chance = sign * look_up(curve_ptr + (CHANCE_STEPS + 1), standard, due)
                tl.store(type_two_ptr + lesson, of_two, output < n_outputs)
                taught = (chance | of_two) != 0
            tl.store(chances_ptr + lesson, chance, output < n_outputs)
            key_ptr = keys_ptr + 2 * lesson
            tl.store(key_ptr, draws.derive(select_key, output).to(tl.int64), taught)
            tl.store(key_ptr + 1, draws.derive(move_key, output).to(tl.int64), taught)
            first_output += OUTPUTS
