"""Callbacks: when they stop a fit, what they restore and save, and whose run they remember."""

import copy
import errno
import os
import pickle
from contextlib import suppress

import numpy as np
import pytest
import torch
from joblib import parallel_config
from sklearn.model_selection import cross_validate

import tmkit
from tests.support.estimators import customers, small_classifier, small_regressor
from tests.support.machines import assert_same_state, small_machine, small_task, trained
from tmkit.callbacks import Checkpoint, EarlyStopping


def test_callbacks_run_in_order_and_all_see_the_last_epoch():
    (machine, x, y), seen = small_machine(), []
    callbacks = [
        lambda given, record: record.update(same=given is machine),
        lambda _, record: record["epoch"] == 3,
        lambda _, record: seen.append(dict(record)),
    ]
    assert machine.fit(x, y, epochs=9, callbacks=iter(callbacks)) == seen
    assert [(record["epoch"], record["same"]) for record in seen] == [(2, True), (3, True)]


def test_a_callback_may_change_options_and_move_the_machine():
    def change(machine, record):
        machine.to("reference").set_options(s=2.0, mode="batch")

    config, x, y = small_task()
    expected = trained(config, x, y)
    change(expected, None)
    expected.fit(x, y)
    assert_same_state(trained(config, x, y, epochs=2, callbacks=change), expected)


def scripted(name, scores):
    return lambda machine, record: record.update({name: scores[record["epoch"] - 1]})


@pytest.mark.parametrize(
    ("name", "scores", "options", "best", "last"),
    [
        ("val_accuracy", [1, 3, 2, 4, 4, 3, 9], {}, 4, 6),
        ("val_rmse", [3, 1, 2, 2, 0], {}, 2, 4),
        ("val_accuracy", [1, 1.2, 1.4, 9], {"min_delta": 0.5}, 1, 3),
        ("loss", [3, 1, np.nan, 2, 0], {"monitor": "loss", "minimize": True}, 2, 4),
    ],
)
@pytest.mark.parametrize("restore", [False, True])
def test_early_stopping(name, scores, options, best, last, restore):
    config, x, y = small_task()
    stopper, machine = EarlyStopping(2, restore_best=restore, **options), tmkit.build(config)
    history = machine.fit(x, y, epochs=len(scores), callbacks=[scripted(name, scores), stopper])
    assert (stopper.best_epoch, len(history)) == (best, last)
    assert_same_state(machine, trained(config, x, y, epochs=best if restore else last))


def test_monitoring_needs_validation_data():
    with pytest.raises(tmkit.ConfigError, match=r"validation=\(x, y\)"):
        trained(*small_task(), callbacks=[EarlyStopping()])


@pytest.mark.parametrize(
    "make",
    [
        *(lambda value=value: EarlyStopping(value) for value in (0, np.nan, "val_accuracy")),
        *(lambda value=value: EarlyStopping(min_delta=value) for value in (-1, np.nan)),
        *(lambda value=value: Checkpoint("model", every=value) for value in (0, 1.5, None)),
        *(lambda value=value: Checkpoint(value) for value in ("", ".", 3)),
    ],
)
def test_bad_callback_arguments(make):
    with pytest.raises(tmkit.ConfigError):
        make()


def test_a_checkpoint_that_cannot_be_written_is_refused_before_training(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError, match=r"file/runs/m\.tmk"):
        Checkpoint(tmp_path / "file/runs/m.tmk")
    Checkpoint(tmp_path / "new/runs/m.tmk")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("options", "epochs"),
    [({}, [1, 2, 3, 4]), ({"every": 2}, [2, 4]), ({"best_only": True}, [1, 3])],
)
def test_checkpoints(options, epochs, tmp_path):
    config, x, y = small_task()
    saver = Checkpoint(tmp_path / "{run} {epoch}" / "model", **options)
    trained(config, x, y, epochs=4, callbacks=[scripted("val_accuracy", [2, 1, 3, 3]), saver])
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"{{run}} {e}" for e in epochs]
    saved = tmkit.load(tmp_path / f"{{run}} {epochs[-1]}" / "model")
    assert_same_state(saved, trained(config, x, y, epochs=epochs[-1]))


