"""Learning curves, and bar charts of importance and of an explanation."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tmkit import ConfigError, DataError
from tmkit.analysis.composites import CompositeExplanation
from tmkit.analysis.explain import Explanation
from tmkit.analysis.importance import importance as measure_importance
from tmkit.analysis.phrases import amount
from tmkit.base.arguments import require_whole
from tmkit.base.wording import counted
from tmkit.plot._style import (
    AGAINST,
    AS_TEXT,
    FOR,
    NEUTRAL,
    figure_of,
    new_axes,
    wrapped,
    wrapped_rule,
)

_SCORE_NAMES = {"rmse": "RMSE", "mae": "MAE", "scaled_rmse": "scaled RMSE", "mean_iou": "mean IoU"}


def scores_in(history: Any) -> dict[str, list[tuple[int, float]]]:
    """The (epoch, value) points of each score, be it the machine's or one that a callback added."""
    if not isinstance(history, Sequence) or not all(
        isinstance(record, Mapping) and "epoch" in record for record in history
    ):
        raise ConfigError(
            "A history is the list that Machine.fit returns, or an estimator's history_, not a "
            f"{type(history).__name__}."
        )
    curves: dict[str, list[tuple[int, float]]] = {}
    for record in history:
        for name, value in record.items():
            if name not in ("epoch", "seconds") and isinstance(value, numbers.Real):
                curves.setdefault(name, []).append((record["epoch"], float(value)))
    return curves


def learning_curves(history: Any, *, ax: Axes | None = None) -> Figure:
    """Each score against the epoch. `history` is what `Machine.fit` returned, or an estimator."""
    curves = scores_in(getattr(history, "history_", history))
    if not curves:
        raise DataError("The history has no scores to draw. Fit with validation=(X, y).")
    ax = new_axes(ax, 6.4, 3.6)
    names = [wrapped(_score_name(name), 40, 2) for name in curves]
    lines = []
    for points in curves.values():
        marker = "o" if len(points) <= 40 else ""
        lines += ax.plot(*zip(*points, strict=True), marker=marker, markersize=3)
    if len(curves) == 1:
        ax.set_ylabel(names[0], **AS_TEXT)
    else:
        for text in ax.legend(lines, names, frameon=False).get_texts():
            text.set(**AS_TEXT)
    ax.set_xlabel("epoch")
    ax.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.grid(axis="y", alpha=0.3)
    return figure_of(ax)


def _score_name(key: str) -> str:
    name = key.removeprefix("val_")
    return "validation " * (name != key) + _SCORE_NAMES.get(name, name.replace("_", " ").strip())


def importance(model: Any, *, top: int = 15, ax: Axes | None = None) -> Figure:
    """The `top` columns of a model, or of a Series from `tmkit.interpret.importance`."""
    require_whole(top, "top")
    shares = model if isinstance(model, pd.Series) else measure_importance(model)
    if shares.any():  # columns that were left out would only take room
        shares = shares[shares != 0]
    shown = shares.sort_values(ascending=False, kind="stable").iloc[:top]
    names = [wrapped(name, 36, 2) for name in shown.index]
    ax = _bars(ax, 6.4, names, shown.tolist(), [FOR] * len(shown), "{:.1%}".format)
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.set_xlim(left=0)
    rest = len(shares) - len(shown)
    others = f" ({counted(rest, 'other')}: {shares.sum() - shown.sum():.1%})" * (rest > 0)
    ax.set_xlabel(f"share of importance{others}")
    return figure_of(ax)


def explanation(explanation: Explanation, *, top: int = 10, ax: Axes | None = None) -> Figure:
    """A bar for each of the `top` reasons, one for all the others, and one for their sum."""
    if isinstance(explanation, CompositeExplanation):
        raise ConfigError(
            "This draws one model's reasons. Of a composite's explanation, pass a member's, as "
            "members[0].explanation."
        )
    if not isinstance(explanation, Explanation):
        raise ConfigError(
            f"This draws the result of tmkit.interpret.explain, not a {type(explanation).__name__}."
        )
    reasons = explanation.top(top)
    names = [wrapped_rule(reason.text, 60, 3) for reason in reasons] + ["in all"]
    votes = [reason.votes for reason in reasons]
    colours = [FOR if count > 0 else AGAINST for count in votes] + [NEUTRAL]
    worth, heading = explanation.vote_value, explanation.heading
    if explanation.base is not None:
        heading = f"added to {amount(explanation.base, 6)}"
    values = np.multiply([*votes, explanation.total], worth or 1).tolist()
    ax = _bars(ax, 9.0, names, values, colours, lambda value: amount(value, sign="+"))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=not worth))
    ax.axvline(0, color=NEUTRAL, linewidth=0.8)
    ax.set_xlabel(wrapped(heading, 50, 2), **AS_TEXT)
    ax.set_title(wrapped(explanation.summary, 90, 2), fontsize=10, loc="right", **AS_TEXT)
    return figure_of(ax)


def _bars(
    ax: Axes | None,
    width: float,
    names: list[str],
    values: Sequence[float],
    colours: list[str],
    written: Callable[[float], str],
) -> Axes:
    """Horizontal, from the top down, each with the room that the lines of its name need."""
    room = np.array([0.8 + 0.55 * name.count("\n") for name in names]) + 0.2
    places = room.cumsum() - room / 2
    ax = new_axes(ax, width, 1.1 + 0.29 * room.sum())
    bars = ax.barh(places, values, height=0.7, color=colours)
    ax.bar_label(bars, list(map(written, values)), padding=3, fontsize=9)
    ax.set_yticks(places, names, fontsize=9, **AS_TEXT)
    ax.set_ylim(room.sum() or 1, 0)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.margins(x=0.16)
    return ax
