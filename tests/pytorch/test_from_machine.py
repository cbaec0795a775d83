"""`from_machine`, and the dilation of the convolutional modules."""

import copy
import io
import pickle

import numpy as np
import pandas as pd
import pytest
import torch

import tmkit
import tmkit.torch as tt
from tests.support.machines import assert_same_state
from tests.support.site_tables import register_tables

X = np.random.default_rng(0).random((16, 4, 4)) < 0.4
Y = np.arange(16) % 2
CASES = {
    "flat": ({}, X.reshape(16, -1), Y),
    "plugin": ({"input": "corners", "output": "coalesced"}, X, Y),
    "dilated": ({"input": {"type": "conv", "patch_size": 2, "dilation": 2}}, X, Y),
    "fuzzy": ({"bank": {"type": "fuzzy"}}, X.reshape(16, -1), Y),
    "sparse": ({"bank": {"type": "sparse"}, "output": "coalesced"}, X.reshape(16, -1), Y),
    "regression": ({"output": "regression"}, X.reshape(16, -1), Y * 2.5),
    "segmentation": ({"input": "segmentation"}, X, X.astype(int)),
    "graph": (
        {"input": {"type": "graph", "depth": 2}, "output": "coalesced"},
        tmkit.GraphBatch.from_images(X, patch_size=2),
        Y,
    ),
}


@pytest.fixture(autouse=True)
def _tables(own_registry):
    register_tables()


def built(case):
    config, x, y = CASES[case]
    return tmkit.build(config | {"bank": {"n_clauses": 6} | config.get("bank", {})}), x, y


@pytest.mark.parametrize("case", CASES)
def test_a_module_and_its_copies_go_on_as_the_machine(case):
    machine, x, y = built(case)
    given = torch.from_numpy(x) if isinstance(x, np.ndarray) else x
    lazy, blank = tt.from_machine(machine), pickle.loads(pickle.dumps(tt.from_machine(machine)))
    blank.load_state_dict(blank.state_dict())
    assert np.array_equal(lazy.update(given, torch.from_numpy(y)), machine.update(x, y))
    module = tt.from_machine(machine).to("cpu").half()
    assert dict(module.named_buffers()).keys() == machine.state_dict().keys() - {"progress"}
    torch.save(torch.nn.Sequential(module).state_dict(), file := io.BytesIO())
    file.seek(0)
    torch.nn.Sequential(blank).load_state_dict(torch.load(file, weights_only=True))
    copies = [lazy, module, blank, copy.deepcopy(module), pickle.loads(pickle.dumps(module))]
    assert np.array_equal(module(given), machine.votes(x, learning=True))
    votes = machine.update(x, y)
    for each in copies:
        assert np.array_equal(each.update(given, y), votes)
        assert_same_state(each.to_machine(), machine)
    assert np.allclose(module.eval().predict(given), machine.predict(x))
    assert np.array_equal(module.evaluate_clauses(given), machine.clause_outputs(x))
    assert module.rules() == machine.rules()
    module.reset_parameters()
    assert module.to_machine().config["seed"] == machine.config["seed"]


def test_buffers_and_options_are_live_and_the_machine_is_left_alone():
    machine, x, y = built("plugin")
    machine.fit(x, y)
    before, module = copy.deepcopy(machine), tt.from_machine(machine).eval()
    assert np.allclose(module.predict_proba(x), machine.predict_proba(x))
    assert torch.equal(module(x[0]), module(x[:1]))
    module.ta_state[:] = 0
    assert not module(x).any()
    module.s, module.clamp_prediction_votes = 2.5, True
    assert module.s == copy.deepcopy(module).to_machine().config["bank"]["s"] == 2.5
    assert module.clamp_prediction_votes
    assert_same_state(machine, before)
    with pytest.raises(tmkit.ConfigError):
        module.n_clauses = 8
    with pytest.raises(tmkit.BackendError):
        module.to("meta")
    with pytest.raises(RuntimeError, match="ta_state"):
        module.load_state_dict(module.state_dict() | {"ta_state": torch.zeros(2, 2)})


def test_names_and_metadata_go_along():
    machine, x, y = built("flat")
    table = pd.DataFrame(x).add_prefix("bit ")
    machine.fit(table, y)
    machine.metadata["note"] = 1
    module = copy.deepcopy(tt.from_machine(machine))
    assert module.rules() == module.to_machine().rules() == machine.rules()
    assert module.to_machine().metadata == {"note": 1}
    with pytest.raises(tmkit.DataError, match="Column 0"):
        module(table.iloc[:, ::-1])


def test_refusals():
    with pytest.raises(tmkit.ConfigError, match="machine_"):
        tt.from_machine({})
    module = tt.from_machine(built("flat")[0])
    with pytest.raises(tmkit.DataError):
        module.update(X[:, 0] * 2, Y)
    with pytest.raises(RuntimeError, match="lazy"):
        module(X[:, 0])


@pytest.mark.parametrize(
    ("cls", "window", "x", "last_cell"),
    [
        (tt.ConvTsetlinMachine, {"patch_size": 2, "dilation": (2, 1)}, X, "p[0,2,1]"),
        (tt.Conv1dTsetlinMachine, {"kernel_size": 2, "dilation": 2}, X[:, :1], "p[0,0,2]"),
        (
            tt.Conv3dTsetlinMachine,
            {"patch_size": (1, 2, 2), "dilation": 2},
            X[:, None, None],
            "p[0,0,2,2]",
        ),
    ],
)
def test_dilated_modules(cls, window, x, last_cell):
    module = cls(2, 6, 4, 2.0, seed=0, **window).eval()
    module.update(x, Y, sequential=True)
    by_patch = module.patch_clause_outputs(x).flatten(1, -2)
    assert by_patch.any()
    assert torch.equal(by_patch.any(dim=1), module.evaluate_clauses(x))
    assert last_cell in module.default_feature_names()
    assert "dilation" in repr(module)
    assert torch.equal(pickle.loads(pickle.dumps(module))(x), module(x))
    with pytest.raises(tmkit.ConfigError, match="cannot change"):
        module.dilation = 1


def test_the_machine_of_a_refitted_estimator_does_not_stand_in_for_it(tmp_path):
    from tmkit.sklearn import TsetlinClassifier

    x = np.random.default_rng(0).integers(0, 2, (200, 4))
    model = TsetlinClassifier().fit(x, x[:, 0])
    model.save(tmp_path / "model.tmk")
    loaded = tmkit.load(tmp_path / "model.tmk")
    for given in model, model.machine_, loaded:
        with pytest.raises(tmkit.ConfigError, match="refit=False"):
            tt.from_machine(given)
    bare = copy.deepcopy(model.machine_)
    bare.metadata = {}
    plain, bits = model.set_params(refit=False).fit(x, x[:, 0]), np.asarray(model.encode(x))
    for machine, expected in (bare, bare.predict(bits)), (plain.machine_, plain.predict(x)):
        assert (tt.from_machine(machine).eval().predict(bits).numpy() == expected).all()
