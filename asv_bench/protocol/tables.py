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
_WORK, _BUDGET = "Data, model", "Epochs×rows"


class Side(NamedTuple):
    cell: Cell
    runs: list[Record]

    def seconds(self, what: str) -> float:
        return float(median(record[TIMES[what]] for record in self.runs))

    def scores(self) -> list[float]:
        return [record["scores"][self.cell.work.metric] for record in self.runs]

    def score(self) -> str:
        """The mean, with the standard deviation if there are several runs."""
        metric, scores = self.cell.work.metric, self.scores()
        text = markdown.score(metric, mean(scores))
        if len(scores) == 1:
            return text
        return f"{text} ±{markdown.score(metric, stdev(scores)).split()[-1].rstrip('%')}"

    def budget(self) -> str:
        return f"{self.cell.epochs:,}×{self.runs[0]['rows'][0]:,}"


class Contest(NamedTuple):
    """One time of tmkit's, and the peer that is fastest at it."""

    what: str
    ours: Side
    theirs: Side

    @property
    def ratio(self) -> float:
        return self.theirs.seconds(self.what) / self.ours.seconds(self.what)

    def text(self) -> str:
        ours, theirs = (markdown.seconds(s.seconds(self.what)) for s in (self.ours, self.theirs))
        return f"{markdown.ratio(self.ratio)} ({ours}; {theirs})"


def title(cell: Cell) -> str:
    return BENCHMARKS[cell.bench].title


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
    """Where two peers are named, the second is the faster at prediction. The better one scores."""
    rows = []
    for comparison in comparisons:
        if not (found := contests(comparison, records)[:2]):
            continue
        ours, metric = found[0].ours, comparison.cell.work.metric
        best = min if metric == "rmse" else max
        theirs = best(mean(side.scores()) for side in _timed(comparison.theirs, records))
        scores = markdown.score(metric, mean(ours.scores())), markdown.score(metric, theirs)
        rows.append(
            {
                _WORK: title(ours.cell),
                f"{_BUDGET}; test rows": f"{ours.budget()}; {ours.runs[0]['rows'][1]:,}",
                "Peer": ", ".join(dict.fromkeys(each.theirs.cell.library for each in found)),
                **{each.what: each.text() for each in found},
                "Scores": f"{scores[0]}; {scores[1].split()[-1]}",
            }
        )
    return rows


def one_row(comparisons: Iterable[Comparison], records: Records) -> list[str]:
    return [
        f"Predicting a single row ({title(each.ours.cell)}), beside {each.theirs.cell.library}: "
        f"{each.text()}."
        for comparison in comparisons
        for each in contests(comparison, records)[2:]
    ]


def by_threads(pairs: Iterable[tuple[Series, Series]], records: Records) -> list[Row]:
    rows = []
    for one, two in filter(None, (_timed(pair, records) for pair in pairs)):
        same = [run["model"] for run in one.runs] == [run["model"] for run in two.runs]
        rows.append(
            {
                _WORK: title(one.cell),
                _BUDGET: one.budget(),
                "One thread": markdown.seconds(one.seconds("Training")),
                "Two": markdown.seconds(two.seconds("Training")),
                "Score": markdown.score(one.cell.work.metric, mean(one.scores())),
                "Fault": "" if same else "**The models differ**",
            }
        )
    return rows


def accuracy(series: Iterable[Series], records: Records) -> list[Row]:
    return [
        {
            _WORK: title(side.cell),
            "Epochs×runs": f"{side.cell.epochs:,}×{len(side.runs)}",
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
                _WORK: title(cell),
                _BUDGET: side.budget(),
                "Test rows": f"{first['rows'][1]:,}",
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
