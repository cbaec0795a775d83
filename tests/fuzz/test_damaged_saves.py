"""Damage that only shows across parts, each with the message that it must get."""

import copy
import math

import numpy as np
import pytest
import torch

import tmkit
import tmkit.torch as tt
from tests.support.graphs import graph_config, random_batch
from tests.support.machines import small_machine
from tests.support.torch_cases import FLAT, GRAPH, assert_equal
from tmkit import encoders
from tmkit.core import model_file
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, load

X = np.arange(20.0)[:, None]
IMAGES = np.arange(80).reshape(20, 2, 2)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def put(holder, place, value):
    *parents, last = (int(key) if key.isdigit() else key for key in place.split("."))
    for key in parents:
        holder = holder[key]
    holder[last] = value


def edited(model, path, place, value):
    model.save(path)
    header, arrays = model_file.read_model(path)
    put(header, place, value)
    model_file.write_model(path, header, arrays)
    return path


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [("config.bank.s", [2, 3], "bank.s has 2 values"), ("metadata", {"a": math.nan}, "plain JSON")],
)
def test_a_machines_header(place, value, message, tmp_path):
    with pytest.raises(tmkit.ModelFileError, match=message):
        tmkit.load(edited(small_machine()[0], tmp_path / "model", place, value))


def test_a_graphs_tables_do_not_wrap_around():
    machine = tmkit.build(graph_config())
    machine.fit(random_batch([2, 3]), [0, 1])
    state = machine.state_dict()
    with pytest.raises(tmkit.DataError, match="tables"):
        machine.load_state_dict(state | {"tables": state["tables"].astype(int) + 256})


@pytest.mark.parametrize(
    ("encoder", "x", "place", "message"),
    [
        (encoders.ThermometerEncoder(), X, "state.coders.0.thresholds", "must have bits"),
        (encoders.ImageEncoder(), IMAGES, "state.thresholds.0", "needs a threshold"),
    ],
)
def test_an_encoder_without_bits(encoder, x, place, message):
    put(saved := encoder.fit(x).to_dict(), place, [])
    with pytest.raises(tmkit.ModelFileError, match=message):
        encoders.from_dict(saved)


@pytest.mark.parametrize(
    ("kind", "x", "place", "value", "message"),
    [
        (TsetlinClassifier, X, "encoder.state.coders.0.thresholds", [1.0], "gives 1 bits"),
        (TsetlinClassifier, IMAGES, "encoder.state.height", 3, "gives 18 bits.*reads 12"),
        (TsetlinClassifier, X, "encoder.state", None, "not fitted"),
        (TsetlinClassifier, X, "classes.values", [0.5, 1.5], "not distinct values"),
        (TsetlinClassifier, X, "classes.values", [1, 1], "not distinct values"),
        (TsetlinClassifier, X, "largest_weight", -1.0, "largest_weight"),
        (TsetlinRegressor, X, "learning_scale", {"low": 0.0, "high": 1.0, "T": 0.0}, "output.T"),
    ],
)
def test_an_estimators_description(kind, x, place, value, message, tmp_path):
    model = kind(n_clauses=4, epochs=1).fit(x, np.arange(20) % 2)
    with pytest.raises(tmkit.ModelFileError, match=message):
        load(edited(model, tmp_path / "model", f"metadata.estimator.{place}", value))


def test_a_history_may_hold_any_integer(tmp_path):
    model = TsetlinClassifier(n_clauses=4, epochs=1).fit(X, np.arange(20) % 2)
    model.history_[0]["count"] = 2**64
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").history_[0]["count"] == 2**64


@pytest.mark.parametrize(
    ("case", "place", "value", "message"),
    [
        (FLAT, "ta_state", torch.empty(0, 18), r"shape \(0, 18\)"),
        (FLAT, "ta_state", torch.empty(0), r"shape \(0,\)"),
        (FLAT, "weights", [1 - 1e-12] * 21, "whole numbers"),
        (FLAT, "weights", None, "weights"),
        (GRAPH, "tmkit", 1, "_metadata"),
        (FLAT, "tmkit.progress", [2**64, 0, 0, 0, 0], "progress"),
        (GRAPH, "tmkit.n_features", 3, "_metadata says 3"),
    ],
)
def test_a_lazy_modules_state(case, place, value, message):
    state, model = copy.deepcopy(case.build().state_dict()), case.build(lazy=True)
    put(state._metadata[""] if place.startswith("tmkit") else state, place, value)
    before = model.state_dict()
    with pytest.raises(RuntimeError, match=f"(?s)in loading state_dict.*{message}"):
        model.load_state_dict(state)
    assert_equal(model.state_dict(), before)


def test_a_modules_input_shape_must_have_its_axes():
    state = tt.Conv1dTsetlinMachine(2, 2, 2, kernel_size=2, input_shape=(1, 4)).state_dict()
    state._metadata[""]["tmkit"]["input_shape"] = 4
    with pytest.raises(RuntimeError, match="input_shape is 4"):
        tt.Conv1dTsetlinMachine(2, 2, 2, kernel_size=2).load_state_dict(state)
