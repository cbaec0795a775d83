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
        "reading a table",
        "Needed only if a message asks. A model remembers the decimal mark, the date format and "
        "the missing values of its training, which hold for the target too.",
    ).add_argument
    add(
        "--encoding",
        type=_encoding,
        metavar="NAME",
        help="such as utf-16 for Excel's Unicode text, or cp1252 for its CSV (default: utf-8)",
    )
    add(
        "--separator",
        type=_separator,
        metavar="CHAR",
        help="a character, tab or space (default: a comma, semicolon, tab, bar or space, as found)",
    )
    add(
        "--decimal",
        type=_decimal,
        metavar="MARK",
        help="point or comma, where a number such as 1,250 could be read both ways",
    )
    add(
        "--date-format",
        metavar="FORMAT",
        help="in strptime's notation, such as %%d/%%m/%%Y, where day and month could be swapped",
    )
    add(
        "--header-line",
        type=at_least(1),
        metavar="N",
        help="the line with the column names (default: found among the first 200)",
    )
    add(
        "--no-header",
        action="store_true",
        help="call the columns x0, x1 and so on; in prediction, a file with just the model's "
        "columns goes by position",
    )
    add("--short-rows", action="store_true", help="rows may leave out last cells that are empty")
    add("--sheet", metavar="NAME", help="of a workbook (default: the one with the wanted columns)")
    add(
        "--missing",
        action="append",
        metavar="TEXT",
        help="a spelling of a missing value, such as -999; may be repeated. Among words it "
        "replaces NA, null and the others, so an empty TEXT leaves only the empty cell",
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
