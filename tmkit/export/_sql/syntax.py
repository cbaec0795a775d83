"""Names, literals and long expressions, and a query that is built step by step."""

import re
import string
from collections.abc import Callable, Iterable, Sequence

from tmkit import ConfigError, TooLargeError
from tmkit.export._storage import utf8

MOST_COLUMNS = 2000  # of one SELECT, in SQLite
# Both engines stop at a depth of 1,000, and SQLite at 127 arguments, so long lists are nested.
# DuckDB's time to plan a sum grows with the square of its depth.
_GROUP = 20
_WIDTH = 80
_CONTROLS = re.compile(r"([\x01-\x1f\x7f-\x9f\u2028\u2029])")
_QUOTED = re.compile(r"""'[^']*'|(?:"[^"]*")+""")
_SMALL = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

Branches = Iterable[tuple[str, str]]


def folded(name: str) -> str:
    """Both engines ignore the case of a name's ASCII letters, even in quotes."""
    return name.translate(_SMALL)


def quoted(name: str) -> str:
    if not isinstance(name, str) or not name:
        raise ConfigError(f"A name in SQL is a string that is not empty, and {name!r} is none.")
    return '"' + _checked(name).replace('"', '""') + '"'


def text_literal(text: str, character: str) -> str:
    """Control characters go by the function `character`, so no editor or shell changes them."""
    parts = [
        f"{character}({ord(part)})" if at % 2 else "'" + part.replace("'", "''") + "'"
        for at, part in enumerate(_CONTROLS.split(_checked(text)))
        if part
    ] or ["''"]
    return parts[0] if len(parts) == 1 else f"({chain(parts, ' || ')})"


def _checked(text: str) -> str:
    if b"\0" in utf8(text):
        raise ConfigError(f"{text!a} cannot be exported to SQL, where a string ends at a NUL.")
    return text


def chain(terms: Sequence[str], between: str, function: str = "") -> str:
    """`terms` with an operator between them, or as the arguments of a function such as max."""

    def group(some: Sequence[str]) -> str:
        return some[0] if len(some) == 1 else f"{function}({between.join(some)})"

    while len(terms) > _GROUP:
        terms = [group(terms[at : at + _GROUP]) for at in range(0, len(terms), _GROUP)]
    return group(terms) if function else between.join(terms)


def indented(lines: str) -> str:
    """Names may hold line breaks, so those of the layout are NULs until the query is whole."""
    return lines.replace("\0", "\0  ")


def case(branches: Branches, otherwise: str, subject: str = "") -> str:
    whens = [f"\0  WHEN {indented(when)} THEN {indented(then)}" for when, then in branches]
    if not whens:
        return otherwise
    return f"{f'CASE {subject}'.rstrip()}{''.join(whens)}\0  ELSE {indented(otherwise)}\0END"


def among(value: str, literals: Iterable[str], negated: bool = False) -> str:
    first, *rest = literals
    if not rest:
        return f"{value} {'<>' if negated else '='} {first}"
    lines = [first]
    for literal in rest:
        if len(lines[-1]) + len(literal) > _WIDTH - len(value) * (len(lines) == 1):
            lines.append(literal)
        else:
            lines[-1] += f", {literal}"
    listing = ",\0  ".join(lines)
    return f"{value} {'NOT IN' if negated else 'IN'} ({listing})"


class Query:
    """A chain of SELECTs. A step gives its own values, and hands on those that later steps name.

    No two names are alike, so none can hide another, nor the user's table.
    """

    def __init__(self, table: Sequence[str], steps: Sequence[str], fence: str) -> None:
        self._table, self._fence = ".".join(map(quoted, table)), fence
        self._taken = {"true", "false"}  # SQLite renames these
        own = {folded(table[-1])}
        self._steps: dict[str, tuple[str, dict[str, str]]] = {
            step: (unused(step, own), {}) for step in steps
        }

    def add(self, step: str, name: str, expression: str) -> str:
        """Returns what later steps call it."""
        alias = quoted(unused(name, self._taken))
        self._steps[step][1][alias] = expression
        return alias

    def adding(self, name: str) -> Callable[[str, str], str]:
        """For the forms that one column goes through."""
        return lambda step, expression: self.add(step, f"{name} ({step})", expression)

    def text(self, results: dict[str, str]) -> str:
        first, *others = self._steps.values()
        steps = [first, *(step for step in others if step[1])]
        later = set(_QUOTED.findall(" ".join(results.values())))
        needed: list[list[str]] = []
        for at in reversed(range(len(steps))):
            needed.insert(0, [each for _, own in steps[:at] for each in own if each in later])
            later.update(_QUOTED.findall(" ".join(steps[at][1].values())))
        # The table has an alias since SQLite takes a bare "name" that it cannot find for a string.
        source, selects = f"{self._table} AS t", []
        for (name, own), carried in zip(steps, needed, strict=True):
            select = _select([*carried, *_named(own)] or ["1"], source) + self._fence
            selects.append(f"{name} AS (\0  {indented(select)}\0)")
            source = name
        whole = "WITH " + ",\0".join(selects) + "\0" + _select(_named(results), source)
        return whole.replace("\0", "\n")


def unused(name: str, taken: set[str]) -> str:
    """Takes the name, with as many underscores as set it apart."""
    while not name or folded(name) in taken:
        name += "_"
    taken.add(folded(name))
    return name


def _named(expressions: dict[str, str]) -> list[str]:
    return [each if each == alias else f"{each} AS {alias}" for alias, each in expressions.items()]


def _select(items: list[str], source: str) -> str:
    if len(items) > MOST_COLUMNS:
        raise TooLargeError(
            f"The query would need {len(items):,} columns at once, and may have "
            f"{MOST_COLUMNS:,}. Fit with max_rules, or export this model to C."
        )
    return "SELECT" + indented("\0" + ",\0".join(items)) + f"\0FROM {source}"
