import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.rule_models import KINDS, QUICK, by_hand, machine_of, people_model, text_model
from tmkit import ConfigError, DataError, interpret
from tmkit.analysis import effects, subject
from tmkit.encoders import TextEncoder
from tmkit.sklearn import TsetlinClassifier


def test_literals_worked_by_hand():
    machine = by_hand([[0, 5], [0], [2], [7]], [[3, 0], [1, -9], [-5, 2], [0, 6]])

    def shares(**options):
        return interpret.importance(machine, method="literals", **options).tolist()

    assert shares(label=0) == pytest.approx([4 / 7, 3 / 7, 0, 0])
    assert shares(label=1) == pytest.approx([0, 0, 1 / 4, 3 / 4])
    assert shares() == pytest.approx([2 / 7, 3 / 14, 1 / 8, 3 / 8])
    assert shares(row=[1, 1, 1, 1], label=0) == [1, 0, 0, 0]
    assert shares(row=[0, 0, 1, 0]) == pytest.approx([0, 0, 1 / 4, 3 / 4])
    assert shares(row=[0, 0, 0, 1]) == [0, 0, 0, 0]


def test_a_fuzzy_clause_counts_only_its_true_literals():
    machine, x, _ = machine_of("flat", "fuzzy", "class_owned")
    true = machine.included_mask()[:8] & np.concatenate([x[0], ~x[0]])
    counts = (machine.clause_outputs(x[:1])[0, :8] @ true).reshape(2, -1).sum(axis=0)
    shares = interpret.importance(machine, row=x[0], label=0)
    np.testing.assert_allclose(shares, counts / counts.sum())


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind[0] == "flat"], ids="-".join)
def test_effects_are_what_the_machine_does_when_columns_are_swapped(kind):
    machine, x, _ = machine_of(*kind)
    group_of, expected = np.array([0, 0, 1, 2, 2, 2]), []
    for group in range(3):
        moves = machine.votes(np.where(group_of == group, np.roll(x, 1, axis=0), x))
        moves = moves - machine.votes(x)
        if kind[2] in ("class_owned", "coalesced"):
            moves = moves - moves.mean(axis=1, keepdims=True)
        expected.append((moves**2).sum())
    found = effects.effects(subject.Subject(machine), group_of, x, None)
    np.testing.assert_allclose(found, expected)
    assert interpret.importance(machine, x)[:3].sum() > 0.9


@pytest.mark.parametrize("output", ["class_owned", "coalesced"])
def test_a_bare_machine_gives_little_to_noise_without_being_shown_data(output):
    random = np.random.default_rng(1)
    x = random.random((1000, 14)) < np.repeat([0.5, 0.1, 0.02], [8, 3, 3])
    machine = tmkit.build({"output": output})
    machine.fit(x, x[:, 0] ^ x[:, 1] ^ (random.random(1000) < 0.2), epochs=8)
    assert interpret.importance(machine)[:2].sum() > 2 / 3
    assert interpret.importance(machine, method="literals")[:2].sum() < 1 / 3


def test_a_deciding_bit_outranks_a_noise_column_of_many_bits():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"noise": random.normal(size=400), "sex": random.choice(["f", "m"], 400)})
    y = (X.sex == "f") ^ (random.random(400) < 0.2)
    model = TsetlinClassifier(**QUICK).fit(X, y)
    assert interpret.importance(model)["sex"] > 0.6
    assert interpret.importance(model, X)["sex"] > 0.6


