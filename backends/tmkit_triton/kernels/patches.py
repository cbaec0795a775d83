"""Reading patches out of packed images. Every image has three axes here, some of length 1."""

import triton.language as tl

from tmkit_triton.kernels import inline, kernel
from tmkit_triton.kernels.layout import COUNT, FIRST, GATHER_OFF, GATHER_ON, PLAN_STRIDE
from tmkit_triton.kernels.rows import read_stored_row
from tmkit_triton.kernels.words import count_bits


@inline
def read_features(
    image_ptr: tl.tensor,
    sources_ptr: tl.tensor,
    patch: tl.tensor,
    feature: tl.tensor,
    n_features: tl.tensor,
    wanted: tl.tensor,
    SHAPE: tl.constexpr,
    STRIDE: tl.constexpr,
    GRID: tl.constexpr,
) -> tl.tensor:
    """1 where a wanted patch has a feature. `feature_sources` describes the table."""
    known, source_ptr = feature < n_features, sources_ptr + 4 * feature.to(tl.int64)
    channel = tl.load(source_ptr, known, other=0)
    index, inside, reached = channel, wanted & known & (channel >= 0), wanted & (channel < 0)
    for axis in tl.static_range(3):
        cell = patch // (GRID[1] * GRID[2] if axis == 0 else GRID[2] if axis == 1 else 1)
        cell = (cell % GRID[axis]).to(tl.int64)
        offset = tl.load(source_ptr + 1 + axis, known, other=0)
        at = cell * STRIDE[axis] + offset
        index = index * SHAPE[axis] + at
        inside &= (at >= 0) & (at < SHAPE[axis])
        reached &= cell >= offset
    word = tl.load(image_ptr + (index >> 5), inside, other=0)
    return word >> (index & 31).to(tl.int32) & 1 | reached.to(tl.int32)


@inline
def read_listed(image_ptr: tl.tensor, position_ptr: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    """As `read_features`, given an entry of a site table."""
    position = tl.load(position_ptr, wanted, other=GATHER_OFF)
    word = tl.load(image_ptr + (position >> 5), position >= 0, other=0)
    return word >> (position & 31) & 1 | (position == GATHER_ON).to(tl.int32)


@kernel
def cut_patches(
    images_ptr: tl.tensor,
    image_stride: tl.tensor,
    sources_ptr: tl.tensor,
    numbers_ptr: tl.tensor,
    patches_ptr: tl.tensor,
    n_sites: tl.tensor,
    n_features: tl.tensor,
    SHAPE: tl.constexpr,
    STRIDE: tl.constexpr,
    GRID: tl.constexpr,
    N_PACKED: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """Packs the patches with these numbers, counted through all images, as flat input is."""
    index = tl.program_id(0).to(tl.int64) * WORDS + tl.arange(0, WORDS)[:, None]
    site, bit = index // N_PACKED, tl.arange(0, 32)[None, :]
    number = tl.load(numbers_ptr + site, site < n_sites, other=0)
    image_ptr = images_ptr + number // (GRID[0] * GRID[1] * GRID[2]) * image_stride
    patch = (number % (GRID[0] * GRID[1] * GRID[2])).to(tl.int32)
    feature = 32 * (index % N_PACKED).to(tl.int32) + bit
    on = read_features(
        image_ptr, sources_ptr, patch, feature, n_features, site < n_sites, SHAPE, STRIDE, GRID
    )
    tl.store(patches_ptr + index, tl.sum(on << bit, 1)[:, None], site < n_sites)


@kernel
def slice_patches(
    images_ptr: tl.tensor,
    image_stride: tl.tensor,
    sources_ptr: tl.tensor,
    plan_ptr: tl.tensor,
    live_ptr: tl.tensor,
    shown_ptr: tl.tensor,
    shown_stride: tl.tensor,
    planes_ptr: tl.tensor,
    slot: tl.tensor,
    capacity: tl.tensor,
    first_word: tl.tensor,
    n_patches: tl.tensor,
    n_features: tl.tensor,
    SHAPE: tl.constexpr,
    STRIDE: tl.constexpr,
    GRID: tl.constexpr,
    PLANE_WORDS: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """Fills a commit's planes, (literals, examples, words), in which a word is 32 patches.

    A literal that is dropped or hidden holds everywhere, so matching need not know of it.
    With no `GRID`, `sources` is a site table, as (features, patches).
    """
    commit_ptr = plan_ptr + slot * PLAN_STRIDE
    index = tl.program_id(0).to(tl.int64) * WORDS + tl.arange(0, WORDS)[:, None]
    plane, word, bit = index // PLANE_WORDS, index % PLANE_WORDS, tl.arange(0, 32)[None, :]
    # The capacity is a power of two, and a 64-bit division would take longer than all the rest.
    feature, example = plane >> count_bits(capacity - 1), plane & capacity - 1
    present = (example < tl.load(commit_ptr + COUNT)) & (feature < n_features)
    image = tl.load(commit_ptr + FIRST) + example
    image_ptr = images_ptr + image * image_stride
    patch = 32 * (first_word + word.to(tl.int32)) + bit
    if GRID is None:
        position_ptr = sources_ptr + feature * n_patches + patch
        on = read_listed(image_ptr, position_ptr, present & (patch < n_patches))
    else:
        on = read_features(
            image_ptr, sources_ptr, patch, feature, n_features, present, SHAPE, STRIDE, GRID
        )
    plain, negated = tl.sum(on << bit, 1)[:, None], tl.arange(0, 2)[None, :]
    literal = feature + negated * n_features
    holds = plain ^ -negated
    if live_ptr is not None:
        counts = tl.load(live_ptr + (literal >> 5), present, other=0)
        if shown_ptr is not None:
            counts &= read_stored_row(shown_ptr, shown_stride, image, literal >> 5, present)
        holds |= (counts >> (literal & 31).to(tl.int32) & 1) - 1
    tl.store(planes_ptr + (literal * capacity + example) * PLANE_WORDS + word, holds, present)
