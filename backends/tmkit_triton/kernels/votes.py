"""Tiles of a vote table's clauses, and their votes. These serve every geometry."""

import triton.language as tl

from tmkit_triton.kernels import draws, inline
from tmkit_triton.kernels.layout import CLAUSE_OFFSET, DROP_CLAUSE_CHANCE, DROP_CLAUSE_KEY


@inline
def locate_tile(
    tile: tl.tensor,
    n_outputs: tl.tensor,
    output_stride: tl.tensor,
    SHARED: tl.constexpr,
    CLAUSES: tl.constexpr,
) -> tl.tensor:
    """The tile's first clause, its columns in the table, and the range of outputs that read it."""
    per_owner = (output_stride + CLAUSES - 1) // CLAUSES
    owner = tile // per_owner
    first_column = tile % per_owner * CLAUSES
    column = first_column + tl.arange(0, CLAUSES)
    return owner * output_stride + first_column, column, owner, n_outputs if SHARED else owner + 1


@inline
def in_machine(clause: tl.tensor, settings_ptr: tl.tensor) -> tl.tensor:
    """The number by which draws know a clause. A shard's own numbers start from 0."""
    return clause + tl.load(settings_ptr + CLAUSE_OFFSET).to(tl.int32)


@inline
def takes_part(commit_ptr: tl.tensor, settings_ptr: tl.tensor, salted: tl.tensor) -> tl.tensor:
    """Which clauses dropout has left in a commit."""
    key, chance = tl.load(commit_ptr + DROP_CLAUSE_KEY), tl.load(settings_ptr + DROP_CLAUSE_CHANCE)
    return draws.happens(key, salted, chance) == 0


@inline
def add_votes(
    sums_ptr: tl.tensor,
    present: tl.tensor,
    outputs: tl.tensor,
    weights_ptr: tl.tensor,
    voting: tl.tensor,
    output: tl.tensor,
    end_output: tl.tensor,
    output_stride: tl.tensor,
) -> None:
    """`outputs` is (clauses, examples). The pointers are to each one's entry for output 0."""
    while output < end_output:
        weight = tl.load(weights_ptr + output.to(tl.int64) * output_stride, voting, other=0)
        if outputs.dtype == tl.int1:
            total = tl.sum(tl.where(outputs, weight[:, None], 0).to(tl.int64), 0)
        else:
            total = tl.sum(outputs.to(tl.int64) * weight[:, None], 0)
        tl.atomic_add(sums_ptr + output, total, present & (total != 0), sem="relaxed")
        output += 1
