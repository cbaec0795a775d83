import itertools
import json
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

import tmkit
from tests.support.plugins import plugin_of
from tests.support.rule_models import (
    KINDS,
    QUICK,
    as_read,
    by_hand,
    holds,
    in_another_bank,
    machine_of,
    people,
    people_encoder,
    people_model,
    randomized,
    reads_true,
    small_model,
    text_model,
    votes_by_export,
    with_clauses,
)
from tmkit import ConfigError, DataError, NotFittedError, interpret
from tmkit.analysis import merging, subject
from tmkit.core.predictor import Predictor
from tmkit.descriptions.readout import Readout
from tmkit.encoders import CategoryEncoder, EncodingWarning, ImageEncoder
from tmkit.sklearn import TsetlinClassifier
from tmkit_coalesced import CoalescedOutput
from tmkit_standard.flat import FlatInput


def texts(rules):
    return [rule.text for rule in rules]


# The rules are the model


@pytest.mark.parametrize(
    ("task", "labels"),
    [("classes", ["no", "yes"]), ("labels", ["chosen", "rich", "member"]), ("regression", [None])],
)
@pytest.mark.parametrize("refit", [False, True])
def test_exported_rules_give_the_votes_under_independent_code(task, labels, refit):
    model, _, _ = people_model(task, refit)
    X, _ = people(40, seed=1)
    votes = votes_by_export(interpret.rules(model), X, labels)
    assert votes.any()
    np.testing.assert_array_equal(votes, model.clause_model().votes(model.encode(X)))


@pytest.mark.parametrize("seed", range(6))
def test_the_text_of_any_clause_reads_true_where_it_fires(seed):
    model, (X, _) = randomized(people_model()[0], seed), people(40, seed=1)
    rules, bits = interpret.rules(model), model.encode(X)
    outputs, rows = model.machine_.clause_outputs(bits), X.to_dict("records")
    for rule in rules:
        read = [reads_true(rule.text, row) for row in rows]
        for clause in rule.clauses:
            assert read == outputs[:, clause].astype(bool).tolist(), rule.text
    np.testing.assert_array_equal(
        votes_by_export(rules, X, ["no", "yes"]), model.machine_.votes(bits)
    )


@pytest.mark.filterwarnings("ignore::tmkit.encoders.EncodingWarning")
@pytest.mark.parametrize("seed", range(3))
def test_rules_stay_exact_on_values_that_training_never_had(seed):
    model, (X, _) = randomized(people_model()[0], seed), people(40, seed=1)
    X.loc[::3, "Sex"], X.loc[1::4, "Port"], X.loc[::5, "Fare"] = "other", "Z", np.nan
    X.loc[1::7, "Sex"] = None
    votes = model.machine_.votes(model.encode(X))
    for rules in interpret.rules(model, new_categories=True), interpret.rules(model, X):
        np.testing.assert_array_equal(votes_by_export(rules, as_read(X), ["no", "yes"]), votes)


@pytest.mark.parametrize("kind", KINDS, ids="-".join)
def test_every_kind_of_machine_is_the_sum_of_its_rules(kind):
    machine, x, y = machine_of(*kind)
    rules, outputs, votes = interpret.rules(machine, x, y), machine.clause_outputs(x), 0
    labels = [None] if kind[2] == "regression" else range(machine.votes(x).shape[1])
    for rule in rules:
        own = outputs[:, rule.clauses]
        assert (own == own[:, :1]).all()
        assert rule.support == pytest.approx((own[:, 0] > 0).mean())
        votes += np.outer(own[:, 0], [rule.votes.get(label, 0) for label in labels])
    np.testing.assert_array_equal(votes, machine.votes(x))
    json.dumps(rules.to_dicts(), allow_nan=False)


@pytest.mark.parametrize("bank", ["standard", "sparse", "fuzzy"])
def test_exported_conditions_on_plain_bits(bank):
    machine, x, _ = machine_of("flat", bank, "class_owned")
    table = pd.DataFrame(x[:30]).add_prefix("x")
    votes = votes_by_export(interpret.rules(machine), table, [0, 1, 2], 1 + (bank == "fuzzy"))
    np.testing.assert_array_equal(votes, machine.votes(x[:30]))


