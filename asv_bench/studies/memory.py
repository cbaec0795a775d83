"""Peak memory of encoding and training on a large table, as a multiple of the table's own.

It runs each kind of table in a new process, and fails past the target.
"""

import argparse
import multiprocessing
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from tmkit.encoders import EncodingWarning
from tmkit.sklearn import TsetlinClassifier

TARGET = 3.0
TABLES = ("float64", "float32", "mixed")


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


def measure(kind: str, n_rows: int, n_columns: int, epochs: int) -> dict[str, float]:
    warnings.simplefilter("ignore", EncodingWarning)  # the identifier is there to be left out
    table, y = make_table(kind, n_rows, n_columns)
    before, began = peak_bytes(), time.process_time()
    model = TsetlinClassifier(epochs=epochs, n_jobs=1, random_state=0).fit(table, y)
    seconds = time.process_time() - began
    return {
        "table": table.memory_usage(deep=True).sum(),
        "bits": len(model.encoder_.bits_),
        "accuracy": (model.predict(table) == y).mean(),
        "before": before,
        "peak": peak_bytes(),
        "seconds": seconds,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=TABLES, action="append")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--epochs", type=int, default=1)
    options = parser.parse_args()
    print(
        "| Table | Its size | Bits a row | Peak before `fit` | Peak | Multiple | `fit` | Accuracy |"
    )
    print("|---" * 8 + "|")
    multiples = []
    for kind in options.table or TABLES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            run = pool.submit(measure, kind, options.rows, options.columns, options.epochs).result()
        multiples.append(run["peak"] / run["table"])
        table, before, peak = (f"{run[key] / 1e6:,.0f} MB" for key in ("table", "before", "peak"))
        print(
            f"| {kind} | {table} | {run['bits']:,} | {before} | {peak} | {multiples[-1]:.2f}x "
            f"| {run['seconds']:.0f} s | {run['accuracy']:.1%} |",
            flush=True,
        )
    return int(max(multiples) > TARGET)
