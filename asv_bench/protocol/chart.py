"""The ratios of the `peers` plan as bars, in an SVG that suits a light page and a dark one."""

import io

from . import markdown, plans, tables
from .records import Records

# Each has a contrast of more than 3 with both white and GitHub's dark background.
_INK, _BLUE, _ORANGE = "#7a828c", "#2f81f7", "#d1700f"
_GROUPS = [
    ("Against the fastest pip package", _BLUE, plans.AGAINST_PIP),
    ("Against Tsetlin.jl", _ORANGE, plans.AGAINST_JULIA),
]
_PANELS = ("Training", "Prediction")


def draw(records: Records) -> str | None:
    """None if no ratio has been measured."""
    bars = [
        (plans.BENCHMARKS[each.cell.bench].title, colour, {c.what: c.ratio for c in contests})
        for _, colour, comparisons in _GROUPS
        for each in comparisons
        if (contests := tables.contests(each, records))
    ]
    if not bars:
        return None
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    values = [ratios[what] for *_, ratios in bars for what in _PANELS]
    inked = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")
    style = dict.fromkeys(inked, _INK) | {"svg.fonttype": "none", "svg.hashsalt": "tmkit"}
    with matplotlib.rc_context(style):
        figure = Figure((9, 1.5 + 0.3 * len(bars)), layout="constrained")
        panels = figure.subplots(1, len(_PANELS), sharex=True, sharey=True)
        for axes, what in zip(panels, _PANELS, strict=True):
            for place, (_, colour, ratios) in enumerate(bars):
                value = ratios[what]
                axes.barh(place, value - 1, 0.65, left=1, color=colour)  # a loss points left
                axes.text(1.15 * max(value, 1), place, f"{markdown.digits(value)}×", va="center")
            axes.set(title=what, xscale="log", xlim=(min(1, min(values) / 1.5), 4 * max(values)))
            axes.set_yticks(range(len(bars)), [title for title, *_ in bars])
            axes.set_ylim(len(bars) - 0.4, -0.6)
            axes.xaxis.set_major_formatter("{x:,g}×")
            axes.tick_params(which="minor", bottom=False, labelbottom=False)
            axes.spines[["top", "right"]].set_visible(False)
        figure.legend(
            handles=[Patch(color=colour, label=label) for label, colour, _ in _GROUPS],
            title="tmkit's speed on one thread",
            loc="outside lower center",
            ncols=len(_GROUPS),
            frameon=False,
        )
        figure.savefig(
            svg := io.StringIO(), format="svg", transparent=True, metadata={"Date": None}
        )
    return svg.getvalue()
