"""What is measured: named sets of cells, and the rows of the tables that they fill."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

from .cells import Cell
from .libraries import GREEN, JULIA, LIBRARIES, PARALLEL, PYTM, TMU


class Benchmark(NamedTuple):
    """A workload's name for a reader, and its full length."""

    title: str
    epochs: int
    runs: int = 5  # seeds, or splits


BENCHMARKS = {
    "B1": Benchmark("Noisy XOR", 200),
    "B2": Benchmark("2-D Noisy XOR", 5000),
    "B3": Benchmark("Breast cancer", 25, 100),
    "B4": Benchmark("MNIST", 250),
    "B5": Benchmark("MNIST, weighted", 100),
    "B6": Benchmark("MNIST, coalesced", 5, 3),
    **{
        f"B6-{n}": Benchmark(f"MNIST, coalesced, {n:,} clauses", 5, 3)
        for n in (10, 100, 500, 1000, 5000)
    },
    "B7": Benchmark("MNIST, convolution", 30),
    "B8": Benchmark("Fashion-MNIST, convolution", 30),
    "B9": Benchmark("IMDb", 30),
    "B10": Benchmark("California housing", 30, 25),
    "SUBJ": Benchmark("Subjectivity, sparse", 100, 3),
    "MNIST-98": Benchmark("MNIST, small convolution", 6),
    "Fuzzy-20": Benchmark("MNIST, 20 fuzzy clauses", 15),
    "Fuzzy-200": Benchmark("MNIST, 200 fuzzy clauses", 15),
    "Fuzzy-Fashion": Benchmark("Fashion-MNIST, fuzzy", 15),
    "Fuzzy-IMDb": Benchmark("IMDb, fuzzy", 100),
    "ItalyPowerDemand": Benchmark("Power demand, 1-D convolution", 50),
    "CamVid": Benchmark("CamVid, segmentation", 3, 1),
    "CamVid-sample": Benchmark("Four images of CamVid", 1, 3),
}


class Series(NamedTuple):
    """A cell with the seeds from 0 to `runs` - 1."""

    cell: Cell
    runs: int

    def cells(self) -> list[Cell]:
        return [replace(self.cell, seed=seed) for seed in range(self.runs)]


@dataclass(frozen=True)
class Comparison:
    """tmkit beside `peers` on the same rows and epochs. Each time is set against their fastest."""

    cell: Cell
    peers: tuple[str, ...]
    runs: int = 3
    their_runs: int = 1
    one_row: bool = False

    @property
    def ours(self) -> Series:
        return Series(self.cell, self.runs)

    @property
    def theirs(self) -> list[Series]:
        return [Series(replace(self.cell, library=name), self.their_runs) for name in self.peers]


def _cut(bench: str, train_rows: int, test_rows: int | None = None) -> Cell:
    return Cell(bench, train_rows=train_rows, test_rows=test_rows)


# Each has the peers with the same model that were fastest at training and at prediction when every
# library ran a short epoch. The budgets keep the whole plan to 20 minutes.
AGAINST_PIP = [
    Comparison(Cell("B1", epochs=200), (PYTM, PARALLEL), their_runs=3),
    Comparison(Cell("B2", epochs=300), (PARALLEL,), runs=5, their_runs=5),
    Comparison(Cell("B3", epochs=25), (PARALLEL, TMU), runs=5, their_runs=5),
    Comparison(_cut("B4", 30_000), (PYTM, TMU)),
    Comparison(_cut("B5", 30_000), (PYTM, TMU)),
    Comparison(Cell("B6"), (GREEN,), one_row=True),
    Comparison(_cut("B7", 5000, 1000), (TMU,)),
    Comparison(_cut("B8", 5000, 1000), (TMU,)),
    Comparison(_cut("B9", 2000, 1000), (PYTM,)),
    Comparison(Cell("B10", epochs=5), (PYTM, TMU), their_runs=3),
    Comparison(Cell("SUBJ"), (GREEN,)),
]

AGAINST_JULIA = [
    Comparison(Cell("Fuzzy-20", epochs=10), (JULIA,)),
    Comparison(Cell("Fuzzy-200", epochs=5), (JULIA,)),
    Comparison(Cell("Fuzzy-Fashion", epochs=2), (JULIA,)),
    Comparison(Cell("Fuzzy-IMDb", epochs=10), (JULIA,), their_runs=3),
]

# tmkit alone on all the rows, with one thread and with two.
BY_THREADS = [
    (Series(cell, 3), Series(replace(cell, threads=2), 3))
    for cell in (Cell("B5"), Cell("B7"), Cell("MNIST-98", epochs=6))
]

# As many runs as about 8 minutes allow.
_RUNS = {"B1": 5, "B2": 5, "B3": 20, "B4": 1, "B5": 1, "B7": 1, "B8": 1, "B10": 10}
ACCURACY = [Series(Cell(name, epochs=BENCHMARKS[name].epochs), n) for name, n in _RUNS.items()]

FULL = [
    Series(Cell(bench, name, benchmark.epochs, mode), benchmark.runs)
    for bench, benchmark in BENCHMARKS.items()
    for name, library in LIBRARIES.items()
    if Cell(bench).work.model in library.models.split()
    for mode in library.modes
]


class Plan(NamedTuple):
    summary: str
    cells: list[Cell]  # in the order to run them
    timed: list[Cell]  # those that `timing` runs
    committed: bool  # whether its records are the source of the docs' tables


def _in_turns(sides: Iterable[Series]) -> list[Cell]:
    """So that a drift in the computer's speed touches every side."""
    turns = zip_longest(*(side.cells() for side in sides))
    return [cell for turn in turns for cell in turn if cell]


_GROUPS = [*([c.ours, *c.theirs] for c in AGAINST_PIP + AGAINST_JULIA), *BY_THREADS]
_PEERS = [cell for sides in _GROUPS for cell in _in_turns(sides)]

PLANS = {
    "peers": Plan("tmkit's speed beside the fastest peers'", _PEERS, _PEERS, True),
    "accuracy": Plan(
        "tmkit's scores at the published length",
        _in_turns(ACCURACY),
        [series.cell for series in ACCURACY],
        True,
    ),
    "full": Plan(
        "every library in each mode on every benchmark, at full length",
        _in_turns(FULL),
        [series.cell for series in FULL],
        False,
    ),
}
