"""Repeats the sparse paper's experiments. `table` and `green` write to asv_bench/records/sparse."""

import argparse
from collections.abc import Callable

from ...protocol import markdown
from . import accuracy, scaling
from .settings import TABLE

STAGES: dict[str, Callable[..., list[markdown.Row]]] = {
    "table": accuracy.table,
    "green": accuracy.green,
    "vocabulary": scaling.vocabulary,
    "million": scaling.million,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    stages = parser.add_subparsers(dest="stage", required=True)
    parsers = {name: stages.add_parser(name, help=run.__doc__) for name, run in STAGES.items()}
    table = parsers["table"]
    table.add_argument("--data", nargs="+", choices=list(TABLE), default=list(TABLE))
    table.add_argument(
        "--validate",
        action="store_true",
        help="score a fifth of the training rows in place of the test rows, and record nothing",
    )
    table.add_argument("--jobs", type=int, default=1, help="data sets to run at once")
    options = vars(parser.parse_args())
    print(markdown.table(STAGES[options.pop("stage")](**options)))
