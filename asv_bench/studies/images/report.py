"""The records on the test sets, as a table and as a plot of accuracy against time."""

import io
import re
from itertools import cycle
from pathlib import Path
from typing import Any

from ... import BenchmarkError
from ...data.files import write_whole
from ...protocol import markdown
from .published import PUBLISHED

Record = dict[str, Any]

PLOT = "images.svg"
BLOCK = re.compile(r"(?<=<!-- images results -->\n).*?(?=\n<!-- end -->)", re.DOTALL)
_TITLES = {
    "fashion_mnist": "Fashion-MNIST",
    "cifar10": "CIFAR-10, JPEG copy",
    "mnist": "MNIST, binary copy",
    "imdb": "IMDb",
}
# Each has a contrast of more than 3 with both a white page and a dark one.
_INK, _COLOURS = "#7a828c", {"default": "#d1700f", "recipe": "#2f81f7"}
_MODELS = {"default": "No arguments", "recipe": "Recipe"}


def _shown(records: list[Record], data: str) -> list[Record]:
    tested = {r["model"]: r for r in records if (r["data"], r["scored_on"]) == (data, "test")}
    return [tested[model] for model in _MODELS if model in tested]


def _percent(accuracy: float | None) -> str:
    return "" if accuracy is None else f"{accuracy:.2%}"


def table(records: list[Record]) -> str:
    rows = []
    for data, title in _TITLES.items():
        own = [
            {
                "Model": _MODELS[record["model"]],
                "Accuracy": _percent(record["accuracy"]),
                "Without the refit": _percent(record["accuracy_without_refit"]),
                "Time": markdown.seconds(record["seconds"]),
                "Memory": markdown.size(record["peak_mb"] and record["peak_mb"] * 1e6),
            }
            for record in _shown(records, data)
        ]
        best = f"{100 * PUBLISHED[data][0].accuracy:g}%"
        rows += [{"Data": title, **row, "Published record": best} for row in own or [{}]]
    return markdown.table(rows)


def plot(records: list[Record]) -> str:
    import matplotlib
    from matplotlib.figure import Figure

    inked = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")
    style = dict.fromkeys(inked, _INK) | {"svg.fonttype": "none", "svg.hashsalt": "tmkit"}
    with matplotlib.rc_context(style):
        figure = Figure((10, 9), layout="constrained")
        for axes, (data, title) in zip(figure.subplots(2, 2).flat, _TITLES.items(), strict=True):
            _panel(axes, data, _shown(records, data))
            axes.set(title=title, xlabel="Seconds to fit", ylabel="Test accuracy, %")
        caption = (
            "tmkit on two threads. A line follows a composite from member to member, and a ring is "
            "the same fit without the refit.\nDashes are published results that give no time. They "
            "are on the original CIFAR-10 and MNIST."
        )
        figure.supxlabel(caption, fontsize="medium")
        figure.savefig(
            svg := io.StringIO(), format="svg", transparent=True, metadata={"Date": None}
        )
    return svg.getvalue()


def _panel(axes: Any, data: str, records: list[Record]) -> None:
    times = [10.0, 1000.0]
    for record in records:
        colour, end = _COLOURS[record["model"]], record["seconds"]
        steps = [(m["team_seconds"], 100 * m["team_accuracy"]) for m in record.get("members", ())]
        seconds, scores = zip(*steps[:-1], (end, 100 * record["accuracy"]), strict=True)
        axes.plot(seconds, scores, "o-", color=colour, label=_MODELS[record["model"]])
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


def pages_with_the_table(docs: Path) -> list[Path]:
    return [page for page in sorted(docs.glob("*.md")) if BLOCK.search(page.read_text("utf-8"))]


def write(records: list[Record], docs: Path) -> str:
    """Returns the table."""
    if not (pages := pages_with_the_table(docs)):
        raise BenchmarkError(f"no page in {docs} has an <!-- images results --> block")
    text = table(records)
    for page in pages:
        write_whole(page, BLOCK.sub(lambda _: text, page.read_text("utf-8")).encode())
    write_whole(docs / PLOT, plot(records).encode())
    return text
