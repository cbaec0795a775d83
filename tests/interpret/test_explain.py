import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.support.rule_models import (
    KINDS,
    QUICK,
    as_read,
    by_hand,
    machine_of,
    people,
    people_model,
    randomized,
    reads_true,
    small_model,
    with_clauses,
)
from tmkit import ConfigError, DataError, interpret
from tmkit.descriptions.readout import Readout
from tmkit.encoders import ImageEncoder, TextEncoder
from tmkit.sklearn import TsetlinClassifier


@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_reasons_add_up_to_the_votes(kind):
    machine, x, _ = machine_of(*kind)
    where = {"pixel": (3, 4)} if kind[0] == "segmentation" else {}
    for row in range(3):
        votes = machine.votes(x[row : row + 1])[3 * 6 + 4 if where else 0]
        for label in [None] if kind[2] == "regression" else range(len(votes)):
            explained = interpret.explain(machine, x[row], label=label, **where)
            assert sum(reason.votes for reason in explained.reasons) == votes[label or 0]
            assert list(explained.votes.values()) == votes.tolist()
            sizes = [abs(reason.votes) for reason in explained.reasons]
            assert sizes == sorted(sizes, reverse=True)
            assert 0 not in sizes
            json.dumps(explained.to_dict(), allow_nan=False)


@pytest.mark.filterwarnings("ignore::tmkit.encoders.EncodingWarning")
@pytest.mark.parametrize("seed", range(2))
def test_every_reason_is_true_of_the_row(seed):
    model, (X, _) = randomized(people_model()[0], seed), people(12, seed=1)
    X.loc[::3, "Sex"], X.loc[1::4, "Port"], X.loc[::2, "Fare"] = "other", "Z", np.nan
    X.loc[1, "Sex"] = None
    votes = model.machine_.votes(model.encode(X))
    for row, read, predicted, (no, yes) in zip(
        X.to_dict("records"), as_read(X).to_dict("records"), model.predict(X), votes, strict=True
    ):
        explained = interpret.explain(model, row, label="yes", against="no")
        assert (explained.prediction, explained.total) == (predicted, yes - no)
        assert explained.reasons
        for reason in explained.reasons:
            assert reads_true(reason.text, read), (reason.text, row)


@pytest.mark.filterwarnings("ignore::tmkit.encoders.EncodingWarning")
def test_a_gap_that_training_never_had_is_named():
    model, X = small_model()
    (bit,) = (str(bit) for bit in model.encoder_.bits_ if bit.column == "Fare")
    row = X[:1].assign(Fare=np.nan).rename(columns={"Fare": " FARE"})
    (reason,) = interpret.explain(with_clauses(model, [[f"~{bit}"]]), row).reasons
    assert reason.text == f"({bit.replace('>', '<=')} or missing)"


@pytest.mark.parametrize("task", ["classes", "three classes", "labels"])
def test_the_reasons_of_a_refitted_classifier_give_its_probability(task):
    model, X, _ = people_model(task, True)
    rows, rules = X[:4], model.clause_model()
    votes, chances = rules.votes(model.encode(rows)), model.predict_proba(rows)
    assert rules.bias.any()
    for row, k in np.ndindex(votes.shape):
        explained = interpret.explain(model, rows.iloc[row], label=rules.labels[k])
        rival = votes[row, 1 - k] if task == "classes" else 0
        assert sum(reason.votes for reason in explained.top(1)) == votes[row, k] - rival
        assert explained.probability == pytest.approx(chances[row, k])


def test_the_first_of_two_refitted_classes_has_reasons_too():
    rules = by_hand([[0], [1], [2]], [[0, -9], [0, 4], [0, -3]]).clause_model()
    readout = Readout("multi_class", 20, log_odds=True)
    rules = replace(rules, bias=np.array([0, -2]), readout=readout, labels=["stay", "go"])
    assert interpret.explain(rules, [1, 1, 1, 0]).text(top=1).splitlines() == [
        "Prediction: stay (probability 73.1%)",
        " +9  x0",
        " +2  always",
        " -1  2 other rules",
        "+10  votes for stay over go in all",
    ]


@pytest.mark.parametrize(
    ("row", "prediction", "clipped", "words"),
    [([0, 0], 110, 0, "110 = "), ([1, 0], 100, 15, "the bottom"), ([0, 1], 150, -5, "the top")],
)
def test_a_clamped_regression_adds_up(row, prediction, clipped, words):
    options = {"type": "regression", "weighted": True, "y_range": [0, 1]}
    rules = by_hand([[0], [1]], [1, 1], **options).clause_model()
    readout = Readout("regression", 10, clamp=True, y_range=(100, 150))
    rules = replace(rules, weights=np.array([[-5, 9]]), bias=np.array([2]), readout=readout)
    why = interpret.explain(rules, [*row, 0, 0])
    assert (why.prediction, why.clipped) == (prediction, clipped)
    assert why.base + why.total * why.vote_value + why.clipped == prediction
    assert words in why.summary
    assert str(why).endswith("to stay within the range") == bool(clipped)


