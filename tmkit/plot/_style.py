"""What all the pictures share: colours, figures, and names that stay text."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tmkit.analysis.phrases import shortened
from tmkit.base.wording import printable

# Told apart with any kind of colour vision.
FOR, AGAINST, NEUTRAL, BLANK = "#2c7bb6", "#d95f02", "#555555", "#eeeeee"

# Or a column called "$ per $1000" would be read as mathematics, and "%" would break TeX.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_figure(given: Figure | None, width: float, height: float) -> Figure:
    """A figure of pyplot's, unless the caller has one: a server or a thread must not use pyplot."""
    if given is None:
        from matplotlib import pyplot

        given = pyplot.figure()
    given.set_size_inches(width, height)
    given.set_layout_engine("constrained")
    return given


def new_axes(given: Axes | None, width: float, height: float) -> Axes:
    ax = given or new_figure(None, width, height).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def figure_of(ax: Axes) -> Figure:
    return ax.figure.figure  # a subfigure's figure is the whole one, and so is a figure's


def wrapped(name: Any, width: int, lines: int) -> str:
    text = shortened(printable(name), width * lines - width // 4)
    return textwrap.fill(text, width, break_on_hyphens=False)


def wrapped_rule(text: str, width: int, lines: int) -> str:
    """Breaks between conditions, and within one only if it is longer than a line."""
    found = [""]
    for condition in re.split(r" (?=and )|(?<=;) ", printable(text)):
        if found[-1] and len(found[-1]) + len(condition) < width:
            found[-1] += f" {condition}"
        else:
            found += textwrap.wrap(condition, width, break_on_hyphens=False)
    return "\n".join(found[1 : lines + 1]) + " …" * (len(found) > lines + 1)


def colour_key(figure: Figure, colours: Sequence[Any], names: Sequence[Any], columns: int) -> None:
    handles = [Patch(facecolor=colour, edgecolor=NEUTRAL, linewidth=0.4) for colour in colours]
    blanks = [" "] * len(names)  # a legend would drop a name that starts with an underscore
    legend = figure.legend(
        handles, blanks, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=wrapped(name, 24, 1), **AS_TEXT)
