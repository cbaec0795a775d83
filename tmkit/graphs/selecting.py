"""What makes a batch of graphs a sequence."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from tmkit.base.types import Integers


class Selectable:
    """Indexing by an integer, a slice, a list or a mask gives another of its kind."""

    __slots__ = ()

    @property
    def node_starts(self) -> Integers:
        raise NotImplementedError

    def _take(self, graphs: Integers) -> Self:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int]:
        """With this, scikit-learn's splitters index it as they do an array."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.node_starts) - 1

    def __getitem__(self, key: Any) -> Self:
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]
        return self._take(self._positions(key))

    def __iter__(self) -> Iterator[Self]:
        return (self[graph] for graph in range(len(self)))

    def _positions(self, key: Any) -> Integers:
        """Without an array of all positions, so that one graph costs the same in any batch."""
        count = len(self)
        if isinstance(key, slice):
            return np.arange(*key.indices(count))
        index = np.asarray(key)
        if index.dtype.kind == "b" and index.shape == (count,):
            return np.flatnonzero(index)
        is_whole = not index.size or index.dtype.kind in "iu"
        if isinstance(key, tuple) or index.ndim > 1 or not is_whole:
            raise IndexError(
                f"Index a {type(self).__name__} by an integer, a slice, a list of integers or a "
                f"mask of {count}."
            )
        if index.size and not -count <= int(index.min()) <= int(index.max()) < count:
            raise IndexError(f"An index is out of range for {count} graphs.")
        return np.asarray(index.reshape(-1).astype(np.int64) % max(1, count))
