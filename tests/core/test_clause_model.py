"""A `ClauseModel` votes as its machine does, takes other weights, and saves small."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tmkit
from tests.support.exports import QUICKLY_TRAINED, run_c, run_onnx
from tests.support.machines import small_machine
from tests.support.paths import MODEL_FILES
from tests.support.rule_models import KINDS, by_hand, machine_of, people_model
from tests.support.sample_models import as_input
from tmkit import ClauseModel, export, interpret
from tmkit.cli import main
from tmkit.core import voting
from tmkit.core.model_file import read_model, write_model
from tmkit.plugin import Clauses, Readout

EVERY_ROW = np.array([[0, 0, 0, 0], [0, 1, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0]])


def two_rules():
    """`a AND NOT b` gives (3, -1) votes, and `b` gives (0, 2). The third clause is empty."""
    return by_hand([[0, 5], [1], []], [[3, -1], [0, 2], [5, 5]], names=[*"abcd"]).clause_model()


def test_the_arrays_of_a_model_made_by_hand():
    model = two_rules()
    assert [model.clauses[j].tolist() for j in range(3)] == [[0, 5], [1], []]
    assert model.weights_by_clause().tolist() == [[3, -1], [0, 2], [5, 5]]
    assert model.clause_expression(0) == "a AND NOT b"
    assert model.votes(EVERY_ROW).tolist() == [[0, 0], [0, 2], [3, -1], [0, 2]]
    assert model.keeping([1]).votes(EVERY_ROW).tolist() == [[0, 0], [0, 2], [0, 0], [0, 2]]
    assert model.keeping([]).votes(EVERY_ROW).tolist() == [[0, 0]] * 4
    biased = replace(model, bias=np.array([0, 1]))
    assert biased.predict(EVERY_ROW).tolist() == [1, 1, 0, 1]
    assert [rule.text for rule in interpret.rules(biased)][-1] == "always"


@pytest.mark.parametrize("kind", KINDS, ids=" ".join)
def test_it_predicts_and_reads_as_its_machine_also_from_a_file(kind, backend, tmp_path):
    machine, x, _ = machine_of(*kind)
    machine.clause_model().save(tmp_path / "clauses")
    loaded = ClauseModel.load(tmp_path / "clauses", backend)
    methods = ["votes", "predict", "clause_outputs"]
    methods += [] if kind[2] == "regression" else ["predict_proba", "confidence"]
    for model in loaded, pickle.loads(pickle.dumps(loaded)):
        for method in methods:
            np.testing.assert_array_equal(*(getattr(m, method)(x) for m in (model, machine)))
    assert list(interpret.rules(loaded)) == list(interpret.rules(machine))
    for j in range(len(loaded.clauses)):
        assert loaded.clause_expression(j) == machine.clause_expression(j)


@pytest.mark.parametrize("kind", KINDS, ids=" ".join)
@given(seed=st.integers(0, 1000))
@settings(max_examples=2)
def test_any_weights_on_the_fused_kernels(kind, seed):
    machine, x, _ = machine_of(*kind)
    model, random = machine.clause_model(), np.random.default_rng(seed)
    weights = random.integers(-900, 900, (model.n_outputs, len(model.clauses)))
    weights[random.random(weights.shape) < 0.3] = 0
    bias, kept = random.integers(-50, 50, model.n_outputs), random.random(len(model.clauses)) < 0.5
    outputs = machine.clause_outputs(x)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(voting.Voting, "evaluations")  # so that declining cannot pass
        np.testing.assert_array_equal(model.votes(x), machine.votes(x))
        if kind[1] == "fuzzy":  # whose fused kernel takes only weights of 1 and -1
            patch.undo()
        model = replace(model, weights=weights, shared=True, bias=bias)
        np.testing.assert_array_equal(model.votes(x), outputs @ weights.T + bias)
        fewer = model.keeping(np.flatnonzero(kept))
        np.testing.assert_array_equal(fewer.votes(x), outputs * kept @ weights.T + bias)
    if kind[0] == "flat":  # a few rows take a way of their own
        np.testing.assert_array_equal(model.predict(x[:2]), model.predict(x)[:2])


@pytest.mark.parametrize("kind", KINDS, ids=" ".join)
def test_pruning_gives_a_clause_model(kind):
    machine, x, y = machine_of(*kind)
    pruned = interpret.prune(machine.clause_model(), 2, x, y)
    assert isinstance(pruned.model, ClauseModel)
    assert len(pruned.rules) <= 2
    assert len(pruned.model.clauses) < len(machine.clause_model().clauses) or kind[0] == "graph"


@pytest.mark.parametrize("kind", [("flat", "standard", "class_owned"), *KINDS[5:8]], ids=" ".join)
def test_exports_count_its_bias(kind, tmp_path):
    machine, x, _ = machine_of(*kind)
    model = machine.clause_model()
    model = replace(model, bias=np.arange(model.n_outputs) * 3 - 2)
    model.save(tmp_path / "clauses.tmk")
    expected = model.votes(x).tolist(), model.predict(x).tolist()
    assert main(["export", str(tmp_path / "clauses.tmk"), "--to", "c"]) == 0
    assert run_c((tmp_path / "clauses.c").read_text(), x) == expected
    assert run_onnx(export.to_onnx(model), x) == expected


def test_it_is_a_copy():
    machine, x, y = small_machine()
    model, votes = machine.clause_model(), machine.votes(x)
    machine.fit(x, 2 - y, epochs=3)
    assert (machine.votes(x) != votes).any()
    weights = model.weights.copy()
    model = replace(model, weights=weights)
    weights *= 2
    np.testing.assert_array_equal(model.votes(x), votes)
    with pytest.raises(ValueError, match="read-only"):
        model.weights[0] = 0


def test_its_file_goes_with_the_included_literals(tmp_path):
    states = np.zeros((100, 20_000), np.uint8)
    states[:, :3] = 255
    machine = tmkit.build({"bank": {"n_clauses": 100}, "output": "coalesced"})
    machine.load_state_dict({"ta_state": states, "weights": np.ones((100, 2), np.int32)})
    machine.clause_model().save(tmp_path / "clauses")
    assert (tmp_path / "clauses").stat().st_size < 4000


@QUICKLY_TRAINED
def test_an_estimators_has_its_labels_and_words(tmp_path):
    estimator, table, _ = people_model()
    estimator.clause_model().save(tmp_path / "clauses")
    model = ClauseModel.load(tmp_path / "clauses")
    found = np.array(model.labels)[model.predict(estimator.encode(table))]
    assert found.tolist() == estimator.predict(table).tolist()
    # Only the encoder knows what stands in for a missing value, so `if_missing` may differ.
    assert interpret.rules(model).to_frame().equals(estimator.rules().to_frame())


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"weights": np.full((2, 3), 0.5)}, "weights"),
        ({"weights": np.ones((3, 2), int)}, "weights"),
        ({"weights": np.full((2, 3), 1 << 40)}, "weights"),
        ({"weights": np.ones((2, 1), int), "shared": False}, "equal parts"),
        ({"bias": np.zeros(3, int)}, "bias"),
        ({"clauses": np.ones((3, 8), bool)}, "must be a `Clauses`"),
        ({"clauses": Clauses(np.arange(4), [0, 1, 8], 4)}, "from 0 to 7"),
        ({"readout": Readout("regression", 5)}, "cannot read 2 outputs"),
        ({"labels": ["one"]}, "1 labels for 2 outputs"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(change, reason):
    with pytest.raises(tmkit.DataError, match=reason):
        replace(two_rules(), **change)


def test_each_loader_names_the_other(tmp_path):
    machine, _, _ = small_machine()
    machine.save(tmp_path / "machine")
    machine.clause_model().save(tmp_path / "clauses")
    with pytest.raises(tmkit.ModelFileError, match=r"ClauseModel\.load"):
        tmkit.load(tmp_path / "clauses")
    with pytest.raises(tmkit.ModelFileError, match=r"tmkit\.load"):
        ClauseModel.load(tmp_path / "machine")
    with pytest.raises(tmkit.NotFittedError):
        tmkit.build({}).clause_model()


@pytest.mark.parametrize(
    ("part", "value"),
    [
        ("literals", np.array([0, 8, 1], np.uint8)),
        ("literals", np.array([3, 0, 1], np.uint8)),
        ("literals", np.array([0.0, 3, 1])),
        ("sizes", np.array([2, 2, 0], np.uint8)),
        ("sizes", np.array([(1 << 64) - 1, 4, 0], np.uint64)),
        ("sizes", np.array([], np.uint8)),
        ("weights", np.zeros((0, 3), np.int32)),
        ("weights", np.zeros(6, np.int32)),
        ("bias", np.zeros(1, np.int64)),
        ("extra", np.zeros(1, np.int64)),
        ("n_features", 3),
        ("form", {"full_output": 4}),
        ("form", {"full_output": 0}),
        ("readout", {"task": "multi_class", "margin": 0}),
        ("readout", {"task": "regression", "margin": 5}),
        ("readout", {"task": "other", "margin": 5}),
        ("matched_by_bank", True),
        ("meanings", [{"column": "a", "kind": "missing"}]),
        ("meanings", [{"column": "a", "kind": "above"}] * 4),
        ("feature_names", ["a"]),
        ("config", {}),
    ],
)
def test_a_file_with_a_good_checksum_and_bad_parts(part, value, tmp_path):
    two_rules().save(path := tmp_path / "clauses")
    header, arrays = read_model(path)
    in_header = header if part in header else header["clause_model"]
    (arrays if isinstance(value, np.ndarray) else in_header)[part] = value
    write_model(path, header, arrays)
    with pytest.raises(tmkit.ModelFileError, match="cannot be loaded"):
        ClauseModel.load(path)


@pytest.mark.parametrize(
    "record", sorted(MODEL_FILES.glob("*/clause_models/*.json")), ids=lambda path: path.stem
)
def test_the_files_of_every_format_open(record, backend):
    facts = json.loads(record.read_text())
    model, x = ClauseModel.load(record.with_suffix(".safetensors"), backend), as_input(facts["x"])
    assert model.votes(x).tolist() == facts["votes"]
    assert model.predict(x).tolist() == facts["predictions"]
    assert (model.labels, list(map(str, model.meanings))) == (facts["labels"], facts["meanings"])
