"""What `fit` and `update` do around the learning rules: weights, dropout and records."""

import sys

import numpy as np
import pytest

import tmkit
from tests.support.machines import (
    SMALL_OUTPUTS,
    assert_same_state,
    small_machine,
    small_task,
    trained,
)


def test_sample_weights_are_relative_and_zero_leaves_a_row_out():
    config, x, y = small_task()
    assert_same_state(trained(config, x, y, sample_weight=[1e-9] * 60), trained(config, x, y))
    kept = np.arange(60) % 3 > 0
    spoilt = np.where(kept[:, None], x, 1 - x), np.where(kept, y, 0)
    assert_same_state(
        trained(config, *spoilt, sample_weight=kept * 7.5),
        trained(config, x, y, sample_weight=kept),
    )


def test_a_sample_weight_is_the_chance_of_taking_part():
    # A vote of -T is certain to be taught, so the weight counts the examples that took part.
    output = {"type": "coalesced", "multi_label": True, "T": 1}
    machine = tmkit.build({"bank": {"n_clauses": 1}, "output": output})
    machine.load_state_dict({"ta_state": [[0, 0]], "weights": [[-1]]})
    ones = np.ones((10_001, 1))
    machine.update(ones, ones, sample_weight=[8] + [2] * 10_000, sequential=False)
    assert machine.state_dict()["weights"].item() == pytest.approx(2500, abs=4 * 43.3)


def test_update_is_one_step_in_order_and_no_epoch(backend):
    (machine, x, y), (singly, _, _) = (small_machine(backend=backend, n_rows=20) for _ in "ab")
    expected = []
    for row in range(20):
        expected.append(singly.votes(x[[row]], learning=True)[0].clip(-15, 15))
        singly.update(x[[row]], y[[row]], sequential=False)
    np.testing.assert_array_equal(machine.update(x, y), expected)
    assert_same_state(machine, singly)
    assert machine.state_dict()["progress"].tolist() == [40, 1, 1, 0, 0]


def untouched(machine, learn, axis):
    """The clauses (axis 1) or literals (axis 0) on which no automaton moved."""
    before = machine.state_dict()["ta_state"]
    learn()
    return (machine.state_dict()["ta_state"] == before).all(axis=axis)


@pytest.mark.parametrize(("option", "axis"), [("drop_clause_p", 1), ("drop_literal_p", 0)])
def test_masks_last_until_the_epoch_ends_or_they_are_redrawn(option, axis):
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 2, (200, 200)), rng.integers(0, 2, 200)
    machine = tmkit.build(
        {
            "input": {"n_features": 200},
            "bank": {"n_clauses": 200, "n_states": 10_000},
            "output": {"n_classes": 2, "T": 1000},
            "feedback": {option: 0.25},
        }
    )

    def in_update():
        return untouched(machine, lambda: machine.update(x, y), axis)

    first = in_update()
    assert first.mean() == pytest.approx(0.25, abs=4 * 0.022)
    assert (in_update() == first).all()
    assert (untouched(machine, lambda: machine.fit(x, y), axis) == first).all()
    second = in_update()
    machine.resample_dropout()
    third = in_update()
    machine.set_options(drop_granularity="batch")
    assert (in_update() == third).all()
    assert len({mask.tobytes() for mask in (first, second, third, in_update())}) == 4


def test_dropout_plays_no_part_in_prediction(backend):
    machine, x, _ = small_machine(backend=backend)
    expected = [machine.votes(x, learning) for learning in (False, True)]
    machine.set_options(drop_clause_p=0.9, drop_literal_p=0.9)
    np.testing.assert_array_equal([machine.votes(x, flag) for flag in (False, True)], expected)


@pytest.mark.parametrize("task", SMALL_OUTPUTS)
def test_history_scores_the_validation_data_without_learning_from_it(task):
    config, x, y = small_task(task)
    machine = tmkit.build(config)
    history = machine.fit(x[:40], y[:40], epochs=2, validation=(x[40:], y[40:]))
    assert_same_state(machine, trained(config, x[:40], y[:40], epochs=2))
    error = machine.predict(x[40:]) - y[40:].astype(float)
    scores = {"val_accuracy": (error == 0).reshape(20, -1).all(axis=1).mean()}
    if task == "multi_label":
        scores["val_label_accuracy"] = (error == 0).mean()
    if task == "regression":
        scores = {"val_rmse": np.sqrt((error**2).mean()), "val_mae": np.abs(error).mean()}
    assert [record.pop("epoch") for record in history] == [1, 2]
    assert history[1].pop("seconds") > 0
    assert history[1] == pytest.approx(scores)


@pytest.mark.parametrize(
    "arguments",
    [
        *({"epochs": epochs} for epochs in (-1, 1.5, True, None)),
        *({"callbacks": callbacks} for callbacks in ([5], 5, "stop")),
        *({"validation": validation} for validation in (0.2, ([[0] * 12],))),
    ],
    ids=str,
)
def test_bad_arguments_are_refused_before_learning(arguments):
    machine, x, y = small_machine()
    before = machine.state_dict()
    with pytest.raises(tmkit.ConfigError, match=next(iter(arguments))[:6]):
        machine.fit(x, y, **arguments)
    assert machine.fit(x, y, epochs=0) == []
    assert_same_state(machine, before)


@pytest.mark.parametrize(
    ("progress", "terminal", "shown"),
    [(None, False, False), (None, True, True), (False, True, False), (True, False, True)],
)
def test_the_progress_bar(progress, terminal, shown, capsys, monkeypatch):
    machine, x, y = small_machine()
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    machine.fit(x, y, epochs=2, validation=(x, y), progress=progress)
    out, err = capsys.readouterr()
    assert out == ""
    assert all(part in err for part in ("100%", "120/120", "val_accuracy")) if shown else not err
