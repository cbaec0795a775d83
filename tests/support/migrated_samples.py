"""Writes the samples whose meaning a migration must keep.

`python -m tests.support.migrated_samples` is run once, by the release whose format they have.
"""

import signal
from unittest import mock

import numpy as np

import tmkit
from tests.support.machines import small_task
from tests.support.paths import MODEL_FILES
from tests.support.sample_models import write_missing
from tmkit.base import pacing
from tmkit.callbacks import Checkpoint
from tmkit.core import schedule
from tmkit.core.model_file import FORMAT_VERSION
from tmkit.interpret import prune
from tmkit.sklearn import TsetlinRegressor, load

SPARSE = {"type": "sparse", "active_literals": 5, "max_clause_size": 4}


def rare_effects():
    """Most rows have no bit set, so their value rests on an intercept."""
    x = (np.random.default_rng(0).random((120, 100)) < 0.01).astype(int)
    x[:4, 0] = x[4:8, 1] = x[8:12, 2] = 1
    return x, 10 + 5 * x[:, 0] + 5 * x[:, 1] - 6 * x[:, 2]


def write_regression(path, kind, bank):
    (x, y), bank = rare_effects(), {"n_clauses": 30, "s": 1.0, **bank}
    if "estimator" in kind:
        model = TsetlinRegressor(config={"bank": bank}, epochs=30, encoder="passthrough")
        model.fit(x, y, callbacks=[Checkpoint(path)])
    else:
        weighted = "unweighted" not in kind
        output = {"type": "regression", "weighted": weighted, "T": 180 if weighted else 15}
        model = tmkit.build({"bank": bank, "output": output})
        model.fit(x, y, epochs=30)
    if "pruned" in kind:
        model = prune(model, 2, x, y).model
    if "checkpoint" not in kind:
        model.save(path)
    model = (load if "estimator" in kind else tmkit.load)(path)
    machine = getattr(model, "machine_", model)
    assert machine.state_summary()["empty_clauses"]
    facts = {"predictions": model.predict(x), "learning votes": machine.votes(x, learning=True)}
    if kind == "estimator":
        facts["predictions after partial_fit"] = model.partial_fit(x, y).predict(x)
    return facts


def data_of(source):
    _, x, y = small_task(n_rows=24)
    return (x, y) if source == "memory" else ([(x[:12], y[:12]), (x[12:], y[12:])],)


def write_interrupted(path, source):
    machine, learn_span = tmkit.build(small_task(batch_size=4)[0]), schedule.learn_span

    def interrupted(model, *arguments):
        learn_span(model, *arguments)
        if model.progress.examples == 12:
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    size = property(lambda _: 4, lambda *_: None)
    with (
        mock.patch.object(schedule, "learn_span", interrupted),
        mock.patch.object(pacing.Pacer, "_size", size, create=True),
    ):
        try:
            machine.fit(*data_of(source))
        except KeyboardInterrupt:
            machine.save(path)
    assert machine.state_dict()["progress"][3] == 16
    machine.fit(*data_of(source))
    return machine.state_dict()


def main():
    folder = MODEL_FILES / f"format_{FORMAT_VERSION}"
    kinds = "machine", "unweighted machine", "estimator", "estimator checkpoint"
    kinds += "pruned machine", "pruned unweighted machine", "pruned estimator"
    samples = [(kind.replace(" ", "_"), kind, {}) for kind in kinds]
    samples += [(f"sparse_{kind}", kind, SPARSE) for kind in ("machine", "estimator")]
    write_missing(folder / "intercepts", samples, write_regression)
    sources = [(source, source) for source in ("memory", "stream")]
    write_missing(folder / "interrupted", sources, write_interrupted)


if __name__ == "__main__":
    main()
