"""Files of format 1 whose meaning rests on something that has changed since."""

import json

import numpy as np
import pytest

import tmkit
from tests.support.migrated_samples import data_of, rare_effects
from tests.support.paths import MODEL_FILES
from tmkit.core.model_file import read_model
from tmkit.sklearn import load

X, Y = rare_effects()


def sample(name):
    path = MODEL_FILES / "format_1" / f"{name}.safetensors"
    return path, json.loads(path.with_suffix(".json").read_text())


@pytest.mark.parametrize("name", ["machine", "unweighted_machine", "sparse_machine"])
def test_a_bare_regression_gains_its_intercept(name, backend, tmp_path):
    path, facts = sample(f"intercepts/{name}")
    machine = tmkit.load(path, backend)
    assert machine.votes(X).tolist() == facts["learning votes"]
    errors = [np.abs(found - Y).mean() for found in (machine.predict(X), facts["predictions"])]
    assert errors[0] < errors[1]
    machine.set_options(empty_clauses_vote=False)
    machine.save(tmp_path / "again")
    assert tmkit.load(tmp_path / "again").predict(X).tolist() == facts["predictions"]


@pytest.mark.parametrize(
    "name",
    [
        *("estimator", "sparse_estimator", "pruned_estimator"),
        *("pruned_machine", "pruned_unweighted_machine"),
    ],
)
def test_a_range_that_holds_the_intercept_predicts_as_it_did(name, tmp_path):
    path, facts = sample(f"intercepts/{name}")
    for opened in [tmkit.load] + [load] * name.endswith("estimator"):
        model = opened(path)
        assert model.predict(X).tolist() == facts["predictions"]
        model.save(tmp_path / "again")
        assert opened(tmp_path / "again").predict(X).tolist() == facts["predictions"]


def test_a_regressors_checkpoint_predicts_as_it_did():
    path, facts = sample("intercepts/estimator_checkpoint")
    np.testing.assert_allclose(load(path).predict(X), facts["predictions"], rtol=1e-14)


@pytest.mark.parametrize("name", ["estimator", "sparse_estimator"])
def test_a_regressor_goes_on_learning_as_it_did(name):
    path, facts = sample(f"intercepts/{name}")
    predicted = load(path).partial_fit(X, Y).predict(X)
    np.testing.assert_allclose(predicted, facts["predictions after partial_fit"], rtol=1e-14)


@pytest.mark.parametrize("source", ["memory", "stream"])
def test_an_interrupted_epoch_resumes(source):
    path, expected = sample(f"interrupted/{source}")
    machine = tmkit.load(path)
    machine.fit(*data_of(source))
    assert {name: array.tolist() for name, array in machine.state_dict().items()} == expected


def test_a_pickle_that_states_no_format_is_of_format_1():
    path, facts = sample("intercepts/machine")
    header, arrays = read_model(path)
    del header["format_version"]
    unpickle, (*_, backend) = tmkit.load(path).__reduce__()
    assert unpickle(header, arrays, backend).votes(X).tolist() == facts["learning votes"]
