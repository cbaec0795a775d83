"""Callbacks for `tmkit.Machine.fit`.

Scores are compared within one *run*: the same machine, scored on the same validation data, until
``load_state_dict`` gives it another state. So one callback can serve many models, folds or threads,
and each starts afresh. A run may span several calls of ``fit``: a loop of short fits learns the
same epochs, and keeps the same best one, as one long fit.
"""

import copy
import math
import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tmkit.base.arguments import require_whole
from tmkit.base.errors import ConfigError
from tmkit.base.files import require_writable
from tmkit.base.types import State
from tmkit.core import Machine, run_of
from tmkit.fitting.runs import Memory

__all__ = ["Checkpoint", "EarlyStopping"]

_LOWER_IS_BETTER = ("val_rmse", "val_mae", "val_scaled_rmse")


class _BestScore(Memory):
    """Follows one entry of the epoch records: by default, the first validation score."""

    def __init__(self, monitor: str | None, minimize: bool | None, min_delta: float = 0.0) -> None:
        self.monitor, self.minimize, self.min_delta = monitor, minimize, min_delta
        self.best = -math.inf

    def improved(self, record: dict[str, Any]) -> bool:
        name = self.monitor or next((key for key in record if key.startswith("val_")), None)
        if name not in record:
            raise ConfigError(
                f"There is no {name or 'validation score'} to monitor: the record has "
                f"{', '.join(record)}. Scores need validation=(x, y) in fit."
            )
        minimize = name in _LOWER_IS_BETTER if self.minimize is None else self.minimize
        score = -record[name] if minimize else record[name]
        if score > self.best + self.min_delta:
            self.best = score
            return True
        return False


class _BestEpoch(_BestScore):
    epoch: int | None = None
    state: State | None = None  # if it is to be restored
    waited = 0
    stopped = False
    _last_state: State | None = None

    def finish(self, machine: Machine) -> None:
        if self.state is not None:
            # Going on from the best epoch would only repeat the epochs that followed it.
            self._last_state = machine.state_dict() if self.waited and not self.stopped else None
            machine.load_state_dict(self.state)
        if self.stopped:
            self.waited, self.stopped = 0, False

    def resume(self, machine: Machine) -> None:
        last, self._last_state = self._last_state, None
        if last and self.state and _are_equal(machine.state_dict(), self.state):
            machine.load_state_dict(last)


def _are_equal(one: State, other: State) -> bool:
    return all(np.array_equal(one[name], other[name]) for name in one)


class EarlyStopping:
    """Stop once the validation score no longer improves.

    Parameters
    ----------
    patience
        Stop after this many epochs in a row that do not beat the best score.
    monitor
        The entry of the epoch's record to follow. By default, the first validation score.
    minimize
        Whether lower is better. By default, only for a regression's errors.
    min_delta
        By how much a score must beat the best.
    restore_best
        End ``fit`` in the state of the best epoch, whether it stopped or ran out of epochs.

    Attributes
    ----------
    best_epoch
        The best epoch of the run that called it last, or None.
    """

    def __init__(
        self,
        patience: int = 5,
        *,
        monitor: str | None = None,
        minimize: bool | None = None,
        min_delta: float = 0.0,
        restore_best: bool = False,
    ) -> None:
        require_whole(patience, "patience")
        if not min_delta >= 0:  # so that NaN fails too
            raise ConfigError(f"min_delta must be a number of at least 0, not {min_delta!r}.")
        self.best_epoch: int | None = None  # of the run that called it last
        self._patience, self._restore_best = patience, restore_best
        self._new_memory = partial(_BestEpoch, monitor, minimize, min_delta)

    def __call__(self, machine: Machine, record: dict[str, Any]) -> bool:
        best = run_of(machine).memory(self, self._new_memory)
        best.waited += 1
        if best.improved(record):
            best.epoch, best.waited = record["epoch"], 0
            best.state = machine.state_dict() if self._restore_best else None
        self.best_epoch = best.epoch
        stop = best.stopped = best.waited >= self._patience
        if stop and not run_of(machine).in_fit:  # called from the user's own loop
            best.finish(machine)
        return stop


class Checkpoint:
    """Save the machine as it learns.

    Parameters
    ----------
    path
        The model file. ``{epoch}`` in it stands for the epoch's number. Missing folders are made,
        and a path that cannot be written is refused at once.
    every
        Save after every so many epochs.
    best_only
        Save only if the score has improved.
    monitor, minimize
        Which score that is, as in `EarlyStopping`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        every: int = 1,
        best_only: bool = False,
        monitor: str | None = None,
        minimize: bool | None = None,
    ) -> None:
        require_whole(every, "every")
        require_writable(path, folders_are_made=True)
        self._path, self._every = os.fspath(path), every
        self._new_memory = partial(_BestScore, monitor, minimize) if best_only else None

    def __call__(self, machine: Machine, record: dict[str, Any]) -> bool:
        if record["epoch"] % self._every:
            return False
        if self._new_memory is None:
            self._save(machine, record["epoch"])
            return False
        saved = run_of(machine).memory(self, self._new_memory)
        if (trial := copy.copy(saved)).improved(record):
            self._save(machine, record["epoch"])
            saved.best = trial.best  # only now, or a failed save would bar the next ones
        return False

    def _save(self, machine: Machine, epoch: int) -> None:
        path = Path(self._path.replace("{epoch}", str(epoch)))
        path.parent.mkdir(parents=True, exist_ok=True)
        machine.save(path)
