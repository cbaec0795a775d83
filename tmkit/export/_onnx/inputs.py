"""The graph's inputs, and the nodes that make Boolean (rows, bits) of them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from tmkit import ConfigError
from tmkit.encoders._cells import gist as gist_of
from tmkit.export._description import (
    DATE_PARTS,
    MISSING_DATE,
    WITHOUT_ENCODER,
    Bits,
    Column,
    Input,
    Pixels,
    Table,
    Test,
)
from tmkit.export._onnx.graph import Graph
from tmkit.export._storage import cases, utf8, white_space

_OPERATORS = {"above": "Greater", "at_least": "GreaterOrEqual", "equals": "Equal"}


def add_bits(graph: Graph, given: Input) -> str:
    if isinstance(given, Bits):
        x = graph.add_input("x", np.uint8, given.shape, "bits")
        return graph("Reshape", graph.cast(x, np.bool_), [-1, math.prod(given.shape)])
    return _planes(graph, given) if isinstance(given, Pixels) else _table(graph, given)


def _planes(graph: Graph, pixels: Pixels) -> str:
    x = graph.add_input("x", pixels.dtype, pixels.shape, "pixels")
    dtype = np.promote_types(pixels.dtype, np.float32)
    if pixels.channels_last:
        x = graph("Transpose", x, perm=[0, 3, 1, 2])
    area = math.prod(pixels.size)
    channels = graph("Reshape", graph.cast(x, dtype), [-1, pixels.n_channels, area])
    by_plane = graph("Gather", channels, pixels.channels, axis=1)
    planes = graph("Greater", by_plane, pixels.thresholds.astype(dtype)[:, None])
    return graph("Reshape", planes, [-1, len(pixels.channels) * area])


def _table(graph: Graph, table: Table) -> str:
    """Tests that compare alike share a node, so a wide table still has few."""
    values = _add_columns(graph, table)
    # The numbers side by side are one matrix, and the parts of the dates another.
    matrices: dict[str, list[str]] = {"number": values if table.is_array else [], "date": []}
    alike: dict[tuple[str, str], list[tuple[int, int, Test]]] = defaultdict(list)
    order: list[int] = []  # the bit that each column of the blocks is
    blocks, first = [], 0
    for place, column in enumerate(table.columns):
        if not column.tests:
            continue
        if column.kind == "text":
            raise ConfigError(
                f"Column {column.name!r} is text, and no standard ONNX operator lowercases and "
                f"splits text exactly as the encoder does. Export to C instead. {WITHOUT_ENCODER}"
            )
        if column.kind == "category":
            value = graph("Unsqueeze", values[place], [1])
            blocks += [_is_category(graph, value, column, test.value) for test in column.tests]
            order += range(first, first + len(column.tests))
        else:
            start = place
            if not table.is_array:
                value, matrix = graph("Unsqueeze", values[place], [1]), matrices[column.kind]
                start = len(matrix)
                if column.kind == "date" and column.if_missing is not None:
                    is_missing = graph("Equal", value, MISSING_DATE)
                    value = graph("Where", is_missing, int(column.if_missing), value)
                matrix += _date_parts(graph, value) if column.kind == "date" else [value]
            for bit, test in enumerate(column.tests, first):
                alike[column.kind, test.comparison].append((bit, start + test.part, test))
        first += len(column.tests)

    joined = {kind: graph("Concat", *each, axis=1) for kind, each in matrices.items() if each}
    if "number" in joined:
        numbers = [c for c in table.columns if table.is_array or (c.tests and c.kind == "number")]
        joined["number"] = _as_read(graph, joined["number"], numbers, table.dtype)
    for (kind, comparison), members in alike.items():
        bits, places, tests = zip(*members, strict=True)
        chosen = graph("Gather", joined[kind], graph.whole_numbers(places), axis=1)
        if comparison == "missing":
            blocks.append(graph("IsNaN", chosen))
        else:
            limits = np.array([t.value for t in tests], np.int64 if kind == "date" else table.dtype)
            blocks.append(graph(_OPERATORS[comparison], chosen, limits))
        order += bits
    if not blocks:  # no clause reads anything, and only the number of rows matters
        shape = graph("Concat", graph.count_rows(values[0]), [1], axis=0)
        return graph("Expand", [False], shape)
    all_bits = graph("Concat", *blocks, axis=1)
    return graph("Gather", all_bits, graph.whole_numbers(np.argsort(order)), axis=1)


def _add_columns(graph: Graph, table: Table) -> list[str]:
    if table.is_array:
        return [graph.add_input("x", table.dtype, [len(table.columns)], "numbers, or NaN")]
    types: dict[str, Any] = {"number": table.dtype, "date": np.int64}
    return [
        graph.add_input(column.name, types.get(column.kind, object), [], column.meaning)
        for column in table.columns
    ]


def _as_read(graph: Graph, given: str, columns: list[Column], dtype: Any) -> str:
    """The matrix of numbers, with each column's replacements. NaN equals nothing."""

    def row(values: Iterable[Any]) -> Any:
        return np.array([math.nan if value is None else value for value in values], dtype)

    read = given
    if any(closed := [column.otherwise is not None for column in columns]):
        read = graph("Where", np.array(closed), row(column.otherwise for column in columns), read)
    known = [list(column.known.items()) for column in columns]
    for at in range(max(map(len, known))):
        old, new = zip(*(own[at] if at < len(own) else (None, None) for own in known), strict=True)
        read = graph("Where", graph("Equal", given, row(old)), row(new), read)
    return graph("Where", graph("IsNaN", given), row(c.if_missing for c in columns), read)


