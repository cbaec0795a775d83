"""Images beside their true and predicted label maps."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from tmkit import ConfigError
from tmkit.abi.windows import Window
from tmkit.analysis.subject import Outcomes, Subject, dense
from tmkit.base.arguments import require_whole
from tmkit.plot._style import AGAINST, AS_TEXT, BLANK, FOR, colour_key, new_figure, wrapped
from tmkit.plugin import Array

_MOST_MASKS = 6
_WIDTH = 2.1  # of a panel, in inches

Panel = tuple[str, Array, dict[str, Any]]  # a title, a picture of each image, and how to show them


def segmentation(
    model: Any, X: Any, y: Any = None, *, top: int = 4, figure: Figure | None = None
) -> Figure:
    """The first `top` images with their predicted maps and, given `y`, the truth and the errors.

    Of multi-label masks it shows the first six labels.
    """
    require_whole(top, "top")
    subject = Subject(model)
    if not (window := subject.map_window):
        raise ConfigError("Maps need a segmentation input on 2-D images.")
    x = subject.encode(X[:top])
    outcomes = subject.outcomes(x, None if y is None else y[:top])
    grid, n_images = window.grid, x.shape[0]
    predicted = subject.unfolded(subject.clause_model.predict(x)).astype(np.float64)
    true = None if y is None else _with_voids(outcomes)
    draw = {"multi_class": _classes, "multi_label": _masks, "regression": _values}[subject.task]
    maps, key = draw(subject, predicted, true)
    is_filtered = any(plane.part for plane in subject.clause_model.meanings)
    images = as_given(subject, X[:top]) if is_filtered else None
    if images is None:
        images = _brightness(subject, window, x)
    panels = [("input", images, {"cmap": "gray", "vmin": 0, "vmax": 1})]
    panels += [(title, values.reshape(n_images, *grid), how) for title, values, how in maps]

    key_columns = max(2, int(_WIDTH * len(panels) / 1.5))
    height = n_images * _WIDTH * min(max(grid[0] / grid[1], 0.2), 2) + 0.5
    height += 0.22 * -(-len(key) // key_columns)
    figure = new_figure(figure, _WIDTH * len(panels), height)
    axes = figure.subplots(n_images, len(panels), squeeze=False)
    for column, (title, pictures, how) in zip(axes.T, panels, strict=True):
        column[0].set_title(wrapped(title, 24, 2), fontsize=10, **AS_TEXT)
        for ax, picture in zip(column, pictures, strict=True):
            image = ax.imshow(picture, interpolation="none", **how)
            ax.set(xticks=[], yticks=[])
        if subject.task == "regression" and title != "input":
            figure.colorbar(image, ax=column, location="bottom", aspect=12, shrink=0.9, pad=0.02)
    if key:
        colour_key(figure, [colour for colour, _ in key], [name for _, name in key], key_columns)
    return figure


def _with_voids(outcomes: Outcomes) -> Array:
    true = np.full((len(outcomes.counted), *outcomes.true.shape[1:]), np.nan)
    true[outcomes.counted] = outcomes.true
    return true


def as_given(subject: Subject, X: Any) -> Array | None:
    """The images from 0 to 1, grey or with their colours last. None without an encoder."""
    if not hasattr(subject.encoder, "planes_"):
        return None
    state, images = subject.encoder._fitted(), subject.encoder._images(X).astype(np.float64)
    black, white = getattr(state, "black", state.low), getattr(state, "white", state.high)
    images = ((images - black) / (white - black or 1)).clip(0, 1)
    return np.asarray(np.moveaxis(images, 1, 3) if images.shape[1] == 3 else images.mean(axis=1))


def _brightness(subject: Subject, window: Window, x: Any) -> Array:
    """The share of a pixel's bits that are set, which undoes a thermometer: what the model sees."""
    bits = dense(x).reshape(-1, window.channels, *window.shape)
    colours = {plane.column for plane in subject.clause_model.meanings}
    if len(colours) == 3:
        planes = bits.reshape(len(bits), 3, -1, *window.shape)
        return np.asarray(np.moveaxis(planes.mean(axis=2), 1, -1))
    return np.asarray(bits.mean(axis=1))


def _in_colours(colours: Any) -> dict[str, Any]:
    """For the values 0, 1, 2 and so on. A pixel without a label is white."""
    colormap = ListedColormap(colours).with_extremes(bad="white", under="white")
    return {"cmap": colormap, "vmin": -0.5, "vmax": len(colours) - 0.5}


def _classes(subject: Subject, predicted: Array, true: Array | None) -> tuple[list[Panel], Any]:
    count = len(subject.labels)
    if count <= 20:
        strong_then_pale = matplotlib.colormaps["tab20"](np.r_[0:20:2, 1:20:2])
        colours = strong_then_pale[:count]
    else:
        colours = matplotlib.colormaps["turbo"](np.linspace(0, 1, count))
    panels = [("predicted", predicted, _in_colours(colours))]
    present = np.isin(np.arange(count), predicted if true is None else [predicted, true])
    key = [(colours[k], subject.labels[k]) for k in np.flatnonzero(present)]
    if true is None:
        return panels, key
    wrong = np.where(np.isnan(true), np.nan, true != predicted)
    errors = "errors, in black", wrong, _in_colours([BLANK, "black"])
    key += [("white", "no label")] * bool((~(true >= 0)).any())
    return [("true", true, _in_colours(colours)), *panels, errors], key


def _masks(subject: Subject, predicted: Array, true: Array | None) -> tuple[list[Panel], Any]:
    key = [(BLANK, "off"), (FOR, "predicted")]
    if true is not None:
        key = [(BLANK, "off"), (AGAINST, "wrongly on"), ("black", "missed"), (FOR, "rightly on")]
        predicted = predicted + 2 * true
    how = _in_colours([colour for colour, _ in key])
    labels = subject.labels[:_MOST_MASKS]
    return [(str(label), predicted[:, k], how) for k, label in enumerate(labels)], key


def _values(subject: Subject, predicted: Array, true: Array | None) -> tuple[list[Panel], Any]:
    low, high = subject.readout.ranges[0]
    how = {"cmap": "viridis", "vmin": low, "vmax": high}
    if true is None:
        return [("predicted", predicted, how)], []
    reach = np.nanmax(np.abs(predicted - true)) or high - low
    errors = "error", predicted - true, {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
    return [("true", true, how), ("predicted", predicted, how), errors], []
