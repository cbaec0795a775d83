"""A trainer's data as batches, whether it came as arrays, a `Dataset` or a `DataLoader`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset

from tmkit import DataError
from tmkit.base.arguments import require_whole
from tmkit.plugin import as_array
from tmkit.torch._base import on_host

_SAMPLED_ROWS = 20_000  # plenty for the two numbers of a calibration


class Batches:
    """Each is `(x,)` or `(x, y)`. It can be walked any number of times."""

    def __init__(self, data: Any, size: int, shuffle: bool = False, labelled: bool = True) -> None:
        require_whole(size, "batch_size")
        self._size, self._shuffle, self._labelled = size, shuffle, labelled
        if isinstance(data, Dataset):
            data = DataLoader(data, size, shuffle and not isinstance(data, IterableDataset))
        self._loader = data if isinstance(data, DataLoader) else None
        self.arrays: tuple[Any, ...] = ()
        if self._loader is None:
            is_pair = isinstance(data, tuple) or (labelled and isinstance(data, list))
            self.arrays = tuple(map(_indexable, self._parts(data if is_pair else (data,))))
            if len(set(counts := [part.shape[0] for part in self.arrays])) > 1:
                raise DataError(f"x has {counts[0]} rows, and y has {counts[1]}.")

    def _parts(self, parts: Any) -> tuple[Any, ...]:
        if len(parts) != 2 and (self._labelled or len(parts) != 1):
            raise DataError("The data must be a pair (x, y), or a Dataset or DataLoader of pairs.")
        return tuple(parts[: 1 + self._labelled])

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        is_empty = True
        for batch in self._slices() if self._loader is None else self._loader:
            is_empty = False
            yield self._parts(batch if isinstance(batch, tuple | list) else (batch,))
        if is_empty:
            raise DataError("The data has no rows.")

    def targets(self) -> Any:
        """All of them. A loader is walked once for this."""
        if self.arrays:
            return self.arrays[1]
        return np.concatenate([as_array(y, "y") for _, y in self])

    def _slices(self) -> Iterator[tuple[Any, ...]]:
        count = self.arrays[0].shape[0]
        order = (torch.randperm if self._shuffle else torch.arange)(count, device="cpu").numpy()
        for start in range(0, count, self._size):
            rows = order[start : start + self._size]
            yield tuple(_taken(part, rows) for part in self.arrays)


class Sample:
    """Batches from all through an epoch, which may be sorted and too large to keep."""

    def __init__(self) -> None:
        self._kept: list[tuple[Any, Any]] = []
        self._seen, self._every, self._rows = 0, 1, 0

    def offer(self, x: Any, y: Any) -> None:
        if self._seen % self._every == 0:
            self._kept.append((x, y := as_array(y, "y").reshape(-1)))
            self._rows += len(y)
        self._seen += 1
        if self._rows > _SAMPLED_ROWS:
            self._kept, self._every = self._kept[::2], 2 * self._every
            self._rows = sum(len(targets) for _, targets in self._kept)

    def joined(self) -> tuple[Any, Any]:
        inputs, targets = zip(*self._kept, strict=True)
        if sparse.issparse(inputs[0]):
            return sparse.vstack(inputs), np.concatenate(targets)
        dense = [as_array(x.to_dense() if isinstance(x, Tensor) else x, "x") for x in inputs]
        return np.concatenate(dense), np.concatenate(targets)


def _indexable(part: Any) -> Any:
    if sparse.issparse(part):
        return part.tocsr()
    part = on_host(part) if hasattr(part, "shape") else as_array(part, "The data")
    if not len(part.shape):
        raise DataError("The data must have a row for each example, not be a single number.")
    return part


def _taken(part: Any, rows: Any) -> Any:
    if isinstance(part, Tensor):  # this way also for a sparse one
        return part.index_select(0, torch.as_tensor(rows, device=part.device))
    return getattr(part, "iloc", part)[rows]
