"""A fitted encoder as plain comparisons, exact for the type of number that the caller passes."""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any, cast

import numpy as np

from tmkit import ConfigError
from tmkit.encoders._categories import MISSING
from tmkit.encoders._cells import MISSING_AMONG_NUMBERS, TRUTHS, gist
from tmkit.encoders._reading import Unreadable
from tmkit.encoders._source import plain
from tmkit.export._description import (
    DATE_PARTS,
    MISSING_DATE,
    WITHOUT_ENCODER,
    Cells,
    Column,
    Pixels,
    Table,
    Test,
)
from tmkit.export._storage import spellings
from tmkit.plugin import Integers

Dtype = np.dtype[Any]

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_ISO_CLOCKS = ("", *(f"{t}04:05{s}" for t in " T" for s in ("", ":06", ":06.7", ":06Z", ":06.7Z")))


def read_encoder(encoder: Any, dtype: Any, n_bits: int) -> Pixels | Table:
    source: Pixels | Table
    if hasattr(encoder, "planes_"):
        source = _pixels(encoder, dtype)
        found = len(source.channels) * math.prod(source.size)
    elif hasattr(encoder, "kinds_"):
        source = _table(encoder, _chosen_type(dtype, "float64", "float32"))
        found = source.n_bits
    else:
        raise ConfigError(f"A {type(encoder).__name__} cannot be exported. {WITHOUT_ENCODER}")
    if found != n_bits:
        raise ConfigError(f"The encoder gives {found:,} bits, but the machine takes {n_bits:,}.")
    return source


def ladders(table: Table) -> Integers:
    """For each bit, a number that it shares with the other thresholds of its thermometer."""
    numbers: dict[object, int] = defaultdict(count().__next__)
    return np.array(
        [
            numbers[place, test.part, test.comparison, test.comparison == "equals" and at]
            for place, column in enumerate(table.columns)
            for at, test in enumerate(column.tests, 1)
        ]
    )


def keep_bits(table: Table, bits: Integers) -> Table:
    """The same columns, with only those tests."""
    kept, numbers = set(bits.tolist()), count()
    columns = (
        replace(column, tests=tuple(test for test in column.tests if next(numbers) in kept))
        for column in table.columns
    )
    return replace(table, columns=tuple(map(_without_idle_spellings, columns)))


def _without_idle_spellings(column: Column) -> Column:
    """A spelling of a category that no test names is as good as an unknown one."""
    tested = {test.value for test in column.tests}
    if column.kind != "category" or column.otherwise in tested:
        return column
    gists = column.gists
    known = {
        form: read
        for form, read in column.known.items()
        if read in tested or not form or gist(form) in gists
    }
    return replace(column, known=known)


def _chosen_type(dtype: Any, *allowed: str) -> Dtype:
    """The first of `allowed` is the default."""
    for name in allowed:
        if dtype is None or str(getattr(dtype, "__name__", dtype)) == name:
            return np.dtype(name)
    raise ConfigError(f"For this model dtype is {' or '.join(sorted(allowed))}, not {dtype!r}.")


def _rounded(threshold: float, dtype: Dtype, towards: float, where: str) -> float:
    """The nearest value of `dtype` in that direction. None of that type lies between the two."""
    if abs(threshold) > float(np.finfo(dtype).max):
        raise ConfigError(f"{where} has a threshold of {threshold:g}, which {dtype} cannot hold.")
    near = dtype.type(threshold)
    wrong_side = float(near) > threshold if towards < 0 else float(near) < threshold
    return float(np.nextafter(near, dtype.type(towards)) if wrong_side else near)


def _pixels(encoder: Any, dtype: Any) -> Pixels:
    state = encoder.to_dict()["state"]
    if "block_size" not in state or "own_levels" in state:
        view = f"method {encoder.method!r}" if "own_levels" in state else type(encoder).__name__
        if state.get("own_levels", {}).get("method") == "thermometer":
            view = "encoder of a series whose channels differ in scale"
        raise ConfigError(
            f"The {view} cannot be exported: of images, only fixed thresholds and thermometers "
            f"can. {WITHOUT_ENCODER}"
        )
    if state["block_size"]:
        raise ConfigError(
            "An adaptive threshold cannot be exported exactly: it rests on a sum of floats, whose "
            f"rounding differs between platforms. {WITHOUT_ENCODER}"
        )
    types = ["float64", "float32"]
    types.insert(0 if state["whole_means"] else 2, "uint8")
    chosen = _chosen_type(dtype, *types)
    by_channel = state["thresholds"]
    thresholds = np.concatenate(by_channel)
    if chosen == np.uint8:
        thresholds = np.floor(thresholds).clip(-1, 255).astype(np.int64)
    else:
        thresholds = np.array([_rounded(t, chosen, -math.inf, "The image") for t in thresholds])
    size, n_channels = (state["height"], state["width"]), len(by_channel)
    shapes = {"none": size, "first": (n_channels, *size), "last": (*size, n_channels)}
    channels = np.repeat(np.arange(n_channels), [len(each) for each in by_channel])
    layout = state["layout"]
    return Pixels(shapes[layout], chosen, layout == "last", size, channels, thresholds)


