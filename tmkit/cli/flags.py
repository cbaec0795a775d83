"""Flags and argument types that several commands share."""

import argparse
import codecs
import math
from collections.abc import Callable, Iterable
from typing import Any

from tmkit import ConfigError

# How a file is cut into cells, which formats each applies to, and how its cells are written.
LAYOUT = ("encoding", "separator", "short_rows", "header_line", "no_header", "sheet")
LAYOUT_OF = {"text": LAYOUT[:5], "excel": LAYOUT[3:], "JSON Lines": LAYOUT[:1], "ARFF": LAYOUT[:1]}
SPELLING = ("decimal", "date_format", "missing")

_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "point": "."}


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading a table", "Needed only if a message asks."
    ).add_argument
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252 (default: utf-8)")
    add("--separator", type=_separator, metavar="CHAR", help="a character, tab or space")
    add("--decimal", type=_decimal, metavar="MARK", help="point or comma")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--header-line", type=at_least(1), metavar="N", help="the line with the column names")
    add("--no-header", action="store_true", help="call the columns x0, x1 and so on")
    add("--short-rows", action="store_true", help="rows may leave out empty last cells")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add(
        "--missing",
        action="append",
        metavar="TEXT",
        help="a spelling of a missing value, in place of NA, null and so on; may be repeated",
    )


def spelling(arguments: argparse.Namespace) -> dict[str, Any]:
    """As an encoder takes them."""
    return {name: getattr(arguments, name) for name in SPELLING}


def refuse_unused(arguments: argparse.Namespace, names: Iterable[str], reason: str) -> None:
    """A flag that would do nothing is more likely a misunderstanding than a habit."""
    for name in names:
        if (value := getattr(arguments, name)) not in (None, []) and value is not False:
            flag = "kind" if name == "kinds" else name.replace("_", "-")
            raise ConfigError(f"--{flag} does not apply: {reason}.")


def at_least(lowest: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(
                f"must be a whole number of at least {lowest}, not {text!r}"
            )
        return int(text)

    return count


def share_in(text: str) -> float:
    """Of 0.2 or 20%, and NaN for what is no number."""
    try:
        return float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)
    except ValueError:
        return math.nan


def _encoding(name: str) -> str:
    try:
        "".encode(name)  # also refuses codecs that are not for text, such as hex
        return "utf-8-sig" if (known := codecs.lookup(name).name) == "utf-8" else known
    except (LookupError, UnicodeError):
        raise argparse.ArgumentTypeError(f"{name!r} is not a known encoding") from None


def _separator(text: str) -> str:
    separator = _NAMED.get(text.lower(), text)
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or text in '"\r\n':
        raise argparse.ArgumentTypeError(
            f"must be one punctuation mark, tab or space, not {text!r}"
        )
    return separator


def _decimal(text: str) -> str:
    if (mark := _NAMED.get(text.lower(), text)) not in (".", ","):
        raise argparse.ArgumentTypeError(f"must be point or comma, not {text!r}")
    return mark
