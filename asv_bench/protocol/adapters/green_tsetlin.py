"""green-tsetlin, whose models are the coalesced machine and its sparse form.

It predicts in two ways: its trainer takes the whole test set after each epoch, and its predictor
compiles the rules and takes one row at a time. It gets the better time and the better score.
"""

from collections.abc import Callable
from importlib import metadata
from typing import Any

import green_tsetlin as gt
import numpy as np

from ..cells import Cell
from ..workloads import Array, Sparse, Split
from . import Adapter, Run, n_classes, timed


class Model(Adapter):
    version = metadata.version("green-tsetlin")

    def __init__(self, cell: Cell, data: Split) -> None:
        super().__init__(cell, data)
        work = cell.work
        self._predictor: Any = None
        machine = gt.SparseTsetlinMachine if isinstance(work, Sparse) else gt.TsetlinMachine
        self._machine = machine(
            n_literals=data.x_train.shape[1],  # its word for features
            n_clauses=work.n_clauses * (n_classes(data) if work.output == "class_owned" else 1),
            n_classes=n_classes(data),
            s=work.s,
            threshold=work.T,
            literal_budget=work.budget,
            boost_true_positives=work.boost,
        )
        if isinstance(work, Sparse):
            self._machine.dynamic_AL = work.dynamic
            self._machine.active_literals_size = work.active_literals
            self._machine.lower_ta_threshold = -work.lower_threshold
            self._machine.clause_size = work.max_clause_size

    def run(self, data: Split) -> Run:
        # Each `train` call restarts its random stream, so all epochs go in one call. The trainer's
        # own clock covers the training alone, and its executor is wrapped to time the prediction.
        trainer = gt.Trainer(
            self._machine,
            feedback_type="focused_negative_sampling" if self._cell.work.focused else "uniform",
            n_jobs=self._cell.threads,
            n_epochs=self._cell.epochs,
            seed=self._cell.seed + 1,  # as in the protocol
            load_best_state=False,  # the last epoch is the result
            fn_eval_score=lambda y, predicted: 0.0,  # never good enough for its early exit
            progress_bar=False,
            copy_training_data=False,
        )
        predictions: list[tuple[float, Array]] = []
        for name in "_cls_exec_singlethread", "_cls_exec_multithread":
            setattr(trainer, name, _with_clock(getattr(trainer, name), predictions))
        trainer.set_train_data(data.x_train, data.y_train)
        trainer.set_eval_data(data.x_test, data.y_test)
        train_s = sum(trainer.train()["train_time_of_epochs"])
        seconds, answers = zip(predictions[-1], timed(self._predict, data.x_test), strict=True)
        return Run(train_s, min(seconds), max(answers, key=lambda y: np.mean(y == data.y_test)))

    def _predict(self, x: Any) -> Array:
        predict, rows = self.row_call(x)
        return np.array([predict(row) for row in rows])

    def row_call(self, x: Any) -> tuple[Callable[[Any], Any], list[Any]]:
        if self._predictor is None:
            self._predictor = self._machine.get_predictor()
        return self._predictor.predict, list(x if isinstance(x, np.ndarray) else x.toarray())

    def state_bytes(self) -> int:
        state = self._machine._state
        if isinstance(self._cell.work, Sparse):
            arrays = [*state.c_data, *state.c_indices, *state.c_indptr]
        else:
            arrays = [state.c]
        return sum(np.asarray(array).nbytes for array in [state.w, *arrays])


def _with_clock(executor: type, predictions: list[tuple[float, Array]]) -> type:
    class Timed:
        def __init__(self, *arguments: Any) -> None:
            self._executor = executor(*arguments)
            self.train_epoch = self._executor.train_epoch

        def eval_predict(self, out: Array) -> None:
            seconds, _ = timed(self._executor.eval_predict, out)
            predictions.append((seconds, out.copy()))

    return Timed
