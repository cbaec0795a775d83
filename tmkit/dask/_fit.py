"""`tmkit.dask.fit`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from distributed import Client

from tmkit.base.arguments import require_whole
from tmkit.base.errors import ConfigError, located
from tmkit.base.files import require_writable
from tmkit.core import Machine, backend_request, fit_source, held_out_for
from tmkit.dask._cluster import require_client
from tmkit.dask._collections import is_lazy_list, is_partitioned, lazy_partitions
from tmkit.dask._training import ClusterSource
from tmkit.dask._validation import ClusterValidation
from tmkit.fitting.epochs import Callback, Record, check_fit_arguments
from tmkit.fitting.validation import Validation


def fit(
    client: Client,
    machine: Machine,
    x: Any,
    y: Any = None,
    *,
    epochs: int = 1,
    shuffle: bool = True,
    sample_weight: Any = None,
    validation: Sequence[Any] | None = None,
    callbacks: Iterable[Callback] = (),
    progress: bool | None = None,
    shards: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: int | None = None,
) -> list[Record]:
    """`tmkit.Machine.fit` on a cluster, to the same bits as with the partitions for chunks.

    Parameters
    ----------
    client
        A Dask ``Client``.
    machine
        The `tmkit.Machine`, which is trained in place.
    x, y, sample_weight
        Dask arrays or DataFrames. Rows pair up by position, so DataFrames whose partitions differ
        in length, or that have the same index in different orders, are refused. Without ``y``,
        ``x`` is a list of futures or delayed values that each give a chunk, whose weights must lie
        from 0 to 1.
    epochs, shuffle, callbacks, progress
        As in `tmkit.Machine.fit`.
    validation
        A pair ``(x, y)``, local or of Dask collections, or such a list of chunks.
    shards
        The most workers to split the model among. By default all of them, or one if the machine
        cannot be split.
    checkpoint
        A model file that is written at each checkpoint. A path that cannot be written is refused
        before any work.
    checkpoint_every
        The most partitions between checkpoints, at which the model comes back to ``machine``. There
        is also one after each epoch, and after each 256 MB of packed rows.

    Returns
    -------
    list of dict
        A record of each epoch.

    Notes
    -----
    Sizes and the largest ``sample_weight`` come from all the partitions. Give the output's sizes in
    the config to save a pass over ``y``.
    """
    require_client(client)
    if not isinstance(machine, Machine):
        raise ConfigError(
            f"tmkit.dask.fit trains a Machine from tmkit.build, not a {type(machine).__name__}."
        )
    if is_lazy_list(validation) and validation:
        validation = validation, None
    callbacks = check_fit_arguments(epochs, callbacks, validation)
    for name, count in (("shards", shards), ("checkpoint_every", checkpoint_every)):
        if count is not None:
            require_whole(count, name)
    if checkpoint is not None:
        require_writable(checkpoint, folders_are_made=True)
    lazy = lazy_partitions(x, y, sample_weight)

    def save() -> None:
        if checkpoint is not None:
            Path(checkpoint).parent.mkdir(parents=True, exist_ok=True)
            machine.save(checkpoint)

    def request() -> dict[str, Any]:
        return backend_request(machine)

    held_out: Validation | None = None
    if validation and any(is_partitioned(v) or is_lazy_list(v) for v in validation):
        with located("the validation data"):
            held = lazy_partitions(validation[0], validation[1], None)
        held_out = ClusterValidation(client, held, request())
    elif validation:
        held_out = held_out_for(machine, *validation)
    source = ClusterSource(client, lazy, request, shards, checkpoint_every, save)
    return fit_source(machine, source, held_out, epochs, shuffle, callbacks, progress)
