"""Saves what `tmkit train` has made."""

import os
import stat
import warnings
from pathlib import Path
from typing import Any

from tmkit.base.interruptions import uninterrupted
from tmkit.cli.destination import name_beside
from tmkit.cli.streams import note

STOPPED = KeyboardInterrupt, OSError, MemoryError


def save(model: Any, path: Path, what: str = "the model") -> None:
    with uninterrupted():
        model.save(path)
        note(f"Saved {what} to {path}")


def save_partial(model: Any, path: Path) -> None:
    """Half a training run must not replace a finished model.

    Without its refit it ignores --max-rules and --monotonic, and so never takes the wanted name.
    """
    lacks_refit = bool(getattr(model, "_wishes", None) and not model._refit)
    name, usual = name_beside(path) if lacks_refit or path.exists() else path, os.umask(0o077)
    try:
        # It stands in for that model, so it is private unless all may read that one.
        if not path.exists() or path.stat().st_mode & stat.S_IROTH:
            os.umask(usual)
        save(model, name, "the partly trained model")
    finally:
        os.umask(usual)
    if lacks_refit:
        warnings.warn(f"{name} was saved before its refit. Train it again.", stacklevel=1)


def save_report(model: Any, name: str, x: Any, y: Any, **options: Any) -> None:
    from tmkit.interpret import report

    report(model, name, x, y, **options)
    note(f"Saved the report to {name}")