def test_conditions_of_a_window_hold_at_the_pixels_where_it_fires():
    machine, x, _ = machine_of("segmentation", "standard", "class_owned")
    padded, fired = np.pad(x[0], [(0, 0), (1, 0), (1, 0)]), machine.clause_map(x[:1])[0]
    exported = interpret.rules(machine).to_dicts()
    assert {"row", "column"} <= {c["column"] for rule in exported for c in rule["conditions"]}
    for r, c in np.ndindex(5, 6):
        site = {f"x[{z},{i},{j}]": padded[z, r + i, c + j] for z, i, j in np.ndindex(2, 2, 2)}
        for rule in exported:
            read = all(holds(each, site | {"row": r, "column": c}) for each in rule["conditions"])
            assert read == fired[rule["clauses"][0], r, c]


@pytest.mark.parametrize("output", ["class_owned", "coalesced"])
def test_two_bit_xor_is_a_handful_of_rules(output):
    x = np.random.default_rng(0).integers(0, 2, (500, 2))
    y = x[:, 0] ^ x[:, 1]
    machine = tmkit.build({"bank": {"n_clauses": 40, "s": 3}, "output": {"type": output, "T": 20}})
    machine.fit(x, y, epochs=5)
    rules = interpret.rules(machine, x, y)
    assert len(rules) <= 8
    assert sum(len(rule.clauses) for rule in rules) > 30
    assert {(rule.text, rule.label, rule.precision) for rule in rules[:4]} == {
        ("x0 and x1", 0, 1),
        ("not x0 and not x1", 0, 1),
        ("x0 and not x1", 1, 1),
        ("x1 and not x0", 1, 1),
    }


# Merging and wording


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


# Measures and order

EVERY_ROW = np.array(list(itertools.product([0, 1], repeat=4)))


def test_measures_worked_by_hand():
    machine = by_hand([[0], [1], [2, 3], [0, 4]], [[0, 5, 0], [0, 0, -3], [1, 1, 1], [9, 0, 0]])
    y = np.where(EVERY_ROW[:, 0] & EVERY_ROW[:, 1], 1, np.where(EVERY_ROW[:, 1], 0, 2))
    found = [
        (rule.text, rule.verdict, rule.weight, rule.support, rule.precision, rule.recall)
        for rule in interpret.rules(machine, EVERY_ROW, y)
    ]
    assert found[:2] == [("x1", "not 2", -3, 0.5, 1, 1), ("x0", "1", 5, 0.5, 0.5, 1)]
    assert found[2][:4] == ("x2 and x3", "0", 0, 0.25)
    assert len(found) == 3


def test_with_two_classes_a_vote_against_one_is_for_the_other():
    (rule,) = interpret.rules(by_hand([[0], [0]], [[-3, 0], [0, 2]]))
    assert (str(rule), rule.weight, rule.votes) == ("IF x0 THEN 1", 5, {0: -3, 1: 2})


def test_regression_rules_are_in_the_units_of_the_target():
    options = {"type": "regression", "weighted": True, "T": 10, "y_range": [100, 150]}
    machine = by_hand([[0], [1, 2]], [4, 1], **options)
    first, never = interpret.rules(machine, EVERY_ROW[8:12], [110, 120, 130, 140])
    assert (first.weight, first.verdict, first.mean_target, first.precision) == (
        20,
        "+20",
        125,
        None,
    )
    assert (never.support, never.mean_target) == (0, None)


def test_a_near_copy_of_a_better_rule_moves_down():
    machine = by_hand([[0], [0, 6], [1]], [[0, 9], [0, 8], [0, 4]])
    x = EVERY_ROW[(EVERY_ROW[:, 2] == 0)]
    assert texts(interpret.rules(machine)) == ["x0", "x0 and not x2", "x1"]
    assert texts(interpret.rules(machine, x, x[:, 0] | x[:, 1])) == ["x0", "x1", "x0 and not x2"]


def test_refitted_rules_that_nearly_cancel_come_last():
    rules = by_hand([[0], [0, 1], [2]], [[0, 90], [0, -88], [0, 9]]).clause_model()
    rules = replace(rules, readout=Readout("multi_class", 20, log_odds=True))
    x = EVERY_ROW[EVERY_ROW[:, 1] == 1]
    assert texts(interpret.rules(rules, x))[0] == "x2"


