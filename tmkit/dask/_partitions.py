"""Checks and packs partitions where they lie. The client learns only a summary of each."""

import pickle
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import dask
import numpy as np
import pandas as pd
from distributed import Client, Future

from tmkit.base.errors import DataError, located
from tmkit.base.types import Array, State
from tmkit.core import Config, FirstData, Layers, Reader, start_backend
from tmkit.dask._cluster import cancelled_on_failure
from tmkit.dask._collections import LazyPartition
from tmkit.data.arrays import has_no_rows
from tmkit.data.names import Names, column_names
from tmkit.data.targets import participation_chances, row_weights
from tmkit.sources.checksums import Checksum
from tmkit.sources.dataset import Dataset
from tmkit.sources.digests import digest, merge_digests
from tmkit.sources.protocols import S, Sizing
from tmkit.sources.resuming import opening_checksum

_BESIDE_X = "y", "sample_weight"
_ONE_FRAME = "Take both from one DataFrame that has been persisted."


@dataclass(frozen=True)
class Packed:
    data: Dataset
    weights: Array | None  # which become chances once the largest of all is known
    columns: tuple[list[str] | None, list[str] | None]  # of x and y
    n_bytes: int
    index_gaps: dict[str, int]
    y_extremes: Array | None  # of a regression
    checksum: int

    def __sizeof__(self) -> int:
        """By which a worker decides what to spill to disk."""
        return self.n_bytes


@dataclass(frozen=True)
class Summary:
    n_rows: int
    n_bytes: int
    opening: int  # of a stream that begins with this partition
    checksum: int
    columns: tuple[list[str] | None, list[str] | None]
    has_labels: bool
    largest_weight: float | None
    index_gaps: dict[str, int]
    y_extremes: Array | None


@dataclass(frozen=True)
class Partition:
    packed: Future
    summary: Summary


def sized(client: Client, sizing: S, lazy: list[LazyPartition]) -> S:
    """The input's sizes come from the first rows, and the output's from all the targets."""
    for number, part in enumerate(lazy):
        task = dask.delayed(partial(_with_input, sizing, number))(part.x)
        if found := client.compute(task).result():
            sizing = found
            break
    else:
        raise DataError("x has no rows.")
    if not sizing.needs_targets:
        return sizing
    tasks = [dask.delayed(partial(_digest, sizing, n))(part.y) for n, part in enumerate(lazy)]
    with cancelled_on_failure(client) as futures:
        futures += client.compute(tasks)
        digests = client.gather(futures)
    return sizing.with_output(merge_digests(digests))


def pack_partitions(
    client: Client, reader: Reader, request: dict[str, Any], lazy: list[LazyPartition], keep_y: bool
) -> list[Partition]:
    """Those that have rows. Dask can make each again, if the worker that holds it is lost."""
    layers = reader.layers
    pack = partial(_pack, layers.config, layers.input.state(), request)
    tasks = [dask.delayed(partial(pack, keep_y, n))(*part) for n, part in enumerate(lazy)]
    with cancelled_on_failure(client) as futures:
        futures += client.compute(tasks)
        summaries = client.gather(client.map(_summary, futures, pure=False))
    partitions = []
    for number, (future, summary) in enumerate(zip(futures, summaries, strict=True)):
        if summary is not None:
            x, y = (SimpleNamespace(columns=columns or ()) for columns in summary.columns)
            with located(f"partition {number}"):
                reader.check_names(x, y)
            partitions.append(Partition(future, summary))
    if not partitions:
        raise DataError("x has no rows.")
    found = [partition.summary for partition in partitions]
    for what in _BESIDE_X:
        gaps = [summary.index_gaps.get(what, 0) for summary in found]
        if any(gaps) and not sum(gaps) % 2**64:  # the same labels, in other partitions
            raise _misordered(what)
    if extremes := [summary.y_extremes for summary in found if summary.y_extremes is not None]:
        layers.output.encode_targets(np.concatenate(extremes))  # nobody sees a worker's warning
    return partitions


def _misordered(what: str) -> DataError:
    """Rows pair up by position, and two results of a Dask shuffle may differ in order."""
    return DataError(f"x and {what} have the same index in different orders. {_ONE_FRAME}")


# The rest runs on the workers.


def _with_input(sizing: S, number: int, x: Any) -> S | None:
    with located(f"partition {number}"):
        return None if has_no_rows(x) else sizing.with_input(x)


def _digest(sizing: Sizing, number: int, y: Any) -> Any:
    with located(f"partition {number}"):
        return None if has_no_rows(y) else digest(sizing.targets(y))


def _pack(
    config: Config,
    input_state: State,
    request: dict[str, Any],
    keep_y: bool,
    number: int,
    x: Any,
    y: Any,
    sample_weight: Any,
    full_weight: float | None,
) -> Packed | None:
    if has_no_rows(x) and has_no_rows(y):
        return None
    layers, backend = Layers(config), start_backend(request, config.feedback.options.mode).backend
    layers.input.load_state(input_state)
    weights, beside_x = None, dict(zip(_BESIDE_X, (y, sample_weight), strict=True))
    with located(f"partition {number}"):
        gaps = {what: _index_gap(x, values, what) for what, values in beside_x.items()}
        data = Reader(layers, backend, Names(), takes_names=True).read(x, y)
        checksum = Checksum().add(data)
        if sample_weight is not None:
            weights = row_weights(sample_weight, data.n_rows).astype(np.float64)
            if full_weight is None:
                checksum.add_array("weights", weights)
            else:  # as a stream has them, and larger ones are refused
                chances = participation_chances(weights, data.n_rows, full_weight)
                checksum.add_array("chances", chances)
    ends = digest(FirstData(config).targets(y)) if config.task == "regression" else None
    extremes = ends.values if ends else None
    data = data if keep_y else replace(data, y=None)
    arrays: list[pickle.PickleBuffer] = []
    n_bytes = len(pickle.dumps((data, weights), 5, buffer_callback=arrays.append))
    n_bytes += sum(array.raw().nbytes for array in arrays)
    columns = column_names(x), column_names(y)
    return Packed(data, weights, columns, n_bytes, gaps, extremes, checksum.value())


def _index_gap(x: Any, values: Any, what: str) -> int:
    """A checksum of the labels in the index of `x`, less that of `values`. Their order is lost."""
    tables = x, values
    if not all(isinstance(t, pd.DataFrame | pd.Series) for t in tables):
        return 0
    if len(x) != len(values):
        raise DataError(f"x has {len(x)} rows but {what} has {len(values)}. {_ONE_FRAME}")
    if x.index.equals(values.index):
        return 0
    if x.index.isin(values.index).all():
        raise _misordered(what)
    ours, theirs = (int(pd.util.hash_pandas_object(t.index).to_numpy().sum()) for t in tables)
    return ours - theirs


def _summary(packed: Packed | None) -> Summary | None:
    if packed is None:
        return None
    data, weights = packed.data, packed.weights
    return Summary(
        data.n_rows,
        packed.n_bytes,
        opening_checksum(data),
        packed.checksum,
        packed.columns,
        data.has_labels,
        None if weights is None else float(weights.max()),
        packed.index_gaps,
        packed.y_extremes,
    )
