"""Clauses as the pictures that they look for."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from tmkit import ConfigError, DataError
from tmkit.analysis.features import patch_shape_of, planes_of, position_step
from tmkit.analysis.rules import Rule
from tmkit.analysis.rules import rules as ranked_rules
from tmkit.analysis.subject import Subject
from tmkit.base.arguments import require_whole
from tmkit.descriptions.bit import Places
from tmkit.descriptions.layout import patch_of, region_of
from tmkit.plot._sketches import Sketcher
from tmkit.plot._style import AGAINST, AS_TEXT, BLANK, FOR, colour_key, new_figure, wrapped
from tmkit.plugin import Array, Window

# By value in a patch, from -1 up. Only a fuzzy clause can ask for both and still vote.
_COLOURS = (AGAINST, BLANK, FOR, "black")
_MEANINGS = ("must be off", "either", "must be on", "both")


def clause_patches(
    model: Any,
    rules: Sequence[Rule] | None = None,
    *,
    top: int = 20,
    shape: Sequence[int] | None = None,
    planes: bool = False,
    figure: Figure | None = None,
) -> Figure:
    """What the `top` rules ask of each bit of their window, with the labels taking turns.

    `rules` are the model's, from `tmkit.interpret.rules`; given data, it ranks them better. A flat
    machine on images needs their `shape`, unless its config has ``input_shape``.

    An encoder's planes are drawn as one picture. A cell has the middle of the tones and colours
    that the rule allows, and is hatched if it allows any. An edge that must be there is a stroke,
    white on its brighter side and thicker the stronger it is. A thin orange line bars an edge that
    is brighter on that side. With `planes`, the exact bits lie side by side instead.
    """
    require_whole(top, "top")
    subject = Subject(model)
    patch_shape = patch_shape_of(subject, shape)
    if patch_shape is None:
        raise ConfigError(
            f"This {subject.input_name} input has no window to draw. If its features are the "
            "pixels of an image, pass shape=(height, width)."
        )
    rules = ranked_rules(model) if rules is None else rules
    shown = _in_turns([rule for rule in rules if rule.clauses], top, subject.labels)
    if not shown:
        raise DataError("There are no rules to draw.")
    painter = Painter(subject, patch_shape, [rule.clauses[0] for rule in shown], planes)
    titles = [_title(subject, rule) for rule in shown]

    aspect = painter.aspect
    n_columns = min(len(shown), 5 if aspect > 0.6 else 3)
    n_rows, width = math.ceil(len(shown) / n_columns), 1.5 if aspect > 0.6 else 2.6
    title_height = 0.35 + 0.15 * max(title.count("\n") for title in titles)
    height = n_rows * (0.85 * width * aspect + title_height) + 0.4
    figure = new_figure(figure, max(4.5, n_columns * width), height)
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.06)
    for number, title in enumerate(titles):
        ax = figure.add_subplot(n_rows, n_columns, number + 1, box_aspect=aspect)
        painter.draw(ax, number)
        ax.set_title(title, fontsize=9, **AS_TEXT)
    painter.key(figure)
    return figure


class Painter:
    """Draws some clauses: as sketches if it knows what their planes mean, or else bit by bit."""

    def __init__(
        self, subject: Subject, shape: tuple[int, ...], clauses: list[int], by_bit: bool = False
    ) -> None:
        patches = [patch_of(subject.clauses[each], subject.n_features, shape) for each in clauses]
        patches = [_spread(patch, subject.layout.window) for patch in patches]
        planes = planes_of(subject)
        is_known = len(shape) == 3 and len(planes) == shape[0] > 1  # a lone plane is a picture
        self.sketcher = Sketcher(planes) if is_known and not by_bit else None
        self.pictures = patches if self.sketcher else list(map(_mosaic, patches))
        height, width = self.pictures[0].shape[-2:]
        self.aspect = min(max(height / width, 0.15), 2)

    def draw(self, ax: Axes, number: int) -> None:
        picture = self.pictures[number]
        if self.sketcher:
            self.sketcher.draw(ax, picture)
            return
        colours = ListedColormap(_COLOURS).with_extremes(bad="white")
        ax.imshow(picture, colours, vmin=-1.5, vmax=2.5, interpolation="none", aspect="auto")
        ax.set(xticks=[], yticks=[])

    def key(self, figure: Figure) -> None:
        if self.sketcher:
            self.sketcher.key(figure)
            return
        used = 4 if any((picture == 2).any() for picture in self.pictures) else 3
        colour_key(figure, _COLOURS[:used], _MEANINGS[:used], used)


def _in_turns(rules: Sequence[Rule], top: int, labels: list[Any]) -> list[Rule]:
    """The best rule for each label, then the second best and so on, and only then those against."""
    seen: Counter[Any] = Counter()
    turns = []
    for rule in rules:
        side = rule.weight < 0, rule.label
        turns.append((rule.weight < 0, seen[side]))
        seen[side] += 1
    chosen = [rules[i] for i in sorted(range(len(rules)), key=turns.__getitem__)[:top]]
    return sorted(chosen, key=lambda rule: labels.index(rule.label))


def _spread(patch: Array, window: Window | None) -> Array:
    """A dilated window's cells at their true offsets. Those between them may be either."""
    if window is None or window.dilation is None:
        return patch
    reach = (np.array(window.size) - 1) * window.dilation + 1
    spread = np.zeros((window.channels, *reach), patch.dtype)
    spread[:, *(slice(None, None, gap) for gap in window.dilation)] = patch
    return spread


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


def _title(subject: Subject, rule: Rule) -> str:
    title = wrapped(rule.verdict, 18, 1)
    if subject.task != "regression":
        title += f" (weight {abs(rule.weight):.10g})"
    if (window := subject.layout.window) is None:
        return title
    region = region_of(window, subject.clauses[rule.clauses[0]])
    places, limits = Places(planes_of(subject)), []
    for axis, (name, (low, high)) in enumerate(region.items()):
        if (low, high) != (0, window.grid[axis] - 1):
            step = position_step(window, places, axis)
            limits.append(f"{name} {low * step}" + f" to {high * step}" * (high > low))
    return "\n".join([title, *limits])
