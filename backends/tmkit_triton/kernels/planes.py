"""Matching clauses on planes: a clause ANDs those of its included literals, and reads no others.

Tiles are (clauses, examples or events, words of 32 patches). The planes may hold only a run of
the patches, which starts at `first_word`; a kernel is then launched for each run in order.
"""

import triton.language as tl

from tmkit_triton.kernels import draws, inline, kernel, votes
from tmkit_triton.kernels.layout import (
    COUNT,
    COUNTER,
    FIRST,
    OUTPUT_OFFSET,
    PLAN_STRIDE,
    SITE_STREAM,
)
from tmkit_triton.kernels.words import count_bits


@inline
def real_patches(word: tl.tensor, n_patches: tl.tensor) -> tl.tensor:
    n_real = tl.minimum(tl.maximum(n_patches - 32 * word, 0), 32).to(tl.int64)
    return ((1 << n_real) - 1).to(tl.int32)


@inline
def match_planes(
    matched: tl.tensor,
    active: tl.tensor,
    included_ptr: tl.tensor,
    included_stride: tl.tensor,
    live_ptr: tl.tensor,
    shown_ptr: tl.tensor,
    shown_stride: tl.tensor,
    example: tl.tensor,
    planes_ptr: tl.tensor,
    plane_stride: tl.tensor,
    n_features: tl.tensor,
    N_WORDS: tl.constexpr,
) -> tl.tensor:
    """Clears the patches that break an active clause. The pointers are to word and feature 0.

    `example` is the place in `shown`.
    """
    if shown_ptr is not None:
        own_shown_ptr = shown_ptr + example
    for word in range(N_WORDS):
        unread = tl.load(included_ptr, active, other=0)
        if live_ptr is not None:
            unread &= tl.load(live_ptr + word)
        if shown_ptr is not None:
            shown = tl.load(own_shown_ptr)
            own_shown_ptr += shown_stride
        turns = tl.max(count_bits(unread))
        while turns > 0:
            literal = 32 * word + count_bits(unread - 1 & (unread ^ -1))
            negated = (unread != 0) & (literal >= n_features)
            feature = tl.where(negated, literal - n_features, literal).to(tl.int64)
            plane = tl.load(planes_ptr + feature * plane_stride, unread != 0, other=-1)
            holds = plane ^ -negated.to(tl.int32)
            if shown_ptr is not None:
                holds |= (shown >> (literal & 31) & 1) - 1
            matched &= holds
            unread &= unread - 1
            turns -= 1
        included_ptr += included_stride
    return matched


