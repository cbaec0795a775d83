"""docs/internals/learning-rules.md is exact.

Its vectors hold, and code written from it equals tmkit.
"""

import ast
import json
import re

import numpy as np
import pytest

import tmkit
from tests.support import oracle
from tests.support.paths import ROOT
from tmkit.plugin import Margin, draws, to_chance

PAGE = (ROOT / "docs/internals/learning-rules.md").read_text(encoding="utf-8")


def block(name):
    return re.search(f"```text {name}\n(.*?)\n```", PAGE, re.DOTALL)[1]


VECTORS = re.findall(r"^(\w+)\((.*)\) = (.*)$", block("vectors"), re.MULTILINE)
IN_TMKIT = {
    "derive": draws.derive,
    "stream": draws.stream,
    "salt": draws.salt,
    "word": draws.words,
    "happens": draws.happens,
    "literal_hit": draws.literal_hits,
    "below": draws.below,
    "permutation": draws.permutation,
    "chance": to_chance,
    "level": lambda vote, margin: Margin.of(margin).levels(np.array(vote)),
}


def test_every_function_has_a_vector():
    assert {name for name, _, _ in VECTORS} == IN_TMKIT.keys()
    assert len(VECTORS) == len(block("vectors").splitlines())


@pytest.mark.parametrize(("name", "arguments", "result"), VECTORS)
def test_vector(name, arguments, result):
    arguments, result = ast.literal_eval(f"[{arguments}]"), ast.literal_eval(result)
    assert getattr(oracle, name)(*arguments) == result
    assert IN_TMKIT[name](*arguments).tolist() == result


@pytest.mark.parametrize("text", block("runs").split("\n\n"), ids=range(3))
def test_printed_run(text, backend):
    run = {key: json.loads(value) for key, value in re.findall(r"(\w+) = (.*)", text)}
    config = {
        "bank": run["bank"] | {"n_states": 4, "s": 2.5},
        "output": run["output"] | {"T": 2.5},
        "feedback": run.get("feedback"),
        "seed": 7,
    }
    machine = tmkit.build(config, backend)
    machine.fit([[0, 0], [0, 1], [1, 0], [1, 1]], run["y"], epochs=3)
    state = machine.state_dict()
    assert " ".join("".join(map(str, row)) for row in state["ta_state"]) == run["ta_state"]
    assert state["weights"].ravel().tolist() == run["weights"]


OUTPUTS = {
    "class_owned": {"type": "class_owned", "n_classes": 3, "weighted": True},
    "coalesced": {"type": "coalesced", "n_outputs": 3},
    "multi_label": {"type": "coalesced", "n_outputs": 3, "multi_label": True},
    "regression": {"type": "regression", "y_range": [-1, 3.5], "weighted": True},
}
FOR_EVERY_OUTPUT = [
    {},
    {"s": 1.0},
    {"boost_true_positive": False},
    {"n_states": 1},
    {"n_states": 200},
    {"init": "random"},
    {"max_included_literals": 2},
    {"max_included_literals": 2, "budget_mode": "hard", "init": "random"},
    {"T": 0.4},
    {"T": 40.0, "max_weight": 2},
    {"drop_clause_p": 0.3, "drop_literal_p": 0.3},
    {"drop_clause_p": 0.3, "drop_literal_p": 0.3, "drop_granularity": "batch"},
]
CASES = [(task, options) for task in OUTPUTS for options in FOR_EVERY_OUTPUT] + [
    ("class_owned", {"weighted": False}),
    ("regression", {"weighted": False}),
    ("class_owned", {"focused_negative_sampling": True}),
    ("coalesced", {"focused_negative_sampling": True, "T": 1.0}),
    ("multi_label", {"negative_scale": 0.3}),
    ("multi_label", {"negative_scale": 2.5}),
]


@pytest.mark.parametrize("mode", ["sequential", "batch"])
@pytest.mark.parametrize(("task", "options"), CASES, ids=str)
def test_backends_equal_the_oracle(task, options, mode):
    config = {
        "input": {"n_features": 5},
        "bank": {"n_clauses": 5, "s": 2.7, "n_states": 4},
        "output": OUTPUTS[task] | {"T": 4.3},
        "feedback": {"mode": mode, "batch_size": 5},
        "seed": CASES.index((task, options)),
    }
    for key, value in options.items():
        slot = next(s for s, known in tmkit.build(config).config.items() if key in known)
        config[slot][key] = value
    bits = np.random.default_rng(0).integers(0, 2, (17, 5))
    targets = {"multi_label": bits[:, :3], "regression": bits[:, :3] @ [0.5, 1.1, 1.7]}
    x, y = bits.tolist(), targets.get(task, bits[:, 0] + bits[:, 1]).tolist()
    weights = [row % 4 for row in range(17)]

    def train(learner):
        learner.fit(x, y, epochs=2)
        votes = learner.update(x[:9], y[:9], sample_weight=weights[:9])
        learner.fit(x, y, shuffle=False, sample_weight=weights)
        return votes

    expected = oracle.Oracle(tmkit.build(config).config)
    margin = config["output"]["T"]
    votes = np.clip(train(expected), -margin, margin)
    assert expected.a != oracle.Oracle(tmkit.build(config).config).a
    for backend in ("reference", "cpu"):
        machine = tmkit.build(config, backend)
        np.testing.assert_array_equal(train(machine), votes)
        state = machine.state_dict()
        assert state["ta_state"].tolist() == expected.a
        assert state["weights"].tolist() == expected.saved_weights()
        assert state["progress"].tolist() == [expected.t, expected.round, expected.epochs, 0, 0]
