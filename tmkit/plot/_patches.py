"""Clauses as the pictures that they look for."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from tmkit import ConfigError, DataError, interpret
from tmkit.core.arguments import require_whole
from tmkit.interpret._features import window_of
from tmkit.interpret._subject import Subject
from tmkit.plot._style import AGAINST, AS_TEXT, BLANK, FOR, colour_key, new_figure, wrapped
from tmkit.plugin import Array

# By value in a patch, from -1 up. Only a fuzzy clause can ask for both and still vote.
_COLOURS = (AGAINST, BLANK, FOR, "black")
_MEANINGS = ("must be off", "either", "must be on", "both")


def clause_patches(
    model: Any,
    rules: Sequence[interpret.Rule] | None = None,
    *,
    top: int = 20,
    shape: Sequence[int] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """What the `top` rules ask of each bit of their window, with the labels taking turns.

    `rules` are the model's, from `tmkit.interpret.rules`; given data, it ranks them better. A flat
    machine on images needs their `shape`. Channels and slices lie side by side.
    """
    require_whole(top, "top")
    subject = Subject(model)
    patch_shape = patch_shape_of(subject, shape)
    if patch_shape is None:
        raise ConfigError(
            f"This {subject.input} input has no window to draw. If its features are the pixels of "
            "an image, pass shape=(height, width)."
        )
    shown = _in_turns(interpret.rules(model) if rules is None else rules, top, subject.labels)
    if not shown:
        raise DataError("There are no rules to draw.")
    pictures = [_mosaic(_patch(subject, rule.clauses[0], patch_shape)) for rule in shown]
    titles = [_title(subject, rule) for rule in shown]

    aspect = min(max(pictures[0].shape[0] / pictures[0].shape[1], 0.15), 2)
    n_columns = min(len(shown), 5 if aspect > 0.6 else 3)
    n_rows, width = math.ceil(len(shown) / n_columns), 1.5 if aspect > 0.6 else 2.6
    title_height = 0.35 + 0.15 * max(title.count("\n") for title in titles)
    height = n_rows * (0.85 * width * aspect + title_height) + 0.4
    figure = new_figure(figure, max(4.5, n_columns * width), height)
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.06)
    colours = ListedColormap(_COLOURS).with_extremes(bad="white")
    for place, (picture, title) in enumerate(zip(pictures, titles, strict=True), 1):
        ax = figure.add_subplot(n_rows, n_columns, place, box_aspect=aspect)
        ax.imshow(picture, colours, vmin=-1.5, vmax=2.5, interpolation="none", aspect="auto")
        ax.set_title(title, fontsize=9, **AS_TEXT)
        ax.set(xticks=[], yticks=[])
    used = 4 if any((picture == 2).any() for picture in pictures) else 3
    colour_key(figure, _COLOURS[:used], _MEANINGS[:used], used)
    return figure


def patch_shape_of(subject: Subject, given: Sequence[int] | None = None) -> tuple[int, ...] | None:
    """(channels, *size) of the features that are pixels, if any are known to be."""
    if subject.input in ("conv", "segmentation"):
        if given is not None:
            raise ConfigError(f"shape is for a flat input; a {subject.input} one has its window.")
        window = window_of(subject)
        return window.channels, *window.size
    if subject.input != "flat":
        return None
    declared = subject.config["input"]["input_shape"] or ()
    if given is None and len(declared) in (2, 3, 4) and not hasattr(subject.encoder, "planes_"):
        given = declared
    if given is None:
        if not hasattr(subject.encoder, "planes_"):
            return None
        fitted = subject.encoder.to_dict()["state"]
        return len(subject.encoder.planes_), fitted["height"], fitted["width"]
    lengths = tuple(np.atleast_1d(given).tolist())
    for length in lengths:
        require_whole(length, "Each length in shape")
    if math.prod(lengths) != subject.n_features or len(lengths) > 4:
        raise ConfigError(
            f"shape {lengths} is not that of an image of the model's {subject.n_features:,} bits."
        )
    return lengths if len(lengths) > 2 else (1, *lengths)


def _in_turns(rules: Sequence[interpret.Rule], top: int, labels: list[Any]) -> list[interpret.Rule]:
    """The best rule for each label, then the second best and so on, and only then those against."""
    seen: Counter[Any] = Counter()
    turns = []
    for rule in rules:
        side = rule.weight < 0, rule.label
        turns.append((rule.weight < 0, seen[side]))
        seen[side] += 1
    chosen = [rules[i] for i in sorted(range(len(rules)), key=turns.__getitem__)[:top]]
    return sorted(chosen, key=lambda rule: labels.index(rule.label))


def _patch(subject: Subject, clause: int, shape: tuple[int, ...]) -> Array:
    included = subject.included[[clause]].toarray().reshape(2, -1)[:, : math.prod(shape)]
    plain, negated = included.astype(np.int8)
    patch: Array = np.where(plain & negated, 2, plain - negated)
    return patch.reshape(shape)


def _mosaic(patch: Array) -> Array:
    """One picture of all channels and slices, with a line of NaN between them."""
    if patch.ndim == 2:  # a series: a row for each channel
        return patch
    tiles = patch.reshape(-1, *patch.shape[-2:])
    across = patch.shape[1] if patch.ndim == 4 else _tiles_across(len(tiles))
    spare = (0, -len(tiles) % across), (0, 1), (0, 1)
    tiles = np.pad(tiles.astype(np.float64), spare, constant_values=np.nan)
    rows = [np.hstack(list(tiles[i : i + across])) for i in range(0, len(tiles), across)]
    return np.vstack(rows)[:-1, :-1]


def _tiles_across(count: int) -> int:
    """The planes of three colours get a row each."""
    if count <= 8:
        return count
    return count // 3 if count % 3 == 0 else math.ceil(math.sqrt(count))


def _title(subject: Subject, rule: interpret.Rule) -> str:
    title = wrapped(rule.verdict, 18, 1)
    if rule.label is not None:
        title += f" (weight {abs(rule.weight):.10g})"
    if subject.input == "flat":
        return title
    region = subject.machine.clause_info(rule.clauses[0])["region"]
    limits = [
        f"{axis} {low}" + f" to {high}" * (high > low)
        for (axis, (low, high)), cells in zip(region.items(), window_of(subject).grid, strict=True)
        if (low, high) != (0, cells - 1)
    ]
    return "\n".join([title, *limits])
