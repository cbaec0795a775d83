"""`tmkit.dask.predict`."""

from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from distributed import Client

from tmkit.base.errors import ConfigError, DataError
from tmkit.core import model_of
from tmkit.dask._cluster import require_client, send_model
from tmkit.dask._collections import is_frame, is_lazy_list, is_partitioned, whole_rows
from tmkit.fitted import machine_of

_BY_EXAMPLE = ("votes", "clause_outputs")  # a row for each pixel, if the input is segmentation
_OUTPUTS = (
    "predict",
    "predict_proba",
    "decision_function",
    "confidence",
    "vote_map",
    "clause_map",
    *_BY_EXAMPLE,
)


def predict(client: Client, model: Any, x: Any, output: str = "predict", **options: Any) -> Any:
    """Lazily predict on each partition.

    Parameters
    ----------
    client
        A Dask ``Client``.
    model
        A machine, or a fitted estimator, which takes raw data.
    x
        A Dask array, DataFrame or Series, or a list of futures or delayed values.
    output
        The model's method to call, such as ``"predict_proba"``, ``"votes"`` or ``"vote_map"``.
    options
        Arguments for that method.

    Returns
    -------
    Dask collection or list
        An array for an array, a Series or DataFrame with the same index for a DataFrame, and a list
        of delayed values for a list.
    """
    require_client(client)
    offered = [name for name in _OUTPUTS if hasattr(model, name)]
    machine = machine_of(model, "a tmkit Machine or estimator", "pass the last step")
    if output not in offered:
        raise ConfigError(f"output must be one of {', '.join(offered)}, not {output!r}.")
    unfolding, call = model_of(machine).layers.unfolding, partial(_call, output, options)
    if is_lazy_list(x):
        sent = send_model(client, model)
        return [dask.delayed(call)(part, sent) for part in x]
    if not is_partitioned(x):
        raise DataError(
            "x must be a Dask array or DataFrame, or a list of futures or delayed values. For "
            f"data in this process, use the model's own {output}."
        )
    # A call on no rows shows the result's form, and refuses a wrong width here and now.
    if is_frame(x):
        on_frame = partial(_call_on_frame, call)
        meta = on_frame(x._meta, model)
        return x.map_partitions(on_frame, send_model(client, model), meta=meta)
    x = whole_rows(x, "x")
    meta = call(np.empty((0, *x.shape[1:]), x.dtype), model)
    per_row = unfolding.examples_per_row if output in _BY_EXAMPLE else 1
    return da.map_blocks(
        call,
        x,
        send_model(client, model),
        drop_axis=range(1, x.ndim),
        new_axis=range(1, meta.ndim),
        chunks=(tuple(n * per_row for n in x.chunks[0]), *meta.shape[1:]),
        dtype=meta.dtype,
        meta=meta,
    )


def _call(output: str, options: dict[str, Any], x: Any, model: Any) -> Any:
    return getattr(model, output)(x, **options)


def _call_on_frame(call: Any, x: Any, model: Any) -> Any:
    result = call(x, model)
    if result.ndim > 2 or len(result) != len(x):
        raise DataError("This result is no table with a row for each row of x. Pass a Dask array.")
    return (pd.Series if result.ndim == 1 else pd.DataFrame)(result, index=x.index)
