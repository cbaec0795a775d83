import functools
import html
import re

import numpy as np
import pandas as pd
import pytest

from tests.support.rule_models import (
    KINDS,
    QUICK,
    by_hand,
    machine_of,
    people,
    people_model,
    randomized,
    reads_true,
)
from tmkit import ConfigError, NotFittedError, interpret
from tmkit.encoders import TableEncoder
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

pytestmark = pytest.mark.filterwarnings("ignore::tmkit.encoders.EncodingWarning")


def totals_on_paper(text, table, training):
    """What a person gets who has only the printed card, and knows the categories of training."""
    _, lines, *_ = text.split("\n\n")
    heading, *lines = re.sub(r" and\n +", " and ", lines).splitlines()
    ends = [m.end() for m in re.finditer(r"\S+", heading) if m[0] not in ("amount", "support")][:-1]
    notes = re.findall(r"^For (.*), take: (.*)$", text.replace(";\n", "; "), re.MULTILINE)
    totals = np.zeros((len(table), len(ends)), int)
    for number, row in enumerate(table.to_dict("records")):
        for case, phrases in notes:
            for phrase in phrases.split("; "):
                column = re.search("|".join(row), phrase)[0]
                missing, known = pd.isna(row[column]), training[column].dropna().tolist()
                if (
                    "missing" in case
                    if missing
                    else "category" in case and row[column] not in known
                ):
                    row[column] = next(v for v in known if reads_true(phrase, row | {column: v}))
        for line in lines:
            rule = line[heading.rindex("rule") :]
            if rule == "Starting points" or reads_true(rule, row):
                cells = (line[a:b].strip() for a, b in zip([0, *ends], ends, strict=False))
                totals[number] += [int(cell or 0) for cell in cells]
    return totals


def numbers_in(text, pattern):
    found = re.search(
        pattern.replace("#", r"(-?[\d,]+(?:\.\d+)?(?:e-\d+)?)"), " ".join(text.split())
    )
    return [float(number.replace(",", "")) for number in found.groups()]


def strangers():
    """With gaps where training had none, and categories that it never had."""
    X, _ = people(24, seed=1)
    X.loc[::3, "Sex"], X.loc[1::4, "Port"], X.loc[::5, "Fare"] = "other", "Z", np.nan
    X.loc[1::7, "Sex"] = None
    return X.astype({"Member": object}).assign(Member=lambda X: X.Member.where(X.index % 6 > 0))


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("task", ["classes", "three classes", "labels", "regression"])
def test_a_person_with_the_printed_card_gets_the_models_prediction(task, refit):
    (model, training, _), X = people_model(task, refit), strangers()
    text, votes = model.scorecard().text(), model.clause_model().votes(model.encode(X))
    totals = totals_on_paper(text, X, training)
    np.testing.assert_array_equal(totals, np.diff(votes) if task == "classes" else votes)
    if task == "regression":
        low, each, high = numbers_in(text, r"Prediction = # \+ # \* total, but .*at most #")
        least = numbers_in(text, "at least #")[0] if refit else None
        np.testing.assert_allclose((low + each * totals[:, 0]).clip(least, high), model.predict(X))
        return
    odds = np.exp(totals / numbers_in(text, r"total / #\)")[0])
    if task == "three classes":
        chances, predicted = odds / odds.sum(1, keepdims=True), model.classes_[totals.argmax(1)]
    elif task == "labels":
        chances, predicted = odds / (1 + odds), totals > 0
    else:
        assert "The prediction is yes if the total is above 0, and else no." in text
        chances, predicted = (
            np.c_[1 + 0 * odds, odds] / (1 + odds),
            np.where(totals > 0, "yes", "no"),
        )
    np.testing.assert_allclose(chances, model.predict_proba(X))
    np.testing.assert_array_equal(predicted.ravel(), model.predict(X).ravel())


@functools.cache
def jobs_model(most):
    X = people()[0][["Age", "Fare"]].assign(Job=list("aaabbccdef") * 30, Town=list("ghijk") * 60)
    X.loc[::9, "Town"] = None
    return TsetlinClassifier(encoder=TableEncoder(4, max_categories=most), **QUICK).fit(
        X, X.Age > 30
    ), X


@pytest.mark.parametrize("most", [4, 6])
@pytest.mark.parametrize("seed", range(3))
def test_sets_and_ranges_of_any_clause_add_up(most, seed):
    model, training = jobs_model(most)
    model = randomized(model, seed, literals=5)
    X = training[:24].assign(Job=[*"abcdefz", None] * 3, Town=[*"ghjkz", None] * 4)
    X.loc[::5, "Fare"] = np.nan
    votes = model.machine_.votes(model.encode(X))
    totals = totals_on_paper(model.scorecard().text(), X, training)
    np.testing.assert_array_equal(totals, np.diff(votes))
    if most == 4:  # without the encoder, the bits alone must be read rightly
        card, seen = interpret.scorecard(model.clause_model()), training[:30]
        votes = model.machine_.votes(model.encode(seen))
        np.testing.assert_array_equal(totals_on_paper(card.text(), seen, training), np.diff(votes))


