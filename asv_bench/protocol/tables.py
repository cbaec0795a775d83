"""The rows of each table, from records. What has not been run has no row."""

from collections.abc import Iterable
from itertools import takewhile
from statistics import mean, median, stdev
from typing import NamedTuple

from . import markdown, published
from .cells import Cell
from .libraries import GREEN
from .markdown import Row
from .plans import BENCHMARKS, Comparison, Series
from .records import Record, Records

TIMES = {"Training": "train_s", "Prediction": "predict_s", "One row": "one_row_s"}
_BUDGET = "Epochs × rows / test rows"


class Side(NamedTuple):
    cell: Cell
    runs: list[Record]

    def seconds(self, what: str) -> float:
        return float(median(record[TIMES[what]] for record in self.runs))

    def score(self) -> str:
        """The mean, with the standard deviation if there are several runs."""
        metric = self.cell.work.metric
        scores = [record["scores"][metric] for record in self.runs]
        text = markdown.score(metric, mean(scores))
        if len(scores) == 1:
            return text
        return f"{text} ± {markdown.score(metric, stdev(scores)).split()[-1].rstrip('%')}"

    def budget(self) -> str:
        return "{:,} × {:,} / {:,}".format(self.cell.epochs, *self.runs[0]["rows"])


class Contest(NamedTuple):
    """One time of tmkit's, and the peer that is fastest at it."""

    what: str
    ours: Side
    theirs: Side

    @property
    def ratio(self) -> float:
        return self.theirs.seconds(self.what) / self.ours.seconds(self.what)


def title(cell: Cell) -> str:
    return f"{BENCHMARKS[cell.bench].title} ({cell.bench})"


def contests(comparison: Comparison, records: Records) -> list[Contest]:
    """None until every side has been timed, since the peer that is missing may be the fastest."""
    sides = _timed([comparison.ours, *comparison.theirs], records)
    if not sides:
        return []
    ours, *others = sides
    return [
        Contest(what, ours, min(others, key=lambda side: side.seconds(what)))
        for what in TIMES
        if what != "One row" or comparison.one_row
    ]


def against_peers(comparisons: Iterable[Comparison], records: Records) -> list[Row]:
    rows = []
    for comparison in comparisons:
        scored = set()  # a side's score is shown once
        for number, contest in enumerate(contests(comparison, records)):
            what, ours, theirs = contest
            rows.append(
                {
                    "Work": "" if number else title(ours.cell),
                    _BUDGET: "" if number else ours.budget(),
                    "Timed": what,
                    "tmkit": markdown.seconds(ours.seconds(what)),
                    "Peer": theirs.cell.library,
                    "Its time": markdown.seconds(theirs.seconds(what)),
                    "Ratio": markdown.ratio(contest.ratio),
                    "tmkit's score": "" if number else ours.score(),
                    "Its score": "" if theirs.cell in scored else theirs.score(),
                }
            )
            scored.add(theirs.cell)
    return rows


def by_threads(pairs: Iterable[tuple[Series, Series]], records: Records) -> list[Row]:
    rows = []
    for one, two in filter(None, (_timed(pair, records) for pair in pairs)):
        same = [run["model"] for run in one.runs] == [run["model"] for run in two.runs]
        rows.append(
            {
                "Work": title(one.cell),
                _BUDGET: one.budget(),
                "Training": markdown.seconds(one.seconds("Training")),
                "On two threads": markdown.seconds(two.seconds("Training")),
                "Ratio": markdown.ratio(one.seconds("Training") / two.seconds("Training")),
                "Same model": "Yes" if same else "**No**",
                "Prediction": markdown.seconds(one.seconds("Prediction")),
                "Score": one.score(),
            }
        )
    return rows


def accuracy(series: Iterable[Series], records: Records) -> list[Row]:
    return [
        {
            "Work": title(side.cell),
            "Epochs": f"{side.cell.epochs:,}",
            "Runs": str(len(side.runs)),
            "tmkit": side.score(),
            "Published": _published(side.cell),
        }
        for side in _begun(series, records)
    ]


def every_figure(series: Iterable[Series], records: Records) -> list[Row]:
    """The score is over the runs, and the rest is the first run's."""
    rows = []
    for side in _begun(series, records):
        cell, first = side.cell, side.runs[0]
        others = (item for item in first["scores"].items() if item[0] != cell.work.metric)
        times = {what: first.get(key) for what, key in TIMES.items() if first["exclusive"]}
        peak = first["gpu"]["peak_mb"] if "gpu" in first else first.get("peak_host_mb")
        rows.append(
            {
                "Work": title(cell),
                _BUDGET: side.budget(),
                "Library": _label(cell),
                "Runs": str(len(side.runs)),
                "Score": side.score(),
                "Published": _published(cell),
                "Precision, recall, F1, or MAE": ", ".join(markdown.score(*it) for it in others),
                **{what: markdown.seconds(times.get(what)) for what in TIMES},
                "Peak memory": markdown.size(peak and peak * 1e6),
                "Model": markdown.size(first.get("state_bytes")),
            }
        )
    return rows


def _side(series: Series, records: Records) -> Side:
    """Up to the first seed that has no record, so that no seed can be picked."""
    runs = [record for record in takewhile(bool, map(records.get, series.cells())) if record]
    return Side(records.changes.applied(series.cell), runs)


def _begun(series: Iterable[Series], records: Records) -> list[Side]:
    return [side for each in series if (side := _side(each, records)).runs]


def _timed(series: Iterable[Series], records: Records) -> list[Side]:
    """All or none. Times count only from a cell that had the computer to itself."""
    sides = [(_side(each, records), each.runs) for each in series]
    whole = all(sum(run["exclusive"] for run in side.runs) == runs for side, runs in sides)
    return [side for side, _ in sides] if whole else []


def _published(cell: Cell) -> str:
    scores = published.SCORES.get(cell.bench)
    return markdown.score_range(cell.work.metric, *scores) if scores else ""


def _label(cell: Cell) -> str:
    notes = {
        cell.mode: cell.mode != "seq",
        f"{cell.threads} threads": cell.threads > 1,
        "GPU": cell.gpu,
        # The protocol gives it one pool for all classes' clauses, which is another model.
        "shared pool": cell.library == GREEN and cell.work.model == "class-owned",
    }
    return ", ".join([cell.library, *(note for note, holds in notes.items() if holds)])
