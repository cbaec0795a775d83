"""Rules, explanations and importance for tables of sites and dilated windows."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import tmkit
from tests.support.exports import QUICKLY_TRAINED, scramble, set_clauses
from tests.support.site_tables import TABLES, register_tables, scrambled
from tmkit import interpret, plot
from tmkit.sklearn import TsetlinClassifier

FUZZY = {"type": "fuzzy", "LF": 3}
DILATED = {"type": "conv", "patch_size": 2, "dilation": [2, 3]}


@pytest.fixture(autouse=True)
def _tables(own_registry):
    register_tables()


def with_clause(input, shape, literals, bank=None):
    machine, _, _ = scrambled(input, shape, bank)
    included = np.zeros_like(machine.included_mask())
    included[0, literals] = True
    set_clauses(machine, included, 1)
    return machine


@pytest.mark.parametrize(
    ("input", "shape", "literals", "text"),
    [
        ("pairs", (12,), [0, 5], "x[i] AND NOT x[i+3] for some i in 0..8"),
        ("pairs", (12,), [0, 2, 3], "x[i] AND x[4] for some i in 3..8"),
        ("pairs", (12,), [6, 7], "NOT x[4]"),
        ("pairs", (12,), [3], "TRUE"),
        ("corners", (5, 4), [0, 5], "x[i,j] AND NOT x[i+2,j] for some i in 0..2, j in 0..2"),
        ("padded", (5,), [1, 3], "x[i] AND NOT x[i-1] for some i in 0..4 (off outside the row)"),
    ],
)
def test_rules_name_the_rows_positions(input, shape, literals, text):
    machine = with_clause(input, shape, literals)
    assert machine.clause_expression(0) == machine.clause_model().clause_expression(0) == text
    assert machine.rules()[0].startswith(f"IF {text} THEN")
    (rule,) = interpret.rules(machine)
    assert rule.text == text.replace("AND", "and").replace("NOT", "not").replace("TRUE", "always")


def test_features_have_names_unless_they_are_given_others():
    machine = with_clause("pairs", (12,), [0, 5])
    assert machine.literal_names()[:4] == ["x[i]", "x[i+3]", "x[4]", "site in 3..8"]
    machine.feature_names = list("abcd")
    assert machine.clause_expression(0) == interpret.rules(machine)[0].text == "a AND NOT b"


def holds(text, row):
    """Runs a rule's text as Python."""
    body, _, ranges = text.removesuffix(" (off outside the row)").partition(" for some ")
    values = {}
    for name, given in re.findall(r"(\w) in (\{.*?\}|[^,]+)", ranges):
        runs = re.findall(r"(-?\d+)(?:\.\.(\d+))?(?: by (\d+))?", given)
        values[name] = [n for a, b, c in runs for n in range(int(a), int(b or a) + 1, int(c or 1))]
    on = {tuple(place) for place in np.argwhere(row).tolist()}
    code = re.sub(r"x\[(.*?)\]", r"((\1,) in on)", body)
    known = {"on": on, "always": True, "never": False}
    return any(
        eval(code, known | dict(zip(values, each, strict=True)))
        for each in itertools.product(*values.values())
    )


@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 2)])
@pytest.mark.parametrize("input", TABLES)
def test_the_text_holds_just_where_the_clause_fires(input, shape):
    machine, x, _ = scrambled(input, shape[:1] * 2 if input == "padded" else shape)
    x, rules = x[:12], interpret.rules(machine)
    outputs = machine.clause_outputs(x)
    for rule in rules:
        if "more)" not in rule.text:
            found = [holds(rule.text, row) for row in x]
            assert found == outputs[:, rule.clauses[0]].tolist(), rule.text
    for row, votes in zip(x[:3], machine.votes(x), strict=False):
        explanation = interpret.explain(machine, row, label=0)
        assert explanation.total == votes[0]
        for reason in explanation.reasons:
            assert holds(reason.text, row)
            assert not re.search(" or | for ", reason.text)


