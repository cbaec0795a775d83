"""Runs exported SQL in SQLite and in DuckDB, over tables of the types that a user would have."""

import datetime as dt
import decimal
import sqlite3
from contextlib import closing
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from tmkit.export import to_sql

DIALECTS = "sqlite", "duckdb"
STOPPED = sqlite3.OperationalError, duckdb.InvalidInputException


def in_quotes(name):
    return '"' + name.replace('"', '""') + '"'


@cache
def _duckdb():
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def run_sql(query, dialect, frame, table="data", declared=""):
    """The result's columns by name. NaN in a NumPy column reaches DuckDB as NaN, not as NULL."""
    names, table = ", ".join(in_quotes(name) + declared for name in frame), in_quotes(table)
    columns = [column for _, column in frame.items()]
    if dialect == "sqlite":
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute(f"CREATE TABLE {table} ({names})")
            rows = zip(*(map(_for_sqlite, column.tolist()) for column in columns), strict=True)
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
            return _by_name(db.execute(query))
    with _duckdb().cursor() as db:
        arrays = (pa.array(each, from_pandas=each.dtype.kind != "f") for each in columns)
        db.register("arrow", pa.table({f"c{at}": array for at, array in enumerate(arrays)}))
        named = ", ".join(f"c{at}{declared} AS {in_quotes(name)}" for at, name in enumerate(frame))
        db.execute(f"CREATE TEMP TABLE {table} AS SELECT {named} FROM arrow")
        db.execute("SET TimeZone = 'America/St_Johns'")
        return _by_name(db.execute(query))


def _for_sqlite(cell):
    if pd.isna(cell):
        return None
    if isinstance(cell, dt.timedelta):
        seconds, micro = divmod(cell // dt.timedelta(microseconds=1), 10**6)
        return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{micro:06}"
    if isinstance(cell, decimal.Decimal):
        return float(cell)
    return str(cell) if isinstance(cell, dt.date | dt.time) else cell


def _by_name(cursor):
    names, rows = [each[0] for each in cursor.description], cursor.fetchall()
    assert len({name.lower() for name in names if name.isascii()}) == sum(map(str.isascii, names))
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


def block(result, start):
    """(rows, outputs), of the columns whose names start so."""
    return [
        list(row)
        for row in zip(*(v for k, v in result.items() if k.startswith(start)), strict=True)
    ]


def assert_sql_exact(model, x, *, stored=None, dialects=DIALECTS, **options):
    """Votes and predictions are the model's, and probabilities nearly. Returns the votes.

    `stored` is what the table holds, if that is not `x`.
    """
    is_bare = not hasattr(model, "machine_")
    clauses = model if is_bare and not hasattr(model, "clause_model") else model.clause_model()
    votes = model.votes(x) if is_bare else model._predictor().votes(model.encode(x))
    predicted, task = model.predict(x), clauses.readout.task
    if is_bare and task == "multi_class":
        predicted = np.array(clauses.labels)[predicted]
    for dialect in dialects:
        query = to_sql(model, dialect=dialect, **options)
        table = x if stored is None else stored
        result = run_sql(query, dialect, table, options.get("table", "data"))
        wrong = (np.array(block(result, "points"), object) != votes).any(axis=1)
        assert not wrong.any(), f"{dialect} differs on {table[wrong].to_dict('list')}"
        assert {type(each) for row in block(result, "points") for each in row} == {int}
        assert block(result, "prediction") == predicted.reshape(len(x), -1).tolist(), dialect
        if task != "regression":
            np.testing.assert_allclose(
                block(result, "probability"), model.predict_proba(x), 1e-11, 1e-300
            )
    return votes
