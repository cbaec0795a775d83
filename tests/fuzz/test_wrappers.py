"""Damaged estimators, encoders and PyTorch states are refused with the cause, or else work."""

import copy
import functools
import json
import math
import os

import numpy as np
import pandas as pd
import torch

import tmkit
from tests.support.fuzzing import assert_arrays_kept, damage_arrays, damage_data, fuzz
from tests.support.torch_cases import CASES, assert_equal, name_of
from tests.support.torch_cases import one_thread as one_thread
from tmkit import encoders
from tmkit.core import model_file
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, load

ROWS = np.arange(24)
TABLE = pd.DataFrame(
    {
        "age": np.where(ROWS % 7, ROWS * 7 % 23 + 0.5, np.nan),
        "plan": np.array(["basic", "plus", "pro"])[ROWS % 3],
        "joined": pd.date_range("2020-01-01", periods=24, freq="1000h").strftime("%Y-%m-%d %H:%M"),
        "called": [f"{row % 12:02}:30" for row in ROWS],
        "note": [f"the room was {word}" for word in ["loud", "clean", "small", "dark"] * 6],
    }
)
IMAGES = np.random.default_rng(0).integers(0, 256, (24, 5, 5))
BITS = pd.DataFrame(IMAGES[:, 0] > 128, columns=list("abcde"))
KINDS = {"note": encoders.TextEncoder(), "joined": "date", "called": "time"}
ENCODERS = {
    "table": (encoders.TableEncoder(3, kinds=KINDS), TABLE),
    "numbers": (encoders.ThermometerEncoder(3), IMAGES[:, 0, :2]),
    "categories": (encoders.CategoryEncoder(), TABLE[["plan"]]),
    "dates": (encoders.DateEncoder(3), TABLE[["joined"]]),
    "gaps": (encoders.MissingEncoder(), TABLE[["age"]]),
    "text": (encoders.TextEncoder(), TABLE["note"]),
    "images": (encoders.ImageEncoder("adaptive", block_size=3), IMAGES),
}
SMALL = {"n_clauses": 6, "epochs": 2}
CONV = {"input": {"type": "conv", "patch_size": 2}}
PIXELS = {"input": {"type": "segmentation", "ignore_index": 2}}
ESTIMATORS = {
    "table": (
        TsetlinClassifier(**SMALL, class_weight={"pro": 2.0}),
        TABLE[["age", "plan"]],
        TABLE["plan"],
    ),
    "labels": (TsetlinClassifier(**SMALL, encoder="passthrough"), BITS, BITS[["a", "b"]]),
    "conv": (TsetlinClassifier(**SMALL, config=CONV), IMAGES, ROWS % 2),
    "pixels": (TsetlinClassifier(**SMALL, config=PIXELS), IMAGES[:2] > 99, IMAGES[:2] % 3),
    "values": (TsetlinRegressor(**SMALL, T=20, y_range=(0, 30)), IMAGES[:, 0, :2], ROWS + 0.5),
}


@functools.cache
def fitted_encoder(name):
    encoder, x = ENCODERS[name]
    return json.dumps(encoder.fit(x).to_dict())


def test_encoders():
    def case(rng, steps):
        steps.append(name := rng.choice([*ENCODERS, "table"]))
        saved, x = json.loads(fitted_encoder(name)), ENCODERS[name][1]
        damage_data(rng, steps, saved)
        try:
            encoder = encoders.from_dict(saved)
        except tmkit.ModelFileError:
            return "refused"
        twin = encoders.from_dict(json.loads(json.dumps(encoder.to_dict())))
        assert twin.to_dict() == encoder.to_dict()
        try:
            bits = encoder.pack(x[:6])
        except tmkit.TmkitError:
            return "is for other data"
        assert math.prod(bits.shape[1:]) == len(encoder.get_feature_names_out())
        return "works"

    assert {"refused", "works"} <= fuzz(case, 80).keys()


@functools.cache
def fitted_estimator(name):
    estimator, x, y = ESTIMATORS[name]
    estimator.fit(x, y)
    return estimator.machine_


def test_estimators(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # which would take most of the time
    path = tmp_path / "model.tmk"

    def case(rng, steps):
        steps.append(name := rng.choice(list(ESTIMATORS)))
        (_, x, y), (header, arrays) = ESTIMATORS[name], fitted_estimator(name)._snapshot()
        damage_data(rng, steps, header["metadata"] if rng.random() < 0.85 else header)
        model_file.write_model(path, header, arrays)
        try:
            estimator = load(path)
        except (tmkit.ModelFileError, tmkit.TooLargeError):
            return "refused"
        estimator.save(path)
        twin = load(path, "reference")
        try:
            bits = estimator.encode(x[:4])
        except tmkit.DataError:
            return "is for other data"
        if estimator.encoder_ is not None:
            estimator.machine_.votes(bits, learning=True)  # which must fit its machine
        try:
            np.testing.assert_array_equal(estimator.predict(x[:4]), twin.predict(x[:4]))
            for each in estimator, twin:
                each.partial_fit(x[:4], y[:4])
        except tmkit.TmkitError as error:
            # As in scikit-learn, parameters are checked when they are used.
            if isinstance(error, tmkit.ConfigError) and "parameters" not in steps[-1]:
                raise
            return "has other labels or parameters"
        np.testing.assert_array_equal(estimator.predict(x[:4]), twin.predict(x[:4]))
        estimator.save(path)
        load(path)
        return "works"

    assert {"refused", "works"} <= fuzz(case, 40).keys()


@functools.cache
def trained_module(number):
    return CASES[number].trained(seed=0, steps=1).state_dict(), CASES[number].data()


def test_torch_states():
    def case(rng, steps):
        number = rng.choice([*range(len(CASES)), *[len(CASES) - 3] * 4])  # graphs save the most
        made_from, lazy = CASES[number], rng.random() < 0.5
        steps.append(name_of(made_from) + ", lazy" * lazy)
        state, (x, y) = trained_module(number)
        state = copy.deepcopy(state)
        arrays = {name: tensor.numpy() for name, tensor in state.items()}
        if (chance := rng.random()) < 0.5:
            damage_data(rng, steps, state._metadata[""])
        elif chance < 0.9:
            damage_arrays(rng, steps, arrays)
            state.clear()
            state.update({name: torch.from_numpy(array.copy()) for name, array in arrays.items()})
        else:
            arrays = {name: array.tolist() for name, array in arrays.items()}
            damage_data(rng, steps, arrays)
            state.update(arrays)
        model = made_from.build(lazy=lazy, seed=1)
        before = model.state_dict()
        try:
            model.load_state_dict(state)
        except RuntimeError as error:
            if "Error(s) in loading state_dict" not in str(error):
                raise
            if "key(s)" not in str(error):  # PyTorch loads the keys that match, and then objects
                assert_equal(model.state_dict(), before)
            return "refused"
        loaded = model.state_dict()
        if model.is_initialized:
            assert model.n_features == made_from.build().n_features or "Sparse" in made_from.name
            assert_arrays_kept(arrays, loaded)
        twin = made_from.build(lazy=lazy)
        twin.load_state_dict(loaded)
        try:
            votes = model.update(x, y)
        except (tmkit.DataError, tmkit.TooLargeError):
            return "is for other data"
        assert_equal(twin.update(x, y), votes)
        assert_equal(twin.state_dict(), model.state_dict())
        return "works"

    assert {"refused", "works"} <= fuzz(case, 50).keys()
