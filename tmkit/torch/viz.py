"""torchtsetlin's plots. Each returns its axes, or its figure if it has several."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tmkit import ConfigError, plot  # first, as it says which extra to install

# isort: split

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from sklearn.metrics import ConfusionMatrixDisplay

from tmkit.plot._patches import _mosaic
from tmkit.plot._style import AGAINST, AS_TEXT, FOR, NEUTRAL, colour_key, new_axes, new_figure
from tmkit.plugin import as_array
from tmkit.torch._clauses import Names, counted_names
from tmkit.torch._left_out import refusing

__all__ = [
    "plot_clause_memory",
    "plot_confusion_matrix",
    "plot_conv_clause",
    "plot_conv_clauses",
    "plot_feature_importance",
    "plot_history",
    "plot_literal_frequency",
    "plot_segmentation",
    "plot_trustworthiness",
    "plot_vote_map",
    "plot_votes",
]

__getattr__ = refusing(
    __name__,
    {
        "plot_ta_states": "pyplot.imshow(model.ta_state)",
        "plot_clause_weights": "pyplot.plot(model.weights)",
        "segmentation_palette": "matplotlib.colormaps['tab10']",
    },
)


def _axes(ax: Axes | None) -> Axes:
    return new_axes(ax, 6.4, 4.0)


def plot_history(history: Any, metrics: Sequence[str] | None = None, ax: Any = None) -> Axes:
    """Some logged entries by epoch: by default the scores."""
    keys = history.keys()
    names = metrics or [key for key in keys if key.startswith(("batch_", "train_", "val_"))]
    rows = zip(*(history[name] for name in names), strict=True)
    records = [dict(zip(names, row, strict=True), epoch=at) for at, row in enumerate(rows, 1)]
    plot.learning_curves(records, ax=(axes := _axes(ax)))
    return axes


def plot_feature_importance(
    importance: Any,
    names: Names = None,
    top_k: int = 20,
    ax: Any = None,
    title: str = "feature importance",
) -> Axes:
    """The largest entries, as shares of their sum."""
    values = as_array(importance, "importance").ravel()
    index = counted_names(range(len(values)) if names is None else names, len(values), "names")
    figure = plot.importance(pd.Series(values / (values.sum() or 1), index), top=top_k, ax=ax)
    axes: Axes = ax or figure.axes[0]
    axes.set_title(title, **AS_TEXT)
    return axes


def plot_literal_frequency(
    model: Any, feature_names: Names = None, top_k: int = 30, ax: Any = None
) -> Axes:
    """The literals that most clauses include."""
    counts, names = model.literal_frequency(), model.literal_names(feature_names)
    return plot_feature_importance(counts, names, top_k, ax, "included literals")


def plot_confusion_matrix(
    cm: Any, class_names: Names = None, normalize: bool = False, ax: Any = None, cmap: str = "Blues"
) -> Axes:
    """Counts, or with `normalize` each true class's shares."""
    cells, axes = as_array(cm, "cm"), _axes(ax)
    cells = cells / cells.sum(axis=1, keepdims=True).clip(min=1) if normalize else cells
    ConfusionMatrixDisplay(cells, display_labels=class_names).plot(ax=axes, cmap=cmap)
    for label in *axes.get_xticklabels(), *axes.get_yticklabels():
        label.set(**AS_TEXT)
    return axes


def plot_clause_memory(
    model: Any, clause: int, feature_names: Names = None, ax: Any = None
) -> Axes:
    """The state of each literal's automaton. Those above the line are included."""
    states, names = as_array(model.ta_state[clause], "ta_state"), model.literal_names(feature_names)
    if states.shape != (len(names),):
        raise ConfigError("This bank has no automaton for each literal. Use clause_expression.")
    axes, boundary = _axes(ax), getattr(model, "include_limit", None) or model.n_states
    axes.bar(range(len(states)), states, color=np.where(states >= boundary, FOR, NEUTRAL))
    axes.axhline(boundary - 0.5, color=AGAINST, linestyle="--")
    if len(names) <= 64:
        axes.set_xticks(range(len(names)), names, rotation=90, **AS_TEXT)
    axes.set(title=f"clause {clause}", ylabel="state")
    return axes


def plot_conv_clause(
    model: Any,
    clause: int,
    plane: int = 0,
    ax: Any = None,
    show_region: bool = True,
    depth: int | None = None,
) -> Axes:
    """One plane of a clause's window: black must be on, white off, and grey may be either."""
    patch, axes = as_array(model.clause_patch(clause)[plane], "The patch"), _axes(ax)
    if patch.ndim == 3:
        patch = _mosaic(patch[None]) if depth is None else patch[depth]
    axes.imshow(np.atleast_2d(patch), "gray_r", vmin=-1, vmax=1)
    region = [
        f"{axis} {low} to {high}" for axis, (low, high) in model.clause_region(clause).items()
    ]
    axes.set_title("\n".join([f"clause {clause}", *region * show_region]), fontsize=8)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
    return axes


