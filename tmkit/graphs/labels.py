"""Symbols and types under the names that the user gave them."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmkit.base.errors import DataError
from tmkit.base.types import Integers

Label = int | str


@dataclass(frozen=True)
class Labels:
    """A column of labels. Some `names` may be unused. `of` sorts them, integers first."""

    ids: NDArray[np.int32]  # into `names`
    names: tuple[Label, ...]

    @classmethod
    def of(cls, values: Sequence[Any], what: str) -> "Labels":
        try:
            distinct = set(values)
        except TypeError:  # name the list or dict that cannot be hashed
            distinct = {_label(value, what) for value in values}
        names = sorted(
            {_label(value, what) for value in distinct},
            key=lambda name: (isinstance(name, str), name),
        )
        place = {name: i for i, name in enumerate(names)}
        return cls(np.fromiter(map(place.__getitem__, values), np.int32, len(values)), tuple(names))

    def take(self, rows: Integers) -> "Labels":
        return Labels(self.ids[rows], self.names)


def _label(value: Any, what: str) -> Label:
    if isinstance(value, str):
        return str.__str__(value)  # the text itself, also of an enum member
    if isinstance(value, Integral | np.bool_) or (
        isinstance(value, Real) and float(value).is_integer()
    ):
        return int(value)  # type: ignore[arg-type]
    raise DataError(f"{what} must be strings or integers, and one is {value!r}.")
