"""Reads Dask arrays, DataFrames and lists of chunks as partitions of rows."""

from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from distributed import Future

from tmkit.base.errors import DataError, located
from tmkit.data.arrays import as_array
from tmkit.sources.stream import unpack_chunk


class LazyPartition(NamedTuple):
    x: Delayed
    y: Delayed
    sample_weight: Delayed | None
    full_weight: float | None = None  # 1 for a chunk, as on one computer; else the largest of all


def is_frame(x: Any) -> bool:
    """Or a Series. Asked so that arrays do not pay for importing dask.dataframe."""
    return bool(dask.is_dask_collection(x)) and hasattr(x, "map_partitions") and hasattr(x, "index")


def is_lazy_list(x: Any) -> bool:
    return isinstance(x, list | tuple) and all(isinstance(part, Delayed | Future) for part in x)


def is_partitioned(x: Any) -> bool:
    return isinstance(x, da.Array) or is_frame(x)


def whole_rows(x: da.Array, what: str) -> da.Array:
    if not x.ndim:
        raise DataError(f"{what} is a single value, but needs a row per example.")
    if np.isnan(x.shape[1:]).any():
        raise DataError(f"The width of {what} is unknown. Call {what}.compute_chunk_sizes() first.")
    return x.rechunk(dict.fromkeys(range(1, x.ndim), -1))


def lazy_partitions(x: Any, y: Any, sample_weight: Any) -> list[LazyPartition]:
    if y is None and sample_weight is None and is_lazy_list(x):
        chunks = (dask.delayed(_unpacked)(chunk, number) for number, chunk in enumerate(x))
        return [LazyPartition(chunk[0], chunk[1], chunk[2], 1.0) for chunk in chunks]
    if y is None or not is_partitioned(x):
        raise DataError(
            "Pass a Dask array or DataFrame as x, with y; or, with no y or sample_weight, a list "
            "of futures or delayed values that each give (x, y) or (x, y, sample_weight). For "
            "data in this process, use Machine.fit."
        )
    rows = _delayed_rows(x, "x")
    weights = (
        [None] * len(rows) if sample_weight is None else _like(x, sample_weight, "sample_weight")
    )
    return list(map(LazyPartition, rows, _like(x, y, "y"), weights))


def _unpacked(chunk: Any, number: int) -> tuple[Any, Any, Any]:
    with located(f"partition {number}"):
        return unpack_chunk(chunk) or ((), (), None)


def _delayed_rows(x: Any, what: str) -> list[Delayed]:
    # Unoptimised, x and y keep the tasks that they share, such as a shuffle or a slow read.
    if is_frame(x):
        return list(x.to_delayed(optimize_graph=False))
    return list(whole_rows(x, what).to_delayed(optimize_graph=False).ravel())


def _like(x: Any, values: Any, what: str) -> list[Delayed]:
    """Cut where `x` is cut, if the lengths of both are known."""
    if not is_partitioned(values):
        values = da.from_array(as_array(values, what), name=False)
        if not _known_length(x):
            raise DataError(
                f"The partitions of x have unknown lengths, so {what} must be a Dask collection "
                "with the same partitions."
            )
    if _known_length(x) and _known_length(values):
        if len(x) != len(values):
            raise DataError(f"x has {len(x)} rows but {what} has {len(values)}.")
        values = values.rechunk({0: x.chunks[0]})
    parts, wanted = _delayed_rows(values, what), x.npartitions if is_frame(x) else x.numblocks[0]
    if len(parts) != wanted:
        raise DataError(
            f"x has {wanted} partitions but {what} has {len(parts)}. Take both from one DataFrame, "
            "or give arrays known lengths with compute_chunk_sizes()."
        )
    return parts


def _known_length(x: Any) -> bool:
    return isinstance(x, da.Array) and x.ndim > 0 and not np.isnan(x.shape[0])
