"""tmkit beside other Tsetlin machine libraries, by torchtsetlin's benchmark protocol.

A cell is one benchmark, library, feedback mode and seed. It runs in a process of its own, pinned to
as many cores as it has threads. A stage skips each cell that has a record from the same commit,
settings and bits, so an interrupted one resumes. The seed also orders the training rows, and splits
breast cancer and California housing. The mode seq learns each row alone, batch takes 32 rows or 16
images, and b100 takes 100.

training    The sum of the epochs, through the public call. Building the model and compiling are
            left out. Packing the bits is counted, except for the fuzzy machines.
prediction  The first call on the test rows, with whatever the library prepares for it.
one row     The median of 1,000 calls, each on another row.
memory      The peak resident size of the process, with Python and the data. On a GPU it is the most
            that torch reserved, without the CUDA context.

Peers are installed under asv_bench/.peers. Tsetlin.jl needs julia on PATH, and is fetched with git
unless TSETLIN_JL names a checkout. Data comes from the folder TMKIT_DATA, or is downloaded if that
is not set. For example:

    python -m asv_bench timing --plan full --bench B5 --library tmkit tmu --mode seq
"""

import argparse
from pathlib import Path

from .. import PROGRAM
from . import stages
from .cells import MODES
from .libraries import LIBRARIES
from .plans import BENCHMARKS, PLANS
from .workloads import WORKLOADS

# What each stage does, its default plan, and the options that it takes.
_CHANGES = "rows epochs threads backend records"
_CELLS = f"bench library mode {_CHANGES}"
STAGES = {
    "setup": ("install the peers of a plan", "peers", "library"),
    "data": ("make the bits, and compare them with the manifest", "peers", "bench update-manifest"),
    "timing": ("time a plan's cells, one at a time", "peers", f"{_CELLS} redo"),
    "seeds": (
        "score every seed and split of a plan, untimed",
        "accuracy",
        f"{_CELLS} redo jobs seeds",
    ),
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
    "bench": _some("benchmarks", list(WORKLOADS))
    | {"help": "only these: " + "; ".join(f"{n} is {b.title}" for n, b in BENCHMARKS.items())},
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
    "write": {"action": "store_true", "help": "remake the manual's benchmark tables and pictures"},
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        PROGRAM, description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.set_defaults(bench=None, library=None, mode=None)
    commands = parser.add_subparsers(dest="stage", required=True, metavar="STAGE")
    plans = "; ".join(f"{name}: {plan.summary}" for name, plan in PLANS.items())
    for name, (summary, plan, options) in STAGES.items():
        stage = commands.add_parser(name, help=summary, description=summary)
        stage.add_argument("--plan", choices=PLANS, default=plan, help=f"{plans} (default: {plan})")
        for option in options.split():
            stage.add_argument(f"--{option}", **_OPTIONS[option])
    commands.add_parser("study", help="run one of the other measurements")  # `__main__` does
    return parser


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    return getattr(stages, "list_cells" if options.stage == "list" else options.stage)(options)
