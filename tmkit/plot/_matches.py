"""Where in an image the rules that decided it matched."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from tmkit import ConfigError
from tmkit.analysis.explain import Example, as_batch
from tmkit.analysis.features import patch_shape_of, planes_of
from tmkit.analysis.merging import Merger
from tmkit.analysis.phrases import amount, plain
from tmkit.analysis.subject import Subject, dense
from tmkit.base.arguments import require_whole
from tmkit.descriptions.bit import Places
from tmkit.plot._maps import as_given
from tmkit.plot._patches import Painter
from tmkit.plot._style import AGAINST, AS_TEXT, FOR, new_figure, wrapped
from tmkit.plugin import Array, pack_bits

_WIDTH = 1.6  # of a panel, in inches
_HEAT = LinearSegmentedColormap.from_list("votes", [AGAINST, "white", FOR])


def clause_matches(
    model: Any, image: Any, *, label: Any = None, top: int = 5, figure: Figure | None = None
) -> Figure:
    """Where on one image the votes for `label`, by default its prediction, came from.

    Beside the image and a map of all the votes are the `top` rules that gave the most, each with
    where it matched and what it looks for. The map spreads each rule's votes over the pixels where
    it matched. After a refit they are its lead over the mean of the other classes.
    """
    require_whole(top, "top")
    subject = Subject(model)
    shape = patch_shape_of(subject)
    if shape is None or len(shape) != 3 or subject.layout.per_patch:
        raise ConfigError(
            "This needs a model of whole 2-D images: a conv input, or a flat one with an image "
            "encoder or an input_shape."
        )
    X = as_batch(subject, image)
    example = Example(subject, subject.encode(X), None)
    output = example.leader if label is None else subject.output_of(label)
    votes, finder = _votes(subject, example, output), _Finder(subject, example.x, shape)
    groups = Merger(subject, example.x).groups(np.flatnonzero(votes))
    totals = [(votes[list(group.clauses)].sum(), group.clauses[0]) for group in groups]
    best = sorted((each for each in totals if each[0] > 0), key=lambda each: -each[0])[:top]
    heat = np.zeros(finder.grid)
    for total, clause in totals:
        covered = finder.covered(clause)
        heat += total * covered / max(1, covered.sum())

    picture, cell = as_given(subject, X), Places(planes_of(subject)).cell
    if picture is None:
        picture, cell = dense(example.x).reshape(1, -1, *finder.grid).mean(axis=1), 1
    height, width = picture.shape[1:3]
    aspect = min(max(height / width, 0.25), 2)
    figure = new_figure(figure, max(4.5, _WIDTH * (1 + len(best))), 2 * _WIDTH * aspect + 1.2)
    axes = figure.subplots(2, 1 + len(best), squeeze=False)

    def in_pixels(cells: Array) -> Array:
        return cells.repeat(cell, 0).repeat(cell, 1)[:height, :width]

    for ax in axes[0]:
        ax.imshow(picture[0], "gray", vmin=0, vmax=1, interpolation="none")
    reach = np.abs(heat).max() or 1
    axes[1, 0].imshow(in_pixels(heat), _HEAT, vmin=-reach, vmax=reach, interpolation="none")
    name = subject.labels[output]
    _name(axes[0, 0], "the image")
    _name(axes[1, 0], "votes" if name is None else f"votes for {plain(name)}")
    axes[1, 0].set_xlabel("blue for, orange against", fontsize=8)
    if best:
        painter = Painter(subject, shape, [clause for _, clause in best])
        for number, (total, clause) in enumerate(best):
            above, below = axes[:, 1 + number]
            _light_up(above, in_pixels(finder.covered(clause) > 0))
            _name(above, f"{amount(total, 3, '+')} votes")
            below.set_box_aspect(painter.aspect)
            painter.draw(below, number)
        painter.key(figure)
    for ax in axes.flat:
        ax.set(xticks=[], yticks=[])
    return figure


def _votes(subject: Subject, example: Example, output: int) -> Array:
    """By clause. Where they are log-odds, only the lead over the other classes says anything."""
    weights = subject.sparse_weights
    own = weights[:, [output]].toarray()[:, 0].astype(np.float64)
    if subject.has_log_odds and subject.task == "multi_class":
        own -= (weights.sum(axis=1) - own) / max(1, weights.shape[1] - 1)
    return np.asarray(own * example.outputs)


class _Finder:
    """Which cells of one image's planes a clause matched on."""

    def __init__(self, subject: Subject, x: Any, shape: tuple[int, ...]) -> None:
        self.subject, self.window = subject, subject.layout.window
        self.grid, sites = shape[1:], dense(x) != 0
        if window := self.window:
            patches = np.arange(window.n_patches)
            self.grid = window.shape
            sites = window.patches(pack_bits(sites), 0 * patches, patches).unpack()
            self.reads = [np.zeros(each) for each in zip(window.shape, window.grid, strict=True)]
            for axis, reads in enumerate(self.reads):
                offsets = np.arange(window.size[axis]) * (window.dilation or (1, 1))[axis]
                starts = np.arange(window.grid[axis]) * window.stride[axis] - window.padding[axis]
                reads[:] = np.isin(np.arange(len(reads))[:, None] - starts, offsets)
        self.by_feature = np.ascontiguousarray(sites.T)

    def covered(self, clause: int) -> Array:
        """By how many of its best patches, or on a flat input by how many of its true literals."""
        negated, features = np.divmod(self.subject.clauses[clause], self.subject.n_features)
        holds = self.by_feature[features] != negated[:, None]
        if self.window is None:
            size = self.grid[0] * self.grid[1]
            return np.bincount(features[holds[:, 0]] % size, minlength=size).reshape(self.grid)
        scores = holds.sum(axis=0).reshape(self.window.grid)
        return np.asarray(self.reads[0] @ (scores == scores.max()) @ self.reads[1].T)


def _light_up(ax: Axes, inside: Array) -> None:
    """Pales the other pixels, and draws a line around these."""
    ax.imshow(np.dstack([np.ones((*inside.shape, 3)), 0.6 * ~inside]), interpolation="none")
    padded, lines = np.pad(inside, 1), []
    for axis, along in (0, [1, 0]), (1, [0, 1]):
        corners = np.argwhere(np.diff(padded, axis=axis))[:, ::-1] - along - 0.5
        lines += list(np.stack([corners, corners + along], axis=1))
    ax.add_collection(LineCollection(lines, colors=FOR, linewidths=1.2), autolim=False)


def _name(ax: Axes, title: str) -> None:
    ax.set_title(wrapped(title, 20, 2), fontsize=9, **AS_TEXT)
