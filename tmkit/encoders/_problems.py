"""Errors and notices about tables. They carry fields, from which each caller words its advice."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, Self

from tmkit import DataError


class Fix(NamedTuple):
    """A setting that settles a problem, the values to choose from, and what it then does."""

    setting: str
    values: tuple[Any, ...] = ()
    effect: str = ""


class Remark(Exception):
    """`problem` names no setting, and `fixes` are those that would help."""

    _is_fitted = False  # whether a setting can reach the encoder only through `read_as`

    def __init__(
        self,
        problem: str,
        *fixes: Fix,
        column: str | None = None,
        cell: Any = None,
        row: Any = None,
    ) -> None:
        super().__init__(problem, *fixes)
        self.problem, self.fixes = problem, fixes
        self.column, self.cell, self.row = column, cell, row
        self.setting = fixes[0].setting if fixes else None

    def _but(self, problem: str) -> Self:
        return type(self)(problem, *self.fixes, column=self.column, cell=self.cell, row=self.row)

    def _worded(self, verb: str, spell: Callable[[str, Any], str]) -> str:
        """The advice as a sentence. `spell` writes a setting with one of its values, or None."""
        ways = [
            " or ".join(spell(fix.setting, value) for value in fix.values or [None])
            + f" {fix.effect}".rstrip()
            for fix in self.fixes
        ]
        return f"{verb} {', or '.join(ways)}." if ways else ""

    @property
    def advice(self) -> str:
        """A sentence that says what to pass, or an empty string."""
        verb = "Call the encoder's read_as with" if self._is_fitted else "Pass"
        return self._worded(
            verb, lambda name, value: name if value is None else f"{name}={value!r}"
        )

    def __str__(self) -> str:
        return f"{self.problem} {self.advice}".rstrip()


class EncodingWarning(Remark, UserWarning):
    """A column was left out, or values were read in a way that their owner should know of.

    It has the attributes of `ColumnError`.
    """


class ColumnError(Remark, DataError):
    """A table cannot be read. It is a `~tmkit.DataError`.

    Attributes
    ----------
    column, row, cell
        The column's name, the row's index label and the cell's value, or None where not known.
    problem : str
        What is wrong.
    fixes : tuple
        The advice as data. Each has a ``setting``, ``values`` to choose from, and an ``effect``.
    setting : str or None
        The parameter of the first fix.
    """


class AmbiguousColumnError(ColumnError):
    """A column has more than one reading, and the parameter named by ``setting`` chooses one."""


class CellTypeError(ColumnError, TypeError):
    """scikit-learn expects a TypeError for a cell that holds, say, a dict."""


Notices = dict[Hashable, EncodingWarning]  # by cause, so that many chunks of rows give one notice


def announce(notices: Iterable[EncodingWarning]) -> None:
    """Warn, pointing at the caller's line however many wrappers lie in between."""
    for notice in notices:
        level, frame = 1, inspect.currentframe()
        while frame and frame.f_globals.get("__name__", "").startswith(("tmkit.", "sklearn.")):
            level, frame = level + 1, frame.f_back
        warnings.warn(notice, stacklevel=level)
