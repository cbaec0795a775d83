"""Two lists that say where a commit has work, so that a grid of a fixed size does no other.

The *roster* lists, for each commit and class, the examples that may teach that class. As (commits,
outputs, 1 + capacity), a list is its length and then its examples in order. The *busy* list names
the clauses that have events, in any order. Where a list is None, everything is on it.

With ten classes, a roster lets an example meet a fifth of the clauses. There is none with shared
clauses, two classes, focused sampling or `teach_every_class`, or in `update`, which returns every
vote. The sparse and fuzzy banks have no busy list, nor has a commit that is cut into chunks.
"""

import triton.language as tl

from tmkit_triton.kernels import inline, kernel
from tmkit_triton.kernels.layout import COUNT, COUNTER, FIRST, OUTPUT_OFFSET, PLAN_STRIDE
from tmkit_triton.kernels.lessons import draw_negative


@kernel
def fill_roster(
    plan_ptr: tl.tensor,
    settings_ptr: tl.tensor,
    targets_ptr: tl.tensor,
    takes_part_ptr: tl.tensor,
    roster_ptr: tl.tensor,
    capacity: tl.tensor,
    n_outputs: tl.tensor,
    n_classes: tl.tensor,
    EXAMPLES: tl.constexpr,
    OUTPUTS: tl.constexpr,
) -> None:
    """An example teaches its own class and a drawn one. Neither depends on what is learned."""
    output_tiles = (n_outputs + OUTPUTS - 1) // OUTPUTS
    slot = tl.program_id(0) // output_tiles
    output = tl.program_id(0) % output_tiles * OUTPUTS + tl.arange(0, OUTPUTS)[:, None]
    commit_ptr, real = plan_ptr + slot * PLAN_STRIDE, output < n_outputs
    own_ptr = _roster_of(roster_ptr, slot, output, n_outputs, capacity)
    own_class = tl.load(settings_ptr + OUTPUT_OFFSET) + output
    length = tl.full((OUTPUTS, 1), 0, tl.int32)
    first, count = 0, tl.load(commit_ptr + COUNT)
    while first < count:
        example = first + tl.arange(0, EXAMPLES)[None, :]
        place = tl.load(commit_ptr + FIRST) + example
        teaches = tl.load(takes_part_ptr + place, example < count, other=0) != 0
        target = tl.load(targets_ptr + place, teaches, other=0)
        counter = tl.load(commit_ptr + COUNTER) + example
        negative = draw_negative(settings_ptr, counter, target, n_classes)
        listed = real & teaches & ((own_class == target) | (own_class == negative))
        tl.store(own_ptr + length + tl.cumsum(listed.to(tl.int32), 1), example, listed)
        length += tl.sum(listed.to(tl.int32), 1)[:, None]
        first += EXAMPLES
    tl.store(own_ptr, length, real)


@inline
def _roster_of(
    roster_ptr: tl.tensor,
    slot: tl.tensor,
    output: tl.tensor,
    n_outputs: tl.tensor,
    capacity: tl.tensor,
) -> tl.tensor:
    return roster_ptr + (slot.to(tl.int64) * n_outputs + output) * (1 + capacity)


@inline
def count_examples(
    roster_ptr: tl.tensor,
    plan_ptr: tl.tensor,
    slot: tl.tensor,
    output: tl.tensor,
    n_outputs: tl.tensor,
    capacity: tl.tensor,
) -> tl.tensor:
    if roster_ptr is None:
        count = tl.load(plan_ptr + slot * PLAN_STRIDE + COUNT).to(tl.int32)
    else:
        count = tl.load(_roster_of(roster_ptr, slot, output, n_outputs, capacity))
    return count


@inline
def examples_at(
    place: tl.tensor,
    roster_ptr: tl.tensor,
    slot: tl.tensor,
    output: tl.tensor,
    n_outputs: tl.tensor,
    capacity: tl.tensor,
) -> tl.tensor:
    """Past the end of a list, these are examples that may be read but not written."""
    if roster_ptr is not None:
        place = tl.load(_roster_of(roster_ptr, slot, output, n_outputs, capacity) + 1 + place)
    return place


@inline
def add_busy(
    busy_ptr: tl.tensor, n_busy_ptr: tl.tensor, slot: tl.tensor, clause: tl.tensor, busy: tl.tensor
) -> None:
    flags = busy.to(tl.int32)
    n_new = tl.sum(flags)
    if n_new > 0:
        first = tl.atomic_add(n_busy_ptr + slot, n_new, sem="relaxed")
        tl.store(busy_ptr + first + tl.cumsum(flags, 0) - 1, clause, busy)


@inline
def count_busy(n_busy_ptr: tl.tensor, slot: tl.tensor, n_clauses: tl.tensor) -> tl.tensor:
    if n_busy_ptr is not None:
        n_clauses = tl.load(n_busy_ptr + slot)
    return n_clauses


@inline
def busy_at(place: tl.tensor, busy_ptr: tl.tensor, n_busy: tl.tensor) -> tl.tensor:
    """Past the end of the list, these must be masked."""
    if busy_ptr is not None:
        place = tl.load(busy_ptr + place, place < n_busy, other=0)
    return place
