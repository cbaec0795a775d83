"""From the table's cells to the values that rules test.

A cell is read as the encoder reads it, or else it stops the query. It is never guessed at.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmkit import ConfigError
from tmkit.encoders._cells import ANSWERS
from tmkit.export._description import DATE_PARTS, MISSING_DATE, WITHOUT_ENCODER, Column, Test
from tmkit.export._sql.categories import read_category
from tmkit.export._sql.dialects import DIGITS, Dialect
from tmkit.export._sql.syntax import Query, among, case

STEPS = "cells", "parsed", "inputs"

_SIGNS = {"above": (">", "<="), "at_least": (">=", "<"), "equals": ("=", "<>")}
_PASSES = {"above": np.greater, "at_least": np.greater_equal, "equals": np.equal}


@dataclass(frozen=True)
class Condition:
    """A bit. If `subject` may be NULL, the bit is then 0, so its negation must say so."""

    subject: str
    comparison: str
    value: str = ""
    nullable: bool = False

    def text(self, negated: bool) -> str:
        if self.comparison == "missing":
            return f"{self.subject} IS {'NOT ' * negated}NULL"
        test = f"{self.subject} {_SIGNS[self.comparison][negated]} {self.value}"
        return self.or_null(test) if negated else test

    def or_null(self, test: str) -> str:
        return f"({test} OR {self.subject} IS NULL)" if self.nullable else test


def expected(column: Column, dialect: Dialect) -> str:
    """What the table must have there."""
    cells = column.cells
    in_unit = f" without its unit (45 for 45{cells.unit})" * bool(cells.unit)
    zone = "with" if cells.zoned else "without"
    return {
        "numbers": f"a number{in_unit}",
        "ids": "a number",
        "spans": "a duration such as 1:30:00",
        "times": "a time such as 14:30 or 14:30:05",
        "dates": f"{dialect.moment_type}, {zone} a time zone",
        "truths": "true or false, or 1 or 0",
        "words": "a category, in words",
        "codes": "a category",
        "anything": "anything, as it only matters whether it is missing",
    }[cells.holds]


def read_bit(query: Query, dialect: Dialect, name: str, cell: str) -> Condition:
    text = dialect.as_text(cell)
    branches = [
        (f"{text} IN ('1', '1.0', 'true')", "1"),
        (f"{text} IN ('0', '0.0', '-0.0', 'false')", "0"),
    ]
    refusal = dialect.refusal(f"Column {name!r} must hold 1 or 0", cell)
    return Condition(query.add("cells", name, case(branches, refusal)), "equals", "1")


def read_column(query: Query, dialect: Dialect, column: Column, cell: str) -> list[Condition]:
    """A condition for each of its tests."""
    if column.kind == "text":
        raise ConfigError(
            f"Column {column.name!r} is text, which SQL cannot lowercase and split exactly as the "
            f"encoder does. Train without it, or export to C. {WITHOUT_ENCODER}"
        )
    if not column.cells.reads_iso:
        raise ConfigError(
            f"Column {column.name!r} has a date format that reads 2001-02-03 otherwise than SQL "
            f"does. Convert it to dates before training. {WITHOUT_ENCODER}"
        )
    problem = f"Column {column.name!r} must hold {expected(column, dialect)}"
    if column.kind == "category":
        value = read_category(query, dialect, column, cell, problem)
        return [Condition(value, "equals", dialect.text(test.value)) for test in column.tests]
    if column.cells.holds == "anything":
        return [Condition(_presence(query, dialect, column, cell), "missing")] * len(column.tests)
    parsed = _parsed(query, dialect, column, cell, problem)
    read = _dates if column.kind == "date" else _numbers
    return read(query, dialect, column, parsed)


def _unless_nan(dialect: Dialect, cell: str, text: str) -> str:
    return case([(is_nan, "NULL")], text) if (is_nan := dialect.is_nan(cell)) else text


def _presence(query: Query, dialect: Dialect, column: Column, cell: str) -> str:
    text = query.adding(column.name)("cells", _unless_nan(dialect, cell, dialect.stripped(cell)))
    branches = [(_is_missing(dialect, column, text), "NULL")]
    if column.known:
        branches.append((among(dialect.number_in(text), map(dialect.number, column.known)), "NULL"))
    return query.add("inputs", column.name, case(branches, "1"))


def _parsed(query: Query, dialect: Dialect, column: Column, cell: str, problem: str) -> str:
    """A number or a moment, or NULL if it is missing."""
    cells, add = column.cells, query.adding(column.name)
    text = f"trim({dialect.as_text(cell)})"
    if cells.holds in ("numbers", "ids"):
        typed, *written = dialect.numbers(cell, cells)
        is_missing = _is_missing(dialect, column, text)
        branches = [typed, (is_missing, "NULL"), *written]
        return add("cells", case(branches, dialect.refusal(problem, cell)))

    if cells.holds == "truths":
        text = add("cells", _unless_nan(dialect, cell, text))
        branches = [(_is_missing(dialect, column, text), "NULL")]
        for truth in True, False:
            words = [word for word, means in ANSWERS.items() if means is truth]
            is_it = dialect.is_among(f"lower({text})", [*words, f"{truth:.1f}"])
            branches.append((is_it, str(int(truth))))
        return add("parsed", case(branches, dialect.refusal(problem, text)))

    stored, text = query.add("cells", f"{column.name} (stored)", cell), add("cells", text)
    # Such as "1900-01-01", which marks a missing value as text and not as a date.
    branches = [(_is_missing(dialect, column, text, f"{dialect.is_text(stored)} AND "), "NULL")]
    if cells.holds == "dates":
        branches.append(dialect.moments(text, cells.zoned))
    else:
        branches += [*dialect.spans(stored), _clock(dialect, text)]
    return add("parsed", case(branches, dialect.refusal(problem, text)))


def _is_missing(dialect: Dialect, column: Column, text: str, before_own: str = "") -> str:
    cells, tests = column.cells, [f"{text} IS NULL"]
    if cells.missing_in_any_case:
        tests.append(dialect.is_among(f"lower({text})", cells.missing_in_any_case))
    if own := [w for w in ("", *cells.missing) if w.lower() not in cells.missing_in_any_case]:
        tests.append(before_own + dialect.is_among(text, own))
    return "\0  OR ".join(tests)


def _clock(dialect: Dialect, text: str) -> tuple[str, str]:
    """Seconds, from H:MM or H:MM:SS.fff."""
    rest, sixty = f"ltrim({text}, {DIGITS})", ":[0-5][0-9]"
    fraction = f"substr({rest}, 8)"
    forms = (
        f"{rest} GLOB '{sixty}'",
        f"{rest} GLOB '{sixty * 2}'",
        f"{rest} GLOB '{sixty * 2}.[0-9]*'\0    AND ltrim({fraction}, {DIGITS}) = '' "
        f"AND length({fraction}) <= 9",
    )
    is_clock = f"instr({text}, ':') BETWEEN 2 AND 7 AND (" + "\0  OR ".join(forms) + ")"
    hours, minutes, seconds, scale = (
        f"CAST({digits} AS {dialect.double})"
        for digits in (
            f"substr({text}, 1, instr({text}, ':') - 1)",
            f"substr({rest}, 2, 2)",
            f"'0' || substr({rest}, 5, 2) || {fraction}",
            f"'1' || substr('000000000', 1, length({fraction}))",
        )
    )
    return is_clock, f"\0  3600 * {hours}\0  + 60 * {minutes}\0  + {seconds}\0  / {scale}"


def _numbers(query: Query, dialect: Dialect, column: Column, parsed: str) -> list[Condition]:
    def stand_in(value: float | None) -> str:
        if value is None or math.isnan(value):
            return "NULL"
        return dialect.number(_roundest_like(value, column.tests))

    gap = stand_in(column.if_missing)
    results: dict[str, list[float]] = {}
    # A number that marks a missing duration is no count of seconds.
    for number, read in column.known.items() if column.cells.holds != "spans" else ():
        results.setdefault(parsed if read == number else stand_in(read), []).append(number)
    if column.otherwise is None:
        results.pop(parsed, None)
    branches = [(among(parsed, map(dialect.number, each)), to) for to, each in results.items()]
    if branches or column.otherwise is not None:
        otherwise = parsed if column.otherwise is None else stand_in(column.otherwise)
        read_as = case([(f"{parsed} IS NULL", gap), *branches], otherwise)
    else:
        read_as = parsed if gap == "NULL" else f"coalesce({parsed}, {gap})"
    value = query.add("inputs", column.name, read_as)
    return [
        Condition(value, test.comparison, dialect.number(float(test.value)), gap == "NULL")
        for test in column.tests
    ]


def _roundest_like(value: float, tests: tuple[Test, ...]) -> float:
    """A stand-in only has to pass the same tests."""
    if any(test.comparison == "equals" for test in tests):
        return value

    def passed(number: float) -> list[Any]:
        return [_PASSES[t.comparison](number, t.value) for t in tests if t.comparison != "missing"]

    near = (float(f"{value:.{digits}e}") for digits in range(17))
    rounder = (each for it in near for each in (it, it + 1) if math.isfinite(each))
    return next(each for each in rounder if passed(each) == passed(value))


def _dates(query: Query, dialect: Dialect, column: Column, parsed: str) -> list[Condition]:
    def moment(seconds: float) -> str:
        return dialect.moment(str(np.datetime64(int(seconds), "s")).replace("T", " "))

    gap = column.if_missing
    whole = parsed if gap is None else f"coalesce({parsed}, {moment(gap)})"
    values = {}
    for part in dict.fromkeys(DATE_PARTS[test.part] for test in column.tests):
        name = f"{part}({column.name})" if part else column.name
        values[part] = query.add("inputs", name, dialect.part(whole, part) if part else whole)

    def condition(test: Test) -> Condition:
        if test.value == MISSING_DATE:
            return Condition(values[None], "missing")
        part = DATE_PARTS[test.part]
        number = (test.value + 1) % 7 if part == "weekday" else test.value
        limit = str(number) if part else moment(number)
        return Condition(values[part], test.comparison, limit, gap is None)

    return list(map(condition, column.tests))
