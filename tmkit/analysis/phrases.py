"""Conditions, names and tables as text."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import groupby
from typing import Any

from tmkit.analysis.conditions import Condition
from tmkit.base.wording import quoted
from tmkit.descriptions.bit import Bit, measured

_CONFUSING = re.compile(r"""^$|^\s|\s$|["<>={}]|(^|\s)(and|or|not|missing)(\s|$)""")
_MIRRORED = {">": "<", ">=": "<="}
_FAMILY = {"<=": ">", "<": ">="}  # the two ends of a range


def plain(value: Any) -> str:
    """A name or value as the user wrote it, in quotes if it could be read as part of the rule."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")  # every digit, so that the rule stays exact
    text = str(value)
    return text if text.isprintable() and not _CONFUSING.search(text) else quoted(text)


def phrases(
    conditions: Iterable[Condition],
    gaps: Set[str],
    closed: Mapping[str, list[Bit]] | None = None,
    names: Mapping[str, str] | None = None,
) -> list[str]:
    """One for each range, set or test. Only the columns in `gaps` get their "or missing".

    `closed` has the bits of the columns whose every value sets one, and `names` renames columns.
    """
    runs = groupby(conditions, lambda c: (c.column, c.part, _FAMILY.get(c.operator, c.operator)))
    closed, names = closed or {}, names or {}
    return [
        _phrase(list(run), plain(names.get(column, column)), column in gaps, closed.get(column, []))
        for (column, _, _), run in runs
    ]


def _phrase(run: list[Condition], name: str, has_gaps: bool, every_bit: list[Bit]) -> str:
    first, last = run[0], run[-1]
    name = measured(name, first.part)
    match first.operator:
        case "on" | "off":
            return name if first.operator == "on" else f"not {name}"
        case "missing" | "present":
            return f"{name} is {'missing' if first.operator == 'missing' else 'not missing'}"
        case "contains" | "lacks":
            return f"{name} {first.operator} {', '.join(quoted(c.value) for c in run)}"
        case "!=" if isinstance(first.value, bool):
            text = f"{name} = {not first.value}"
        case "!=" if len(run) > 1:
            out = dict.fromkeys(condition.value for condition in run)
            left = [bit.value for bit in every_bit if bit.kind == "equals" and bit.value not in out]
            is_shorter = 0 < len(left) <= len(out)
            text = f"{name} in {_set(left)}" if is_shorter else f"{name} not in {_set(out)}"
        case ">" | ">=" if len(run) > 1:
            lower = f"{plain(first.value)} {_MIRRORED[first.operator]}"
            text = f"{lower} {name} {last.operator} {plain(last.value)}"
        case _:
            text = f"{name} {first.operator} {plain(first.value)}"
    return f"({text} or missing)" if has_gaps and all(c.if_missing for c in run) else text


def _set(values: Iterable[Any]) -> str:
    return f"{{{', '.join(quoted(v) if ',' in str(v) else plain(v) for v in values)}}}"


def shortened(text: str, width: int = 200) -> str:
    """Rules on images and text can run to pages."""
    if len(text) <= width:
        return text
    return f"{text[:width].rsplit(' ', 1)[0]} …"


def amount(value: float, digits: int = 4, sign: str = "-") -> str:
    """A quantity in the target's units. A price reads better as 152,300 than as 1.523e+05."""
    whole = 10 ** (digits - 1) <= abs(value) < 1e15
    return f"{value:{sign},.0f}" if whole else f"{value:{sign},.{digits}g}"


def percent(share: float) -> str:
    """Never rounded to none or all."""
    return "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def score_text(metric: str, score: float) -> str:
    return amount(score) if metric == "rmse" else f"{score:.1%}"


def table(rows: Sequence[Sequence[str]], alignments: str) -> str:
    """Columns two spaces apart, each aligned by its < or >."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(map("{:{}{}}".format, row, alignments, widths)).rstrip() for row in rows
    )
