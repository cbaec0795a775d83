"""A trainer's callbacks. Epochs and batches count from 0."""

import csv
import io
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from tmkit import ConfigError
from tmkit.base.arguments import require_whole
from tmkit.base.files import replace_file, replacing, require_writable
from tmkit.callbacks import _BestScore
from tmkit.torch._base import plain
from tmkit.torch._history import Logs, is_minimized


class Callback:
    """Override any hook. The hooks of one epoch share its ``logs``, and may add to them.

    Attributes
    ----------
    trainer, model
        Those of the fit that is running.
    """

    trainer: Any = None
    model: Any = None

    def set_trainer(self, trainer: Any) -> None:
        """Called as each fit starts."""
        self.trainer, self.model = trainer, trainer.model

    def on_train_begin(self, logs: Logs) -> None:
        """Before the first epoch of a fit."""

    def on_train_end(self, logs: Logs) -> None:
        """After its last epoch."""

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        """Before each epoch. They count from 0."""

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        """After each epoch, once it is scored."""

    def on_batch_begin(self, batch: int, logs: Logs) -> None:
        """Before each batch. They count from 0 in each epoch."""

    def on_batch_end(self, batch: int, logs: Logs) -> None:
        """After each batch."""


class _Monitor(Callback):
    """Remembers the best score for as long as it serves one model."""

    def __init__(self, monitor: str, mode: str, min_delta: float = 0.0) -> None:
        self._is_minimized = is_minimized(monitor, mode)
        if not min_delta >= 0:
            raise ConfigError(f"min_delta must be a number of at least 0, not {min_delta!r}.")
        self.monitor, self.mode, self.min_delta = monitor, mode, min_delta
        self._forget()

    def _forget(self) -> None:
        self._score = _BestScore(self.monitor, self._is_minimized, self.min_delta)
        self.best: float | None = None

    def set_trainer(self, trainer: Any) -> None:
        if trainer.model is not self.model:
            self._forget()
        super().set_trainer(trainer)

    def _is_logged(self, logs: Logs) -> bool:
        if self.monitor not in logs:
            warnings.warn(
                f"{type(self).__name__} cannot tell the best epoch: it monitors {self.monitor}, "
                f"and the logs have {', '.join(logs)}. Pass val_data to fit, or another monitor.",
                stacklevel=2,
            )
        return self.monitor in logs

    def _improved(self, logs: Logs) -> bool:
        if improved := self._score.improved(logs):
            self.best = logs[self.monitor]
        return improved


class EarlyStopping(_Monitor):
    """Stop after ``patience`` epochs without a better score, and end on the best epoch.

    Parameters
    ----------
    monitor : str
        The entry of the logs to follow.
    patience : int
    mode : "max" or "min"
        Which is better. "max" is refused for an error such as ``val_rmse``.
    min_delta : float
        The least change that counts as better.
    restore_best : bool
        With False, the model stays as the last epoch left it.

    Attributes
    ----------
    best, best_epoch
        The best score so far and its epoch. They last while the callback serves one model.
    """

    def __init__(
        self,
        monitor: str = "val_accuracy",
        patience: int = 10,
        mode: str = "max",
        min_delta: float = 0.0,
        restore_best: bool = True,
    ) -> None:
        require_whole(patience, "patience", lowest=0)
        super().__init__(monitor, mode, min_delta)
        self.patience, self.restore_best = patience, restore_best

    def _forget(self) -> None:
        super()._forget()
        self.best_epoch: int | None = None
        self._state: Any = None
        self._waited = 0

    def on_train_begin(self, logs: Logs) -> None:
        self._waited = 0

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if not self._is_logged(logs):
            return
        if self._improved(logs):
            self.best_epoch, self._waited = epoch, 0
            self._state = self.model.state_dict() if self.restore_best else None
            return
        self._waited += 1
        if self._waited >= self.patience:
            self.trainer.stop_training = True

    def on_train_end(self, logs: Logs) -> None:
        if self._waited and self._state is not None:
            self.model.load_state_dict(self._state)


class ModelCheckpoint(_Monitor):
    """Save ``{"state_dict", "epoch", "logs"}`` to ``path`` whenever the score improves.

    ``monitor`` and ``mode`` are as in `EarlyStopping`. Without ``save_best_only``, or while no
    score has been logged, it saves after every epoch.

    Attributes
    ----------
    best : float or None
        The best score so far.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        monitor: str = "val_accuracy",
        mode: str = "max",
        save_best_only: bool = True,
        verbose: bool = False,
    ) -> None:
        require_writable(path, folders_are_made=True)
        super().__init__(monitor, mode)
        self.path, self.save_best_only, self.verbose = Path(path), save_best_only, verbose

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        # With no score at all, the latest epoch is saved: otherwise the run would leave nothing.
        if self.save_best_only and not (
            self._improved(logs) if self._is_logged(logs) else self.best is None
        ):
            return
        numbers = {key: plain(value) for key, value in logs.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path) as file:
            torch.save(
                {"state_dict": self.model.state_dict(), "epoch": epoch, "logs": numbers}, file
            )
        if self.verbose:
            print(f"Saved {self.path}")


class CSVLogger(Callback):
    """Write a row for each epoch. With `append`, the rows that the file has are kept."""

    def __init__(self, path: str | os.PathLike[str], append: bool = False) -> None:
        require_writable(path, folders_are_made=True)
        self.path, self.append = Path(path), append
        self._rows: list[Logs] = []

    def on_train_begin(self, logs: Logs) -> None:
        self._rows = []
        if self.append and self.path.exists():
            with self.path.open(newline="", encoding="utf-8") as file:
                self._rows += csv.DictReader(file)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        from tmkit.cli.formulas import defused

        self._rows.append({"epoch": epoch} | {defused(k): defused(plain(logs[k])) for k in logs})
        # Written whole, since a later epoch may bring a new column.
        columns = list(dict.fromkeys(key for row in self._rows for key in row))
        writer = csv.DictWriter(text := io.StringIO(), columns)
        writer.writeheader()
        writer.writerows(self._rows)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(self.path, text.getvalue().encode())


class HyperparameterSchedule(Callback):
    """Set the model's option `name` to `schedule(epoch)` before each epoch, and log it."""

    def __init__(self, name: str, schedule: Callable[[int], Any]) -> None:
        self.name, self.schedule = name, schedule

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        if not hasattr(self.model, self.name):
            raise ConfigError(f"{type(self.model).__name__} has no option {self.name!r}.")
        logs[self.name] = plain(self.schedule(epoch))
        setattr(self.model, self.name, logs[self.name])


class LambdaCallback(Callback):
    """Functions as hooks, as in `LambdaCallback(on_epoch_end=lambda epoch, logs: ...)`."""

    def __init__(self, **hooks: Callable[..., object]) -> None:
        known = [name for name in vars(Callback) if name.startswith("on_")]
        if unknown := hooks.keys() - known:
            raise ConfigError(f"{min(unknown)} is no hook. The hooks are {', '.join(known)}.")
        vars(self).update(hooks)


class ProgressLogger(Callback):
    """Print a line for each epoch, or pass it to `print_fn`."""

    def __init__(self, print_fn: Callable[[str], object] | None = None) -> None:
        self.print_fn = print_fn or print

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        shown = [f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in logs.items()]
        self.print_fn("  ".join([f"epoch {epoch + 1}:", *shown]))


class StateSummaryLogger(Callback):
    """Log the clauses' mean size, and how many are empty."""

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        summary = self.model.state_summary()
        logs.update({key: summary[key] for key in ("included_literals_mean", "empty_clauses")})