def _table(encoder: Any, dtype: Dtype) -> Table:
    state = encoder._fitted()
    read = ((coder, _READERS[coder.kind](coder, dtype)) for coder in state.coders)
    columns = {c.column: replace(column, cells=_cells(c, column)) for c, column in read}
    if state.named or any(column.kind != "number" for column in columns.values()):
        return Table(tuple(columns.values()), dtype, is_array=False)
    # Columns count by position, so those that were left out keep their place.
    every = (columns.get(name, Column(name, "number", "not read")) for name in state.names)
    return Table(tuple(every), dtype, is_array=True)


def _cells(coder: Any, column: Column) -> Cells:
    reading = coder.reading
    holds = {"number": "numbers", "date": "dates", "time": "times"}.get(coder.kind, "anything")
    if coder.kind == "category":
        holds = "ids" if reading.holds == "numbers" else reading.holds
    elif coder.kind == "number" and reading.durations:
        holds = "spans"
    among_words = holds in ("words", "codes", "anything")
    cells = Cells(
        cast(Any, "anything" if coder.kind == "category" and not coder.categories else holds),
        tuple(reading.missing),
        () if among_words else sorted(MISSING_AMONG_NUMBERS),
        getattr(reading, "unit", ""),
        getattr(reading, "decimal", None) == ",",
    )
    if coder.kind == "date":
        days = (reading.written(f"2001-02-03{clock}") for clock in _ISO_CLOCKS)
        reads_iso = all(day[:3] == (2001, 2, 3) for day in days)
        return replace(cells, zoned=reading.zoned, reads_iso=reads_iso)
    if column.kind != "category":
        return cells
    alike = {key: found[0] for key, found in coder._alike.items() if len(found) == 1}
    numbers = {key: each for key, each in alike.items() if isinstance(key, int | float)}
    numbers |= {each: str(each) for each in coder.categories if not isinstance(each, str)}
    return replace(
        cells,
        categories=[str(each) for each in coder.categories],
        gists={key: each for key, each in alike.items() if isinstance(key, str)},
        numbers=numbers | dict.fromkeys(sorted(reading.missing_numbers), column.known[""]),
        truths={key[1]: each for key, each in alike.items() if isinstance(key, tuple)},
    )


def _number_column(
    coder: Any, dtype: Dtype, meaning: str, tests: list[Test], gap: float | None
) -> Column:
    """`gap` is what a missing value reads as, unless it has a bit."""
    gap = None if coder.missing_bits else gap
    held = (each for each in coder.reading.missing_numbers if abs(each) <= np.finfo(dtype).max)
    known = {float(dtype.type(each)): math.nan if gap is None else gap for each in sorted(held)}
    tests = tests + [Test("missing")] * coder.missing_bits
    return Column(coder.column, "number", meaning, tuple(tests), known=known, if_missing=gap)


def _numbers(coder: Any, dtype: Dtype) -> Column:
    towards = {"above": -math.inf, "at_least": math.inf}[coder.comparison]
    cuts = [_rounded(t, dtype, towards, f"Column {coder.column!r}") for t in coder.thresholds]
    gap = None
    # The least value of this type that passes the thresholds that the median does.
    if coder.typical is not None and (passed := coder.passed(coder.typical)):
        gap = cuts[passed - 1]
        if coder.comparison == "above":
            gap = float(np.nextafter(dtype.type(gap), dtype.type(math.inf)))
    unit = "seconds" if coder.reading.durations else "a number"
    tests = [Test(coder.comparison, cut) for cut in cuts]
    return _number_column(coder, dtype, f"{unit}, or NaN", tests, gap)


def _gaps(coder: Any, dtype: Dtype) -> Column:
    return _number_column(coder, dtype, "NaN if it is missing, and otherwise any number", [], None)


