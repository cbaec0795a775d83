"""The fitted state of one column: plain data that names its bits and computes them."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict

from tmkit.descriptions.bit import Bit
from tmkit.encoders._source import Column

Flags = NDArray[np.bool_]
Notices = dict[Hashable, str]  # keyed by cause, so that many chunks of rows give one notice
T = TypeVar("T")


def _rising(values: Sequence[Any]) -> Sequence[Any]:
    if any(a >= b for a, b in pairwise(values)):
        raise ValueError("must be strictly rising")
    return values


def _unique(values: Sequence[Any]) -> Sequence[Any]:
    if len(set(values)) < len(values):
        raise ValueError("must not repeat a value")
    return values


Rising = Annotated[list[T], AfterValidator(_rising)]
Unique = Annotated[list[T], AfterValidator(_unique)]


class Record(BaseModel):
    """Checked alike when it comes from a fit and from a file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )


class Coder(Record):
    kind: str
    column: str
    missing_bit: bool

    unflagged_gaps: ClassVar[str | None] = None
    """How a missing value reads when it has no bit, if that would mislead."""

    def value_bits(self) -> list[Bit]:
        raise NotImplementedError

    def fill_values(self, column: Column, planes: Flags, notices: Notices) -> Flags:
        """Set `planes`, which is (value bits, rows) and all False. Returns which rows are gaps."""
        raise NotImplementedError

    def bits(self) -> list[Bit]:
        return self.value_bits() + [Bit(self.column, "missing")] * self.missing_bit

    def fill(self, column: Column, planes: Flags, notices: Notices) -> None:
        gaps = self.fill_values(column, planes[: len(planes) - self.missing_bit], notices)
        if self.missing_bit:
            planes[-1] = gaps
        elif self.unflagged_gaps and gaps.any():
            notices.setdefault(
                (self.column, "gaps"),
                f"Column {self.column!r} has a missing value in {column.row_of(gaps)}, and had "
                f"none in training. Missing values read as {self.unflagged_gaps}.",
            )