@kernel
def count_matches(
    included_ptr: tl.tensor,
    included_stride: tl.tensor,
    live_ptr: tl.tensor,
    shown_ptr: tl.tensor,
    shown_stride: tl.tensor,
    planes_ptr: tl.tensor,
    plane_stride: tl.tensor,
    plan_ptr: tl.tensor,
    matches_ptr: tl.tensor,
    slot: tl.tensor,
    capacity: tl.tensor,
    first_clause: tl.tensor,
    n_clauses: tl.tensor,
    first_word: tl.tensor,
    n_patches: tl.tensor,
    n_features: tl.tensor,
    N_WORDS: tl.constexpr,
    PLANE_WORDS: tl.constexpr,
    CLAUSES: tl.constexpr,
    EXAMPLES: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """Fills `matches`, (clauses, examples), with the number of patches that match."""
    # Neighbouring programs take the same examples, whose planes then stay in the cache.
    clause_tiles = (n_clauses + CLAUSES - 1) // CLAUSES
    first_example = tl.program_id(0) // clause_tiles * EXAMPLES
    if first_example < tl.load(plan_ptr + slot * PLAN_STRIDE + COUNT):
        local = tl.program_id(0) % clause_tiles * CLAUSES + tl.arange(0, CLAUSES)[:, None, None]
        example, real = first_example + tl.arange(0, EXAMPLES)[None, :, None], local < n_clauses
        own_ptr = matches_ptr + local.to(tl.int64) * capacity + example
        total = tl.full((CLAUSES, EXAMPLES, 1), 0, tl.int32)
        for first in range(0, PLANE_WORDS, WORDS):
            word = first + tl.arange(0, WORDS)[None, None, :]
            everywhere = real_patches(first_word + word, n_patches)
            matched = match_planes(
                tl.broadcast_to(everywhere, (CLAUSES, EXAMPLES, WORDS)),
                real,
                included_ptr + first_clause + local,
                included_stride,
                live_ptr,
                shown_ptr,
                shown_stride,
                tl.load(plan_ptr + slot * PLAN_STRIDE + FIRST) + example,
                planes_ptr + example.to(tl.int64) * PLANE_WORDS + word,
                plane_stride,
                n_features,
                N_WORDS,
            )
            total += tl.sum(count_bits(matched), 2)[:, :, None]
        if first_word > 0:
            total += tl.load(own_ptr, real, other=0)
            tl.debug_barrier()
        tl.store(own_ptr, total, real)


@kernel
def vote_matches(
    plan_ptr: tl.tensor,
    settings_ptr: tl.tensor,
    matches_ptr: tl.tensor,
    sizes_ptr: tl.tensor,
    weights_ptr: tl.tensor,
    votes_ptr: tl.tensor,
    slot: tl.tensor,
    capacity: tl.tensor,
    first_tile: tl.tensor,
    first_clause: tl.tensor,
    least_size: tl.tensor,
    n_outputs: tl.tensor,
    output_stride: tl.tensor,
    SHARED: tl.constexpr,
    CLAUSES: tl.constexpr,
    EXAMPLES: tl.constexpr,
) -> None:
    """Apart from counting, so that a whole tile of clauses shares one atomic addition."""
    commit_ptr, example_tiles = plan_ptr + slot * PLAN_STRIDE, capacity // EXAMPLES
    example = tl.program_id(0) % example_tiles * EXAMPLES + tl.arange(0, EXAMPLES)
    origin, column, output, end_output = votes.locate_tile(
        first_tile + tl.program_id(0) // example_tiles, n_outputs, output_stride, SHARED, CLAUSES
    )
    clause = origin + tl.arange(0, CLAUSES)
    voting = tl.load(sizes_ptr + clause, column < output_stride, other=-1) >= least_size
    salted = draws.salt(votes.in_machine(clause, settings_ptr))
    voting &= votes.takes_part(commit_ptr, settings_ptr, salted)
    cell = (clause - first_clause).to(tl.int64)[:, None] * capacity + example[None, :]
    matches = tl.load(matches_ptr + cell, voting[:, None], other=0)
    votes.add_votes(
        votes_ptr + (tl.load(commit_ptr + FIRST) + example) * n_outputs,
        example < tl.load(commit_ptr + COUNT),
        matches if matches.dtype == tl.int16 else matches != 0,  # scores, or counts
        weights_ptr + column,
        voting,
        output,
        end_output,
        output_stride,
    )


@kernel
def pick_patches(
    included_ptr: tl.tensor,
    included_stride: tl.tensor,
    live_ptr: tl.tensor,
    shown_ptr: tl.tensor,
    shown_stride: tl.tensor,
    planes_ptr: tl.tensor,
    plane_stride: tl.tensor,
    plan_ptr: tl.tensor,
    settings_ptr: tl.tensor,
    matches_ptr: tl.tensor,
    starts_ptr: tl.tensor,
    counts_ptr: tl.tensor,
    lessons_ptr: tl.tensor,
    skips_ptr: tl.tensor,
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    slot: tl.tensor,
    capacity: tl.tensor,
    first_clause: tl.tensor,
    n_clauses: tl.tensor,
    first_word: tl.tensor,
    n_patches: tl.tensor,
    n_features: tl.tensor,
    N_WORDS: tl.constexpr,
    PLANE_WORDS: tl.constexpr,
    CLAUSES: tl.constexpr,
    EVENTS: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """Draws one of the matching patches for each event on a clause that fired, and stores its row.

    `skips` carries to the next run how many matches an event has yet to pass, or less than 0.
    """
    local = tl.program_id(0) * CLAUSES + tl.arange(0, CLAUSES)[:, None, None]
    count = tl.load(counts_ptr + local, local < n_clauses, other=0)
    turn, turns = 0, tl.max(count)
    while turn < turns:
        place = turn + tl.arange(0, EVENTS)[None, :, None]
        event, present = tl.load(starts_ptr + local, count > 0, other=0) + place, place < count
        lesson = tl.load(lessons_ptr + event, present, other=0)
        example = lesson & capacity - 1
        if first_word == 0:
            own_matches_ptr = matches_ptr + local.to(tl.int64) * capacity
            n_matches = tl.load(own_matches_ptr + example, present, other=0)
            counter = tl.load(plan_ptr + slot * PLAN_STRIDE + COUNTER) + example
            key = draws.derive(tl.load(settings_ptr + SITE_STREAM), counter)
            key = draws.derive(key, tl.load(settings_ptr + OUTPUT_OFFSET) + lesson // capacity)
            key = draws.derive(key, votes.in_machine(first_clause + local, settings_ptr))
            drawn = draws.below(key, tl.maximum(n_matches, 1)).to(tl.int32)
            skip = tl.where(n_matches > 0, drawn, -1)
        else:
            skip = tl.load(skips_ptr + event, present, other=-1)

        own_planes_ptr = planes_ptr + example * PLANE_WORDS
        # The word in which the draw lands, its matches, and how many of those to pass.
        home = tl.full((CLAUSES, EVENTS, 1), 0, tl.int32)
        candidates, rank = home, home
        first = 0
        while (first < PLANE_WORDS) & (tl.max(skip) >= 0):
            word = first + tl.arange(0, WORDS)[None, None, :]
            matched = match_planes(
                tl.where(skip >= 0, real_patches(first_word + word, n_patches), 0),
                tl.max(skip, 1)[:, None, :] >= 0,
                included_ptr + first_clause + local,
                included_stride,
                live_ptr,
                shown_ptr,
                shown_stride,
                tl.load(plan_ptr + slot * PLAN_STRIDE + FIRST) + example,
                own_planes_ptr + word,
                plane_stride,
                n_features,
                N_WORDS,
            )
            n_here = count_bits(matched)
            left = skip - tl.cumsum(n_here, 2) + n_here
            lands = (left >= 0) & (left < n_here)
            home += tl.sum(tl.where(lands, word, 0), 2)[:, :, None]
            candidates += tl.sum(tl.where(lands, matched, 0), 2)[:, :, None]
            rank += tl.sum(tl.where(lands, left, 0), 2)[:, :, None]
            skip -= tl.sum(n_here, 2)[:, :, None]
            first += WORDS
        tl.debug_barrier()
        tl.store(skips_ptr + event, skip, present)

        found, bit = candidates != 0, tl.arange(0, 32)[None, None, :]
        if tl.max(found.to(tl.int32)) > 0:
            passed = count_bits(candidates << 31 - bit) <= rank
            patch = tl.sum(passed.to(tl.int32), 2)[:, :, None]
            row_ptr = rows_ptr + event
            for row_word in range(N_WORDS):
                literal = 32 * row_word + bit
                negated, known = literal >= n_features, literal < 2 * n_features
                feature = tl.where(negated, literal - n_features, literal).to(tl.int64)
                plane_ptr = own_planes_ptr + home + feature * plane_stride
                on = (tl.load(plane_ptr, found & known, other=0) >> (patch & 31) & 1) != 0
                false = (known & (on == negated)).to(tl.int32)
                tl.store(row_ptr, tl.sum(false << bit, 2)[:, :, None], found)
                row_ptr += row_stride
        turn += EVENTS
