"""The records of one plan: a JSON file with a line for each cell."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Any

from .. import BenchmarkError
from ..data import manifest
from ..data.files import write_whole
from .cells import Cell
from .libraries import LIBRARIES

Record = dict[str, Any]


@dataclass(frozen=True)
class Changes:
    """To every cell of a plan, as it is run and read."""

    rows: tuple[int, int] | None = None  # the most training and test rows
    epochs: int | None = None  # the most
    threads: int | None = None
    gpu: bool = False

    def applied(self, cell: Cell) -> Cell:
        library = LIBRARIES[cell.library]
        if self.rows:
            planned = (cell.train_rows, cell.test_rows)
            train, test = (min(n or most, most) for n, most in zip(planned, self.rows, strict=True))
            cell = replace(cell, train_rows=train, test_rows=test)
        if self.epochs:
            cell = replace(cell, epochs=min(cell.epochs, self.epochs))
        if self.threads and library.threaded:
            cell = replace(cell, threads=self.threads)
        return replace(cell, gpu=self.gpu and library.gpu)


class Records:
    def __init__(self, path: Path, changes: Changes | None = None) -> None:
        self.path, self.changes = path, changes or Changes()
        self._bits, self._writing = manifest.read(), Lock()
        try:
            self._by_name: dict[str, Record] = json.loads(path.read_text()) if path.exists() else {}
        except ValueError as error:
            raise BenchmarkError(f"{path} is damaged ({error}): restore or delete it") from None

    def get(self, cell: Cell) -> Record | None:
        """A record made with other settings, pins or bits is as good as none."""
        cell = self.changes.applied(cell)
        record = self._by_name.get(cell.name)
        return record if record and record["conditions"] == self._conditions(cell) else None

    def put(self, cell: Cell, result: Record) -> None:
        cell = self.changes.applied(cell)
        with self._writing:
            self._by_name[cell.name] = _compact(result) | {"conditions": self._conditions(cell)}
            lines = (
                f'"{name}":{json.dumps(record, separators=(",", ":"))}'
                for name, record in sorted(self._by_name.items())
            )
            write_whole(self.path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())

    def _conditions(self, cell: Cell) -> str:
        work, pins = cell.work, LIBRARIES[cell.library].pins
        text = json.dumps([asdict(cell), asdict(work), pins, self._bits[work.dataset]])
        return hashlib.sha256(text.encode()).hexdigest()[:12]


def _compact(value: Any) -> Any:
    """Five significant digits, and no entry for what was not measured."""
    if isinstance(value, dict):
        return {key: _compact(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_compact(each) for each in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value
