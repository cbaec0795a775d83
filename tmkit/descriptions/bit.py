"""What one bit says about the raw data."""

from dataclasses import dataclass
from typing import Literal

from tmkit.base.wording import as_text

Value = bool | int | float | str

_SIGNS = {"above": ">", "at_least": ">=", "equals": "="}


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
        subject = f"{self.part}({self.column})" if self.part else self.column
        if self.kind == "flag":
            return subject
        if self.kind == "missing":
            return f"{subject} is missing"
        if self.kind == "contains":
            return f'{subject} contains "{self.value}"'
        return f"{subject} {_SIGNS[self.kind]} {as_text(self.value)}"
