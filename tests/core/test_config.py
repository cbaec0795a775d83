"""Configs, the choice of backend, and changing options later."""

import copy
import json

import numpy as np
import pytest

import tmkit
from tests.support.machines import SMALL_OUTPUTS, assert_same_state, small_machine, small_task


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (None, "dict of slots"),
        ("config.json", "dict of slots"),
        ({"ouput": {}}, "no slot 'ouput'.*Did you mean 'output'"),
        ({"n_clauses": 10}, "option of the bank"),
        ({5: 1}, "no slot 5"),
        ({"bank": {"n_clause": 10}}, "bank.*Did you mean 'n_clauses'"),
        ({"bank": {"T": 10}}, "bank.*option of the output"),
        ({"bank": {None: 10}}, "no option None"),
        ({"output": {"t": 10}}, "Did you mean 'T'"),
        ({"output": "coalesed"}, "output type.*Did you mean 'coalesced'"),
        ({"output": {"type": 3}}, "output.type"),
        ({"input": ["flat"]}, "input must be"),
        ({"backend": "cup"}, "backend type.*'cpu'"),
        ({"backend": {"thread": 2}}, "Did you mean 'threads'"),
        ({"backend": {"type": "cpu", "device": "cuda"}}, "device"),
        ({"bank": {"s": object()}}, "plain JSON"),
        ({"bank": {"n_clauses": 1}}, "at least 2"),
        ({"input": {"n_features": 5, "input_shape": [2, 3]}}, "6 features"),
        ({"output": {"type": "coalesced", "n_outputs": 1}}, "multi_label"),
        ({"feedback": {"negative_scale": 0.5}}, "multi_label"),
        ({"output": "regression", "feedback": {"focused_negative_sampling": True}}, "multi-class"),
        *[({"seed": seed}, "seed") for seed in (-1, 2**64, 1.5, True, "0", None)],
        *[
            ({"output": {"type": "regression", "y_range": y_range}}, "output.y_range")
            for y_range in ([1, 1], [2, 1], [0], [0, np.inf], [-1e308, 1e308], 5)
        ],
    ],
)
def test_a_bad_config_is_explained(config, message):
    with pytest.raises(tmkit.ConfigError, match=message):
        tmkit.build(config)


BAD_VALUES = {
    "input.n_features": [0, 2.5],
    "bank.n_clauses": [0, -2, "10", True, 10.5, None],
    "bank.s": [0.99, np.nan, np.inf, "3", True, 10**400],
    "bank.n_states": [0, 2**30 + 1],
    "bank.boost_true_positive": ["false", 2],
    "bank.max_included_literals": [0, 2**31],
    "bank.budget_mode": ["Hard"],
    "output.T": [0, -1, np.nan, 2**30 + 1],
    "output.n_classes": [1],
    "output.max_weight": [0, 2**31],
    "feedback.mode": ["online"],
    "feedback.batch_size": [0, 2**63],
    "feedback.drop_clause_p": [-0.1, 1],
    "backend.threads": [0, -1, 10**6],
}


@pytest.mark.parametrize("name", BAD_VALUES)
def test_a_bad_value_names_its_slot_and_key(name):
    slot, key = name.split(".")
    for value in BAD_VALUES[name]:
        with pytest.raises(tmkit.ConfigError, match=name):
            tmkit.build({slot: {key: value}})


@pytest.mark.parametrize("task", SMALL_OUTPUTS)
def test_the_filled_in_config_is_json_and_rebuilds_the_machine(task):
    config, x, y = small_task(task)
    given = copy.deepcopy(config)
    machine = tmkit.build(config)
    machine.fit(x, y)
    assert config == given
    machine.config["bank"]["s"] = 99
    full = json.loads(json.dumps(machine.config))
    assert (full["input"]["n_features"], full["bank"]["s"], full["seed"]) == (12, 3.9, 0)
    twin = tmkit.build(full)
    assert twin.config == full
    twin.fit(x, y)
    assert_same_state(twin, machine)


