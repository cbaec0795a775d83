"""Repeats the sparse paper's experiments, and keeps the records in asv_bench/records/sparse."""

import argparse

from . import accuracy
from .settings import TABLE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    stages = parser.add_subparsers(dest="stage", required=True)
    table = stages.add_parser("table", help=accuracy.table.__doc__)
    stages.add_parser("green", help=accuracy.green.__doc__)
    table.add_argument(
        "--data", nargs="+", choices=list(TABLE), default=list(TABLE), help="only these"
    )
    table.add_argument(
        "--validate",
        action="store_true",
        help="score a fifth of the training rows in place of the test rows, and record nothing",
    )
    table.add_argument("--jobs", type=int, default=1, help="data sets to run at once")
    options = vars(parser.parse_args())
    getattr(accuracy, options.pop("stage"))(**options)
