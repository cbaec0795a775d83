"""Strings as categories: in their own spelling, then by gist, as a number or as a truth.

SQL has no Unicode normal forms. A value that only those could match with a category, such as one
in full-width letters, stops the query.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TypeVar

from tmkit.encoders._cells import TRUTHS
from tmkit.export._description import Column
from tmkit.export._sql.dialects import DIGITS, Dialect, ranges_of
from tmkit.export._sql.syntax import Query, among, case
from tmkit.export._storage import spellings, white_space

K = TypeVar("K")
V = TypeVar("V")

_LONGEST_NUMBER = 15  # so many characters are the same number to any parser
_END_OF_FOLDING = 0x2FA1E  # no later character has another form


def read_category(query: Query, dialect: Dialect, column: Column, cell: str, problem: str) -> str:
    """Returns a value that is a category, blank if it is missing, or any other string."""
    cells, add, gap = column.cells, query.adding(column.name), column.known[""]
    stripped = f"coalesce({dialect.stripped(cell)}, '')"
    if is_nan := dialect.is_nan(cell):
        stripped = case([(is_nan, "''")], stripped)
    text = add("cells", stripped)

    # Another spelling matters only if some rule tells its category from an unknown one.
    tested = {test.value for test in column.tests}
    matter = {*cells.categories, gap} if column.otherwise in tested else tested
    gists = {gist: category for gist, category in cells.gists.items() if category in matter}
    has_numbers = not matter.isdisjoint(cells.numbers.values())
    numbers = {
        float(number): category
        for number, category in cells.numbers.items()
        if category in matter and float(number) == number
    }

    exact = {form: gap for word in ("", *cells.missing) for form in spellings(word)}
    exact |= {form: category for category in cells.categories for form in spellings(category)}
    exact |= {form: read for form, read in column.known.items() if not form.isascii()}
    long = {str(n): read for n, read in cells.numbers.items() if len(str(n)) > _LONGEST_NUMBER}
    exact = {form: read for form, read in long.items() if form.isdigit()} | exact
    branches = [
        (dialect.is_among(text, forms), text if read is None else dialect.text(read))
        for read, forms in _by_value({f: None if r == f else r for f, r in exact.items()}).items()
    ]

    key = dialect.lowered(text)
    key = add("parsed", f"replace({key}, '  ', ' ')" if " " in "".join(gists) else key)
    if cells.missing_in_any_case:
        branches.append((dialect.is_among(key, cells.missing_in_any_case), dialect.text(gap)))
    branches += [(_has_gist(dialect, key, g), dialect.text(read)) for g, read in gists.items()]
    for word, truth in TRUTHS.items():
        if cells.truths.get(truth) in matter and word not in cells.gists:
            branches.append((f"{key} = '{word}'", dialect.text(cells.truths[truth])))

    doubts = _odd_spellings(dialect, key, gists, has_numbers)
    number = query.add("parsed", f"{column.name} (number)", dialect.number_in(text))
    if has_numbers:
        is_short = f"length({text}) <= {_LONGEST_NUMBER}"
        for read, alike in _by_value(numbers).items():
            is_it = among(number, map(dialect.number, alike))
            branches.append((f"{is_it} AND {is_short}", dialect.text(read)))
        doubts += _odd_numbers(text, number)
    if cells.holds in ("words", "ids"):
        is_wrong = f"{number} IS {'NOT NULL' if cells.holds == 'words' else 'NULL'}"
        branches.append((is_wrong, dialect.refusal(problem, text)))
    if doubts:
        problem = f"Column {column.name!r} must spell its categories as training did"
        branches.append(("\0  OR ".join(doubts), dialect.refusal(problem, text)))
    otherwise = text if column.otherwise is None else dialect.text(column.otherwise)
    return query.add("inputs", column.name, case(branches, otherwise))


def _by_value(mapping: Mapping[K, V]) -> dict[V, list[K]]:
    keys = defaultdict(list)
    for key, value in mapping.items():
        keys[value].append(key)
    return keys


def _has_gist(dialect: Dialect, key: str, gist: str) -> str:
    forms = [gist] * (not gist.endswith(".")) + [f"{gist}.", f"{gist} ."]
    cases = _other_cases()
    if not any(letter in cases for letter in gist):
        return dialect.is_among(key, forms)
    each = ([letter + cases.get(letter, "") for letter in form] for form in forms)
    return "\0  OR ".join(dialect.is_spelled(key, letters) for letters in each)


def _odd_spellings(
    dialect: Dialect, key: str, gists: Iterable[str], has_numbers: bool
) -> list[str]:
    """Signs that a value which nothing has matched may yet be one of those categories."""
    apart = [unicodedata.normalize("NFD", gist) for gist in gists]
    apart += [*"0123456789+-,'() e"] * has_numbers
    if not apart:
        return []
    whole, has_spaces = "\0".join(f"{gist}." for gist in apart), " " in "".join(apart)
    odd = {code for fold, codes in _folding().items() if fold in whole for code in codes}
    for letter in set("".join(gists)):  # its marks, which may stand apart or in another order
        odd |= set(
            map(ord, unicodedata.normalize("NFD", letter)[not unicodedata.combining(letter) :])
        )
    signs = [dialect.has_any(key, _merged(odd))]
    if has_spaces:
        return [f"{key} LIKE '%  %'", *signs]
    # A gist also loses any white space before its full stop.
    spaces = dialect.has_any(key, ranges_of(map(ord, white_space().replace(" ", ""))))
    return [f"{key} LIKE '%  .'", f"{key} LIKE '%.' AND {spaces}", *signs]


def _odd_numbers(text: str, number: str) -> list[str]:
    """Such as 1,000 or (7), and those with more digits than a float tells apart."""
    plain = f"replace(replace({text}, '\N{MINUS SIGN}', '-'), '\N{EN DASH}', '-')"
    marks = f"{DIGITS} || '.,''\N{RIGHT SINGLE QUOTATION MARK} ()+-eE'"
    is_whole = f"ltrim({text}, {DIGITS}) = '' AND {text} NOT LIKE '0%'"
    could_be_one = (
        f"{number} IS NULL AND {text} GLOB '*[0-9]*'",
        f"ltrim({plain}, {marks}) = ''",
        f"NOT {plain} GLOB '*[0-9]-[0-9]*'",  # a range
        f"(NOT {text} LIKE '%.%.%' OR {text} LIKE '%.___.___%')",  # a version, unlike 1.000.000
        f"NOT {text} GLOB '[eE]*' AND NOT {text} GLOB '*[eE]'",  # such as E11.9 or 12E
    )
    return [
        "\0    AND ".join(could_be_one),
        f"{number} IS NOT NULL AND length({text}) > {_LONGEST_NUMBER} AND NOT ({is_whole})",
    ]


@cache
def _folds() -> dict[str, str]:
    """The characters that a gist does not keep, and what it makes of them."""
    every = map(chr, range(1, _END_OF_FOLDING))
    found = {each: unicodedata.normalize("NFKC", each).casefold() for each in every}
    found |= {each: " " for each in found if each.isspace()}
    found |= {each: str(int(each)) for each in found if each.isdecimal()}
    return {each: fold for each, fold in found.items() if fold != each}


def _is_other_case(character: str) -> bool:
    fold = _folds()[character]
    if character.isascii() or fold.isascii():
        return character.isascii() and character.isalpha()
    return len(fold) == 1 and fold == character.casefold()


@cache
def _other_cases() -> dict[str, str]:
    """Of letters outside ASCII."""
    folds = {each: fold for each, fold in _folds().items() if _is_other_case(each)}
    return {fold: "".join(each) for fold, each in _by_value(folds).items() if not fold.isascii()}


@cache
def _folding() -> dict[str, list[int]]:
    """The characters that the query does not fold, by their decomposed gist."""
    others = {each: fold for each, fold in _folds().items() if not _is_other_case(each)}
    return _by_value({ord(each): unicodedata.normalize("NFD", f) for each, f in others.items()})


def _merged(codes: set[int]) -> list[tuple[int, int]]:
    """Fewer ranges: two join if only unassigned or compatibility characters lie between them."""

    def is_rare(character: str) -> bool:
        is_styled = unicodedata.decomposition(character).startswith("<")
        return is_styled or unicodedata.category(character) == "Cn"

    ranges: list[tuple[int, int]] = []
    for low, high in ranges_of(codes):
        joins = ranges and all(map(is_rare, map(chr, range(ranges[-1][1] + 1, low))))
        ranges.append((ranges.pop()[0] if joins else low, high))
    return ranges