def test_numpy_values_and_tuples_are_plain_data():
    def config(integer, real, pair):
        bank = {"n_clauses": integer(4), "s": real(2.5)}
        slots = {"input": {"input_shape": pair([2, 3])}, "bank": bank, "seed": integer(3)}
        return json.dumps(tmkit.build(slots).config)

    assert config(np.int64, np.float32, np.array) == config(int, float, list)
    assert config(np.uint8, np.float64, tuple) == config(int, float, list)


@pytest.mark.parametrize(
    ("argument", "variable", "configured", "expected"),
    [
        (None, "", None, "cpu"),
        (None, "", "reference", "reference"),
        (None, "cpu", "reference", "cpu"),
        (None, "reference", "cpu", "reference"),
        ("cpu", "reference", "reference", "cpu"),
        ("auto", "reference", "reference", "cpu"),
    ],
)
def test_argument_then_variable_then_config(argument, variable, configured, expected, monkeypatch):
    monkeypatch.setenv("TMKIT_BACKEND", variable)
    assert tmkit.build({"backend": configured}, argument).config["backend"]["type"] == expected


def test_a_file_brings_no_backend(tmp_path, monkeypatch):
    small_machine(backend="reference")[0].save(tmp_path / "model")
    assert tmkit.load(tmp_path / "model").config["backend"]["type"] == "cpu"
    monkeypatch.setenv("TMKIT_BACKEND", "reference")
    assert tmkit.load(tmp_path / "model").config["backend"]["type"] == "reference"
    monkeypatch.setenv("TMKIT_BACKEND", "abacus")
    with pytest.raises(tmkit.ConfigError, match="abacus"):
        tmkit.load(tmp_path / "model")


def test_a_failed_move_leaves_the_machine_where_it_was(monkeypatch):
    machine, x, _ = small_machine(backend="reference")
    votes = machine.votes(x)
    monkeypatch.setenv("TMKIT_SIMD", "abacus")
    with pytest.raises(tmkit.BackendError, match="abacus"):
        machine.to("cpu")
    assert machine.config["backend"]["type"] == "reference"
    np.testing.assert_array_equal(machine.votes(x), votes)


@pytest.mark.parametrize(
    "options",
    [
        {"s": 1.5},
        {"T": 2.5},
        {"boost_true_positive": False},
        {"max_included_literals": 1, "budget_mode": "hard"},
        {"mode": "batch", "batch_size": 7},
        {"drop_clause_p": 0.5, "threads": 2},
        {"focused_negative_sampling": True},
    ],
    ids=str,
)
def test_set_options_equals_building_with_them(backend, options):
    (machine, x, y), (unchanged, _, _) = (small_machine(backend=backend, n_rows=30) for _ in "ab")
    machine.set_options(**options)
    assert_same_state(machine, unchanged)
    slots = [slot for slot in machine.config.values() if isinstance(slot, dict)]
    assert options.items() <= {k: v for slot in slots for k, v in slot.items()}.items()
    built = tmkit.build(machine.config)
    built.load_state_dict(machine.state_dict())
    for each in machine, built, unchanged:
        each.fit(x, y)
    assert_same_state(machine, built)
    assert (machine.state_dict()["ta_state"] != unchanged.state_dict()["ta_state"]).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clauses": 20}, "defines the state"),
        ({"n_states": 64}, "defines the state"),
        ({"n_classes": 4}, "defines the state"),
        ({"n_features": None}, "defines the state"),
        ({"seed": 1}, "build a new one"),
        ({"S": 3}, "Did you mean 's'"),
        ({"T": -1}, "output.T"),
        ({"threads": 0}, "backend.threads"),
        ({"weighted": False}, "weights"),
        ({"negative_scale": 2}, "multi_label"),
    ],
)
def test_refused_options_change_nothing(options, message):
    machine, _, _ = small_machine()
    config, state = machine.config, machine.state_dict()
    with pytest.raises(tmkit.TmkitError, match=message):
        machine.set_options(s=7.0, **options)
    assert machine.config == config
    assert_same_state(machine, state)
