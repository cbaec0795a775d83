"""The encoders' errors and notices."""

import inspect
import os
import warnings
from collections.abc import Iterable

import sklearn.exceptions

import tmkit


class EncodingWarning(UserWarning):
    """A column was left out, or values were read in a way that their owner should know of."""


class AmbiguousColumnError(tmkit.DataError):
    """A column has more than one reading, and the parameter named by `setting` chooses one.

    `problem` and `advice` are kept apart, so that a program can give advice in its own terms.
    """

    def __init__(self, column: str, problem: str, setting: str, advice: str) -> None:
        super().__init__(column, problem, setting, advice)
        self.column, self.problem, self.setting, self.advice = self.args

    def __str__(self) -> str:
        return f"{self.problem} {self.advice}"


class UnreadableDateError(tmkit.DataError):
    """Kept apart, because a column that was only guessed to hold dates or times needs advice."""


class CellTypeError(tmkit.DataError, TypeError):
    """scikit-learn expects a TypeError for a cell that holds, say, a dict."""


class NotFittedError(tmkit.NotFittedError, sklearn.exceptions.NotFittedError):  # type: ignore[misc]
    """Callers of either library catch their own."""


_LIBRARIES = tuple(f"{module.__path__[0]}{os.sep}" for module in (tmkit, sklearn))


def announce(notices: Iterable[str]) -> None:
    """Warn, pointing at the caller's line however many wrappers lie in between."""
    for notice in notices:
        level, frame = 1, inspect.currentframe()
        while frame and frame.f_code.co_filename.startswith(_LIBRARIES):
            level, frame = level + 1, frame.f_back
        warnings.warn(notice, EncodingWarning, stacklevel=level)
