"""What both writers need to know of how numbers and strings are stored."""

import unicodedata
from functools import cache
from typing import Any

import numpy as np

from tmkit import ConfigError
from tmkit.plugin import Array

_INTEGER_TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "int64")
_FINAL_SIGMA = "\N{GREEK SMALL LETTER FINAL SIGMA}"


def narrowed(values: Any) -> Array:
    """Whole numbers in the smallest type that holds them."""
    array = np.asarray(values, np.int64)
    low, high = int(array.min(initial=0)), int(array.max(initial=0))
    return array.astype(
        next(t for t in _INTEGER_TYPES if np.iinfo(t).min <= low and high <= np.iinfo(t).max)
    )


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise ConfigError(f"{text!a} cannot be exported: it is not valid Unicode.") from None


def spellings(category: str) -> tuple[str, str]:
    """Composed, as the encoders keep it, and decomposed, which they read as the same."""
    is_composed = unicodedata.is_normalized("NFC", category)
    return category, unicodedata.normalize("NFD", category) if is_composed else category


def cases(letter: str) -> list[str]:
    """A letter of a gist, and its capitals. Those that are two letters, as of ß, are no case."""
    forms = {letter.upper(), letter.title(), *(_FINAL_SIGMA * (letter == _FINAL_SIGMA.casefold()))}
    return [letter, *sorted(form for form in forms - {letter} if form.casefold() == letter)]


@cache
def white_space() -> str:
    """The characters that the encoders strip from both ends of a string."""
    return "".join(filter(str.isspace, map(chr, range(0x10000))))