@pytest.mark.parametrize(
    ("result", "stops"),
    [
        *((value, True) for value in (True, np.True_, np.array(True), torch.tensor(True))),
        *((value, False) for value in (False, np.False_, None, 1, 0.5, "text", [True], {"a": 1})),
        *((value, False) for value in (np.int64(1), np.array([True, True]), torch.tensor(1.0))),
    ],
    ids=repr,
)
def test_only_a_boolean_true_stops(result, stops):
    machine, x, y = small_machine()
    assert len(machine.fit(x, y, epochs=2, callbacks=[lambda *_: result])) == (1 if stops else 2)


def test_the_best_epoch_is_restored_when_the_epochs_run_out():
    config, x, y = small_task()
    callbacks = [scripted("val_accuracy", [1, 3, 2]), EarlyStopping(9, restore_best=True)]
    machine = trained(config, x, y, epochs=3, callbacks=callbacks)
    assert_same_state(machine, trained(config, x, y, epochs=2))


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: lambda *given: f(*given)])
def test_a_reused_callback_forgets_the_last_model(wrap, tmp_path):
    config, x, y = small_task()
    stopper = EarlyStopping(2, restore_best=True)
    reused = [wrap(stopper), wrap(Checkpoint(tmp_path / "best", best_only=True))]
    trained(config, x, y, epochs=3, callbacks=[scripted("val_accuracy", [9, 9, 9]), *reused])
    scores = scripted("val_accuracy", [1, 2, 3, 1, 1])
    machine = trained(config, x, 2 - y, epochs=5, callbacks=[scores, *reused])
    assert stopper.best_epoch == 3
    for kept in machine, tmkit.load(tmp_path / "best"):
        assert_same_state(kept, trained(config, x, 2 - y, epochs=3))


@pytest.mark.parametrize("change", ["validation", "state"])
def test_a_machine_starts_a_new_run(change):
    (machine, x, y), stopper = small_machine(), EarlyStopping(9, restore_best=True)
    callbacks = [scripted("val_accuracy", [0, 9, 1, 2]), stopper]
    machine.fit(x, y, validation=(x, y), callbacks=callbacks)
    if change == "state":
        machine.load_state_dict(trained(*small_task(), epochs=2, shuffle=False).state_dict())
    held_out = (x, 2 - y) if change == "validation" else (x, y)
    machine.fit(x, y, epochs=2, validation=held_out, callbacks=callbacks)
    assert stopper.best_epoch == machine.state_dict()["progress"][2] == 4


def test_a_loop_of_short_fits_is_one_run(tmp_path):
    config, x, y = small_task()
    machine, stopper = tmkit.build(config), EarlyStopping(3, restore_best=True)
    saver = Checkpoint(tmp_path / "{epoch}", best_only=True)
    callbacks = [scripted("val_accuracy", [2, 1, 1, 3, 1, 2]), stopper, saver]
    for best in 1, 1, 1, 4, 4, 4:
        machine.fit(x, y, validation=(x.copy(), list(y)), callbacks=callbacks)
        assert_same_state(machine, trained(config, x, y, epochs=best))
    assert sorted(os.listdir(tmp_path)) == ["1", "4"]
    machine.fit(x, y)  # without the callback, it goes on from what it restored
    assert_same_state(machine, trained(config, x, y, epochs=5))


