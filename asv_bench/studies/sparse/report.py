"""The study's records, and the tables that docs/guides/sparse.md makes of them."""

import json
from statistics import mean
from typing import Any

from ... import BENCH_DIR
from ...protocol import markdown
from ...protocol.libraries import GREEN
from ...protocol.markdown import Row
from .settings import TABLE

RECORDS = BENCH_DIR / "records" / "sparse"

Record = dict[str, Any]


def read(name: str) -> Record:
    path = RECORDS / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def write(name: str, record: Record) -> None:
    RECORDS.mkdir(parents=True, exist_ok=True)
    (RECORDS / f"{name}.json").write_text(json.dumps(record, indent=1, sort_keys=True) + "\n")


def scores(records: Record) -> list[Row]:
    return [
        {
            "Data": entry.title,
            "tmkit": _percent(mean(record["last_scores"])),
            "Paper": _percent(entry.published),
            "Logistic regression": _percent(record["linear"]),
            "Features": f"{record['features']:,}",
            "Clauses": f"{record['work']['n_clauses']:,}",
            "T": f"{record['work']['T']:,}",
            **_bank(record["work"]),
            "Model": markdown.size(record["state_bytes"]),
        }
        for name, entry in TABLE.items()
        if (record := records.get(name))
    ]


def beside_green(record: Record) -> list[Row]:
    return [
        _bank(run["work"]) | {name: _percent(run.get(name)) for name in ("tmkit", GREEN)}
        for run in record["runs"]
    ]


def _bank(work: Record) -> Row:
    names = {"s": "s", "a": "active_literals", "t": "lower_threshold", "p": "max_clause_size"}
    return {letter: f"{work[name]:,g}" for letter, name in names.items()}


def _percent(share: float | None) -> str:
    return "" if share is None else markdown.score("accuracy", share)
