"""Examples from several chunks as one, for a step that spans them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tmkit.abi.records import Sites
from tmkit.base.errors import DataError
from tmkit.base.types import Integers
from tmkit.core.protocols import Examples
from tmkit.data.arrays import ranges, starts_of
from tmkit.data.sparse_bits import join_bits


def joined_examples(parts: Sequence[tuple[Examples, Integers]]) -> Examples:
    last = parts[-1][0]
    if (joined := last.join(parts)) is not None:
        return joined
    if type(last).match is not Examples.match:
        raise DataError(
            f"{type(last).__name__} defines no `join`, so the rows of every chunk must be a "
            "multiple of feedback.batch_size."
        )
    sites = [examples.sites(rows) for examples, rows in parts]
    starts = starts_of(np.concatenate([np.diff(part.group_starts) for part in sites]))
    return _ListedSites(Sites(join_bits([part.bits for part in sites]), starts))


@dataclass(frozen=True)
class _ListedSites(Examples):
    listed: Sites

    def __len__(self) -> int:
        return len(self.listed.group_starts) - 1

    def sites(self, rows: Integers) -> Sites:
        places, starts = ranges(self.listed.group_starts, rows)
        return Sites(self.listed.bits.take(places), starts)