def _is_category(graph: Graph, value: str, column: Column, category: str) -> str:
    """The category that stands in for unknown values is all that is not known to be another."""
    stands_in = category == column.otherwise
    forms = [form for form, read in column.known.items() if (read == category) != stands_in]
    matches = _is_any(graph, value, map(_escaped, forms))
    if gists := [gist for gist, read in column.gists.items() if (read == category) != stands_in]:
        loosely = _is_any(graph, value, map(_in_any_spelling, gists))
        # A spelling that is known as something else, such as NA beside the category Na, stays so.
        if others := sorted(f for f in column.known.keys() - forms if gist_of(f) in gists):
            is_other = _is_any(graph, value, map(_escaped, others))
            loosely = graph("And", loosely, graph("Not", is_other))
        matches = graph("Or", matches, loosely)
    return graph("Not", matches) if stands_in else matches


def _is_any(graph: Graph, value: str, patterns: Iterable[str]) -> str:
    """Whether it matches one of them, with any white space around it."""
    space, own = _one_of(white_space()), list(patterns)
    pattern = f"{space}*(?:{'|'.join(own)}){space}*" if own else r"\b\B"
    return graph("RegexFullMatch", value, pattern=pattern)


def _in_any_spelling(gist: str) -> str:
    """In any letter case, with more space between its words, and with or without a full stop."""
    space = _one_of(white_space())
    words = ("".join(_one_of("".join(cases(c))) for c in word) for word in gist.split(" "))
    return f"{space}+".join(words) + f"(?:{space}*\\.)" + "?" * (not gist.endswith("."))


def _one_of(characters: str) -> str:
    return f"[{_escaped(characters)}]"


def _escaped(text: str) -> str:
    utf8(text)  # refuses what no input can hold
    return "".join(c if c.isascii() and c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


def _date_parts(graph: Graph, moment: str) -> list[str]:
    """As in DATE_PARTS. Mod has the sign of its divisor, and Div rounds towards zero."""

    def plus(value: str, other: Any) -> str:
        return graph("Add", value, other)

    def minus(value: str, other: str) -> str:
        return graph("Sub", value, other)

    def times(value: str, factor: int) -> str:
        return graph("Mul", value, factor)

    def over(value: str, divisor: int) -> str:
        return graph("Div", value, divisor)

    # The calendar repeats in 400 years. Count from a 1 March, so that leap days come last.
    cycle = 146097 * 86400
    second = graph("Mod", plus(graph("Mod", moment, cycle), 719468 * 86400), cycle)
    day = over(second, 86400)
    leap_days = plus(minus(over(day, 1460), over(day, 36524)), over(day, 146096))
    year = over(minus(day, leap_days), 365)
    of_year = minus(day, minus(plus(times(year, 365), over(year, 4)), over(year, 100)))
    month = over(plus(times(of_year, 5), 2), 153)
    parts = {
        "month": plus(graph("Mod", plus(month, 2), 12), 1),
        "day": plus(minus(of_year, over(plus(times(month, 153), 2), 5)), 1),
        "hour": graph("Mod", over(second, 3600), 24),
        "weekday": graph("Mod", plus(day, 2), 7),
    }
    missing = graph("Equal", moment, MISSING_DATE)
    return [graph("Where", missing, moment, parts[p]) if p else moment for p in DATE_PARTS]
