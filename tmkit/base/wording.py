"""Counts, names and values as they stand in messages and reports."""

import json
import reprlib
from collections.abc import Iterable

import numpy as np

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(values: Iterable[object], most: int = 5) -> str:
    every = list(values)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(map(_SHORT.repr, every[:most])) + rest


def as_text(value: object) -> str:
    """Exact, and the same for 3 and 3.0."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value) if abs(float(value)) < 1e16 else value)
    return str(value)


def printable(name: object) -> str:
    """Keeps line breaks and control codes in a user's names away from the terminal."""
    return str(name) if str(name).isprintable() else quoted(str(name))


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
