"""Writes a description as one SELECT, in steps: read the cells, add up the points, and predict."""

from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np

import tmkit
from tmkit import ConfigError, TooLargeError
from tmkit.base.wording import listed
from tmkit.export._description import WITHOUT_ENCODER, Bits, Description, Table
from tmkit.export._sql import columns, outcomes
from tmkit.export._sql.dialects import DIALECTS, Dialect
from tmkit.export._sql.syntax import MOST_COLUMNS, Query, folded, quoted, unused

_RENAME = "Say what the table calls it, with columns={{{!r}: ...}} or --column."


def sql_query(
    description: Description,
    dialect_name: str,
    table: str | Sequence[str],
    keep: str | Sequence[str],
    renamed: Mapping[str, str],
) -> str:
    if (dialect := DIALECTS.get(str(dialect_name).lower())) is None:
        raise ConfigError(f"dialect is {' or '.join(map(repr, DIALECTS))}, not {dialect_name!r}.")
    table, keep = _names(table, "table"), _names(keep, "keep")
    if not 1 <= len(table) <= 3:
        raise ConfigError(f"table is a name, or a schema's and a table's, not {table!r}.")
    source = description.input
    if description.sites or not isinstance(source, Table | Bits):
        advice = "" if description.sites else f" {WITHOUT_ENCODER}"
        raise ConfigError(
            "SQL serves flat models of tables or bits, and this one reads images, patches or "
            f"sites. Export it to C or ONNX.{advice}"
        )
    query = Query(table, (*columns.STEPS, *outcomes.STEPS), dialect.fence)
    taken: set[str] = set()
    kept = [(name, query.add("cells", f"{name} (kept)", f"t.{quoted(name)}")) for name in keep]
    if isinstance(source, Bits):
        conditions, notes = _read_bits(query, dialect, source, description, renamed)
    else:
        conditions, notes = _read_table(query, dialect, source, renamed)
    outcomes.require_few_conditions(description.clauses)
    sums = outcomes.sums_of_points(dialect, description.clauses, conditions)
    own = outcomes.results(query, dialect, sums, description.outcome, description.probabilities)
    select = query.text({quoted(unused(name, taken)): each for name, each in kept + own})
    title = f"A Tsetlin machine, exported by tmkit {tmkit.__version__} for {dialect.name}."
    return "".join(f"-- {line}\n" for line in (title, *notes)) + f"{select}\n"


def _names(given: str | Sequence[str], argument: str) -> list[str]:
    if not isinstance(given, str | Sequence):
        raise ConfigError(f"{argument} is a name or a list of names, not {given!r}.")
    return [given] if isinstance(given, str) else list(given)


def _read_table(
    query: Query, dialect: Dialect, table: Table, renamed: Mapping[str, str]
) -> tuple[dict[int, columns.Condition], list[str]]:
    used = [column for column in table.columns if column.tests]
    names = _in_table([c.name for c in used], [c.name for c in table.columns], renamed)
    conditions, notes = [], ["It reads these columns, and stops at a value that is none of these:"]
    for column, name in zip(used, names, strict=True):
        conditions += columns.read_column(query, dialect, column, f"t.{quoted(name)}")
        # `repr` leaves no line break, and so keeps a name inside its comment.
        notes.append(f"  {name!r}: {repr(columns.expected(column, dialect))[1:-1]}")
    return dict(zip(count(), conditions)), notes if used else []


def _read_bits(
    query: Query, dialect: Dialect, bits: Bits, description: Description, renamed: Mapping[str, str]
) -> tuple[dict[int, columns.Condition], list[str]]:
    used = np.unique(description.clauses.literals >> 1).tolist()
    if len(used) > MOST_COLUMNS:
        raise TooLargeError(
            f"The rules read {len(used):,} bits, and a table may have {MOST_COLUMNS:,} columns. "
            "Fit with max_rules, or export this model to C."
        )
    names = _in_table([bits.names[bit] for bit in used], bits.names, renamed)
    conditions = {
        bit: columns.read_bit(query, dialect, name, f"t.{quoted(name)}")
        for bit, name in zip(used, names, strict=True)
    }
    return conditions, ["It reads a column for each bit, and stops at a value that is not 1 or 0."]


def _in_table(used: list[str], every: Sequence[str], renamed: Mapping[str, str]) -> list[str]:
    """What the table calls the columns in use."""
    if not isinstance(renamed, Mapping):
        raise ConfigError(f"columns is a dict from the model's names, not {renamed!r}.")
    if unknown := [name for name in renamed if name not in every]:
        raise ConfigError(f"columns names {listed(unknown)}, but the model has {listed(every)}.")
    alike: dict[str, list[str]] = {}
    for name in every:
        quoted(renamed.get(name, "_"))
        alike.setdefault(folded(renamed.get(name, name)), []).append(name)
    for name in used:
        if not (own := renamed.get(name, name)):
            raise ConfigError(f"A column has no name, which SQL needs. {_RENAME.format(name)}")
        if len(same := alike[folded(own)]) > 1:
            raise ConfigError(
                f"The columns {listed(same)} are one to SQL, which ignores letter case. "
                f"{_RENAME.format(same[1])}"
            )
    return [renamed.get(name, name) for name in used]