@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_the_points_of_every_kind_of_machine_are_its_votes(kind):
    machine, x, _ = machine_of(*kind)
    card, votes = interpret.scorecard(machine), machine.votes(x)
    points = card.to_frame().filter(like="points").to_numpy()
    outputs = machine.clause_outputs(x)[:, [rule.clauses[0] for rule in card.rules]]
    is_lead = len(card.labels) < votes.shape[1]
    np.testing.assert_array_equal(
        points[0] + outputs @ points[1:], np.diff(votes) if is_lead else votes
    )
    assert "robability" not in str(card)


def test_the_text_and_the_frame():
    machine = by_hand([[0], [1, 6], [3]], [[0, 12], [3, 0], [2, 2]], ["sun", "rain", "wind", "fog"])
    machine.class_names = ["stay", "go"]
    card = interpret.scorecard(machine, [[1, 0, 0, 0], [1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]])
    assert card.text(top=1).splitlines() == [
        "Points for go, against stay",
        "",
        "points  support  rule",
        "     0           Starting points",
        "   +12    50.0%  sun",
        "… and 1 more rule that a total needs too.",
        "",
        "The total is the starting points plus those of every rule that holds.",
        "The prediction is go if the total is above 0, and else stay.",
        "",
        "Support is the share of the given rows on which a rule holds.",
    ]
    assert card.to_frame().to_dict("list") == {
        "rule": ["Starting points", "sun", "rain and not wind"],
        "points": [0, 12, -3],
        "support": [1, 0.5, 0.25],
    }


def test_the_scale_shows_the_models_probabilities():
    model, _, _ = people_model("classes", refit=True)
    lines = {line.split(" ")[0]: line.split()[1:] for line in str(model.scorecard()).splitlines()}
    votes = np.array([[0, int(total)] for total in lines["total"]])
    chances = model.clause_model().readout.ranking_probabilities(votes)[:, 1]
    assert lines["probability"] == [f"{chance:.0%}" for chance in chances]


def test_two_clamped_classes_each_keep_their_total():
    card = interpret.scorecard(by_hand([[0]], [[5, 9]], T=3, clamp_prediction_votes=True))
    assert card.to_frame().iloc[1].tolist() == ["x0", 5, 9]
    assert "at least -3 and at most 3" in str(card)


def test_many_classes_are_listed_under_each_rule():
    card = interpret.scorecard(by_hand([[0]], [[0] * 10 + [-2, 7]]))
    assert "x0\n  → 11 +7, 10 -2\n" in str(card)
    assert "x0<br>→ 11 +7, 10 -2" in card.to_html()


def test_each_target_has_its_own_column_and_formula():
    X = people()[0][["Fare", "Sex"]]
    y = pd.DataFrame({"cost": 100 * X.Fare, "size": 1.5 * (X.Sex == "male")})
    model = TsetlinRegressor(**QUICK | {"refit": True}).fit(X, y)
    text = model.scorecard().text()
    totals = totals_on_paper(text, X[:9], X)
    for k, name in enumerate(y):
        low, each, least, most = numbers_in(
            text, name + r" = # \+ # \* total, but at least # and at most #"
        )
        np.testing.assert_allclose(
            (low + each * totals[:, k]).clip(least, most), model.predict(X[:9])[:, k], atol=1e-9
        )
    assert len(set(model.get_feature_names_out())) == model.transform(X).shape[1]


def test_a_long_model_says_how_many_rules_it_leaves_out():
    card = people_model("regression", refit=False)[0].scorecard()
    more = f"… and {len(card.rules) - 25} more rule"
    assert more in str(card)
    assert more in card._repr_html_()
    assert "more rule" not in card.text() + card.to_html()


def test_names_stay_text_in_a_notebook():
    names = ["<script>alert(1)</script>", '"><img src=x>', "b", "c"]
    machine = by_hand([[0], [1]], [[1, 0, 0], [0, 2, 0]], names)
    machine.class_names = [*names[:2], "<b>"]
    for model in machine, by_hand([[0], [1]], [[1, 0], [0, 2]], names):
        page = interpret.scorecard(model)._repr_html_()
        assert not re.search("<script|<img", page)
        assert names[0] in html.unescape(page)


def test_a_model_without_rules_has_its_starting_points():
    X = pd.DataFrame({"a": [0, 1] * 20})
    model = TsetlinClassifier(**QUICK | {"refit": True}).fit(X, [0, 0, 0, 0, 0, 0, 1, 1] * 5)
    card = model.scorecard()
    assert (len(card.rules), card.start) == (0, {1: model.clause_model().bias[1]})
    assert "Starting points" in str(card)
    assert "Starting points" in card.to_html()
    assert (model.get_feature_names_out().tolist(), model.transform(X).sum()) == (["always"], 40)


def test_refusals():
    with pytest.raises(NotFittedError):
        TsetlinClassifier().scorecard()
    with pytest.raises(ConfigError, match="top must be"):
        people_model()[0].scorecard().text(-1)