def test_a_callback_in_the_users_own_loop():
    config, x, y = small_task()
    machine, stopper = tmkit.build(config), EarlyStopping(1, restore_best=True)
    stops = [stopper(machine, machine.fit(x, y)[0] | {"val_accuracy": v}) for v in (1, 2, 1)]
    assert stops == [False, False, True]
    assert_same_state(machine, trained(config, x, y, epochs=2))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_folds_that_share_a_callback_equal_folds_with_their_own(n_jobs):
    X, y, _ = customers()
    stopper = EarlyStopping(2, restore_best=True)
    options = {"validation": (X, y), "callbacks": [stopper]}
    with parallel_config("threading"):
        found = cross_validate(
            small_classifier(),
            *(X, y),
            cv=3,
            params=options,
            n_jobs=n_jobs,
            return_estimator=True,
            return_indices=True,
        )
    copies = copy.deepcopy(stopper), pickle.loads(pickle.dumps(stopper))
    fresh = *copies, EarlyStopping(2, restore_best=True)
    for model, rows, own in zip(found["estimator"], found["indices"]["train"], fresh, strict=True):
        alone = small_classifier().fit(X.iloc[rows], y[rows], **options | {"callbacks": [own]})
        assert_same_state(model.machine_, alone.machine_)


@pytest.fixture
def full_disk(monkeypatch):
    def refuse(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    return lambda *_: monkeypatch.setattr(os, "fsync", refuse)


@pytest.mark.parametrize(("make", "target"), [(small_classifier, 1), (small_regressor, 2)])
def test_a_failing_checkpoint_keeps_what_was_learned(make, target, full_disk, tmp_path):
    data, model = customers(), make().set_params(epochs=9)
    with pytest.raises(OSError, match="No space"):
        model.fit(data[0], data[target], callbacks=[full_disk, Checkpoint(tmp_path / "m", every=8)])
    expected = make().set_params(epochs=8)
    with pytest.MonkeyPatch.context() as patch:  # so short a fit is no reason for advice here
        patch.setattr("tmkit.sklearn._health.advice", lambda *_: [])
        expected.fit(data[0], data[target])
    np.testing.assert_array_equal(model.predict(data[0]), expected.predict(data[0]))
    assert_same_state(model.machine_, expected.machine_)


def test_a_score_that_could_not_be_saved_is_no_best(full_disk, monkeypatch, tmp_path):
    config, x, y = small_task()
    machine, saver = tmkit.build(config), Checkpoint(tmp_path / "best", best_only=True)
    callbacks = [scripted("val_accuracy", [9, 5]), saver]
    with suppress(OSError):
        machine.fit(x, y, callbacks=[full_disk, *callbacks])
    monkeypatch.undo()
    machine.fit(x, y, callbacks=callbacks)
    assert_same_state(tmkit.load(tmp_path / "best"), machine)


def test_ctrl_c_before_any_learning_keeps_the_earlier_fit(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    X, y, _ = customers()
    model = small_classifier().fit(X, y)
    before = model.machine_
    monkeypatch.setattr("tmkit.core.schedule.learn_span", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.machine_ is before


def test_a_wrapped_callback_carries_its_run_over_short_fits():
    config, x, y = small_task()
    machine, stopper = tmkit.build(config), EarlyStopping(9, restore_best=True)
    callbacks = [scripted("val_accuracy", [2, 1, 3]), lambda *given: stopper(*given)]
    for best in 1, 1, 3:
        machine.fit(x, y, callbacks=callbacks)
        assert_same_state(machine, trained(config, x, y, epochs=best))


def test_a_fit_without_validation_leaves_the_run_alone():
    (machine, x, y), stopper = small_machine(), EarlyStopping(9)
    callbacks = [scripted("val_accuracy", [0, 9, 0, 1]), stopper]
    machine.fit(x, y, validation=(x, y), callbacks=callbacks)
    machine.fit(x, y, callbacks=[lambda *_: None])
    machine.fit(x, y, validation=(x, y), callbacks=callbacks)
    assert stopper.best_epoch == 2


def test_equal_callbacks_have_memories_of_their_own():
    class Alike(EarlyStopping):
        __hash__ = None

        def __eq__(self, other):
            return True

    (machine, x, y), pair = small_machine(), [Alike(9), Alike(9, minimize=True)]
    machine.fit(x, y, epochs=2, callbacks=[scripted("val_accuracy", [0, 1, 2]), *pair])
    assert [each.best_epoch for each in pair] == [3, 2]