def test_a_refitted_estimator_knows_the_support_in_training():
    model, X, _ = people_model("classes", refit=True)
    stored, measured = ({r.text: r.support for r in model.rules(data)} for data in (None, X))
    assert stored == pytest.approx(measured, abs=1e-6)


def test_the_best_rules_of_a_text_are_telling_and_need_no_dense_table(monkeypatch):
    model, X, y = text_model()
    outputs = model.clause_model().clause_outputs(model.encode(X)) > 0
    monkeypatch.delattr(Predictor, "clause_outputs")  # which is dense
    rules = model.rules(X, y)
    for found in rules, model.rules():
        best = {(rule.text, rule.label) for rule in found[:2]}
        assert best == {('review contains "good"', True), ('review contains "bad"', False)}
    for rule in rules[:-1:100]:
        fires = outputs[:, rule.clauses[0]]
        assert (rule.support, rule.precision) == (fires.mean(), (y[fires] == rule.label).mean())


def test_many_classes_need_no_table_of_rules_by_classes():
    random = np.random.default_rng(0)
    x, y = random.random((1000, 30)) < 0.5, np.arange(1000)
    machine = tmkit.build({"bank": {"n_clauses": 2}, "output": {"n_classes": 1000}})
    automata = np.zeros((2000, 60), np.uint8)
    np.put_along_axis(automata, random.integers(0, 30, (2000, 5)), 255, axis=1)
    machine.load_state_dict({"ta_state": automata, "weights": np.ones(2000, int)})
    tracemalloc.start()
    rules, peak = interpret.rules(machine, x[:300], y[:300]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2000 * 1000
    outputs = machine.clause_outputs(x[:300]) > 0
    for rule in rules[:50]:
        right = (y[:300][outputs[:, rule.clauses[0]]] == rule.label) == (rule.weight > 0)
        assert rule.precision == right.mean()


@pytest.mark.parametrize("refit", [False, True])
def test_the_best_rule_is_the_one_that_made_the_labels(refit):
    model, X, y = people_model("classes", refit)
    best = next(rule for rule in interpret.rules(model, X, y) if rule.label == "yes")
    assert {"Age", "Sex"} <= {condition.column for condition in best.conditions}
    assert best.precision > 3 * (y == "yes").mean()


def test_chunks_do_not_change_the_measures(monkeypatch):
    machine, x, y = machine_of("segmentation", "standard", "coalesced")
    whole = interpret.rules(machine, x, y)
    monkeypatch.setattr(subject, "_OUTPUTS_AT_A_TIME", 1)
    assert interpret.rules(machine, x, y) == whole


def test_void_pixels_do_not_count():
    _, x, y = machine_of("segmentation", "standard", "coalesced")
    y = np.array([3, 7, 9])[y]
    y[:, :2] = 255
    config = {"input": {"type": "segmentation", "ignore_index": 255}}
    model = TsetlinClassifier(encoder="passthrough", config=config, **QUICK).fit(x, y)
    rule = interpret.rules(model, x, y)[0]
    fired = model.machine_.clause_map(x)[:, rule.clauses[0], 2:] > 0
    assert rule.support == pytest.approx(fired.mean())
    right = (y[:, 2:][fired] == rule.label) == (rule.weight > 0)
    assert rule.precision == pytest.approx(right.mean())
    numbered = np.where(y == 255, -1, np.searchsorted([3, 7, 9], y))
    assert interpret.rules(model.machine_, x, numbered)[0].precision == rule.precision


def test_every_form_of_data_gives_the_same_rules():
    machine, x, y = machine_of("flat", "standard", "coalesced")
    expected = interpret.rules(machine, x, y)
    shuffled_index = pd.Series(y, np.arange(len(y))[::-1])
    assert interpret.rules(machine, x.tolist(), y.tolist()) == expected
    assert interpret.rules(machine, sparse.coo_matrix(x), y[:, None].astype(float)) == expected
    assert (
        interpret.rules(machine, pd.DataFrame(x, shuffled_index.index), shuffled_index) == expected
    )
    model, X, labels = people_model("labels")
    turned = interpret.rules(model, X.iloc[:, ::-1], labels.iloc[:, ::-1])
    assert turned == interpret.rules(model, X, labels) == model.rules(X, labels)


def test_a_label_that_training_lacked_is_never_right():
    machine = by_hand([[0]], [[0, 1]])
    assert interpret.rules(machine, EVERY_ROW[8:12], [1, 1, 1, 7])[0].precision == 0.75


def test_a_million_features_need_no_dense_mask():
    small, bits, y = machine_of("flat", "standard", "coalesced")
    machine, (rows, features) = in_another_bank(small, "sparse", 200_000), bits.nonzero()
    x = sparse.csr_array((bits[bits], (rows, features * 200_000)), (len(bits), 1_200_000))
    tracemalloc.start()
    wide = interpret.rules(machine, x, y)
    explained = interpret.explain(machine, x[[1]])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 2_400_000 / 2
    assert [rule.precision for rule in wide] == [
        r.precision for r in interpret.rules(small, bits, y)
    ]
    assert "x200000" in str(wide)
    assert explained.total == small.votes(bits[1:2]).max()


@pytest.mark.usefixtures("own_registry")
def test_the_layers_of_plugins_give_the_same_rules():
    class OwnInput(FlatInput):
        name = "own"

    class OwnOutput(CoalescedOutput):
        name = "own"

    tmkit.register_plugin(plugin_of(input=[OwnInput], output=[OwnOutput]), "own")
    known, _, _ = machine_of("flat", "standard", "coalesced")
    for slot in "input", "output":
        machine = tmkit.build(known.config | {slot: known.config[slot] | {"type": "own"}})
        machine.load_state_dict(known.state_dict())
        assert list(interpret.rules(machine)) == list(interpret.rules(known))


# Forms of the result


def test_table_frame_and_slices():
    machine = by_hand([[0], [1, 6]], [[0, 12], [3, 0]], names=["sun", "rain", "wind", "fog"])
    machine.class_names = ["stay", "go"]
    rules = interpret.rules(machine, EVERY_ROW, EVERY_ROW[:, 0])
    assert str(rules).splitlines() == [
        "then  weight  support  precision  if",
        "go        12    50.0%     100.0%  sun",
        "stay       3    25.0%      50.0%  rain and not wind",
    ]
    assert rules[1:].to_frame().to_dict("records") == [
        {
            "rule": "rain and not wind",
            "label": "stay",
            "weight": 3,
            "support": 0.25,
            "precision": 0.5,
            "recall": 0.25,
            "votes": {"stay": 3},
            "clauses": (1,),
        }
    ]
    assert "precision" not in interpret.rules(machine, EVERY_ROW).to_frame()


def test_a_machine_without_rules():
    rules = interpret.rules(by_hand([[], []], [[1, 1], [1, 1]]), EVERY_ROW, EVERY_ROW[:, 0])
    assert (str(rules), len(rules.to_frame()), rules.to_dicts()) == ("No rules.", 0, [])


@pytest.mark.parametrize("refit", [False, True])
def test_a_loaded_estimator_has_the_same_rules(tmp_path, refit):
    model, X, y = people_model("classes", refit)
    model.save(tmp_path / "model.tmk")
    assert TsetlinClassifier.load(tmp_path / "model.tmk").rules(X, y) == interpret.rules(
        model, X, y
    )


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (lambda m, X, y: (TsetlinClassifier(),), NotFittedError, "Call fit first"),
        (lambda m, X, y: (tmkit.build({}),), NotFittedError, "Call fit first"),
        (lambda m, X, y: (make_pipeline(m),), ConfigError, "pass the last step"),
        (lambda m, X, y: ("model.tmk",), ConfigError, "not a str"),
        (lambda m, X, y: (m, None, y), ConfigError, "y needs the X"),
        (lambda m, X, y: (m, X[:0], y[:0]), DataError, "no rows"),
        (lambda m, X, y: (m, X, y[1:]), DataError, r"\(299,\).*\(300,\)"),
        (lambda m, X, y: (m, X, y == "yes"), DataError, "the model knows 'no', 'yes'"),
        (lambda m, X, y: (m, X[:2], ["yes", None]), DataError, "no label in row 1"),
        (lambda m, X, y: (m, X.drop(columns="Age"), y), DataError, "Age"),
        (lambda m, X, y: (m.machine_, X, y), DataError, "encoder|0 and 1|features"),
        (lambda m, X, y: (m.machine_, 3), DataError, "shape"),
    ],
)
def test_refusals(arguments, error, message):
    with pytest.raises(error, match=message):
        interpret.rules(*arguments(*people_model()))