@pytest.mark.parametrize("bank", [None, FUZZY])
def test_explanation_and_importance_are_by_position(bank):
    machine, row = with_clause("pairs", (9,), [0, 1], bank), np.isin(np.arange(9), [0, 2, 5])
    reasons = interpret.explain(machine, row, label=0).reasons
    assert next(r.text for r in reasons if r.clauses == (0,)).endswith("x[2] and x[5]")
    shares = interpret.importance(machine, row=row, label=0)
    assert shares[shares > 0].to_dict() == {"x[2]": 0.5, "x[5]": 0.5}
    assert np.allclose(interpret.importance(machine) * 12, [1, 1, 1, 2, 2, 2, 1, 1, 1])


def test_column_names_are_used():
    machine = with_clause("pairs", (5,), [0, 2, 5])
    machine.update(pd.DataFrame(np.zeros((1, 5), bool), columns=list("abcde")), [0])
    set_clauses(machine, with_clause("pairs", (5,), [0, 2, 5]).included_mask())
    assert machine.clause_expression(0) == "e AND ((a AND NOT d) OR (b AND NOT e))"
    assert list(interpret.importance(machine).index) == list("abcde")


@pytest.mark.parametrize("input", ["corners", DILATED], ids=["table", "dilated"])
def test_pruning_and_the_report(input, tmp_path):
    machine, x, y = scrambled(input, (5, 6))
    assert len(interpret.prune(machine, 2, x, y).rules) <= 2
    assert len(interpret.prune(machine.clause_model(), 2, x, y).rules) <= 2
    interpret.report(interpret.prune(machine, 1, x, y).model, tmp_path / "report.html", x, y)


def test_a_table_has_no_patches_or_effects():
    machine, x, _ = scrambled("corners", (4, 4))
    with pytest.raises(tmkit.ConfigError, match="no window"):
        plot.clause_patches(machine, figure=Figure())
    with pytest.raises(tmkit.ConfigError, match="count its literals"):
        interpret.importance(machine, x)


@QUICKLY_TRAINED
def test_an_estimator_on_a_table_speaks_in_its_columns(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"Age": random.integers(9, size=40), "Home": random.choice(["a", "b"], 40)})
    model = TsetlinClassifier(n_clauses=10, epochs=1, config={"input": "pairs"})
    scramble(model.fit(X, np.arange(40) % 2).machine_)
    texts = [rule.text for rule in model.rules()]
    assert any("Age > " in text for text in texts)
    assert not any("x[" in text for text in texts)
    assert model.feature_importances_.shape == (2,)
    model.clause_model().save(tmp_path / "clauses.tmk")
    loaded = tmkit.ClauseModel.load(tmp_path / "clauses.tmk")
    assert [rule.text for rule in interpret.rules(loaded)] == texts
    assert all("x[" not in reason.text for reason in interpret.explain(model, X[:1]).reasons)


@QUICKLY_TRAINED
@pytest.mark.parametrize("shape", [None, [5, 6], [2, 5, 6]])
def test_an_estimator_on_images_speaks_of_pixels(shape):
    X = np.random.default_rng(0).integers(256, size=(20, 5, 6), dtype=np.uint8)
    config = {"input": {"type": "corners", "input_shape": shape}}
    model = TsetlinClassifier(n_clauses=10, epochs=1, config=config).fit(X, np.arange(20) % 2)
    scramble(model.machine_)
    assert all(re.search(r"pixel\[i(\+2)?, j(\+1)?\] [<>]", rule.text) for rule in model.rules())


def test_a_dilated_window_has_its_true_offsets():
    machine = with_clause(DILATED, (5, 6), [0, 3])
    assert machine.clause_expression(0) == "x[0,0] AND x[2,3]"
    assert interpret.rules(machine)[0].text == "x[0,0] and x[2,3]"
    assert machine.clause_patch(0).tolist() == [[[1, 0], [0, 1]]]
    picture = plot.clause_patches(machine, figure=Figure()).axes[0].images[0].get_array()
    assert picture.tolist() == [[1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1]]


def test_a_fuzzy_clause_counts_the_literals_of_its_best_patch():
    machine, row = with_clause(DILATED, (5, 6), [0, 1, 3], FUZZY), np.zeros((5, 6), bool)
    row[[1, 3], [1, 4]] = True
    shares = interpret.importance(machine, row=row, label=0)
    assert shares[shares > 0].to_dict() == {"x[0,0]": 0.5, "x[2,3]": 0.5}
