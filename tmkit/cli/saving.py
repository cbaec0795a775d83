"""Saves what `tmkit train` has made."""

from pathlib import Path
from typing import Any

from tmkit.cli.destination import unused_name
from tmkit.cli.streams import note
from tmkit.core.interruptions import uninterrupted

STOPPED = KeyboardInterrupt, OSError, MemoryError


def save(model: Any, path: Path, what: str = "the model") -> None:
    with uninterrupted():
        model.save(path)
        note(f"Saved {what} to {path}")


def save_partial(model: Any, path: Path) -> None:
    """Half a training run must not replace a finished model."""
    save(model, unused_name(path), "the partly trained model")


def save_report(model: Any, name: str, x: Any, y: Any, **options: Any) -> None:
    from tmkit.interpret import report

    report(model, name, x, y, **options)
    note(f"Saved the report to {name}")
