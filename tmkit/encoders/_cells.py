"""What one cell may mean by itself: a missing value, a truth, an amount or a span of time."""

import datetime
import decimal
import math
import numbers
import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

from tmkit.base.wording import as_text

# Missing in any column, unless the user lists others.
MISSING_WORDS = (
    *("NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "NaT", "<NA>", "#NA"),
    *("?", "NULL", "Null", "null", "\\N"),
    *("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"),
)
# Among words the last of these may be meant: a grade of "None", a class of "-".
MISSING_AMONG_NUMBERS = frozenset(
    word.lower()
    for word in (*MISSING_WORDS, "", "none", "missing", ".", "-", "--", *"\u2013\u2014")
)
TRUTHS = {"true": True, "false": False}
ANSWERS = TRUTHS | dict.fromkeys(["yes", "y", "t", "1"], True)
ANSWERS |= dict.fromkeys(["no", "n", "f", "0"], False)
MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_LONGEST = 400  # no number needs more, and the patterns are slow on long runs of digits


def is_missing_word(cell: object) -> bool:
    """Among numbers, dates or times, where these words can mean nothing else."""
    return isinstance(cell, str) and cell.lower() in MISSING_AMONG_NUMBERS


def cell_text(cell: Any) -> str:
    """A typed cell as a CSV file would have it."""
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time() and not cell.tzinfo:
        return cell.date().isoformat()
    return as_text(cell)


def gist(text: str) -> str:
    """What is left without letter case, width, doubled spaces and a full stop."""
    bare = " ".join(unicodedata.normalize("NFKC", text).casefold().removesuffix(".").split())
    return bare or text


class Amount(NamedTuple):
    """A number with a decimal point and with a decimal comma, or None for a mark that is wrong."""

    point: float | None
    comma: float | None
    unit: str = ""
    proves: str | None = None  # 12,5 and 1,234.5 each fit one mark. 1,234 fits both.

    @property
    def is_ambiguous(self) -> bool:
        return self.point != self.comma and not self.proves

    def by(self, mark: str | None) -> float:
        """With `mark`, if it fits."""
        number = self.comma if self.point is None or (mark == "," and self.comma) else self.point
        return number or 0.0


def _digits(mark: str, other: str) -> re.Pattern[str]:
    # In India, only the last group has three digits.
    groups = rf"[1-9]\d{{0,2}}(?P<gap>[{other} '])(?:(?:\d{{3}}(?P=gap))*|(?<=,)(?:\d\d,)+)\d{{3}}"
    plain = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
    return re.compile(rf"{plain}|{groups}(?:[{mark}]\d*)?|inf(?:inity)?", re.I | re.A)


_DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}
_CODES = (
    "USD EUR GBP JPY CHF CAD AUD NZD CNY HKD SGD KRW INR IDR THB AED SEK NOK DKK PLN CZK HUF RUB "
    "BRL MXN ZAR kr kr. Rs Rs. Fr."
)
CURRENCY = re.compile(
    rf"[A-Z]{{0,2}}[$¢-¥\u20a0-\u20bf]|{'|'.join(map(re.escape, _CODES.split()))}"
)
_AMOUNT = re.compile(
    rf"(?P<lead>[-+(]?) *(?:(?P<before>{CURRENCY.pattern}) *(?P<inner>[-+(]?) *)?"
    r"(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?)|-)(?P<tail>[-)]?)"
    rf" *(?P<after>{CURRENCY.pattern}|[%‰]|(?:°|(?:sq|cu|fl)\.? |(?![²³¹])[^\W\d_])"
    r"(?:[^\W\d_]|[./°%]){0,11})? *(?P<end>\)?)"
)
# Full-width characters and no-break spaces. Not NFKC throughout, which makes 102 of 10².
_WIDE = map(chr, [*range(0xFF01, 0xFF5F), *range(0xFFE0, 0xFFE7)])
_PLAIN = {ord(wide): unicodedata.normalize("NFKC", wide) for wide in _WIDE}
_PLAIN |= dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000], " ")
_PLAIN |= {0x2212: "-", 0x2013: "-", 0x2019: "'", ord("∞"): "inf"}
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?[1-9]?\d|10\d)"
_ADDRESS = re.compile(rf"{_OCTET}(?:\.{_OCTET}){{3}}|\+\d\d?\d?(?: \d+){{3,}}")  # IP, or a phone's
_ONES = bytes.maketrans(b"23456789", b"1" * 8)


def as_float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return -math.inf if number < 0 else math.inf


