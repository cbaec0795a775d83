"""Rows of literals. Bit k % 32 of word k // 32 stands for literal k, and spare bits are clear."""

import triton.language as tl

from tmkit_triton.kernels import draws, inline, kernel
from tmkit_triton.kernels.layout import DROP_LITERAL_CHANCE, DROP_LITERAL_KEY, PLAN_STRIDE


@kernel
def fill_rows(
    bits_ptr: tl.tensor,
    picks_ptr: tl.tensor,
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    first_pick: tl.tensor,
    n_sites: tl.tensor,
    n_features: tl.tensor,
    SITES: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """The false literals of a site are its features inverted, and then the features themselves."""
    site_tiles = (n_sites + SITES - 1) // SITES
    site = tl.program_id(0) % site_tiles * SITES + tl.arange(0, SITES)[None, :]
    word = tl.program_id(0) // site_tiles * WORDS + tl.arange(0, WORDS)[:, None]
    inside, n_packed = site < n_sites, (n_features + 63) // 64 * 2
    source = site.to(tl.int64)
    if picks_ptr is not None:
        source = tl.load(picks_ptr + first_pick + site, inside, other=0)
    packed_ptr = bits_ptr + source * n_packed

    n_plain = tl.minimum(tl.maximum(n_features - 32 * word, 0), 32).to(tl.int64)
    plain = tl.load(packed_ptr + word, inside & (n_plain > 0), other=0)
    false_plain = (plain ^ -1) & ((1 << n_plain) - 1).to(tl.int32)

    feature = 32 * word - n_features  # whose negation is this word's first literal
    at = feature >> 5
    low = tl.load(packed_ptr + at, inside & (at >= 0) & (at < n_packed), other=0)
    high = tl.load(packed_ptr + at + 1, inside & (at >= -1) & (at + 1 < n_packed), other=0)
    pair = high.to(tl.int64) << 32 | low.to(tl.int64) & 0xFFFFFFFF
    false_negated = (pair >> (feature & 31)).to(tl.int32)

    row_ptr = rows_ptr + word.to(tl.int64) * row_stride + site
    tl.store(row_ptr, false_plain | false_negated, inside & (feature < n_features))


@kernel
def hide_literals(
    hidden_ptr: tl.tensor,
    shown_ptr: tl.tensor,
    shown_stride: tl.tensor,
    first_example: tl.tensor,
    n_examples: tl.tensor,
    n_hidden: tl.tensor,
    n_words: tl.tensor,
    EXAMPLES: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    """Fills `shown`, (words, examples), with every literal that an example's list lacks."""
    example_tiles = (n_examples + EXAMPLES - 1) // EXAMPLES
    example = tl.program_id(0) % example_tiles * EXAMPLES + tl.arange(0, EXAMPLES)[None, :]
    word = tl.program_id(0) // example_tiles * WORDS + tl.arange(0, WORDS)[:, None]
    list_ptr = hidden_ptr + (first_example + example.to(tl.int64)) * n_hidden
    hidden = tl.full((WORDS, EXAMPLES), 0, tl.int32)
    turn = 0
    while turn < n_hidden:
        literal = tl.load(list_ptr + turn, example < n_examples, other=-1)
        hidden |= (literal >> 5 == word).to(tl.int32) << (literal & 31)
        turn += 1
    own_ptr = shown_ptr + word.to(tl.int64) * shown_stride + example
    tl.store(own_ptr, hidden ^ -1, (example < n_examples) & (word < n_words))


@inline
def read_stored_row(
    rows_ptr: tl.tensor,
    row_stride: tl.tensor,
    site: tl.tensor,
    word: tl.tensor,
    wanted: tl.tensor,
) -> tl.tensor:
    """Words of a site's false literals. Where they are not wanted, every literal is false."""
    return tl.load(rows_ptr + word.to(tl.int64) * row_stride + site, wanted, other=-1)


@kernel
def drop_literals(
    plan_ptr: tl.tensor,
    settings_ptr: tl.tensor,
    live_ptr: tl.tensor,
    slot: tl.tensor,
    n_literals: tl.tensor,
    WORDS: tl.constexpr,
) -> None:
    word, bit = tl.program_id(0) * WORDS + tl.arange(0, WORDS), tl.arange(0, 32)[None, :]
    literal = 32 * word[:, None] + bit
    key = tl.load(plan_ptr + slot * PLAN_STRIDE + DROP_LITERAL_KEY)
    dropped = draws.happens(key, draws.salt(literal), tl.load(settings_ptr + DROP_LITERAL_CHANCE))
    live = tl.where(dropped, 0, (literal < n_literals).to(tl.int32))
    tl.store(live_ptr + word, tl.sum(live << bit, 1), 32 * word < n_literals)
