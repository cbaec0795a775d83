"""Measures the models that are named, keeps the results, and prints the tables of the docs.

    python -m asv_bench study defaults --models tmkit lightgbm [--data adult sst2]

The peers need `pip install lightgbm interpret-core imodels six`. Without --models it only prints.
"""

import argparse
import json
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from ... import BENCH_DIR
from ...data.files import write_whole
from ...protocol import host
from .data import OTHERS, TASKS, TEXTS
from .measure import measure
from .models import DISTRIBUTIONS, FOR_OTHERS, FOR_TEXT, MODELS
from .report import tables

RECORDS = BENCH_DIR / "records" / "defaults"


def read(folder: Path) -> dict[str, Any]:
    return {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}


def _applies(model: str, name: str) -> bool:
    return model in (FOR_TEXT if name in TEXTS else FOR_OTHERS if name in OTHERS else MODELS)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--models", nargs="+", default=[], choices=MODELS)
    parser.add_argument("--data", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--records", type=Path, default=RECORDS, help="a folder")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for model in arguments.models:
        made_with = version(DISTRIBUTIONS[model]) if model in DISTRIBUTIONS else host.commit()
        results = read(arguments.records).get(model, {})
        for name in (name for name in arguments.data if _applies(model, name)):
            with threadpool_limits(1):
                results[name] = measure(name, model) | {"version": made_with}
            lines = (f"{json.dumps(key)}: {json.dumps(each)}" for key, each in results.items())
            text = "{\n" + ",\n".join(lines) + "\n}\n"
            write_whole(arguments.records / f"{model}.json", text.encode())
    print(*tables(read(arguments.records)).values(), sep="\n\n")