def _categories(coder: Any, dtype: Dtype) -> Column:
    values = coder.categories
    if not values:
        return _gaps(coder, dtype)
    closed = not coder.others and coder.typical is not None
    if not all(_is_held_by(dtype, value) for value in values):
        return _strings(coder, closed)
    truths = coder.reading.holds == "truths"
    meaning = "1 for true, 0 for false" if truths else "a category's number"
    numbers = [float(dtype.type(value)) for value in values]
    typical = float(dtype.type(coder.typical)) if coder.typical in values else None
    tests = [Test("equals", number) for number in numbers]
    column = _number_column(coder, dtype, f"{meaning}, or NaN", tests, typical)
    if closed and not truths:
        known = {number: number for number in numbers} | dict(column.known)
        return replace(column, known=known, otherwise=typical)
    return column


def _strings(coder: Any, closed: bool) -> Column:
    """An export has no tables of Unicode for this, so the coder reads the likely spellings now."""
    texts = [str(value) for value in coder.categories]
    gap = "" if coder.missing_bits or coder.if_missing is None else str(coder.if_missing)
    forms = [form for text in texts for form in (text.lower(), text.upper(), text.title())]
    forms += [form for text in texts for form in (text.capitalize(), f"{text}.")]
    forms += [
        form for word in (*sorted(MISSING_AMONG_NUMBERS), *TRUTHS) for form in (word, word.title())
    ]
    known: dict[str, str] = {}
    for form in dict.fromkeys(["", *coder.reading.missing, *texts, *coder.slips, *forms]):
        with suppress(Unreadable):
            place = coder.place(plain(form))
            if place >= 0 or place == MISSING:
                known |= dict.fromkeys(spellings(form), texts[place] if place >= 0 else gap)
    meaning = (
        "a category" if coder.reading.holds != "numbers" else "a category's number, as a string"
    )
    tests = [Test("equals", text) for text in texts] + [Test("missing", "")] * coder.missing_bits
    otherwise = str(coder.typical) if closed else None
    return Column(
        coder.column,
        "category",
        f"{meaning}, or blank",
        tuple(tests),
        known=known,
        otherwise=otherwise,
    )


def _is_held_by(dtype: Dtype, category: Any) -> bool:
    """Long codes are not: several would become one number."""
    if isinstance(category, str) or abs(category) >= 2 ** (np.finfo(dtype).nmant + 1):
        return False
    return bool(float(str(dtype.type(category))) == category)  # as the encoder reads a float32


def _dates(coder: Any, dtype: Dtype) -> Column:
    def test(bit: Any) -> Test:
        part = DATE_PARTS.index(bit.part)
        if bit.kind == "missing":
            return Test("equals", MISSING_DATE)
        if bit.part is None:
            return Test("at_least", int(np.datetime64(bit.value, "s").astype(np.int64)))
        if bit.part == "weekday":
            return Test("equals", _WEEKDAYS.index(bit.value[:3]), part)
        return Test("at_least", math.floor(bit.value) + 1, part)

    meaning = "seconds since 1970-01-01 00:00" + (" UTC" if coder.reading.zoned else ", local time")
    gap = None if coder.missing_bits or coder.typical is None else int(coder.typical)
    return Column(coder.column, "date", meaning, tuple(map(test, coder.bits())), if_missing=gap)


def _times(coder: Any, dtype: Dtype) -> Column:
    tests = [Test("at_least", float(second)) for second in coder.seconds]
    gap = None if coder.typical is None else float(math.floor(coder.typical))
    column = _number_column(coder, dtype, "seconds since 00:00, or NaN", tests, gap)
    return replace(column, known={})  # a number that marks a missing time is no count of seconds


def _text(coder: Any, dtype: Dtype) -> Column:
    if coder.analyzer == "char_wb":
        raise ConfigError(
            f'Text read with analyzer="char_wb" cannot be exported. {WITHOUT_ENCODER}'
        )
    tests = [Test("equals", gram) for gram in coder.vocabulary] + [
        Test("missing")
    ] * coder.missing_bits
    by_words, known = coder.analyzer == "word", dict.fromkeys(coder.reading.missing, "")
    return Column(
        coder.column, "text", "text, or blank", tuple(tests), by_words, coder.lowercase, known
    )


_READERS = {
    "number": _numbers,
    "missing": _gaps,
    "category": _categories,
    "date": _dates,
    "time": _times,
    "text": _text,
}
