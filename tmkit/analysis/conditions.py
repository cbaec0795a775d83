"""From a clause's literals to the fewest conditions that hold on exactly the same rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from tmkit.descriptions.bit import Bit

Literal = tuple[Bit, bool]  # false if it is negated

# By kind of bit: what its negated literal asks, and what its plain one does.
_OPERATORS = {
    "above": ("<=", ">"),
    "at_least": ("<", ">="),
    "equals": ("!=", "="),
    "contains": ("lacks", "contains"),
    "missing": ("present", "missing"),
    "flag": ("off", "on"),
}


@dataclass(frozen=True)
class Condition:
    """One test of a column. A rule's text joins those of one column into a range or a set.

    Attributes
    ----------
    column : str
        The column's name.
    operator : str
        ``>``, ``>=``, ``<``, ``<=``, ``=`` or ``!=``; ``contains`` or ``lacks`` for text;
        ``missing`` or ``present``; ``on`` or ``off`` for bits that no encoder made.
    value : object
        What the column is compared with. The last four operators have none.
    part : str or None
        The part of the column that is tested, such as a date's ``month``.
    if_missing : bool
        Its result on a missing value. For an estimator this is exact for every column, while the
        text says ``or missing`` only where training had missing values.
    """

    column: str
    operator: str
    value: Any = None
    part: str | None = None
    if_missing: bool = False


def as_condition(literal: Literal, column_is_present: bool = False) -> Condition:
    feature, plain = literal
    operator = _OPERATORS[feature.kind][plain]
    if feature.kind in ("missing", "flag"):
        return Condition(feature.column, operator, if_missing=operator == "missing")
    # A missing value sets none of these bits, so it passes every negated one.
    if_missing = not plain and not column_is_present
    return Condition(feature.column, operator, feature.value, feature.part, if_missing)


def simplified(
    literals: list[Literal],
    closed: Mapping[str, list[Bit]],
    set_if_missing: Mapping[str, Set[Bit]] | None = None,
) -> tuple[Condition, ...] | None:
    """None if the literals contradict each other. They come in the order of their features.

    `closed` has the bits of the columns in which every value is known to set one, and
    `set_if_missing` those that a missing value sets in the columns that have no bit for it.
    """
    conditions: list[Condition] = []
    try:
        for column in _grouped(literals, lambda feature: feature.column):
            bits = closed.get(name := column[0][0].column)
            own = (bits and _by_elimination(column, bits)) or _of_one_column(column)
            if stand_in := set_if_missing and set_if_missing.get(name):
                own = [with_stand_in(condition, stand_in) for condition in own]
            conditions += own
    except _Contradiction:
        return None
    return telling_first(conditions) if len(conditions) > 1 else tuple(conditions)


def with_stand_in(condition: Condition, set_if_missing: Set[Bit]) -> Condition:
    feature, plain = as_literal(condition)
    return replace(condition, if_missing=(feature in set_if_missing) == plain)


def as_literal(condition: Condition) -> Literal:
    kind: Any = next(kind for kind, pair in _OPERATORS.items() if condition.operator in pair)
    feature = Bit(condition.column, kind, condition.value, condition.part)
    return feature, condition.operator == _OPERATORS[kind][1]


def telling_first(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    """Long runs of absent words and bits go last, where cutting a rule short hides least."""
    return tuple(sorted(conditions, key=lambda condition: condition.operator in ("lacks", "off")))


class _Contradiction(Exception):
    pass


def _grouped(literals: list[Literal], key: Callable[[Bit], Any]) -> Iterable[list[Literal]]:
    groups: dict[Any, list[Literal]] = {}
    for literal in literals:
        groups.setdefault(key(literal[0]), []).append(literal)
    return groups.values()


def _by_elimination(literals: list[Literal], bits: list[Bit]) -> list[Condition]:
    """Names the category that is left when all the others are ruled out."""
    if any(plain for _, plain in literals):
        return []
    ruled_out = {feature for feature, _ in literals}
    left = sorted((bit for bit in bits if bit not in ruled_out), key=lambda b: b.kind == "missing")
    if not left:
        raise _Contradiction
    may_be_missing = left[-1].kind == "missing"
    if len(left) > 1 + may_be_missing:
        return []
    return [replace(as_condition((left[0], True)), if_missing=may_be_missing)]


def _of_one_column(literals: list[Literal]) -> Iterator[Condition]:
    if len(literals) == 1:  # as in each of a text's many rules
        yield as_condition(literals[0])
        return
    gaps = [literal for literal in literals if literal[0].kind == "missing"]
    tests = [literal for literal in literals if literal[0].kind != "missing"]
    implied = any(plain for _, plain in tests)
    present = implied or not all(plain for _, plain in gaps)
    if any(plain for _, plain in gaps):
        if present:
            raise _Contradiction
        yield as_condition(gaps[0])
        return
    for alike in _grouped(tests, lambda feature: (feature.part, feature.kind)):
        for literal in _strongest(alike):
            yield as_condition(literal, present)
    # "Age <= 30" reads as saying that there is an age, and "lacks a word" does not.
    if present and not implied and all(feature.kind == "contains" for feature, _ in tests):
        yield as_condition(gaps[0])


def _strongest(literals: list[Literal]) -> list[Literal]:
    """Of literals of one kind, those that the others do not imply."""
    plain = [feature for feature, is_plain in literals if is_plain]
    negated = [feature for feature, is_plain in literals if not is_plain]
    kind = literals[0][0].kind
    if not set(plain).isdisjoint(negated) or (kind == "equals" and len(plain) > 1):
        raise _Contradiction
    if kind in ("above", "at_least"):
        edge = attrgetter("value")
        plain, negated = sorted(plain, key=edge)[-1:], sorted(negated, key=edge)[:1]
        if plain and negated and edge(plain[0]) >= edge(negated[0]):
            raise _Contradiction
    elif kind == "equals" and plain:
        negated = []
    return [(feature, True) for feature in plain] + [(feature, False) for feature in negated]
