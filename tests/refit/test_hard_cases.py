"""Odd targets, weights and streams, on which a refit could be wrong without a word."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.support.machines import assert_same_state
from tmkit import ConfigError, register_plugin
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, load
from tmkit_coalesced import CoalescedOutput

random = np.random.default_rng(0)
X = pd.DataFrame(random.normal(size=(2000, 3)), columns=["a", "b", "c"])
AMOUNT = X["a"].to_numpy() + 0.3 * random.normal(size=2000)
QUICK = {"n_clauses": 40, "epochs": 3, "n_jobs": 1}


@pytest.mark.parametrize("offset", [1e12, -1e14])
def test_targets_far_from_zero(offset):
    model = TsetlinRegressor(**QUICK).fit(X[:100], AMOUNT[:100] + offset)
    assert model.score(X, AMOUNT + offset) > 0.8


@pytest.mark.filterwarnings("ignore:y_range is too wide")
def test_a_range_that_is_far_too_wide():
    model = TsetlinRegressor(y_range=(-1e7, 1e7), **QUICK).fit(X[:300], AMOUNT[:300])
    assert model.score(X, AMOUNT) > 0.8


@pytest.mark.parametrize(("first", "others"), [(1e6, 1), (1e12, 1), (1e200, 1), (1e307, 1e307)])
def test_huge_weights(first, others):
    weights = np.append(first, np.full(599, others))
    model = TsetlinRegressor(n_clauses=40, n_jobs=1).fit(X[:600], AMOUNT[:600], weights)
    assert model.score(X, AMOUNT) > 0.87
    assert len(model.rules()) < 80
    model = TsetlinClassifier(**QUICK).fit(X[:600], AMOUNT[:600] > 0, weights)
    assert model.score(X, AMOUNT > 0) > 0.85


def test_a_stream_with_few_distinct_rows_is_not_taken_for_a_repeat():
    random = np.random.default_rng(0)
    bits = random.integers(0, 2, (20_000, 4))
    y = random.random(20_000) < 0.05 + 0.03 * bits[:, 0]
    model = TsetlinClassifier(**QUICK).partial_fit(bits, y)
    without, with_it = model.predict_proba([[0, 0, 0, 0], [1, 0, 0, 0]])[:, 1]
    assert with_it - without > 0.015


@pytest.mark.parametrize("kind", [TsetlinClassifier, TsetlinRegressor])
def test_small_updates_between_saves_add_up(kind):
    later = AMOUNT + 2 * X["b"].to_numpy()
    before, later = (y > 0 if kind is TsetlinClassifier else y for y in (AMOUNT, later))
    model = kind(**QUICK).fit(X[:600], before[:600])
    first = model.score(X, later)
    for start in range(600, 2000, 70):
        model.partial_fit(X[start : start + 70], later[start : start + 70])
        model = pickle.loads(pickle.dumps(model))
    assert model.score(X, later) > first + 0.15


def test_a_chunk_of_equal_targets_leaves_the_points_fine():
    model = TsetlinRegressor(**QUICK).fit(X[:600], AMOUNT[:600] + 1000)
    model.partial_fit(X[:80], np.full(80, 1000.0))
    assert model.score(X, AMOUNT + 1000) > 0.85


def test_a_constrained_column_cannot_become_categories_later(tmp_path):
    model = TsetlinRegressor(monotonic_cst={"d": 1}, **QUICK)
    model.partial_fit(X[:100].assign(d=None), AMOUNT[:100])
    with pytest.raises(ConfigError, match="'d' is read as categories"):
        model.partial_fit(X[:100].assign(d=["u", "v"] * 50), AMOUNT[:100])
    model.save(tmp_path / "model.tmk")
    assert load(tmp_path / "model.tmk").monotonic_cst == {"d": 1}


@pytest.mark.parametrize("name", [0, "x0"])
@pytest.mark.parametrize("encoder", [None, "passthrough"])
def test_columns_without_names_are_constrained_by_number(name, encoder):
    bits = (X[:200] > 0).to_numpy()
    model = TsetlinRegressor(monotonic_cst={name: -1}, encoder=encoder, **QUICK)
    off, on = model.fit(bits, AMOUNT[:200]).predict(np.array([[0, 0, 0], [1, 0, 0]], bool))
    assert on <= off


@pytest.mark.parametrize("wrong", [{"max_rules": 0}, {"monotonic_cst": {"z": 1}}])
def test_no_file_is_written_that_would_not_open(wrong, tmp_path):
    model = TsetlinRegressor(**QUICK).fit(X[:50], AMOUNT[:50]).set_params(**wrong)
    with pytest.raises(ConfigError, match=next(iter(wrong))):
        model.save(tmp_path / "model.tmk")
    assert not list(tmp_path.iterdir())


def test_words_that_never_occur_cost_next_to_nothing():
    y, width = np.arange(100) % 2, 1 << 20
    words = sparse.csr_array((np.ones(100, bool), (np.arange(100), y * (width - 1))), (100, width))
    tracemalloc.start()
    try:
        model = TsetlinClassifier(**QUICK).fit(words, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.score(words, y) == 1
    assert peak < 64 * width


def test_tuning_varies_only_the_bits_of_the_default_encoder():
    optuna = pytest.importorskip("optuna")
    from tmkit import tune

    model = TsetlinRegressor(**QUICK).fit(X[:50], AMOUNT[:50])
    tried = tune._suggest(optuna.create_study().ask(), model)["encoder"].get_params()
    assert tried | {"n_bits": 0} == model.encoder_.get_params() | {"n_bits": 0}


@pytest.mark.usefixtures("own_registry")
@pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")
def test_an_output_that_cannot_be_refitted_learns_as_a_plain_machine():
    class Cautious(CoalescedOutput):
        name = "cautious"

        def predict(self, votes):
            return (votes[:, 1] > votes[:, 0] + 3).astype(np.int32)

    register_plugin(Cautious)
    one, other = (
        TsetlinClassifier(refit=refit, config={"output": "cautious"}, **QUICK).fit(X, AMOUNT > 0)
        for refit in (True, False)
    )
    assert one.machine_.config == other.machine_.config
    assert_same_state(one.machine_, other.machine_)
