"""Measures the models that are named, on one thread, and keeps a record for each.

    python -m asv_bench study defaults --models tmkit lightgbm [--data adult sst2]

The peers need `pip install lightgbm interpret-core imodels six`. A table's figures are means over
three 75/25 splits, and a text has the one split that it comes with. Times are processor time, with
the encoding. The records also have the log loss, the calibration error and the sizes of the rules.
"""

import argparse
import json
import warnings
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_limits

from ...protocol import host
from .. import records
from .data import OTHERS, TASKS, TEXTS
from .measure import measure
from .models import DISTRIBUTIONS, FOR_OTHERS, FOR_TEXT, MODELS

RECORDS = records.FOLDER / "defaults"


def _applies(model: str, name: str) -> bool:
    return model in (FOR_TEXT if name in TEXTS else FOR_OTHERS if name in OTHERS else MODELS)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--models", nargs="+", required=True, choices=MODELS, help="to measure")
    parser.add_argument("--data", nargs="+", default=list(TASKS), choices=TASKS, help="only these")
    parser.add_argument("--records", type=Path, default=RECORDS, help="a folder")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for model in arguments.models:
        made_with = version(DISTRIBUTIONS[model]) if model in DISTRIBUTIONS else host.commit()
        path, cpu = arguments.records / f"{model}.json", host.hardware()["cpu"]
        for name in (name for name in arguments.data if _applies(model, name)):
            with threadpool_limits(1):
                found = measure(name, model) | {"version": made_with, "cpu": cpu}
            print(f"{model} on {name}: {json.dumps(found)}", flush=True)
            records.write(path, records.read(path) | {name: found})
