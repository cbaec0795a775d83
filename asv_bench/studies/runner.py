"""The command line of a study that has one size and one record."""

import argparse
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from . import records
from .records import Record


def run(name: str, description: str | None, measure: Callable[[bool], Record]) -> None:
    """`measure` is told whether this is a smoke test. If it raises an error, nothing is kept."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--smoke", action="store_true", help="a tiny size, kept only with --out")
    parser.add_argument("--out", type=Path, help=f"default: asv_bench/records/{name}.json")
    options = parser.parse_args()
    record = records.conditions() | measure(options.smoke)
    if options.out or not options.smoke:
        records.write(options.out or records.FOLDER / f"{name}.json", record)
    from ..report import page  # here, or the processes whose memory is measured would import it

    print(page.shown(name, record))


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that the peak of memory is the function's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
