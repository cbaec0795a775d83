"""The range and the calibration of a regression, under the trainer and in a plain loop."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

import tmkit.torch as tt
from tests.support.torch_cases import FLAT, assert_close, assert_equal
from tests.support.torch_cases import one_thread as one_thread
from tmkit import DataError

X, Y = FLAT.data()


def rare_features():
    random = np.random.default_rng(0)
    x = random.random((600, 40)) < 0.05
    return x, 10 + 5 * x[:, 0] + 5 * x[:, 1] - 6 * x[:, 2] + random.normal(size=600) * 0.3


def test_a_regression_counts_its_empty_clauses():
    x, model = X[:2], tt.RegressionTsetlinMachine(9, 4, 8, y_range=(1, 3)).eval()
    assert model.predict(x).tolist() == model.to_machine().predict(x).tolist() == [2, 2]
    assert not model.evaluate_clauses(x).any()
    model.empty_clauses_vote = False
    assert model.predict(x).tolist() == model.to_machine().predict(x).tolist() == [1, 1]


@pytest.mark.parametrize("skewed", [False, True])
def test_a_trained_regression_has_no_bias(skewed):
    x, y = rare_features()
    y = np.exp(y / 4 + np.random.default_rng(1).normal(size=600) / 2) if skewed else y
    model = tt.RegressionTsetlinMachine(None, 60, 200, 3.0, weighted=True, seed=0)
    tt.seed_everything(0)
    tt.Trainer(model, batch_size=8, verbose=False).fit((x, y), 5)
    assert (model.y_min, model.y_max) == (y.min(), y.max())
    said = model.eval().predict(x)
    assert said.mean() == pytest.approx(y.mean(), rel=0.01)
    error = tt.evaluate(model, (x, y))["rmse"]

    assert_close(model.to_machine().predict(x).astype("f4"), said.numpy())
    loaded = tt.RegressionTsetlinMachine(None, 60, 200, 3.0, weighted=True).eval()
    loaded.load_state_dict(model.state_dict())
    for each in loaded, copy.deepcopy(model):
        assert_equal(each.predict(x), said)

    # The calibration changes no learning.
    loaded.set_range(y.min(), y.max())
    assert tt.evaluate(loaded, (x, y))["rmse"] > error
    assert_equal(loaded.update(x[:9], y[:9]), model.update(x[:9], y[:9]))
    for each in loaded, model:
        each.calibrate(x, y)
    assert_equal(loaded.predict(x), model.predict(x))


def test_a_regression_learns_a_curve():
    tt.seed_everything(0)
    x = torch.rand(1000)
    bits, y = tt.data.ThermometerEncoder(24).fit_transform(x), torch.sin(6 * x)
    model = tt.RegressionTsetlinMachine(24, 400, 200, 2.0, y_range=(-1, 1))
    trainer = tt.Trainer(model, batch_size=16, verbose=False)
    assert trainer.fit((bits[:800], y[:800]), 5, (bits[800:], y[800:]))["val_r2"][-1] > 0.9


def test_a_long_epoch_is_sampled_all_through(monkeypatch):
    monkeypatch.setattr("tmkit.torch._batches._SAMPLED_ROWS", 100)
    model, seen = tt.RegressionTsetlinMachine(40, 4, 4), []
    monkeypatch.setattr(type(model), "calibrate", lambda _, x, y: seen.extend(y))
    data = rare_features()[0], np.arange(600)
    tt.Trainer(model, batch_size=10, verbose=False).fit(data, 1, shuffle=False)
    assert seen[::10] == list(range(0, 600, 80))


def test_a_regression_takes_its_range_from_all_of_a_sorted_loader():
    x = torch.arange(40)[:, None] > torch.arange(0, 40, 4)
    loader = DataLoader(TensorDataset(x, torch.arange(40.0)), batch_size=4)
    model = tt.RegressionTsetlinMachine(10, 20, T=20)
    tt.Trainer(model, verbose=False).fit(loader, epochs=1)
    assert (model.y_min, model.y_max) == (0, 39)


def test_the_range_of_a_regression():
    model = tt.RegressionTsetlinMachine(9, 10, 10)
    with pytest.raises(RuntimeError, match="y_range"):
        model.predict(X)
    with pytest.raises(DataError, match="y_range"):
        model.update(X[:1], [5.0])
    model.update(X, Y + 5.0)
    loaded = tt.RegressionTsetlinMachine(None, 10, 10)
    loaded.load_state_dict(model.state_dict())
    assert (loaded.y_min, loaded.y_max) == (5, 7)
    loaded.set_range(0, 20)
    assert_close(loaded.predict(X), 10 * (model.predict(X) - 5))


def skewed():
    x, y = rare_features()
    return x, np.exp(y / 4 + np.random.default_rng(1).normal(size=600) / 2)


def blank(**options):
    return tt.RegressionTsetlinMachine(None, 60, 200, 3.0, weighted=True, seed=0, **options)


def looped(model, x, y, epochs=3):
    for start in [*range(0, len(y), 8)] * epochs:
        model.update(x[start : start + 8], y[start : start + 8])
    return model.eval()


@pytest.mark.parametrize("y_range", [None, (0, 250)])
def test_a_plain_loop_has_no_bias_and_clips_no_target(y_range):
    x, y = skewed()
    model = looped(blank(y_range=y_range), x, y)
    assert (model.y_min, model.y_max) == (y_range or (y.min(), y.max()))
    said = model.predict(x)
    assert said.mean() == pytest.approx(y.mean(), rel=0.01)
    assert_close(model.votes_to_targets(model(x)), said)
    assert_close(model.to_machine().predict(x).astype("f4"), said.numpy())
    model.set_range(model.y_min, model.y_max)
    assert model.predict(x).mean() != pytest.approx(y.mean(), rel=0.01)  # as it learned


def test_a_far_target_in_the_last_batch_does_not_stretch_the_predictions():
    x, y = rare_features()
    model = looped(blank(), x, y)
    model.update(x[:1], [60.0])
    assert model.y_max == 60
    assert model.predict(x).mean() == pytest.approx(y.mean(), rel=0.01)


def test_the_calibration_follows_targets_that_drift(monkeypatch):
    monkeypatch.setattr("tmkit.torch._recent._MOST_ROWS", 600)
    x, y = rare_features()
    model = looped(looped(blank(), x, y, 1), x, y + 10, 2)
    assert model.predict(x).mean() == pytest.approx(y.mean() + 10, rel=0.01)


def test_every_way_of_saving_keeps_the_calibration_and_no_training_row():
    x, y = skewed()
    model = looped(blank(), x, y, 1)
    copies = [pickle.loads(saved := pickle.dumps(model)), blank(), blank(y_range=(0, 1)), blank()]
    state, earlier = model.state_dict(), model.state_dict()
    earlier._metadata[""]["tmkit"]["_calibrated"] = tuple(earlier.pop("calibration")[1].tolist())
    for each, given in zip(copies[1:], [state, dict(state), earlier], strict=True):
        each.load_state_dict(given)
    for each in copies:
        assert_equal(each.predict(x), model.predict(x))
    assert y[-1].tobytes() not in saved

    copies[1].update(x[:2], [y.mean(), 1.01 * y.max()])  # too few rows for a new calibration
    assert copies[1].y_max == 1.01 * y.max()
    assert_equal(copies[1].state_dict()["calibration"][1], state["calibration"][1])
    with pytest.raises(RuntimeError, match="calibration has shape"):
        model.load_state_dict(state | {"calibration": torch.zeros(2)})


def test_a_few_rows_do_not_replace_a_loaded_calibration():
    x = torch.tensor(np.random.default_rng(0).random((3000, 10)) < 0.5)
    y = x.float() @ torch.arange(10.0)
    model, loaded = (
        tt.RegressionTsetlinMachine(10, 200, 200, 3, y_range=(0, 45), seed=0) for _ in range(2)
    )
    model.update(x, y, sequential=True)
    loaded.load_state_dict(model.state_dict())
    alike = torch.where((y >= 22) & (y <= 23))[0][:128]
    for each in model, loaded:
        each.update(x[alike], y[alike], sequential=True)
    errors = [(each.predict(x) - y).square().mean().sqrt() for each in (model, loaded)]
    assert errors[1] < 1.1 * errors[0]


def test_without_empty_clauses_nothing_is_calibrated():
    x, y = rare_features()
    model = looped(blank(y_range=(0, 25)), x, y, 1)
    model.calibrate(x, y)
    model.empty_clauses_vote = False
    assert_close(model.predict(x), model(x)[:, 0] / 200 * 25)
    assert list(model.state_dict()) == ["ta_state", "weights"]
