"""Matching clauses on stored rows: a clause matches where it includes no false literal.

A fuzzy clause has a `WORTH` instead, and loses 1 of it for each such literal.
"""

import triton.language as tl

from tmkit_triton.kernels import draws, inline, kernel, votes
from tmkit_triton.kernels.layout import COUNT, FIRST, PLAN_STRIDE
from tmkit_triton.kernels.words import count_bits


@inline
def match_tile(
    included_ptr: tl.tensor,
    included_stride: tl.tensor,
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    live_ptr: tl.tensor,
    N_WORDS: tl.constexpr,
    WORTH: tl.constexpr,
    CLAUSES: tl.constexpr,
    SITES: tl.constexpr,
) -> tl.tensor:
    """The outputs of clauses on sites, given pointers to the first of each.

    Both arrays have room for whole tiles, so loads need no masks and have constant offsets.
    """
    broken = tl.full((CLAUSES, SITES), 0, tl.int32)
    for word in tl.range(N_WORDS, loop_unroll_factor=4):
        included = tl.load(included_ptr + tl.arange(0, CLAUSES))
        false = tl.load(rows_ptr + tl.arange(0, SITES))
        if live_ptr is not None:
            false &= tl.load(live_ptr + word)
        if WORTH is None:
            broken |= included[:, None] & false[None, :]
        else:
            broken += count_bits(included[:, None] & false[None, :])
        included_ptr += included_stride
        rows_ptr += row_stride
    return broken == 0 if WORTH is None else tl.maximum(WORTH - broken, 0)


@kernel
def match_sites(
    included_ptr: tl.tensor,
    included_stride: tl.tensor,
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    live_ptr: tl.tensor,
    sizes_ptr: tl.tensor,
    start_ptr: tl.tensor,
    groups_ptr: tl.tensor,
    matches_ptr: tl.tensor,
    fired_ptr: tl.tensor,
    n_clauses: tl.tensor,
    n_sites: tl.tensor,
    least_size: tl.tensor,
    N_WORDS: tl.constexpr,
    WORTH: tl.constexpr,
    CLAUSES: tl.constexpr,
    SITES: tl.constexpr,
) -> None:
    """Fills `matches`, (clauses, sites), with outputs, and flags `fired`, (groups, clauses)."""
    site_tiles = (n_sites + SITES - 1) // SITES
    first_site = tl.program_id(0) % site_tiles * SITES
    first_clause = tl.program_id(0) // site_tiles * CLAUSES
    site, clause = first_site + tl.arange(0, SITES), first_clause + tl.arange(0, CLAUSES)
    inside = (clause < n_clauses)[:, None] & (site < n_sites)[None, :]
    cell = clause.to(tl.int64)[:, None] * n_sites + site[None, :]
    included_ptr += first_clause
    rows_ptr += first_site
    outputs = match_tile(
        included_ptr,
        included_stride,
        rows_ptr,
        row_stride,
        live_ptr,
        N_WORDS,
        WORTH,
        CLAUSES,
        SITES,
    )
    matched = outputs != 0
    if start_ptr is not None:
        matched &= tl.load(start_ptr + cell, inside, other=0) != 0
    scores = matched if WORTH is None else tl.where(matched, outputs, 0)
    tl.store(matches_ptr + cell, scores.to(matches_ptr.dtype.element_ty), inside)

    if fired_ptr is not None:
        group = tl.load(groups_ptr + site, site < n_sites, other=0)
        can_fire = tl.load(sizes_ptr + clause, clause < n_clauses, other=0) >= least_size
        # Several sites of a group may store here, but they all store the same.
        output_ptr = fired_ptr + group[None, :] * n_clauses + clause[:, None]
        tl.store(output_ptr, 1, inside & matched & can_fire[:, None])


@kernel
def match_commit(
    included_ptr: tl.tensor,
    included_stride: tl.tensor,
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    live_ptr: tl.tensor,
    plan_ptr: tl.tensor,
    settings_ptr: tl.tensor,
    weights_ptr: tl.tensor,
    votes_ptr: tl.tensor,
    fired_ptr: tl.tensor,
    slot: tl.tensor,
    capacity: tl.tensor,
    first_tile: tl.tensor,
    first_clause: tl.tensor,
    n_outputs: tl.tensor,
    output_stride: tl.tensor,
    N_WORDS: tl.constexpr,
    WORTH: tl.constexpr,
    SHARED: tl.constexpr,
    CLAUSES: tl.constexpr,
    EXAMPLES: tl.constexpr,
) -> None:
    commit_ptr, example_tiles = plan_ptr + slot * PLAN_STRIDE, capacity // EXAMPLES
    first_example = tl.program_id(0) % example_tiles * EXAMPLES
    count = tl.load(commit_ptr + COUNT)
    if first_example < count:
        example = first_example + tl.arange(0, EXAMPLES)
        first_site = tl.load(commit_ptr + FIRST)
        tile = first_tile + tl.program_id(0) // example_tiles
        origin, column, output, end_output = votes.locate_tile(
            tile, n_outputs, output_stride, SHARED, CLAUSES
        )
        clause, real = origin + tl.arange(0, CLAUSES), column < output_stride
        outputs = match_tile(
            included_ptr + origin,
            included_stride,
            rows_ptr + first_site + first_example,
            row_stride,
            live_ptr,
            N_WORDS,
            WORTH,
            CLAUSES,
            EXAMPLES,
        )
        if fired_ptr is not None:
            cell = (clause - first_clause).to(tl.int64)[:, None] * capacity + example[None, :]
            tl.store(fired_ptr + cell, (outputs != 0).to(tl.uint8), real[:, None])
        if votes_ptr is not None:
            salted = draws.salt(votes.in_machine(clause, settings_ptr))
            votes.add_votes(
                votes_ptr + (first_site + example) * n_outputs,
                example < count,
                outputs,
                weights_ptr + column,
                real & votes.takes_part(commit_ptr, settings_ptr, salted),
                output,
                end_output,
                output_stride,
            )


@kernel
def predict_votes(
    included_ptr: tl.tensor,
    included_stride: tl.tensor,
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    sizes_ptr: tl.tensor,
    weights_ptr: tl.tensor,
    votes_ptr: tl.tensor,
    n_examples: tl.tensor,
    least_size: tl.tensor,
    n_outputs: tl.tensor,
    output_stride: tl.tensor,
    N_WORDS: tl.constexpr,
    WORTH: tl.constexpr,
    SHARED: tl.constexpr,
    CLAUSES: tl.constexpr,
    EXAMPLES: tl.constexpr,
) -> None:
    example_tiles = (n_examples + EXAMPLES - 1) // EXAMPLES
    first_example = tl.program_id(0) % example_tiles * EXAMPLES
    origin, column, output, end_output = votes.locate_tile(
        tl.program_id(0) // example_tiles, n_outputs, output_stride, SHARED, CLAUSES
    )
    clause, example = origin + tl.arange(0, CLAUSES), first_example + tl.arange(0, EXAMPLES)
    included_ptr += origin
    rows_ptr += first_example
    outputs = match_tile(
        included_ptr, included_stride, rows_ptr, row_stride, None, N_WORDS, WORTH, CLAUSES, EXAMPLES
    )
    votes.add_votes(
        votes_ptr + example.to(tl.int64) * n_outputs,
        example < n_examples,
        outputs,
        weights_ptr + column,
        tl.load(sizes_ptr + clause, column < output_stride, other=-1) >= least_size,
        output,
        end_output,
        output_stride,
    )
