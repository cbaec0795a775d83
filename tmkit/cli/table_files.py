"""Opens a table as the flags say."""

import argparse
import zlib
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from tmkit import DataError
from tmkit.base.limits import require_memory
from tmkit.cli import flags
from tmkit.cli.streams import note
from tmkit.tables.files import DataFile
from tmkit.tables.reading import read_table
from tmkit.tables.table import Request, Table


def open_table(
    file: DataFile,
    arguments: argparse.Namespace,
    wanted: Sequence[str],
    verbatim: Collection[str] | None,
    missing: Collection[str] = (),
) -> Table:
    unused = [name for name in flags.LAYOUT if name not in flags.LAYOUT_OF.get(file.kind, ())]
    flags.refuse_unused(arguments, unused, f"{file.name} is in the {file.kind} format")
    if arguments.no_header:
        flags.refuse_unused(arguments, ["header_line"], "--no-header says that there is none")
    if file.kind == "libsvm":
        return _libsvm(file, wanted)
    options = {name: getattr(arguments, name) for name in flags.LAYOUT}
    missing = {*missing, *(arguments.missing or ())}
    return read_table(file, Request(wanted, verbatim, note, arguments.decimal, missing, **options))


def _libsvm(file: DataFile, wanted: Sequence[str]) -> Table:
    """Kept out of tmkit.tables, which does without scikit-learn."""
    from scipy.sparse import csr_array
    from sklearn.datasets import load_svmlight_file

    try:
        with file.open() as stream:
            x, y = load_svmlight_file(stream, zero_based=True)
    except (ValueError, OverflowError, OSError, EOFError, zlib.error) as error:
        raise DataError(
            f"{file.name} is a libsvm file, but is damaged or has several labels a row ({error})."
        ) from None
    # A feature that is 0 throughout is not written.
    used = sorted({*x.indices.tolist(), *(int(n[1:]) for n in wanted if _is_feature(n))})
    x = csr_array((x.data, np.searchsorted(used, x.indices), x.indptr), (len(y), len(used)))
    advice = "Train on its sparse matrix in Python, from sklearn.datasets.load_svmlight_file."
    require_memory(32 * len(y) * len(used), f"{file.name}, a libsvm file, as a table", advice)
    note(f"{file.name}: reading it as libsvm, with the label as y and feature 1 as x1.")
    rows = pd.RangeIndex(1, len(y) + 1, name="row")
    cells = pd.DataFrame(x.toarray(), rows, [f"x{number}" for number in used])
    return Table(file.name, pd.concat([cells, pd.Series(y, rows, name="y")], axis=1))


def _is_feature(name: str) -> bool:
    return name[:1] == "x" and name[1:].isdecimal() and len(name) < 10
