"""Fits a model on raw data, scores it once, and keeps the record.

    python -m asv_bench study images [--data cifar10] [--model default|recipe|PATH] [--validation]

cifar10 needs Pillow, and cifar10_jpeg.npz in TMKIT_DATA. The other data is downloaded.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from tmkit import TmkitError

from ... import BENCH_DIR, BenchmarkError
from .. import records
from . import measure
from .data import LOADERS

RECORDS = records.FOLDER / "images"
_OWN_MODELS = "default", "recipe"


def _run(data: str, model: str, scored_on: str) -> dict[str, Any]:
    try:
        measure.model_for(data, model)
    except (TmkitError, OSError) as error:
        raise BenchmarkError(str(error)) from None
    is_own = model in _OWN_MODELS
    found = model if is_own or not Path(model).suffix else str(Path(model).resolve())
    command = [sys.executable, "-m", measure.__name__, data, found, scored_on]
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(measure.THREADS))
    done = subprocess.run(
        command, cwd=BENCH_DIR.parent, env=_environment() | threads, stdout=subprocess.PIPE
    )
    if done.returncode:
        raise BenchmarkError(f"the fit on {data} ended with status {done.returncode}")
    name = model if is_own else Path(model).name
    return {"data": data, "model": name, "scored_on": scored_on} | json.loads(done.stdout)


def _environment() -> dict[str, str]:
    """For a process that starts in another folder."""
    folder = os.environ.get("TMKIT_DATA")
    return dict(os.environ) | ({"TMKIT_DATA": str(Path(folder).resolve())} if folder else {})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--data", nargs="+", default=list(LOADERS), choices=LOADERS, help="only these")
    add("--model", default="recipe", help="default, recipe (the data's own) or a recipe's path")
    add("--validation", action="store_true", help="score a fifth of the training set instead")
    add("--records", type=Path, default=RECORDS, help="a folder")
    arguments = parser.parse_args()
    scored_on = "validation" if arguments.validation else "test"
    for data in arguments.data:
        record = _run(data, arguments.model, scored_on)
        print(json.dumps(record, indent=1))
        name = f"{data}-{record['model']}-{scored_on}.json"
        records.write(arguments.records / name, record)
