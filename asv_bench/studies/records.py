"""The studies' records: JSON files in `asv_bench/records`, from which the manual's figures come."""

import json
from pathlib import Path
from typing import Any

from .. import BENCH_DIR, BenchmarkError
from ..data.files import write_whole
from ..protocol import host

FOLDER = BENCH_DIR / "records"

Record = dict[str, Any]


def conditions() -> Record:
    """Take them before measuring, or the load is the study's own."""
    return {"commit": host.commit(), "hardware": host.hardware(), "load": host.load()}


def read(path: Path) -> Record:
    """Empty if there is none. A folder gives the records in it, by name."""
    if path.is_dir():
        return {file.stem: read(file) for file in sorted(path.glob("*.json"))}
    try:
        return json.loads(path.read_text("utf-8")) if path.exists() else {}
    except ValueError as error:
        raise BenchmarkError(f"{path} is damaged ({error}): restore or delete it") from None


def write(path: Path, record: Record) -> None:
    """With a line for each entry, so that a diff shows which were measured again."""
    lines = (f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in record.items())
    write_whole(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())
