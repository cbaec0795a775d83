"""What is measured: named sets of cells, with their budgets and targets."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from . import published, sparse_paper
from .cells import MODES, Cell
from .checks import Check, Memory, Ratio, Reproduction, Score
from .libraries import PEERS, is_stand_in
from .timings import later_prediction, prediction, single_row, training

PYTM, PARALLEL, TMU, GREEN, TORCH = PEERS
SWEEP = ["B6-10", "B6-100", "B6-500", "B6-1000", "B6", "B6-5000"]
SPARSE_SETS = [f"STM-{name.upper()}" for name in sparse_paper.TABLE]


@dataclass(frozen=True)
class Plan:
    summary: str
    checks: list[Check] = field(default_factory=list)
    unchecked: list[Cell] = field(default_factory=list)  # cells that have no target

    def cells(self) -> list[Cell]:
        checked = (cell for check in self.checks for cell in check.cells())
        return list(dict.fromkeys([*checked, *self.unchecked]))

    def scored(self) -> list[Cell]:
        """The `seeds` stage: every cell that is run for its score."""
        return [cell for check in self.checks if isinstance(check, Score) for cell in check.cells()]

    def timed(self) -> list[Cell]:
        """The `timing` stage: all but the further seeds of those."""
        further = {cell for cell in self.scored() if cell.seed}
        return [cell for cell in self.cells() if cell not in further]


def _in_peer(cell: Cell, peer: str) -> Cell:
    # On MNIST a peer's prediction takes seconds, so it makes only the one that counts.
    each_epoch = cell.predict_each_epoch and cell.bench not in ("B4", "B5")
    # torchtsetlin is on B1 for its prediction, so it trains in its quickest mode.
    mode = "b100" if (cell.bench, peer) == ("B1", TORCH) else cell.mode
    return replace(cell, library=peer, mode=mode, predict_each_epoch=each_epoch)


def _against_peers(
    cell: Cell, peers: list[str], train: float, predict: float, runs: int = 3, their_runs: int = 1
) -> list[Check]:
    """Each ratio is against whichever of `peers` is faster at it."""
    against = tuple(_in_peer(cell, peer) for peer in peers)
    counts = {"runs": runs, "their_runs": their_runs}
    return [
        Ratio(f"{cell.bench}, training", cell, against, training, train, **counts),
        Ratio(f"{cell.bench}, prediction", cell, against, prediction, predict, **counts),
    ]


def _two_threads(cell: Cell, target: float, runs: int = 3) -> Check:
    name, both = f"{cell.bench}, two threads against one", replace(cell, threads=2)
    return Ratio(name, both, (cell,), training, target, runs=runs, their_runs=runs)


_B1 = Cell("B1", epochs=200)
_B2 = Cell("B2", epochs=5000, predict_each_epoch=False)
_B3 = Cell("B3", epochs=25)
_B5 = Cell("B5", epochs=5)
_B6 = Cell("B6", epochs=5)
_B7, _B8, _B9 = Cell("B7"), Cell("B8"), Cell("B9")
_YARDSTICK = (_in_peer(_B5, PYTM),)
_TO_98 = Cell("MNIST-98", epochs=6, predict_each_epoch=False)

TARGETS = Plan(
    "the speed targets, with tmkit beside the fastest peers",
    [
        # The last epoch's score of a tiny model varies by points, so both sides repeat.
        *_against_peers(_B1, [PYTM, PARALLEL, TORCH], 3, 5, runs=5, their_runs=5),
        *_against_peers(_B2, [PYTM, PARALLEL], 3, 5, runs=5, their_runs=5),
        *_against_peers(_B3, [PYTM, PARALLEL, TMU], 3, 5, runs=10, their_runs=10),
        *_against_peers(Cell("B4", epochs=5), [PYTM, PARALLEL, TMU], 25, 150),
        *_against_peers(_B5, [PYTM, PARALLEL, TMU], 25, 150),
        _two_threads(_B5, 1.8),
        Ratio(
            "98% on MNIST, against B5", _TO_98, _YARDSTICK, training, 45, runs=3, least_score=0.98
        ),
        # No pip package has this model: an epoch should take 1/250 of the yardstick's five.
        Ratio(
            "Fuzzy-200, ten epochs, against B5",
            Cell("Fuzzy-200", epochs=10),
            _YARDSTICK,
            training,
            25,
            least_score=0.975,
        ),
        *_against_peers(_B6, [GREEN], 10, 100),
        Ratio("B6, one row", _B6, (_in_peer(_B6, GREEN),), single_row, 3, runs=3),
        _two_threads(Cell("B6-5000", epochs=5), 1.5, runs=1),
        *_against_peers(_B7, [TMU], 80, 200),
        _two_threads(_B7, 1.8),
        *_against_peers(_B8, [TMU], 80, 200),
        *_against_peers(_B9, [PYTM], 25, 150, runs=1),
        _two_threads(_B9, 1.5, runs=1),
        *_against_peers(Cell("B10", epochs=5), [PYTM, PARALLEL], 10, 100, runs=5, their_runs=5),
        *_against_peers(Cell("SUBJ", epochs=5), [GREEN], 30, 30),
    ],
)


class Budget(NamedTuple):
    """Rows for one epoch, and rows to predict."""

    train: int
    test: int


# The second budget is for torchtsetlin and for stand-ins, which are far slower on large models.
_WHOLE = Budget(20_000, 10_000)
_BUDGETS: dict[str, tuple[Budget, Budget]] = {
    "B1": (_WHOLE, _WHOLE),
    "B2": (_WHOLE, Budget(800, 10_000)),
    "B3": (_WHOLE, _WHOLE),
    **dict.fromkeys(["B4", "B5"], (Budget(1500, 1000), Budget(64, 500))),
    **dict.fromkeys(SWEEP, (Budget(600, 2000), Budget(192, 2000))),
    **dict.fromkeys(["B7", "B8"], (Budget(600, 50), Budget(32, 16))),
    "B9": (Budget(64, 500), Budget(32, 100)),
    "B10": (_WHOLE, Budget(800, 10_000)),
    **dict.fromkeys(["SUBJ", *SPARSE_SETS], (Budget(300, 300), Budget(300, 300))),
}
_SMALL = ("B1", "B2", "B3", "B10")  # the protocol runs torchtsetlin sequentially on these alone
_THREADED = ("B5", "B6", "B7")


def _matrix(torch_modes: tuple[str, ...]) -> Iterator[Cell]:
    """Each peer's cells, after tmkit's in every mode on the same budget.

    `torch_modes` are torchtsetlin's on the large models, where a cell takes half a minute.
    """
    for bench, (usual, small) in _BUDGETS.items():
        modes = dict.fromkeys(PEERS, ("seq",)) | {TORCH: MODES if bench in _SMALL else torch_modes}
        if bench in SWEEP and bench != "B6":
            del modes[TORCH]
        for budget in dict.fromkeys([usual, small]):
            base = Cell(bench, train_rows=budget.train, test_rows=budget.test)
            cells = (replace(base, library=peer, mode=m) for peer in modes for m in modes[peer])
            peers = [cell for cell in cells if budget == (small if _is_slow(cell) else usual)]
            if peers:
                yield from (replace(base, mode=mode) for mode in MODES)
                yield from peers
            if budget == usual and bench in _THREADED:
                threaded = ("tmkit", GREEN if bench == "B6" else PARALLEL)
                yield from (replace(base, library=library, threads=2) for library in threaded)


def _is_slow(cell: Cell) -> bool:
    return cell.library == TORCH or is_stand_in(cell)


SURVEY = Plan(
    "every library on every benchmark, for one short epoch", unchecked=list(_matrix(("batch",)))
)

SMOKE = Plan(
    "every library in each of its modes on a few rows, to see that it runs",
    unchecked=[
        replace(cell, train_rows=max(32, min(cell.train_rows or 0, 5000) // 4))
        for cell in _matrix(("batch", "b100"))
    ],
)


def _full(bench: str, epochs: int, runs: int, target: float | None = None) -> Check:
    cell = Cell(bench, epochs=epochs)
    return Score(bench, cell, target, published.SCORES.get(bench), MODES, runs=runs)


FULL = Plan(
    "tmkit at the published length on every benchmark, in three modes",
    [
        _full("B1", 200, 5, 0.99),
        _full("B2", 5000, 5, 0.985),
        _full("B3", 25, 100, 0.97),
        _full("B4", 250, 5),
        _full("B5", 100, 5, 0.98),
        *(_full(bench, 5, 3) for bench in SWEEP),
        _full("B7", 30, 5, 0.989),
        _full("B8", 30, 5, 0.89),
        _full("B9", 30, 5),
        _full("B10", 30, 25, 0.63),
        *(_full(bench, 100, 1) for bench in SPARSE_SETS),
    ],
)

_CAMVID = Cell("CamVid-sample")

EXTRAS = Plan(
    "models outside the protocol, instruction sets and memory",
    [
        *(
            Ratio(f"B5, {what}, {simd}", replace(_B5, simd=simd), (_B5,), timing, target)
            for simd, target in (("avx2", 0.5), ("baseline", None))
            for what, timing in (("training", training), ("later predictions", later_prediction))
        ),
        Memory("B5, memory", _B5, limit_mb=250),
        Memory("B7, memory", _B7, limit_mb=300),
        # On either side, mean IoU has a standard deviation of about 0.01 between seeds.
        *_against_peers(_CAMVID, [TORCH], 50, 50, their_runs=3),
        Score("B5", _B5, 0.963),
        Score("B7", _B7, 0.975),
        Score("ItalyPowerDemand", Cell("ItalyPowerDemand", epochs=50), 0.93, runs=5),
        Score("CamVid", Cell("CamVid", epochs=3, predict_each_epoch=False), 0.25),
        Score("Fuzzy-200", Cell("Fuzzy-200", epochs=15), 0.98, runs=5),
        Score("Fuzzy-20", Cell("Fuzzy-20", epochs=15), 0.97, runs=5),
    ],
)


def _as_compared(cell: Cell, runs: int) -> Check:
    scores = published.SCORES[cell.bench]
    return Reproduction(cell.bench, cell, scores, "torchtsetlin's comparison", runs=runs)


REPRODUCE = Plan(
    "each library on a published configuration, against its published score",
    [
        _as_compared(_B3, runs=10),
        Reproduction("B3", replace(_B3, library=PYTM), (0.9754,) * 2, "Its README", runs=10),
        Reproduction("B1", replace(_B1, library=PARALLEL), (1.0,) * 2, "Its README", runs=5),
        _as_compared(replace(_B3, library=TMU), runs=5),
        Reproduction(
            "MNIST, 6,154 clauses, the first epoch on 35,000 rows",
            Cell("green-MNIST", GREEN, train_rows=35_000),
            (0.9394,) * 2,
            "Its MNIST notebook",
        ),
        _as_compared(replace(_B1, library=TORCH, mode="batch"), runs=2),
    ],
)

PLANS = {
    "smoke": SMOKE,
    "reproduce": REPRODUCE,
    "survey": SURVEY,
    "targets": TARGETS,
    "full": FULL,
    "extras": EXTRAS,
}
