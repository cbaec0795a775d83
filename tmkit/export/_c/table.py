"""A row of raw values, and `encode(x, bits, size)`, which runs each column's tests."""

import math
from itertools import accumulate
from typing import get_args

from tmkit.export._c.strings import write_categories, write_spellings, write_texts
from tmkit.export._c.syntax import Source, declared, fields, integer, remark, type_of
from tmkit.export._description import Column, Comparison, Table

_COMPARISONS = get_args(Comparison)
_STRINGS = ("category", "text")

_SET = """
    static void ${p}_set(uint8_t *bits, size_t at)
    {
        bits[at / 8] |= (uint8_t)(1u << at % 8);
    }
"""

_NUMBER = """
    static void ${p}_number(${number} value, size_t test, size_t end, uint8_t *bits, size_t at)
    {
        for (; test < end; test++, at++) {
            ${number} limit = ${p}_number_values[test];
            int above = value > limit, at_least = value >= limit;
            int holds[] = {above, at_least, at_least && !above, !at_least && !(value < limit)};
            if (holds[${p}_number_comparisons[test]]) /* the last holds for NaN alone */
                ${p}_set(bits, at);
        }
    }
"""

_AS_READ = """
    /* What a number reads as. A column has a rule for NaN, then one for each value that it knows,
     * and last one for any other. A rule keeps the number (0), replaces it (1) or drops it (2). */
    static ${number} ${p}_as_read(${number} value, size_t column)
    {
        size_t rule = ${p}_rule_starts[column], last = ${p}_rule_starts[column + 1] - 1u;
        if (value >= 0 || value < 0)
            for (rule++; rule < last; rule++)
                if (value >= ${p}_rule_values[rule] && value <= ${p}_rule_values[rule])
                    break;
        if (${p}_rule_actions[rule] == 2) {
            volatile ${number} zero = 0;
            return zero / zero;
        }
        return ${p}_rule_actions[rule] ? ${p}_rule_results[rule] : value;
    }
"""

_DATE = """
    static void ${p}_date(int64_t moment, size_t test, size_t end, uint8_t *bits, size_t at)
    {
        int64_t parts[5]; /* the moment, its month, day, hour and weekday */
        for (size_t i = 0; i < 5; i++)
            parts[i] = moment;
        if (moment != ${P}_MISSING_DATE) {
            int64_t days = moment / 86400 - (moment % 86400 < 0);
            /* The calendar repeats in 400 years. Count from a 1 March, so leap days come last. */
            int32_t day = (int32_t)((days % 146097 + 719468) % 146097);
            int32_t year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
            int32_t of_year = day - (365 * year + year / 4 - year / 100);
            int32_t month = (5 * of_year + 2) / 153;
            parts[1] = (month + 2) % 12 + 1;
            parts[2] = of_year - (153 * month + 2) / 5 + 1;
            parts[3] = (int32_t)(moment % 86400 + 86400) % 86400 / 3600;
            parts[4] = (day + 2) % 7;
        }
        for (; test < end; test++, at++) {
            int64_t value = parts[${p}_date_parts[test]], limit = ${p}_date_values[test];
            if (value == limit || (value > limit && !${p}_date_must_equal[test]))
                ${p}_set(bits, at);
        }
    }
"""

_ENCODE = """
    static void ${p}_encode(${parameter}, uint8_t *bits, size_t size)
    {
        for (size_t i = 0; i < size; i++)
            bits[i] = 0;
        ${calls}
    }
"""

_EACH_COLUMN = """
    for (size_t i = 0; i < ${P}_N_INPUTS; i++)
            ${p}_number(${p}_as_read(x[i], i), ${p}_starts[i], ${p}_starts[i + 1], bits,
                ${p}_starts[i]);
"""


