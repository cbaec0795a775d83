"""Peak memory of a classifier that encodes a generated table, trains for an epoch, and predicts.

Each kind of table has a new process, and the peak is that of the whole process.
"""

import resource
import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd

from tmkit.encoders import EncodingWarning
from tmkit.sklearn import TsetlinClassifier

from .records import Record
from .runner import in_new_process, run

TABLES = ("float64", "float32", "mixed")
N_COLUMNS = 50


def make_table(kind: str, n_rows: int, n_columns: int) -> tuple[Any, Any]:
    """Built in place, so that making the table sets no peak of its own."""
    random = np.random.default_rng(0)
    dtype = np.float32 if kind == "float32" else np.float64
    n_numbers = n_columns - 12 if kind == "mixed" else n_columns
    numbers = random.standard_normal((n_numbers, n_rows), dtype)
    y = np.where((numbers[0] > 0.5) | (numbers[1] + numbers[2] > 1), "yes", "no")
    if kind == "mixed":
        numbers[3:13, ::50] = np.nan
    table = pd.DataFrame(numbers.T, columns=[f"number {i}" for i in range(n_numbers)], copy=False)
    if kind == "mixed":
        colours = np.array([f"colour {i}" for i in range(12)], object)
        for i in range(10):
            table[f"category {i}"] = colours[random.integers(0, len(colours), n_rows)]
        table["date"] = np.datetime64("2020", "s") + random.integers(0, 10**8, n_rows).astype(
            "m8[s]"
        )
        table["customer"] = [f"C{i:08}" for i in range(n_rows)]
    return table, y


def peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def peaks(kind: str, n_rows: int) -> Record:
    warnings.simplefilter("ignore", EncodingWarning)  # the identifier is there to be left out
    table, y = make_table(kind, n_rows, N_COLUMNS)
    before = peak_bytes()
    model = TsetlinClassifier(epochs=1, n_jobs=1, random_state=0).fit(table, y)
    return {
        "table_bytes": int(table.memory_usage(deep=True).sum()),
        "bits": len(model.encoder_.bits_),
        "accuracy": float((model.predict(table) == y).mean()),
        "peak_bytes_before": before,
        "peak_bytes": peak_bytes(),
    }


def measure(smoke: bool) -> Record:
    n_rows = 500 if smoke else 1_000_000
    tables = {kind: in_new_process(peaks, kind, n_rows) for kind in TABLES}
    return {"rows": n_rows, "columns": N_COLUMNS, "tables": tables}


def main() -> None:
    run("memory", __doc__, measure)
