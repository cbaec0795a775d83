"""The sparse and fuzzy kernels give the bits of the portable banks, which `reference` runs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

import tmkit
from tests.support.cpu_comparison import (
    TASKS,
    assert_cpu_agrees,
    draw_options,
    full_config,
    make_data,
)
from tests.support.switches import n_examples
from tmkit.core import loop
from tmkit.core.voting import Voting

pytestmark = pytest.mark.usefixtures("threads_for_tiny_models")
many = settings(max_examples=n_examples(25))


def spread_out(x, n_features):
    """The same columns, scattered over a larger vocabulary, whose index must then be hashed."""
    rows, columns = x.nonzero()
    places = np.random.default_rng(0).choice(n_features, x.shape[1], replace=False)
    return csr_array((np.ones(len(rows), bool), (rows, places[columns])), (len(x), n_features))


def draw_feedback(pick, task):
    feedback = draw_options(pick, task)[2] | {"batch_size": pick(3, 1, 7, 20, 32, 45, 600)}
    if feedback.get("teach_every_class"):
        feedback["negative_scale"] = pick(1, 0.4)
    return feedback


@many
@given(st.data())
def test_sparse_with_any_options(data):
    def pick(*values):
        return data.draw(st.sampled_from(values))

    task, n_outputs, n_clauses, seed = pick(*TASKS), pick(2, 3, 7), pick(9, 2, 33), pick(0, 1, 2)
    bank = {
        "type": "sparse",
        "s": pick(2.0, 1.0, 3.9, 700.0),
        "active_literals": pick(5, 1, 16, 17, 90),
        "max_clause_size": pick(4, 1, 16, 64, 65, 130),
        "lower_threshold": pick(6, 7, 12),
        "dynamic": pick(True, False),
        "negated_literals": pick(True, False),
        "boost_true_positive": pick(True, False),
        "max_included_literals": pick(None, 1, 4),
    }
    output = {"T": pick(15, 1, 200)}
    if task == "regression":
        output = {"T": 3 * n_clauses, "weighted": True}
    x, y = make_data(task, pick(70, 33, 130), pick(12, 1, 65, 150), n_outputs, seed)
    if pick(False, True):
        x = spread_out(x, 70_000 if x.shape[1] <= 12 else 200_000)
    feedback = draw_feedback(pick, task)
    if x.shape[1] > 150 and feedback["drop_literal_p"]:
        feedback["drop_granularity"] = "epoch"  # the reference draws for every literal
    config = full_config(task, x.shape[1], n_clauses, n_outputs, bank, output, feedback, seed)
    assert_cpu_agrees(config, x, y, np.linspace(1, 0, len(y)) if pick(False, True) else None)


@many
@given(st.data())
def test_fuzzy_with_any_options(data):
    def pick(*values):
        return data.draw(st.sampled_from(values))

    n_features, n_outputs, seed = pick(12, 1, 63, 64, 65, 200), pick(2, 3, 7), pick(0, 1, 2)
    include_limit, states_num = pick((128, 256), (1, 2), (3, 5), (255, 256))
    bank = {
        "type": "fuzzy",
        "LF": pick(4, 1, 8, 75, 32767),
        "L": pick(8, 1, 150),
        "S": pick(None, 1.0, 1.5),
        "include_limit": include_limit,
        "states_num": states_num,
    }
    output, feedback = {"T": pick(15, 1, 200)}, draw_feedback(pick, "class_owned")
    config = full_config(
        "class_owned", n_features, pick(10, 2, 34), n_outputs, bank, output, feedback, seed
    )
    x, y = make_data("class_owned", pick(70, 9, 17, 130), n_features, n_outputs, seed)
    assert_cpu_agrees(config, x, y, np.linspace(1, 0, len(y)) if pick(False, True) else None)


BANKS = [{"type": "sparse", "lower_threshold": 6, "max_clause_size": 9}, {"type": "fuzzy"}]
for_each_bank = pytest.mark.parametrize("bank", BANKS, ids=["sparse", "fuzzy"])


@for_each_bank
def test_more_events_on_a_clause_than_a_byte_can_count(bank):
    feedback = {"mode": "batch", "batch_size": 1100}
    config = full_config("class_owned", 20, 4, 2, bank, {"T": 500}, feedback)
    assert_cpu_agrees(config, *make_data("class_owned", 3400, 20, 2, seed=1))


@for_each_bank
def test_commits_that_straddle_windows(bank):
    config = full_config("class_owned", 20, 6, 3, bank, {}, {"mode": "batch", "batch_size": 37})
    assert_cpu_agrees(config, *make_data("class_owned", 1100, 20, 3, seed=2))


@pytest.mark.parametrize("bank", [*BANKS, {}], ids=["sparse", "fuzzy", "standard"])
def test_the_fused_kernels_do_the_work(bank, monkeypatch):
    feedback = {"teach_every_class": True, "focused_negative_sampling": False}
    machine = tmkit.build(full_config("class_owned", 20, 6, 3, bank, {}, feedback), "cpu")
    monkeypatch.delattr(loop, "_commit")
    monkeypatch.delattr(Voting, "evaluations")
    x, y = make_data("class_owned", 200, 20, 3, seed=3)
    machine.fit(x, y, epochs=5)
    assert (machine.predict(x) == y).mean() > 0.6