def write_table(source: Source, table: Table) -> str:
    """Returns the parameter of the public functions."""
    names = fields(column.name for column in table.columns)
    parameter = _declare_array(source, table) if table.is_array else _declare(source, table, names)

    tested: dict[str, list[Column]] = {}
    for column in table.columns:
        if column.tests:
            tested.setdefault(column.kind, []).append(column)
    if tested:
        source.define(_SET)
    if "number" in tested:
        _write_numbers(source, list(table.columns) if table.is_array else tested["number"], table)
    if "date" in tested:
        _write_dates(source, tested["date"])
    if strings := [each for each in table.columns if each.tests and each.kind in _STRINGS]:
        write_spellings(source, strings)
    if "category" in tested:
        write_categories(source, tested["category"])
    if "text" in tested:
        write_texts(source, tested["text"])

    if not tested:
        calls = "(void)x;"
    elif table.is_array:
        source.integers("starts", [0, *accumulate(len(each.tests) for each in table.columns)])
        calls = source.fill(_EACH_COLUMN)
    else:
        calls = "\n    ".join(_calls(source, table, names))
    source.define(_ENCODE, parameter=parameter, calls=calls)
    return parameter


def _declare_array(source: Source, table: Table) -> str:
    source.declare(
        """
        /* x holds a number for each column, in the order of training. NAN is a missing value. */
        #define ${P}_N_INPUTS ${count}
        """,
        count=len(table.columns),
    )
    return f"const {type_of(table.dtype)} *x"


def _declare(source: Source, table: Table, names: list[str]) -> str:
    types = {"number": type_of(table.dtype), "date": "int64_t"}
    members = [
        f"{declared(types.get(column.kind, 'const char *'), name)}; "
        f"/* {remark(column.name)}: {column.meaning} */"
        for column, name in zip(table.columns, names, strict=True)
    ]
    if any(column.kind == "date" for column in table.columns):
        source.declare("#define ${P}_MISSING_DATE INT64_MIN")
    source.declare(
        """
        /* Set every member: one that is left at 0 is 0, not missing. Strings are UTF-8, in NFC
         * if they are text, and NULL counts as blank. */
        typedef struct {
            ${members}
        } ${p}_row;
        """,
        members="\n    ".join(members),
    )
    return f"const {source.prefix}_row *x"


def _calls(source: Source, table: Table, names: list[str]) -> list[str]:
    """Each kind has tables of its own, in which a column's tests run from `first` to `end`."""
    calls, bit, n_numbers, pair = [], 0, 0, 0
    ends = dict.fromkeys((column.kind for column in table.columns), 0)
    for column, name in zip(table.columns, names, strict=True):
        if column.tests:
            first = ends[column.kind]
            ends[column.kind] += len(column.tests)
            value = f"x->{name}"
            if column.kind == "number":
                value, n_numbers = f"{source.prefix}_as_read({value}, {n_numbers})", n_numbers + 1
            elif column.kind in _STRINGS:
                last = (gists := pair + len(column.known)) + len(column.gists)
                value, pair = f"{source.prefix}_spelled({value}, {pair}, {gists}, {last})", last + 1
            elif column.if_missing is not None:
                value = f"{value} == INT64_MIN ? {integer(int(column.if_missing))} : {value}"
            arguments = f"{value}, {first}, {ends[column.kind]}, bits, {bit}"
            if column.kind == "text":
                arguments += f", {column.by_words:d}, {column.lowercase:d}"
            calls.append(f"{source.prefix}_{column.kind}({arguments});")
            bit += len(column.tests)
    return calls


def _write_numbers(source: Source, columns: list[Column], table: Table) -> None:
    tests = [test for column in columns for test in column.tests]
    source.reals("number_values", [test.value for test in tests], table.dtype)
    source.integers("number_comparisons", [_COMPARISONS.index(test.comparison) for test in tests])
    source.define(_NUMBER, number=type_of(table.dtype))
    rules = [[(0, c.if_missing), *c.known.items(), (0, c.otherwise)] for c in columns]
    values, results = zip(*(rule for own in rules for rule in own), strict=True)
    actions = [0 if result is None else 1 + math.isnan(result) for result in results]
    source.integers("rule_starts", [0, *accumulate(map(len, rules))])
    source.integers("rule_actions", actions)
    source.reals("rule_values", values, table.dtype)
    replacements = (r if action == 1 else 0 for r, action in zip(results, actions, strict=True))
    source.reals("rule_results", replacements, table.dtype)
    source.define(_AS_READ, number=type_of(table.dtype))


def _write_dates(source: Source, columns: list[Column]) -> None:
    tests = [test for column in columns for test in column.tests]
    source.integers("date_values", [test.value for test in tests])
    source.integers("date_parts", [test.part for test in tests])
    source.integers("date_must_equal", [test.comparison == "equals" for test in tests])
    source.define(_DATE)
