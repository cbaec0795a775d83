"""What SQLite and DuckDB say differently."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, ClassVar

from tmkit.export._description import Cells
from tmkit.export._sql.syntax import among, chain, text_literal
from tmkit.export._storage import white_space

DIGITS = "'0123456789'"
Ranges = Sequence[tuple[int, int]]


class Dialect(ABC):
    """A method that reads a cell gives the branches of a CASE: when it can, and what it gives."""

    name: ClassVar[str]
    character: ClassVar[str]
    double: ClassVar[str]
    fence: ClassVar[str] = ""  # ends each step
    greatest: ClassVar[str]
    least: ClassVar[str]
    moment_type: ClassVar[str]

    def text(self, text: str) -> str:
        return text_literal(text, self.character)

    def is_among(self, value: str, texts: Iterable[str]) -> str:
        return among(value, map(self.text, texts))

    def label(self, label: Any) -> str:
        if isinstance(label, str):
            return self.text(label)
        return self.real(label) if isinstance(label, float) else str(int(label))

    def number(self, value: float) -> str:
        """To compare with a float, for which its own type does not matter."""
        return _plainly(value) or self.real(value)

    def most(self, values: Sequence[str]) -> str:
        return chain(values, ", ", self.greatest)

    def clipped(self, value: str, low: str, high: str) -> str:
        return f"{self.greatest}({self.least}({value}, {high}), {low})"

    def as_text(self, cell: str) -> str:
        return f"CAST({cell} AS TEXT)"

    def refusal(self, problem: str, cell: str) -> str:
        """An expression that stops the query, and shows the cell."""
        shown = f"coalesce({self.as_text(cell)}, 'NULL')"
        return self._error(f"{self.text(f'{problem}, but has ')} || {shown}")

    def is_text(self, cell: str) -> str:
        return f"typeof({cell}) = 'text'"

    def is_nan(self, cell: str) -> str | None:
        return None

    def spans(self, cell: str) -> list[tuple[str, str]]:
        return []

    @abstractmethod
    def _error(self, message: str) -> str: ...

    @abstractmethod
    def real(self, value: float) -> str:
        """Exactly that float, with the type of one."""

    @abstractmethod
    def stripped(self, cell: str) -> str:
        """As text, without any white space around it, and compared letter for letter."""

    @abstractmethod
    def lowered(self, text: str) -> str:
        """Only ASCII letters change."""

    @abstractmethod
    def has_any(self, text: str, ranges: Ranges) -> str:
        """Whether it has a character in one of those ranges of code points."""

    @abstractmethod
    def is_spelled(self, text: str, letters: Sequence[str]) -> str:
        """Whether it is one character from each of `letters`."""

    @abstractmethod
    def number_in(self, text: str) -> str:
        """NULL unless it is a plain number."""

    @abstractmethod
    def numbers(self, cell: str, cells: Cells) -> list[tuple[str, str]]: ...

    @abstractmethod
    def moments(self, text: str, zoned: bool) -> tuple[str, str]:
        """In whole seconds, and in UTC if they are zoned."""

    @abstractmethod
    def moment(self, iso: str) -> str: ...

    @abstractmethod
    def part(self, moment: str, part: str) -> str:
        """Weekdays count from Sunday as 0."""


class SQLite(Dialect):
    name, character, double, greatest, least = "SQLite", "char", "REAL", "max", "min"
    moment_type = "ISO text"
    fence = "\0LIMIT -1 OFFSET 0"  # or else a value is worked out anew wherever it is named

    def _error(self, message: str) -> str:
        # Only a trigger can RAISE, but the error for a wrong JSON path quotes the path.
        return f"json_extract('{{}}', {message})"

    def real(self, value: float) -> str:
        """SQLite may misread a long decimal's last bit, but scaling by a power of two is exact."""
        if plain := _plainly(value):
            return plain if "." in plain else f"{plain}.0"
        fraction, exponent = math.frexp(value)
        whole, shift = int(fraction * 2**53), exponent - 53
        powers = [min(62, left) for left in range(abs(shift), 0, -62)]
        scaling = "".join(f" {'/' if shift < 0 else '*'} {1 << power}" for power in powers)
        return f"(CAST({whole} AS REAL){scaling} /* {value!r} */)"

    def stripped(self, cell: str) -> str:
        spaces = ", ".join(str(ord(space)) for space in white_space())
        return f"trim({self.as_text(cell)},\0  char({spaces}))"

    def lowered(self, text: str) -> str:
        return f"lower({text})"

    def has_any(self, text: str, ranges: Ranges) -> str:
        codes = [f"{low}" if low == high else f"{low}, 45, {high}" for low, high in ranges]  # 45: -
        calls = [f"char({', '.join(codes[at : at + 6])})" for at in range(0, len(codes), 6)]
        listing = chain(calls, "\0  || ")
        return f"{text} GLOB ('*[' || {listing} || ']*')"

    def is_spelled(self, text: str, letters: Sequence[str]) -> str:
        pattern = "".join(f"[{each}]" if each[1:] or each in "*?[" else each for each in letters)
        return f"{text} GLOB {self.text(pattern)}"

    def number_in(self, text: str) -> str:
        # Text that is compared with a number becomes one only if all of it is.
        return f"CASE WHEN CAST({text} AS NUMERIC) = {text} THEN CAST({text} AS REAL) END"

    def numbers(self, cell: str, cells: Cells) -> list[tuple[str, str]]:
        return [(f"typeof({cell}) IN ('integer', 'real')", f"CAST({cell} AS REAL)")]

    def moments(self, text: str, zoned: bool) -> tuple[str, str]:
        day, rest = f"substr({text}, 1, 10)", f"substr({text}, 20)"
        two = "[0-9][0-9]"
        whole = f"{text} GLOB '*[ T]{two}:{two}:{two}*'"
        # SQLite would round a fraction of a second, so it is cut off.
        cut = f"substr({text}, 1, 19) || ltrim({rest}, '.' || {DIGITS})"
        moment = f"datetime(CASE WHEN {whole} THEN {cut} ELSE {text} END, '+0 days')"
        has_zone = f"substr({text}, 11) {'GLOB' if zoned else 'NOT GLOB'} '*[Zz+-]*'"
        checks = f"date({day}, '+0 days') = {day}", has_zone, f"{moment} IS NOT NULL"
        return "\0  AND ".join(checks), moment

    def moment(self, iso: str) -> str:
        return f"'{iso}'"

    def part(self, moment: str, part: str) -> str:
        code = {"month": "m", "day": "d", "hour": "H", "weekday": "w"}[part]
        return f"CAST(strftime('%{code}', {moment}) AS INTEGER)"


