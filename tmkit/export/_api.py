"""The public functions: describe the model, hand that to a writer, and save the result."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tmkit import ConfigError
from tmkit.base.extras import require_extra
from tmkit.base.files import replace_file, require_writable
from tmkit.export._c import c_source
from tmkit.export._describe import describe
from tmkit.export._sql import sql_query

if TYPE_CHECKING:
    import onnx

Path = str | os.PathLike[str]


def to_c(
    model: Any,
    path: Path | None = None,
    *,
    prefix: str = "model",
    dtype: Any = None,
    encoder: bool = True,
) -> str:
    """The model as C99 source, which is also written to `path` if that is given.

    `model` is a `Machine`, a `ClauseModel`, a fitted estimator or a file's path. Every name in
    the source starts with `prefix`. `dtype` is the type of raw numbers or pixels: "float64",
    "float32" or, for pixels, "uint8". With `encoder=False` the export takes the encoder's bits.
    """
    _check_destination(path, model)
    source = c_source(describe(model, dtype, encoder), prefix)
    if path is not None:
        replace_file(path, source.encode("ascii"))
    return source


def to_onnx(
    model: Any, path: Path | None = None, *, dtype: Any = None, encoder: bool = True
) -> "onnx.ModelProto":
    """The model as an ONNX graph of standard operators. The arguments are those of `to_c`."""
    require_extra("onnx", "Export to ONNX")
    from tmkit.export._onnx import onnx_model

    _check_destination(path, model)
    exported = onnx_model(describe(model, dtype, encoder))
    if path is not None:
        replace_file(path, exported.SerializeToString())
    return exported


def to_sql(
    model: Any,
    path: Path | None = None,
    *,
    dialect: str = "duckdb",
    table: str | Sequence[str] = "data",
    keep: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    encoder: bool = True,
) -> str:
    """The model as one SELECT over a table of raw values, with a CASE for each rule.

    Parameters
    ----------
    model : Machine, ClauseModel, fitted estimator or path
    path : path, optional
        Where to write the query, which is also returned.
    dialect : "duckdb" or "sqlite"
    table : str, or (schema, table)
        The table or view to read. A string is one name, even if it has a dot.
    keep : list of str
        Columns of the table, such as its key, to give beside the predictions.
    columns : dict, optional
        For a column of the model, its name in the table, where that is another.
    encoder : bool, default=True
        With False, the table has a column for each of the encoder's bits.
    """
    _check_destination(path, model)
    query = sql_query(describe(model, None, encoder), dialect, table, keep, columns or {})
    if path is not None:
        replace_file(path, query.encode())
    return query


def _check_destination(path: Path | None, model: Any) -> None:
    if path is None:
        return
    require_writable(path)
    with suppress(OSError):  # one of the two does not exist
        if isinstance(model, str | os.PathLike) and os.path.samefile(model, path):
            raise ConfigError(f"{path} is the model itself. Choose another file to write.")