def plot_conv_clauses(
    model: Any,
    clauses: Iterable[int],
    ncols: int = 8,
    plane: int = 0,
    figsize_per: float = 1.6,
    depth: int | None = None,
) -> Figure:
    """A grid of `plot_conv_clause`."""
    numbers = list(map(int, clauses))
    n_rows = max(1, math.ceil(len(numbers) / ncols))
    figure = new_figure(None, ncols * figsize_per, n_rows * figsize_per * 1.25)
    for place, clause in enumerate(numbers, 1):
        plot_conv_clause(
            model, clause, plane, figure.add_subplot(n_rows, ncols, place), True, depth
        )
    return figure


def plot_votes(
    votes: Any, y: Any = None, class_names: Names = None, ax: Any = None, bins: int = 30
) -> Axes:
    """A histogram of the winning votes, by right and wrong given `y`, and else by class."""
    sums, axes = as_array(votes, "votes"), _axes(ax)
    groups = sums.argmax(axis=1)
    names = list(map(str, range(sums.shape[1]) if class_names is None else class_names))
    if y is not None:
        groups, names = groups != as_array(y, "y").ravel(), ["right", "wrong"]
    axes.hist([sums.max(axis=1)[groups == k] for k in range(len(names))], bins, stacked=True)
    for text in axes.legend(axes.containers[-len(names) :], names).get_texts():
        text.set(**AS_TEXT)
    axes.set(xlabel="winning votes", ylabel="examples")
    return axes


def plot_trustworthiness(curve: Mapping[str, Any], ax: Any = None) -> Axes:
    """The result of `metrics.trustworthiness_curve`."""
    axes = _axes(ax)
    for name in "accuracy", "coverage":
        axes.plot(curve["confidence"], curve[name], marker="o", label=name)
    axes.set_xlabel("winning votes, at least")
    axes.legend()
    return axes


def plot_vote_map(
    votes: Any,
    class_index: int = 0,
    class_name: str | None = None,
    ax: Any = None,
    cmap: str = "RdBu_r",
) -> Axes:
    """One class's votes at each pixel of the first image."""
    maps, axes = as_array(votes, "votes"), _axes(ax)
    shown = (maps[0] if maps.ndim == 4 else maps)[class_index]
    axes.figure.colorbar(axes.imshow(shown, cmap, norm=CenteredNorm()), ax=axes)
    axes.set_title(f"votes for {class_name or class_index}", **AS_TEXT)
    return axes


def plot_segmentation(
    image: Any = None,
    target: Any = None,
    pred: Any = None,
    palette: Any = None,
    class_names: Names = None,
    n_classes: int | None = None,
    ignore_index: int | None = None,
    titles: Names = None,
    figsize_per: float = 3.0,
) -> Figure:
    """Whichever are given of an image, its true map and its predicted one, and then the errors."""
    given, void = {"true": target, "predicted": pred}, -1 if ignore_index is None else ignore_index
    maps = {
        name: np.ma.masked_equal(as_array(each, name).astype(np.int64), void)
        for name, each in given.items()
        if each is not None
    }
    count = n_classes or 1 + max((each.filled(0).max() for each in maps.values()), default=0)
    count = count if class_names is None else len(class_names)
    usual = colormaps["tab10" if count <= 10 else "turbo"](np.linspace(0, 1, max(count, 10)))
    colours = usual if palette is None else as_array(palette, "palette")
    panels = {}
    if image is not None:
        pixels = as_array(image, "image")
        panels["image"] = np.moveaxis(pixels, 0, -1) if pixels.ndim == 3 else pixels
    for name, each in maps.items():
        panels[name] = np.where(np.ma.getmaskarray(each)[..., None], 1.0, colours[each.filled(0)])
    if len(maps) == 2:
        panels["errors, in white"] = (maps["true"] != maps["predicted"]).filled(False)
    figure = new_figure(None, figsize_per * max(len(panels), 1), figsize_per + 0.5)
    for place, (name, picture) in enumerate(panels.items()):
        axes = figure.add_subplot(1, len(panels), place + 1, xticks=[], yticks=[])
        axes.imshow(picture, "gray", interpolation="none")
        axes.set_title(titles[place] if titles and place < len(titles) else name, **AS_TEXT)
    if class_names is not None:
        colour_key(figure, list(colours[:count]), class_names, min(count, 6))
    return figure