def as_amount(cell: Any) -> Amount | None:
    """A stored number, or one such as 1.234,5 or $(12.00) or 45% or 3 kg. Or else None."""
    if not isinstance(cell, str):
        is_number = isinstance(cell, numbers.Real | decimal.Decimal)
        return Amount(as_float(cell), as_float(cell)) if is_number else None
    if len(cell) > _LONGEST:
        return None
    text = cell if cell.isascii() else cell.translate(_PLAIN)
    if text.endswith(("m2", "m3")):
        text = text[:-1] + "²³"[text[-1] == "3"]
    if not (form := _form(text.encode(errors="replace").translate(_ONES))):
        return None
    sign, where, unit, point, comma = form
    digits = sign + text[where]
    return Amount(
        float(digits.replace(point, "")) if point else None,
        float(digits.replace(comma, "").replace(",", ".")) if comma else None,
        unit,
        "." if not comma else None if point else ",",
    )


@lru_cache(4096)
def _form(shape: bytes) -> tuple[str, slice, str, str | None, str | None] | None:
    """The sign, the digits' place, the unit, and for each decimal mark that fits the thousands'.

    A column has few forms, since the shape has a 1 for every digit but 0.
    """
    if not (match := _AMOUNT.fullmatch(shape.decode())):
        return None
    lead, before, inner, digits, tail, after, end = match.groups("")
    sign = {"": "", "+": "", "-": "-", "()": "-"}.get(lead + inner + tail + end)
    # "2 days" and "1 day" have one unit.
    unit = before + (after.removesuffix("s") if len(after) > 2 else after)
    if digits == "-":  # an account's zero
        return ("0", slice(0), unit, " ", " ") if CURRENCY.fullmatch(unit) else None
    # Neither are "info", "5-speed", "13 March" and "9 am".
    is_word = after[:1].isalpha() and (
        tail == "-" or digits[0] in "iI" or re.fullmatch(rf"{MONTH}|[ap]\.?m\.?", after, re.I)
    )
    fits = (_DIGITS[mark].fullmatch(digits) for mark in ".,")
    point, comma = ((fit["gap"] or " ") if fit else None for fit in fits)
    if sign is None or is_word or not (point or comma):
        return None
    return sign, slice(*match.span("digits")), unit, point, comma


def are_codes(cells: Collection[Any]) -> bool:
    """Whether all have the form of one, though some would pass for numbers or dates."""
    if all(_ADDRESS.fullmatch(str(cell)) for cell in cells):
        return True
    seasons = (re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", str(cell)) for cell in cells)  # 2010-11
    return all(season and (int(season[1]) + 1) % 100 == int(season[2]) for season in seasons)


def as_bare_amount(cell: object) -> Amount | None:
    """None also if it has a unit."""
    amount = as_amount(cell) if isinstance(cell, str) else None
    return None if amount is None or amount.unit else amount


# Hours go past 24 in timetables, and in the time that something took.
_CLOCK = re.compile(
    r"(?:(-?\d{1,12}) days?,? \+?)?(-?)(\d{1,6})(?::([0-5]\d)(?::([0-5]\d))?([.,]\d+)?|(?=\s?[ap]))"
    r"(?:\s?([ap])\.?m\.?)?",
    re.I | re.A,
)
_SPAN = re.compile(
    r"(?:P(?=\d+D|T))?(?:(\d+) ?d(?:ays?)?)?[ T]?(?:(\d+) ?h(?:rs?|ours?)?)? ?"
    r"(?:(\d+) ?m(?:ins?)?)? ?(?:(\d+(?:\.\d+)?) ?s(?:ecs?)?)?",
    re.I | re.A,
)


def as_seconds(cell: object) -> float | None:
    """Of a clock time or a duration, such as 2:30 PM, 137:30:05, 05:30.2 or 1h 30m."""
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if not isinstance(cell, str | datetime.time) or len(text := str(cell)) > _LONGEST:
        return None
    if match := _CLOCK.fullmatch(text):
        days, minus, hours, minutes, seconds, fraction, half = match.groups("")
        if fraction and not seconds:
            hours, minutes, seconds = "0", hours, minutes
        if half and (int(hours) > 12 or minus):
            return None
        hour = int(hours) % 12 + 12 * (half in "pP") if half else int(hours)
        clock = 3600 * hour + 60 * int(minutes or 0) + float(f"0{seconds}.{fraction[1:]}")
        return 86400 * int(days or 0) + (-clock if minus else clock)
    if (match := _SPAN.fullmatch(text)) and any(match.groups()):
        parts = zip(match.groups("0"), (86400, 3600, 60, 1), strict=True)
        return sum(float(count) * length for count, length in parts)
    return None
