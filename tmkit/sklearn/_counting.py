"""What the first data's bits look like: how often they are set, and whether they are words."""

import math
from typing import Any, Literal

import numpy as np
from scipy import sparse

from tmkit import GraphBatch
from tmkit.data.arrays import starts_of
from tmkit.data.sparse_bits import list_bits
from tmkit.plugin import PackedBits, pack_bits
from tmkit.refit.planes import Planes, counts
from tmkit.sklearn._inputs import sample_rows

_A_VOCABULARY, _RARE = 1000, 0.05  # so many bits, so seldom set, are taken for words
_WIDEST_TABLE = 20_000  # bits; a table's machine and refit take time for each one
_FEW_CATEGORIES, _CLEARLY_APART = 64, 20
_ROWS_AT_A_TIME = 1 << 14


def text_share(encoder: Any) -> Literal["none", "some", "all"]:
    """Of its columns."""
    kinds = set(getattr(encoder, "kinds_", {}).values()) - {"missing"}
    return "none" if "text" not in kinds else "some" if len(kinds) > 1 else "all"


def is_bag_of_words(encoder: Any, bits: Any) -> bool:
    if text_share(encoder) != "none":
        return text_share(encoder) == "all"
    shape = np.shape(bits)
    one_bit_each = encoder is None or len(getattr(encoder, "kinds_", ())) == shape[-1]
    is_wide = len(shape) == 2 and shape[1] >= _A_VOCABULARY
    if not (is_wide and one_bit_each and _share_set(bits) < _RARE):
        return False
    return shape[1] > _WIDEST_TABLE or not _has_one_hot_column(bits)


def _has_one_hot_column(bits: Any) -> bool:
    """Whether a few neighbouring bits cover most rows, and no row sets two of them.

    Such categories may act together with other columns, which the refit of words would miss.
    Common words do not keep out of each other's rows.
    """
    rows = list_bits(sample_rows(bits, _ROWS_AT_A_TIME), "X")
    features, firsts = rows.features, np.arange(rows.n_bits)
    ends = np.minimum(firsts + _FEW_CATEGORIES, rows.n_bits)
    # A run of bits ends before the second one that some row sets. A row lists its bits in order.
    owners = np.repeat(np.arange(len(rows)), np.diff(rows.starts))
    follows = owners[1:] == owners[:-1]
    np.minimum.at(ends, features[:-1][follows], features[1:][follows])
    ends = np.minimum.accumulate(ends[::-1])[::-1]
    totals = np.bincount(features, minlength=rows.n_bits)
    covered, squares = (sums[ends] - sums[firsts] for sums in map(starts_of, (totals, totals**2)))
    by_chance = (covered**2 - squares) // (2 * len(rows))  # rows with two, were they independent
    return bool(((2 * covered >= len(rows)) & (by_chance >= _CLEARLY_APART)).any())


def counted_bits(encoder: Any, bits: Any, before: Any) -> Any:
    """Of a table: the rows so far that set each bit, and last the number of rows."""
    if not getattr(encoder, "kinds_", None) or text_share(encoder) == "all":
        return None
    rows, found = pack_bits(bits), 0 if before is None else before
    for start in range(0, len(rows), _ROWS_AT_A_TIME):
        part = Planes(rows.take(slice(start, start + _ROWS_AT_A_TIME)))
        found = found + np.append(counts(part.features), part.n_rows)
    return found if len(rows) else before


def density(encoder: Any, bits: Any, bit_counts: Any) -> float:
    """The share of bits that are set. A text beside other columns does not count."""
    if text_share(encoder) != "some":
        return _share_set(bits)
    of_table = [bit.kind != "contains" for bit in encoder.bits_]
    return float(bit_counts[:-1][of_table].sum() / bit_counts[-1] / sum(of_table))


def _share_set(bits: Any) -> float:
    """It is exact, so that the container cannot change a model."""
    if isinstance(bits, GraphBatch):
        return 0.5
    n_bits = math.prod(np.shape(bits))
    if sparse.issparse(bits):
        return float(np.count_nonzero(bits.tocoo().data) / max(1, n_bits))
    words = bits.words if isinstance(bits, PackedBits) else pack_bits(bits, "X").words
    return float(np.bitwise_count(words).sum(dtype=np.int64) / max(1, n_bits))