class DuckDB(Dialect):
    name, character, double, greatest, least = "DuckDB", "chr", "DOUBLE", "greatest", "least"
    moment_type = "a DATE, a TIMESTAMP or ISO text"

    def _error(self, message: str) -> str:
        return f"error({message})"

    def label(self, label: Any) -> str:
        return str(label).upper() if isinstance(label, bool) else super().label(label)

    def real(self, value: float) -> str:
        """Without an exponent it would be a DECIMAL."""
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    def is_text(self, cell: str) -> str:
        return f"typeof({cell}) = 'VARCHAR'"

    def is_nan(self, cell: str) -> str:
        return f"typeof({cell}) IN ('DOUBLE', 'FLOAT') AND isnan(CAST({cell} AS DOUBLE))"

    def stripped(self, cell: str) -> str:
        spaces = f"[{_class_of(ranges_of(map(ord, white_space())))}]+"
        text = f'{self.as_text(cell)} COLLATE "binary"'
        return f"regexp_extract({text},\0  '(?s)^(?:{spaces})?(.*?)'\0  || '(?:{spaces})?$', 1)"

    def lowered(self, text: str) -> str:
        return f"translate({text}, 'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz')"

    def has_any(self, text: str, ranges: Ranges) -> str:
        lines = [f"'{_class_of(ranges[at : at + 5])}'" for at in range(0, len(ranges), 5)]
        listing = chain(lines, "\0  || ")
        return f"regexp_matches({text}, '[' || {listing} || ']')"

    def is_spelled(self, text: str, letters: Sequence[str]) -> str:
        pattern = "".join(
            f"[{each}]" if each[1:] else each if each.isalnum() else f"\\x{{{ord(each):x}}}"
            for each in letters
        )
        return f"regexp_full_match({text}, {self.text(pattern)})"

    def number_in(self, text: str) -> str:
        return f"CASE WHEN {_is_number(text)} THEN CAST({text} AS DOUBLE) END"

    def numbers(self, cell: str, cells: Cells) -> list[tuple[str, str]]:
        # Other types go through their digits, as the encoder takes a FLOAT that is a category.
        types = "'DOUBLE', 'BIGINT', 'INTEGER', 'BOOLEAN'" + ", 'FLOAT'" * (cells.holds != "ids")
        text = f"trim({self.as_text(cell)})"
        is_plain = _is_number(text, "|-?inf")
        if cells.decimal_comma:  # where 1.250 is 1250
            is_plain += f"\0  AND ({text} NOT LIKE '%.%' OR NOT {self.is_text(cell)})"
        found = [
            (f"typeof({cell}) IN ({types})", f"nullif(CAST({cell} AS DOUBLE), 'NaN')"),
            (is_plain, f"CAST({text} AS DOUBLE)"),
        ]
        return found + [(self.is_nan(cell), "NULL")] * (cells.holds == "ids")

    def spans(self, cell: str) -> list[tuple[str, str]]:
        return [(f"typeof({cell}) = 'INTERVAL'", f"epoch_us(CAST({cell} AS INTERVAL)) / 1e6")]

    def moments(self, text: str, zoned: bool) -> tuple[str, str]:
        clock = r"[ T]\d\d:\d\d(:\d\d(\.\d+)?)?"
        rest = rf"{clock}(Z|[-+]\d\d(:\d\d){{0,2}})" if zoned else f"({clock})?"
        cut = rf"regexp_replace({text}, '\.\d+', '')"
        if zoned:  # older DuckDB reads a zone only after seconds
            cut = rf"regexp_replace({cut}, '([ T]\d\d:\d\d)([-+Z])', '\1:00\2')"
        moment = f"TRY_CAST({cut} AS {'TIMESTAMPTZ' if zoned else 'TIMESTAMP'})"
        is_iso = rf"regexp_full_match({text}, '\d{{4}}-\d\d-\d\d{rest}')"
        in_utc = f"make_timestamp(epoch_us({moment}))" if zoned else moment
        return f"{is_iso}\0  AND {moment} IS NOT NULL", in_utc

    def moment(self, iso: str) -> str:
        return f"TIMESTAMP '{iso}'"

    def part(self, moment: str, part: str) -> str:
        return f"{part}({moment})"


DIALECTS: dict[str, Dialect] = {"duckdb": DuckDB(), "sqlite": SQLite()}


def _plainly(value: float) -> str | None:
    """As a person would write it, if any parser reads that exactly."""
    shown = Decimal(repr(value))
    _, digits, exponent = shown.as_tuple()
    if len(digits) > 15 or abs(value) >= 1e15 or int(exponent) < -15:
        return None
    # Next to halfway between two floats, a parser that rounds twice may take the other.
    spacing = Fraction(math.ulp(math.nextafter(value, 0)))
    is_safe = abs(Fraction(shown) - Fraction(value)) <= spacing * Fraction(48, 100)
    return f"{shown:f}".removesuffix(".0") if is_safe else None


def _is_number(text: str, others: str = "") -> str:
    return rf"regexp_full_match({text}, '[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?{others}')"


def ranges_of(code_points: Iterable[int]) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for code in sorted(code_points):
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == code - 1 else code, code))
    return ranges


def _class_of(ranges: Ranges) -> str:
    ends = (dict.fromkeys(pair) for pair in ranges)
    return "".join("-".join(f"\\x{{{end:x}}}" for end in pair) for pair in ends)
