"""tmkit beside other Tsetlin machine libraries, in stages. docs/reference/benchmarks.md has the
method.

A stage skips each cell that has a record from this commit, so an interrupted one resumes. Data
comes from the folder TMKIT_DATA, or is downloaded if that is not set.
"""

import argparse
from pathlib import Path

from .. import PROGRAM
from . import stages
from .cells import MODES
from .libraries import LIBRARIES
from .plans import PLANS
from .workloads import WORKLOADS

# What each stage does, its default plan, and the options that it takes.
_CHANGES = "rows epochs threads backend records"
_CELLS = f"bench library mode {_CHANGES}"
STAGES = {
    "setup": ("install the peers of a plan", "peers", "library"),
    "data": ("make the bits, and compare them with the manifest", "peers", "bench update-manifest"),
    "timing": ("time a plan's cells, one at a time", "peers", f"{_CELLS} redo"),
    "seeds": ("score every seed and split of a plan", "accuracy", f"{_CELLS} redo jobs seeds"),
    "report": ("print a plan's tables", "peers", f"{_CHANGES} write"),
    "list": ("show a plan's cells", "peers", _CELLS),
}


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _some(what: str, choices: list[str]) -> dict[str, object]:
    text = f"only these {what}, of: {', '.join(choices)}"
    return {"nargs": "+", "choices": choices, "metavar": "NAME", "help": text}


_OPTIONS: dict[str, dict[str, object]] = {
    "bench": _some("benchmarks", list(WORKLOADS)),
    "library": _some("libraries", list(LIBRARIES)),
    "mode": _some("feedback modes", list(MODES)),
    "threads": {"type": _count, "metavar": "N", "help": "for each library that has threads"},
    "epochs": {"type": _count, "metavar": "N", "help": "a trial run, with at most this many"},
    "backend": {
        "choices": ("cpu", "triton"),
        "default": "cpu",
        "help": "tmkit's; triton also puts torchtsetlin on CUDA",
    },
    "rows": {
        "nargs": 2,
        "type": _count,
        "metavar": ("TRAIN", "TEST"),
        "help": "a trial run, with at most this many rows in each cell",
    },
    "records": {
        "type": Path,
        "metavar": "FOLDER",
        "help": "default: asv_bench/records for the docs' tables, and otherwise asv_bench/.records",
    },
    "redo": {"action": "store_true", "help": "measure again the cells that have a record"},
    "jobs": {"type": _count, "default": 1, "metavar": "N", "help": "cells to run at once"},
    "seeds": {"type": _count, "metavar": "N", "help": "only the first N seeds or splits"},
    "update-manifest": {"action": "store_true", "help": "accept the bits as they are now"},
    "write": {"action": "store_true", "help": "remake the docs from asv_bench/records"},
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(PROGRAM, description=__doc__)
    parser.set_defaults(bench=None, library=None, mode=None)
    commands = parser.add_subparsers(dest="stage", required=True, metavar="STAGE")
    plans = "; ".join(f"{name}: {plan.summary}" for name, plan in PLANS.items())
    for name, (summary, plan, options) in STAGES.items():
        stage = commands.add_parser(name, help=summary, description=summary)
        stage.add_argument("--plan", choices=PLANS, default=plan, help=f"{plans} (default: {plan})")
        for option in options.split():
            stage.add_argument(f"--{option}", **_OPTIONS[option])
    commands.add_parser("study", help="run a one-off measurement of tmkit")  # `__main__` does
    return parser


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    return getattr(stages, "list_cells" if options.stage == "list" else options.stage)(options)