@pytest.mark.parametrize("method", ["effect", "literals"])
@pytest.mark.parametrize("refit", [False, True])
def test_one_share_for_each_input_column_in_order(method, refit):
    model, X, _ = people_model("classes", refit)
    shares = interpret.importance(model, method=method)
    assert list(shares.index) == list(X.columns)
    assert shares.sum() == pytest.approx(1)
    assert shares["Ship"] == 0
    assert method == "literals" or set(shares.nlargest(2).index) == {"Age", "Sex"}
    by_bit = interpret.importance(model, method=method, by="bit")
    assert list(by_bit.index) == [str(bit) for bit in model.encoder_.bits_]


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("kind", ["number", "category", "truth", "missing"])
def test_a_column_that_seldom_varies_counts_as_it_does_in_the_data(kind, refit):
    random = np.random.default_rng(0)
    rare, usual = random.random(800) < 0.04, random.random(800) < 0.5
    column = {
        "number": rare * random.integers(1, 9, 800),
        "category": np.where(rare, random.choice(list("abc"), 800), "none"),
        "truth": rare,
        "missing": np.where(rare, np.nan, 1),
    }[kind]
    X = pd.DataFrame({"rare": column, "usual": usual})
    model = TsetlinClassifier(**QUICK | {"refit": refit}).fit(X, rare | usual)
    assert model.feature_importances_ == pytest.approx(interpret.importance(model, X), abs=0.05)
    assert 0 < model.feature_importances_[0] < 0.3


def test_words_of_either_sign_count_in_a_refitted_model():
    model, X, _ = text_model()
    for data in None, X:
        best = interpret.importance(model, data, by="bit").nlargest(2)
        assert set(best.index) == {'review contains "good"', 'review contains "bad"'}


@pytest.mark.parametrize("output", [None, 1])
def test_effects_on_lists_of_words_are_those_on_bits(output):
    machine = by_hand([[0], [0, 1], [1, 2, 3], [3]], [[3, 0, 1], [1, -9, 0], [-5, 2, 2], [0, 6, 0]])
    x, group_of = np.random.default_rng(0).random((60, 4)) < 0.6, np.array([0, 1, 1, 2])
    by_bits, by_lists = subject.Subject(machine), subject.Subject(machine)
    by_bits.asks_only_for_words, by_lists.asks_only_for_words = False, True
    found, expected = (effects.effects(each, group_of, x, output) for each in (by_lists, by_bits))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("refit", [False, True])
def test_each_label_has_its_own_columns(refit):
    model, X, _ = people_model("labels", refit)
    for data in None, X:
        assert interpret.importance(model, data, label="rich").idxmax() == "Fare"
        assert interpret.importance(model, data, label="member").idxmax() == "Member"


def test_the_words_of_a_text():
    X = ["the good film", "the film", "good one", "that one"] * 10
    model = TsetlinClassifier(encoder=TextEncoder(), **QUICK).fit(X, [1, 0] * 20)
    assert interpret.importance(model).tolist() == [1]
    with pytest.raises(ConfigError, match="needs X"):
        interpret.importance(model, method="effect")
    assert interpret.importance(model, X, by="bit").idxmax().endswith('contains "good"')


@pytest.mark.parametrize("input_", ["conv", "segmentation"])
def test_a_window_has_its_bits_and_its_axes(input_):
    machine, _, _ = machine_of(input_, "standard", "coalesced")
    shares = interpret.importance(machine)
    assert [shares.index[0], *shares.index[-2:]] == ["x[0,0,0]", "row", "column"]
    assert len(interpret.importance(machine, by="bit")) == machine.included_mask().shape[1] // 2


def test_a_machine_without_rules_has_none():
    machine = by_hand([[]], [[1, 1]])
    assert interpret.importance(machine).tolist() == [0] * 4
    assert interpret.importance(machine, np.eye(4)).tolist() == [0] * 4


@pytest.mark.parametrize(
    ("input_", "options", "error", "message"),
    [
        ("graph", lambda x: {}, ConfigError, "not columns"),
        ("conv", lambda x: {"X": x}, ConfigError, "no columns whose effect"),
        ("flat", lambda x: {"by": "word"}, ConfigError, "'column' or 'bit'"),
        ("flat", lambda x: {"method": "shap"}, ConfigError, "'effect' or 'literals'"),
        ("flat", lambda x: {"X": x, "method": "literals"}, ConfigError, "reads no X"),
        ("flat", lambda x: {"X": x, "row": x[0]}, ConfigError, "not both"),
        ("flat", lambda x: {"X": x[:1]}, DataError, "pass row="),
        ("flat", lambda x: {"X": x * 2}, DataError, "0 and 1|0 or 1"),
    ],
)
def test_refusals(input_, options, error, message):
    machine, x, _ = machine_of(input_, "standard", "coalesced")
    with pytest.raises(error, match=message):
        interpret.importance(machine, **options(x))
