import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator

import tmkit
from tests.support.command_line import Run, refusal
from tests.support.estimators import customers, small_classifier, small_regressor
from tests.support.machines import assert_same_state
from tests.support.paths import MODEL_FILES
from tests.support.sample_models import as_input
from tmkit import ModelFileError, encoders
from tmkit.callbacks import Checkpoint
from tmkit.encoders import TableEncoder
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, load

X, LEAVES, SPEND = customers()
KEPT = sorted(MODEL_FILES.glob("format_*/estimators/*.safetensors"))
BOTH = pytest.mark.parametrize(
    ("make", "y"), [(small_classifier, LEAVES), (small_regressor, SPEND)], ids=["labels", "values"]
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tmk"


@BOTH
def test_a_loaded_estimator_predicts_and_learns_as_the_saved_one(make, y, path):
    weights = np.linspace(0, 3, len(X))
    model = make().fit(X, y, validation=(X, y)).partial_fit(X, y, sample_weight=weights)
    model.machine_.metadata["note"] = "mine"
    model.save(path)
    loaded = load(path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert loaded.history_[0].items() < model.history_[0].items()
    assert loaded.machine_.metadata["note"] == "mine"
    np.testing.assert_array_equal(loaded.feature_names_in_, model.feature_names_in_, strict=True)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert_same_state(loaded.partial_fit(X, y).machine_, model.partial_fit(X, y).machine_)


@pytest.mark.parametrize("kept", KEPT, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_kept_estimators_predict_and_learn_as_they_did(kept):
    facts, model = json.loads(kept.with_suffix(".json").read_text()), load(kept)
    x = as_input(facts["x"])
    assert len(np.unique(facts["predictions"])) > 1
    assert model.predict(x).tolist() == facts["predictions"]
    assert model.machine_.votes(model.encode(x)).tolist() == facts["votes"]
    model.partial_fit(x, facts["y"])
    assert model.machine_.votes(model.encode(x)).tolist() == facts["votes after partial_fit"]


def test_every_estimator_and_encoder_has_a_kept_file():
    models = [load(kept) for kept in KEPT]
    assert {type(model) for model in models} == {TsetlinClassifier, TsetlinRegressor}
    kept = {type(model.encoder_).__name__ for model in models}
    assert kept == {name for name in encoders.__all__ if name.endswith("Encoder")} | {"NoneType"}


def test_a_kept_file_of_the_command_line_remembers_its_table(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    command = f"predict '{MODEL_FILES}/format_1/estimators/command_line.safetensors' new.csv"
    Path("new.csv").write_text("id,Weight\na,75 kg\nb,20 kg\n")
    assert Run(capsys)(f"{command} --keep id") == ["id,y", "a,heavy", "b,light"]
    Path("new.csv").write_text("id,Weight\na,75 lb\nb,20 lb\n")
    assert "kg" in refusal(command, capsys)


@BOTH
def test_one_seed_gives_one_file(make, y, tmp_path):
    make(n_jobs=1).fit(X, y).save(tmp_path / "first")
    make(n_jobs=2, backend="cpu").fit(X, y).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize(
    "parameters",
    [
        {"encoder": TableEncoder(3), "class_weight": {3: 2.0, np.int64(7): 1}},
        {"encoder": FrozenEstimator(TableEncoder(2).fit(X)), "s": np.float32(2.5)},
        {"random_state": np.random.RandomState(0), "config": {"backend": "cpu", "seed": 1}},
        {"random_state": np.random.default_rng(0), "n_clauses": np.int64(30)},
    ],
)
def test_loaded_parameters_fit_the_same_model(parameters, path):
    y = np.where(LEAVES == "leaves", 3, 7)
    model = small_classifier(**parameters).fit(X, y)
    model.save(path)
    assert_same_state(load(path).fit(X, y).machine_, model.machine_)


@BOTH
def test_a_refitted_file_opens_as_a_machine_that_predicts_as_the_model(make, y, path):
    model = make(max_rules=3).fit(X, y)
    model.save(path)
    bits, rules, machine = model.encode(X), model.clause_model(), tmkit.load(path)
    assert not np.array_equal(model.machine_.votes(bits), rules.votes(bits))
    machine.save(path)
    moved = tmkit.load(path).to("reference")
    for each in machine, moved, pickle.loads(pickle.dumps(machine)), machine.clause_model():
        np.testing.assert_array_equal(each.votes(bits), rules.votes(bits))
        np.testing.assert_array_equal(each.predict(bits), rules.predict(bits))
    if hasattr(model, "classes_"):
        np.testing.assert_array_equal(machine.predict_proba(bits), model.predict_proba(X))
    assert_same_state(machine, model.machine_)


@pytest.mark.parametrize("change", ["fit", "update", "load_state_dict"])
def test_such_a_machine_predicts_by_itself_once_it_has_changed(change, path):
    model, y = small_classifier(max_rules=3).fit(X, LEAVES), (LEAVES == "stays").to_numpy(int)
    model.save(path)
    bits, machine, plain = model.encode(X), tmkit.load(path), model.machine_
    with pytest.raises(tmkit.DataError):
        machine.fit(bits, y + 5)
    np.testing.assert_array_equal(machine.votes(bits), model.clause_model().votes(bits))
    for each in machine, plain:
        getattr(each, change)(*([plain.state_dict()] if change == "load_state_dict" else [bits, y]))
    machine.save(path)
    for each in machine, tmkit.load(path), load(path).clause_model():
        np.testing.assert_array_equal(each.votes(bits), plain.votes(bits))


def test_such_a_machine_takes_new_names(path):
    small_classifier(max_rules=3).fit(X, LEAVES).save(path)
    machine = tmkit.load(path)
    machine.feature_names = names = [name.upper() for name in machine.feature_names]
    machine.class_names = ["off", "on"]
    found = machine.clause_model()
    assert (found.names.features, found.labels) == (names, ["off", "on"])


def test_every_kept_refitted_file_predicts_alike_as_a_machine():
    paths = sorted(MODEL_FILES.glob("format_2/estimators/*.safetensors"))
    refitted = [(path, model) for path in paths if (model := load(path))._refit]
    assert len(refitted) >= 6
    for path, model in refitted:
        found, rules = tmkit.load(path).clause_model(), model.clause_model()
        np.testing.assert_array_equal(found.clauses.literals, rules.clauses.literals)
        np.testing.assert_array_equal(found.weights, rules.weights)
        assert (found.readout, found.bias.tolist()) == (rules.readout, rules.bias.tolist())


def test_the_file_is_also_a_machine(path):
    model = small_regressor(refit=False).fit(X, SPEND)
    model.save(path)
    machine = tmkit.load(path)
    np.testing.assert_array_equal(machine.predict(model.encode(X)), model.predict(X))
    assert "plan = pro" in machine.feature_names


@BOTH
@pytest.mark.parametrize("refit", [False, True])
def test_a_checkpoint_predicts_as_a_fit_that_ended_there(make, y, refit, tmp_path):
    path = tmp_path / "{epoch}.tmk"
    whole = make(epochs=4, refit=refit).fit(X, y, callbacks=[Checkpoint(path, every=2)])
    for epoch, model in (2, make(epochs=2, refit=refit).fit(X, y)), (4, whole):
        np.testing.assert_array_equal(load(tmp_path / f"{epoch}.tmk").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "newer release"),
        ({"kind": "regressor"}, "cannot be loaded"),
        ({"classes": {"dtype": "object", "values": ["a", "b", "c"]}}, "labels do not match"),
        ({"classes": {"dtype": "V8", "values": ["a", "b"]}}, "damaged at classes"),
        ({"classes": {"dtype": "int8", "values": [0, 999]}}, "cannot be loaded"),
        ({"parameters": {"colour": 1}}, "colour"),
        ({"encoder": {"type": "Other"}}, "cannot be loaded"),
        ({"history": None}, "damaged at history"),
    ],
)
def test_an_edited_description_is_refused(change, message, path):
    machine = small_classifier().fit(X[:40], LEAVES[:40]).machine_
    machine.metadata["estimator"] |= change
    machine.save(path)
    with pytest.raises(ModelFileError, match=message):
        load(path)