def test_text_and_top():
    machine = by_hand([[0], [1], [2], [3], [4]], [[0, 9], [1, -4], [0, 2], [0, 1], [0, 50]])
    machine.class_names = ["stay", "go"]
    explained = interpret.explain(machine, [1, 1, 1, 1])
    assert explained.text(top=2).splitlines() == [
        "Prediction: go (8 votes, against 1 for stay)",
        "+9  x0",
        "-4  x1",
        "+3  2 other rules",
        "+8  votes for go in all",
    ]
    assert explained.to_frame()["votes"].tolist() == [9, -4, 2, 1]
    assert all(sum(reason.votes for reason in explained.top(n)) == 8 for n in range(6))


def test_regression_adds_up_in_the_units_of_the_target():
    options = {"type": "regression", "weighted": True, "T": 10, "y_range": [100, 150]}
    machine = by_hand([[0], [1]], [4, 8], **options)
    assert str(interpret.explain(machine, [1, 0, 0, 0])).splitlines() == [
        "Prediction: 120 = 100 + 4 votes of 5",
        "+20  +4  x0",
        "+20  +4  votes in all",
    ]
    capped = interpret.explain(machine, [1, 1, 0, 0])
    assert (capped.prediction, capped.total) == (150, 12)
    assert "top of its range" in capped.summary


def test_prices_are_written_out():
    options = {"type": "regression", "weighted": True, "T": 10, "y_range": [1e6, 1.5e6]}
    assert str(interpret.explain(by_hand([[0]], [3], **options), [1, 0, 0, 0])).splitlines()[
        :2
    ] == [
        "Prediction: 1,150,000 = 1,000,000 + 3 votes of 50,000",
        "+150,000  +3  x0",
    ]


def test_the_label_is_the_prediction_even_under_clamping():
    machine = by_hand([[0]], [[5, 9]], T=3, clamp_prediction_votes=True)
    assert interpret.explain(machine, [1, 0, 0, 0]).label == machine.predict([[1, 0, 0, 0]])[0] == 0


def test_multi_label_lists_the_labels_that_are_on():
    model, X, y = people_model("labels")
    for row, predicted in enumerate(model.predict(X[:5])):
        assert interpret.explain(model, X.iloc[row]).prediction == list(y.columns[predicted > 0])


@pytest.mark.parametrize("refit", [False, True])
def test_every_form_of_a_row_gives_the_same(refit):
    model, X, _ = people_model("classes", refit)
    expected = interpret.explain(model, X.iloc[[3]])
    for row in X.iloc[3], X.iloc[3].to_dict(), X.iloc[3].iloc[::-1]:
        assert interpret.explain(model, row) == expected
    machine, x, _ = machine_of("flat", "standard", "coalesced")
    expected = interpret.explain(machine, x[3])
    for row in x[3:4], x[3].tolist(), sparse.coo_array(x[3]), pd.DataFrame(x).iloc[3]:
        assert interpret.explain(machine, row) == expected


def test_a_row_of_numbers_and_words():
    X = [[age, sex] for age in (1, 2, 3, 40) for sex in "fm"] * 5
    model = TsetlinClassifier(**QUICK).fit(X, [age > 9 and sex == "f" for age, sex in X])
    assert interpret.explain(model, [40, "f"]) == interpret.explain(model, [[40, "f"]])
    assert interpret.explain(model, [40, "f"]).prediction is True


def test_a_text():
    X = pd.Series(["a good film", "a bad film", "good", "bad"] * 10, name="review")
    model = TsetlinClassifier(encoder=TextEncoder(), **QUICK).fit(X, ["up", "down"] * 20)
    explained = interpret.explain(model, "so good")
    assert explained.prediction == "up"
    assert any('contains "good"' in reason.text for reason in explained.reasons)
    assert interpret.explain(model, X.iloc[[2]]) == interpret.explain(model, "good")


@pytest.mark.parametrize("shape", [(4, 5), (1, 5, 5), (5, 5, 3)])
def test_an_image_with_or_without_its_batch_axis(shape):
    images = np.random.default_rng(0).random((20, *shape))
    config = {"input": {"type": "conv", "patch_size": 2}}
    model = TsetlinClassifier(encoder=ImageEncoder(), config=config, **QUICK)
    model.fit(images, [0, 1] * 10)
    explained = interpret.explain(model, images[0])
    assert explained == interpret.explain(model, images[:1])
    assert "pixel[" in str(explained)


@pytest.mark.parametrize(
    ("kind", "row", "options", "error", "message"),
    [
        ("flat", slice(2), {}, DataError, "one row, not 2"),
        ("flat", (0, 0), {}, DataError, "Pass the row's values"),
        ("flat", 0, {"label": "cat"}, ConfigError, "no label 'cat'. It has 0, 1, 2"),
        ("flat", 0, {"against": 3}, ConfigError, "no label 3"),
        ("flat", 0, {"label": 1, "against": 1}, ConfigError, "no lead over itself"),
        ("flat", 0, {"pixel": (0, 0)}, ConfigError, "needs a segmentation input"),
        ("conv", slice(2), {}, DataError, "one row, not 2"),
        ("graph", slice(2), {}, DataError, "one row, not 2"),
        ("segmentation", 0, {}, ConfigError, r"grid of \(5, 6\)"),
        ("segmentation", 0, {"pixel": (5, 0)}, ConfigError, r"not \(5, 0\)"),
    ],
)
def test_refusals(kind, row, options, error, message):
    machine, x, _ = machine_of(kind, "standard", "coalesced")
    with pytest.raises(error, match=message):
        interpret.explain(machine, x[row], **options)
