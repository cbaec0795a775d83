"""torchtsetlin's trainer. The epochs are those of `Machine.fit`, and each batch is an `update`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tmkit import ConfigError
from tmkit.base.arguments import require_whole
from tmkit.core import Reader, has_label_maps, model_of, task_of
from tmkit.data.names import Names
from tmkit.fitting.epochs import Record, run_epochs
from tmkit.torch import metrics as scoring
from tmkit.torch._base import TsetlinMachineBase
from tmkit.torch._batches import Batches, Sample
from tmkit.torch._callbacks import Callback, ProgressLogger
from tmkit.torch._history import History, Logs
from tmkit.torch._regression import RegressionTsetlinMachine

_TASKS = {"multi_class": "classification", "multi_label": "multilabel", "regression": "regression"}


class Trainer:
    """Fits and scores a module on a pair ``(x, y)``, a ``Dataset`` or a ``DataLoader``.

    After each epoch it calibrates a regression on up to 20,000 of the training rows.

    Parameters
    ----------
    model : TsetlinMachineBase
    device : str or torch.device, optional
        Where to move the model.
    callbacks : list of Callback, optional
    metrics : dict, optional
        More scores, as ``{name: f(output, y)}``. The output is the votes of a classifier, and
        otherwise the predictions. For segmentation both have a row for each labelled pixel.
    batch_size, eval_batch_size : int
        Rows at a time in learning, and in scoring: by default four times as many.
    verbose : bool
        Print a line for each epoch.

    Attributes
    ----------
    history : History
        The logs of all fits so far.
    epoch, global_step : int
        The epoch of this fit, from 0, and the batches so far.
    stop_training : bool
        Set it to stop after this batch.
    extra_metrics : dict
        The argument ``metrics``.
    """

    def __init__(
        self,
        model: TsetlinMachineBase,
        device: str | torch.device | None = None,
        callbacks: Iterable[Callback] | None = None,
        metrics: Mapping[str, Callable[[Tensor, Tensor], Any]] | None = None,
        batch_size: int = 32,
        eval_batch_size: int | None = None,
        verbose: bool = True,
    ) -> None:
        if not isinstance(model, TsetlinMachineBase):
            raise ConfigError(
                f"Trainer takes a module of tmkit.torch, not a {type(model).__name__}. "
                "from_machine makes one of a Machine."
            )
        require_whole(batch_size, "batch_size")
        self.callbacks = list(callbacks or ())
        if not all(isinstance(callback, Callback) for callback in self.callbacks):
            raise ConfigError("A Trainer's callbacks must be instances of tmkit.torch.Callback.")
        if verbose and not any(isinstance(each, ProgressLogger) for each in self.callbacks):
            self.callbacks.append(ProgressLogger())
        self.model: Any = model if device is None else model.to(device)
        self.extra_metrics = dict(metrics or {})
        self.batch_size, self.eval_batch_size = batch_size, eval_batch_size or 4 * batch_size
        self.history, self.stop_training = History(), False
        self.epoch = self.global_step = 0
        self._output = task_of(model._machine())
        self._has_maps = has_label_maps(model._machine()) or hasattr(model, "is_segmentation")
        if self._output not in _TASKS or (self._has_maps and self._output == "regression"):
            raise ConfigError("Trainer has no scores for this output. Use to_machine().fit.")

    @property
    def device(self) -> torch.device:
        """The model's."""
        return torch.device(self.model.device)

    @property
    def task(self) -> str:
        """`classification`, `multilabel`, `regression` or `segmentation`."""
        return "segmentation" if self._has_maps else _TASKS[self._output]

    def fit(
        self,
        train_data: Any,
        epochs: int = 10,
        val_data: Any = None,
        batch_size: int | None = None,
        shuffle: bool = True,
        eval_train: bool = False,
    ) -> History:
        """Go on learning, and return the history of all fits so far.

        Each epoch logs `epoch_time`, `batch_accuracy` or `batch_mae`, the scores of `val_data`
        and, with `eval_train`, those of `train_data`.
        """
        require_whole(epochs, "epochs", lowest=0)
        batches = Batches(train_data, batch_size or self.batch_size, shuffle)
        held_out = None if val_data is None else Batches(val_data, self.eval_batch_size)
        model, numbers = self.model, iter(range(epochs))
        if isinstance(model, RegressionTsetlinMachine) and model.y_min is None:
            model._widen_range(batches.targets())
        logs: Logs = {}

        def learn_epoch(_: object) -> int:
            nonlocal logs
            self.epoch, logs = next(numbers), {}
            self._call("on_epoch_begin", self.epoch, logs)
            self._learn(batches, logs)
            return self.epoch

        def end_epoch(_: object, record: Record) -> bool:
            logs["epoch_time"] = record["seconds"]
            logs.update(self.evaluate(train_data, prefix="train_") if eval_train else {})
            logs.update(self._scores(held_out, "val_") if held_out else {})
            self._call("on_epoch_end", self.epoch, logs)
            self.history.append(logs)
            return bool(self.stop_training)

        self.stop_training = False
        for callback in self.callbacks:
            callback.set_trainer(self)
        self._call("on_train_begin", logs)
        run_epochs(model, epochs, None, learn_epoch, dict, [end_epoch], progress=False)
        self._call("on_train_end", logs)
        return self.history

    def _call(self, hook: str, *arguments: Any) -> None:
        for callback in self.callbacks:
            getattr(callback, hook)(*arguments)

    def _learn(self, batches: Batches, logs: Logs) -> None:
        model, regresses = self.model.train(), self._output == "regression"
        if model.drop_granularity == "epoch" and model.is_initialized:
            model.resample_dropout()
        calibrates = isinstance(model, RegressionTsetlinMachine) and model.empty_clauses_vote
        total, count, sample = 0.0, 0, Sample()
        for number, (x, y) in enumerate(batches):
            self._call("on_batch_begin", number, logs)
            said, true = self._outcomes(x, y, model.update(x, y))
            total += float(np.sum(np.abs(said - true) if regresses else said == true))
            count += true.size
            self.global_step += 1
            if calibrates:
                sample.offer(x, y)
            self._call("on_batch_end", number, logs)
            if self.stop_training:
                break
        logs["batch_mae" if regresses else "batch_accuracy"] = total / max(count, 1)
        if calibrates:
            model.calibrate(*sample.joined())

    def _outcomes(self, x: Any, y: Any, votes: Tensor) -> tuple[Any, Any]:
        """What is predicted and what is true, with a row for each example or labelled pixel."""
        model, sums = model_of(self.model._machine()), votes.numpy(force=True).astype(np.int64)
        if self._has_maps:  # the input layer knows which label belongs to which pixel
            rows, reader = self.model._rows(x), Reader(model.layers, model.backend, Names(), False)
            data = reader.read(rows, self.model._targets(y, len(rows)))
            sums, y = data.counted_votes(sums), data.counted_y
        if isinstance(self.model, RegressionTsetlinMachine):
            said = self.model.votes_to_targets(votes).numpy(force=True)
        else:
            said = model.layers.output.predict(sums)
        return said, scoring._like(said, y)

    def evaluate(self, data: Any, batch_size: int | None = None, prefix: str = "") -> Logs:
        """The task's usual scores and the extra ``metrics``, in ``eval()`` mode.

        The usual ones are accuracy, or else `metrics.regression_metrics`,
        `metrics.multilabel_metrics` or `metrics.segmentation_metrics`.
        """
        return self._scores(Batches(data, batch_size or self.eval_batch_size), prefix)

    def test(self, data: Any, batch_size: int | None = None) -> Logs:
        """`evaluate`, with `test_` before each name."""
        return self.evaluate(data, batch_size, "test_")

    def _scores(self, batches: Batches, prefix: str) -> Logs:
        parts, all_votes = [], []
        with self._predicting():
            for x, y in batches:
                parts.append(self._outcomes(x, y, votes := self.model(x)))
                all_votes += [votes] * bool(self.extra_metrics and self.task == "classification")
        said, true = (self.model._tensor(np.concatenate(part)) for part in zip(*parts, strict=True))
        if self._output == "regression":
            scores = scoring.regression_metrics(said, true)
        elif self._output == "multi_label":
            scores = scoring.multilabel_metrics(said, true)
        elif self._has_maps:
            names = self.model.class_names
            scores = scoring.segmentation_metrics(said, true, votes.shape[1], names)
        else:
            scores = {"accuracy": scoring.accuracy(said, true)}
        output = torch.cat(all_votes) if all_votes else said
        scores |= {name: float(score(output, true)) for name, score in self.extra_metrics.items()}
        return {prefix + name: score for name, score in scores.items()}

    def predict(
        self, data: Any, batch_size: int | None = None, return_votes: bool = False
    ) -> Tensor:
        """Predictions or votes in `eval()` mode. `data` needs no `y`."""
        batches = Batches(data, batch_size or self.eval_batch_size, labelled=False)
        method = self.model if return_votes else self.model.predict
        with self._predicting():
            return torch.cat([method(x) for (x,) in batches])

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        training = self.model.training
        self.model.eval()
        try:
            yield
        finally:
            self.model.train(training)


def evaluate(model: TsetlinMachineBase, data: Any, batch_size: int = 512, **kwargs: Any) -> Logs:
    """`Trainer.evaluate` in one call. The keywords are the trainer's."""
    return Trainer(model, **{"verbose": False, **kwargs}).evaluate(data, batch_size)


def predict(model: TsetlinMachineBase, data: Any, batch_size: int = 512) -> Tensor:
    """`Trainer.predict` in one call."""
    return Trainer(model).predict(data, batch_size)
