"""How clauses merge into rules, and the words for them."""

import warnings

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.rule_models import (
    QUICK,
    by_hand,
    machine_of,
    people,
    people_encoder,
    small_model,
    texts,
    votes_by_export,
    with_clauses,
)
from tmkit import interpret
from tmkit.analysis import merging
from tmkit.encoders import CategoryEncoder, EncodingWarning, ImageEncoder
from tmkit.sklearn import TsetlinClassifier


@pytest.mark.parametrize(
    ("clause", "text"),
    [
        (
            ["Age > 10", "Age > 30", "~Age > 45", "~Age is missing", "Sex = female", "~Sex = male"],
            "30 < Age <= 45 and Sex = female",
        ),
        (["~Age > 30", "~Age > 45"], "(Age <= 30 or missing)"),
        (["~Age > 30", "~Age is missing"], "Age <= 30"),
        (["Age is missing", "~Age > 30"], "Age is missing"),
        (["~Age is missing"], "Age is not missing"),
        (["~Sex = male"], "Sex = female"),
        (["~Port = C"], "(Port != C or missing)"),
        (["~Port = C", "~Port = Q"], "(Port = S or missing)"),
        (["~Port = C", "~Port = Q", "~Port is missing"], "Port = S"),
        (["~Port = C", "~Port = Q", "~Port = S"], "Port is missing"),
        (["~Member = True"], "Member = False"),
        (["Age > 45", "~Age > 30"], None),
        (["Age > 10", "Age is missing"], None),
        (["Port = C", "Port = Q"], None),
        (["~Sex = male", "~Sex = female"], None),
        ([], None),
    ],
)
def test_wording(clause, text):
    assert texts(interpret.rules(with_clauses(small_model()[0], [clause]))) == [text] * bool(text)


def test_clauses_that_mean_the_same_are_one_rule():
    clauses = [["Age > 10", "Age > 30", "Sex = female"], ["Age > 30", "~Sex = male"]]
    model = with_clauses(small_model()[0], [*clauses, ["~Port = C", "~Port = Q"]])
    assert interpret.rules(model)[0].clauses == (0, 1)
    assert interpret.rules(model)[0].votes == {0: 2}
    assert set(texts(interpret.rules(model, new_categories=True))) == {
        "Age > 30 and Sex = female",
        "Age > 30 and Sex != male",
        "(Port not in {C, Q} or missing)",
    }


@pytest.mark.parametrize(
    ("most", "ruled_out", "text"),
    [
        (6, "ab", "job not in {a, b}"),
        (6, "abcd", "job in {e, f}"),
        (5, "abcd", "job not in {a, b, c, d}"),  # f has no bit, and nor would any new job
    ],
)
def test_a_set_is_written_the_shorter_way_that_is_true(most, ruled_out, text):
    X = pd.DataFrame({"job": list("abcdef") * 4})
    model = TsetlinClassifier(encoder=CategoryEncoder(most), **QUICK)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", EncodingWarning)
        model.fit(X, [0, 1] * 12)
    (rule,) = with_clauses(model, [[f"~job = {job}" for job in ruled_out]]).rules()
    assert rule.text == text
    assert [(c.operator, c.value) for c in rule.conditions] == [("!=", job) for job in ruled_out]


def test_thermometer_planes_of_an_image_merge_by_pixel():
    images = np.random.default_rng(0).integers(0, 5, (40, 2, 2))
    encoder = ImageEncoder("thermometer", n_bits=3)
    model = TsetlinClassifier(encoder=encoder, **QUICK).fit(images, images[:, 0, 0] > 2)
    named = {str(bit): bit for bit in model.encoder_.bits_}
    low, _, high = (name for name in named if name.startswith("pixel[1, 1]"))
    middle = [name for name in named if name.startswith("pixel[0, 0]")][1]
    (rule,) = interpret.rules(with_clauses(model, [[low, middle, high], [middle, high]]))
    assert set(rule.text.split(" and ")) == {middle, high}


def test_bits_of_one_name_are_not_mixed_up():
    machine = by_hand([[0], [1], [0, 5]], [[1, 0], [2, 0], [3, 0]], names=["a", "a", "b", "c"])
    assert [rule.clauses for rule in interpret.rules(machine)] == [(2,), (1,), (0,)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mean radius", "mean radius"),
        ("größe", "größe"),
        ("this and that", '"this and that"'),
        ("a > 3", '"a > 3"'),
        ("=1+1", '"=1+1"'),
        ("two\nlines\x1b[2J", r'"two\nlines\u001b[2J"'),
        ("", '""'),
    ],
)
def test_a_name_that_could_be_misread_is_quoted(name, text):
    machine = by_hand([[0]], [[1, 0]], names=[name, "b", "c", "d"])
    assert texts(interpret.rules(machine)) == [text]
    assert interpret.rules(machine)[0].conditions[0].column == name


def test_fuzzy_clauses_keep_every_literal_and_vote_when_empty():
    machine = tmkit.build({"bank": {"type": "fuzzy", "n_clauses": 2, "LF": 2}})
    automata = np.zeros((4, 4), np.uint8)
    automata[0, [0, 2]] = automata[1] = automata[3, 1] = 255
    machine.load_state_dict({"ta_state": automata, "weights": np.ones(4, int)})
    assert set(texts(interpret.rules(machine))) == {
        "always",
        "2, less 1 for each that fails: x0; not x0",
        "2, less 1 for each that fails: x1",
    }


@pytest.mark.parametrize(
    ("bank", "tolerance"), [({"type": "sparse"}, 1), ({"type": "fuzzy", "LF": 3}, 3)]
)
def test_what_the_other_banks_learn_from_a_table(bank, tolerance):
    X, y = people(120)
    config = {"bank": bank | {"n_clauses": 12}, "output": {"T": 10}}
    whole = TsetlinClassifier(
        refit=False, encoder=people_encoder(), config=config, epochs=5, n_jobs=1
    )
    whole.fit(X, y)
    pruned = interpret.prune(whole, 3, X, y)
    assert (len(pruned.rules), pruned.score_after) == (3, pruned.model.score(X, y))
    for model in whole, pruned.model:
        votes = model.machine_.votes(model.encode(X[:30]))
        exported = votes_by_export(interpret.rules(model), X[:30], ["no", "yes"], tolerance)
        np.testing.assert_array_equal(exported, votes)
        totals = [interpret.explain(model, X.iloc[row], label="yes").total for row in range(3)]
        assert totals == votes[:3, 1].tolist()


def test_rules_that_would_not_fit_in_memory_are_refused(monkeypatch):
    machine, x, _ = machine_of("flat", "standard", "class_owned")
    monkeypatch.setattr(merging, "_BYTES_PER_VOTE", 1 << 50)
    with pytest.raises(tmkit.TooLargeError, match="Ranking 48 clauses for 3 labels"):
        interpret.rules(machine)
    assert interpret.explain(machine, x[0]).reasons
