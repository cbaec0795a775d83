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
    """The model as C99 source.

    Parameters
    ----------
    model : fitted estimator, Machine, ClauseModel or the path of a model file
        An estimator's export takes raw values, and the others take bits.
    path : path, optional
        Where to write it too. An old file is replaced only once the new one is whole.
    prefix : str
        Starts every name in the file, so that one program can hold several models.
    dtype : "float64", "float32" or "uint8", optional
        The type of raw numbers: by default "float64", or "uint8" for 8-bit images. With "float32",
        the votes are the model's on those float32 values, which may differ from its votes on the
        float64 values that they were rounded from.
    encoder : bool
        With False, the export takes the encoder's bits, and still gives your labels.

    Returns
    -------
    str

    Notes
    -----
    With the default prefix, the file declares:

    ``model_row``, or ``MODEL_N_INPUTS``
        The type of ``x`` for a table, with a member in lower-case ASCII for each column that the
        encoder reads. Otherwise ``x`` is an array of that length, in C order.
    ``model_predict(x)``
        The label, as a string, integer or ``double``, or a regression's value. For multi-label it
        fills in a second argument with a ``uint8_t`` of 1 or 0 for each label, and for several
        targets with a ``double`` for each.
    ``model_classify(x)``
        The class's place in ``model_labels``, which has ``MODEL_N_OUTPUTS`` entries.
    ``model_votes(x, votes)``
        Fills in the unclipped votes. ``model_vote`` is ``int32_t``, or ``int64_t`` if need be.

    The file refuses to compile with ``-ffast-math`` if it must recognise NaN, and with a 32-bit
    ``double`` if it compares float64. A regression's value is the model's to the last bit under
    IEEE 754 arithmetic. A numbered category is matched as written, so a ``double`` must be 0.1,
    and not a widened ``0.1f``.

    The stack holds a vote for each output and, for a table, a bit for each
    condition in use. On AVR, compilers copy constant tables to RAM.
    """
    _check_destination(path, model)
    source = c_source(describe(model, dtype, encoder), prefix)
    if path is not None:
        replace_file(path, source.encode("ascii"))
    return source


def to_onnx(
    model: Any, path: Path | None = None, *, dtype: Any = None, encoder: bool = True
) -> "onnx.ModelProto":
    """The model as an ONNX graph of standard operators. Needs the extra ``onnx``.

    The arguments are those of `to_c`.

    Returns
    -------
    onnx.ModelProto

    Notes
    -----
    The first axis of every input and output is any number of rows. A table has an input for each
    column, under the column's name; a name that is taken gains an underscore. Other models have
    one input, ``x``. The outputs are ``prediction`` and ``votes``. For multi-label, ``prediction``
    is a Boolean matrix, and for several targets it has a column for each. The metadata entry
    ``labels`` lists the labels as JSON.

    The opset is 18, or 20 if there are string categories. A large model goes through a batch in a
    ``Loop``, so that its working memory is that of one row. A file past 2 GiB is a
    `tmkit.TooLargeError`.
    """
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
    model, path
        As in `to_c`.
    dialect : "duckdb" or "sqlite"
        SQLite needs its JSON and math functions, as is usual since 3.38. Queries are tested in
        DuckDB 2.0 and SQLite 3.40.
    table : str, or (schema, table)
        The table or view to read. A string is one name, even if it has a dot.
    keep : list of str
        Columns of the table, such as its key, to give beside the predictions.
    columns : dict, optional
        For a column of the model, its name in the table. SQL needs this for an empty name, and
        for two that differ only in case. Columns without names are ``x0``, ``x1`` and so on.
    encoder : bool
        With False, the table has a column of 1 and 0 for each of the encoder's bits.

    Returns
    -------
    str

    Notes
    -----
    A classifier's query gives ``prediction``, then ``probability_<label>`` and ``points_<label>``
    for each class. Multi-label has a ``prediction_<label>`` for each label. A regression gives
    ``prediction`` and ``points``, or a pair such as ``prediction_<target>`` for each of several
    targets. Points are the votes. A name that is taken gains an underscore, and every name and
    value is quoted.

    The query reads these cells, and stops on others. SQLite words that error as one of a JSON path.

    Numbers
        Any numeric type, without units or separators. In DuckDB, also text such as ``12.5``.
    Categories
        Text, or numbers if training had those. It stops on a new value that only Unicode's normal
        forms or a number's format could match with a category, such as full-width letters.
    True and false
        Booleans, 1 and 0, or words such as ``yes``.
    Dates
        ISO text, or DuckDB's ``DATE`` and ``TIMESTAMP``; with a time zone only if training had one.
    Clock times and durations
        Text such as ``14:30`` or ``1:30:05.25``, or DuckDB's ``TIME`` and ``INTERVAL``.

    ``NULL``, NaN, a blank and the encoder's words for a missing value are missing. A query past
    1,000,000 conditions, or 2,000 columns in one step, is a `tmkit.TooLargeError`.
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
