"""What one bit says about the raw data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tmkit.base.wording import as_text

Value = bool | int | float | str

_SIGNS = {"above": ">", "at_least": ">=", "equals": "="}
_PLANE = re.compile(r"pixel(?:\[([0-9]{1,9})?(?:(?:, )?0:([1-9][0-9]{0,3}), 0:\2)?\])?")


@dataclass(frozen=True, slots=True)
class Bit:
    """A condition on `column`, or on a `part` of it such as a date's month. `str` names it.

    A missing value meets only the condition of kind `missing`. A `flag` is a bit that no encoder
    made, and has its number for a value.
    """

    column: str
    kind: Literal["above", "at_least", "equals", "contains", "missing", "flag"]
    value: Value | None = None
    part: str | None = None

    def __str__(self) -> str:
        subject = measured(self.column, self.part)
        if self.kind == "flag":
            return subject
        if self.kind == "missing":
            return f"{subject} is missing"
        if self.kind == "contains":
            return f'{subject} contains "{self.value}"'
        return f"{subject} {_SIGNS[self.kind]} {as_text(self.value)}"


def measured(column: str, part: str | None) -> str:
    """`month(date)`, or for a part of several words, `grey level at pixel[2, 3]`."""
    if not part:
        return column
    return f"{part} at {column}" if " " in part else f"{part}({column})"


def plane_column(channel: int | None, cell: int = 1) -> str:
    """A plane whose cells are larger than a pixel is named after the first of them."""
    place = [str(channel)] * (channel is not None) + [f"0:{cell}"] * 2 * (cell > 1)
    return f"pixel[{', '.join(place)}]" if place else "pixel"


class Places:
    """Names the bits of an image's planes by the pixels that they cover."""

    def __init__(self, planes: Sequence[Bit]) -> None:
        self.planes = planes
        columns = {plane.column: _PLANE.fullmatch(plane.column) for plane in planes}
        self.cell = max((int(found[2] or 1) for found in columns.values() if found), default=1)
        self.channels: dict[str, int | None] = {
            column: int(found[1]) if found and found[1] else number if len(columns) > 1 else None
            for number, (column, found) in enumerate(columns.items())
        }

    def bit(self, plane: int, cell: Sequence[int | str]) -> Bit:
        """A place in `cell` may be a formula, such as `i+1`."""
        own = self.planes[plane]
        channel = self.channels[own.column]
        place = [str(channel)] * (channel is not None) + [self._pixels(at) for at in cell]
        return Bit(f"pixel[{', '.join(place)}]", own.kind, own.value, own.part)

    def _pixels(self, at: int | str) -> str:
        if self.cell == 1:
            return str(at)
        if str(at).isdigit():
            return f"{int(at) * self.cell}:{(int(at) + 1) * self.cell}"
        start = f"{self.cell}*{at}" if str(at).isalpha() else f"{self.cell}*({at})"
        return f"{start}:{start}+{self.cell}"
