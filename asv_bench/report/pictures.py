"""The page's pictures. Each has its own white background, so that it suits a dark page too."""

import io
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

from ..protocol import plans, tables
from ..protocol.records import Records
from ..protocol.tables import Contest
from ..studies.records import Record
from .published import PUBLISHED
from .scores import IMAGE_DATA, IMAGE_MODELS, tested

_INK, _COLOURS = "#57606a", {"default": "#d1700f", "recipe": "#2f81f7"}
# A few of the table's rows. They include the smallest ratios of training and of prediction.
LEAD = {
    "B1": "Noisy XOR",
    "B3": "Breast cancer table",
    "B10": "California house prices",
    "B9": "IMDb reviews",
    "B5": "MNIST digits",
    "B7": "MNIST, convolution",
    "Fuzzy-20": "MNIST, fuzzy machine",
    "Fuzzy-IMDb": "IMDb, fuzzy machine",
}


class Picture(NamedTuple):
    description: str  # its figures in words. The file holds it, and so shows whether it is stale
    pixels: tuple[int, int]
    draw: Callable[[Any], None]

    def svg(self) -> str:
        import matplotlib
        from matplotlib.figure import Figure

        with matplotlib.rc_context(
            {"svg.fonttype": "none", "svg.hashsalt": "tmkit", "font.size": 9}
        ):
            figure = Figure([side / 96 for side in self.pixels], layout="constrained")
            self.draw(figure)
            metadata = {"Date": None, "Description": self.description}
            figure.savefig(svg := io.StringIO(), format="svg", facecolor="white", metadata=metadata)
        return svg.getvalue()


def lead(records: Records) -> Picture:
    by_bench = {each.cell.bench: each for each in plans.AGAINST_PIP + plans.AGAINST_JULIA}
    bars = {
        title: found[:2]
        for bench, title in LEAD.items()
        if (found := tables.contests(by_bench[bench], records))
    }
    description = "; ".join(
        f"{title}, {each.what.lower()}: {_times(each)} {each.theirs.cell.library}"
        for title, found in bars.items()
        for each in found
    )
    return Picture(description, (750, 330), partial(_draw_lead, bars))


def _times(contest: Contest) -> str:
    return f"{contest.ratio:,.{int(contest.ratio < 10)}f}×"


def _draw_lead(bars: dict[str, list[Contest]], figure: Any) -> None:
    title = "How many times faster tmkit is than the fastest other Tsetlin library tried"
    figure.suptitle(title, fontsize=11.5, fontweight="bold")
    note = "One CPU thread; the same data and settings; short runs. The scale is logarithmic."
    figure.supxlabel(note, fontsize=8.5, color=_INK)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    ratios = [each.ratio for found in bars.values() for each in found]
    for axes, contests in zip(panels, zip(*bars.values(), strict=True), strict=True):
        for place, each in enumerate(contests):
            axes.barh(place, each.ratio - 1, 0.66, left=1, color="#2f81f7")  # a loss points left
            beside = {"xytext": (3, 0), "textcoords": "offset points", "va": "center"}
            label = axes.annotate(
                _times(each), (max(each.ratio, 1), place), weight="bold", **beside
            )
            peer = f"vs {each.theirs.cell.library}"
            axes.annotate(peer, (1, 0.5), xycoords=label, color=_INK, fontsize=8, **beside)
        axes.set_title(contests[0].what, loc="left", fontsize=10)
        axes.set(xscale="log", xlim=(min(1, min(ratios)), 2000 * max(ratios)))  # room for the names
        axes.set_yticks(range(len(bars)), list(bars))
        axes.set_ylim(len(bars) - 0.45, -0.55)
        axes.set_xticks([1, 10, 100, 1000], ["1×", "10×", "100×", "1,000×"], color=_INK, size=8)
        axes.tick_params(which="minor", bottom=False, labelbottom=False)
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "bottom"]].set_visible(False)


def images(record: Record) -> Picture:
    description = "; ".join(
        f"{title}, {run['model']}: {run['accuracy']:.2%} in {run['seconds']} s"
        for data, title in IMAGE_DATA.items()
        for run in tested(record, data)
    )
    return Picture(description, (820, 720), partial(_draw_images, record))


def _draw_images(record: Record, figure: Any) -> None:
    for axes, (data, title) in zip(figure.subplots(2, 2).flat, IMAGE_DATA.items(), strict=True):
        _panel(axes, data, tested(record, data))
        axes.set(title=title, xlabel="Seconds to fit", ylabel="Test accuracy, %")
    caption = (
        "tmkit on two threads. A line follows a composite from member to member, and a ring is "
        "the same fit without the refit.\nDashes are published results that give no time. They "
        "are on the original CIFAR-10 and MNIST."
    )
    figure.supxlabel(caption, fontsize="medium")


def _panel(axes: Any, data: str, records: list[Record]) -> None:
    times = [10.0, 1000.0]
    for record in records:
        colour, end = _COLOURS[record["model"]], record["seconds"]
        steps = [(m["team_seconds"], 100 * m["team_accuracy"]) for m in record.get("members", ())]
        seconds, scores = zip(*steps[:-1], (end, 100 * record["accuracy"]), strict=True)
        axes.plot(seconds, scores, "o-", color=colour, label=IMAGE_MODELS[record["model"]])
        if record["refitted"] and (plain := record["accuracy_without_refit"]) is not None:
            axes.plot(end, 100 * plain, "o", color=colour, fillstyle="none")
        times += [max(0.1, each) for each in seconds]
    for (accuracy, credit, took), dashes in zip(PUBLISHED[data], cycle(("--", "-.", ":"))):
        look = {"color": _INK, "label": f"{100 * accuracy:g}%: {credit}"}
        if took is None:
            axes.axhline(100 * accuracy, linestyle=dashes, linewidth=1, **look)
        else:
            axes.plot(took, 100 * accuracy, "s", **look)
    axes.set(xscale="log", xlim=(min(times) / 2, 2 * max(times)))
    axes.margins(y=0.12)
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(0, -0.2), fontsize="small")
