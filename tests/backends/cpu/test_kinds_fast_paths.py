"""The sparse and fuzzy banks' paths for wide rows and busy clauses run, and change no bit."""

import numpy as np
import pytest
from scipy.sparse import csr_array

import tmkit
from tests.support.checked_kernels import NO_CHECKED_COPY, paths_taken
from tests.support.cpu_comparison import (
    CPU_VARIANTS,
    full_config,
    make_data,
    on_cpu,
    run,
)
from tests.support.machines import assert_same_state
from tmkit_cpu import supported_levels

pytestmark = pytest.mark.usefixtures("threads_for_tiny_models")
BANDS = {"fuzzy bands", "fuzzy bands shared", "fuzzy bands taken up", "many fuzzy crossings"}
FUZZY = {"type": "fuzzy", "LF": 150, "L": 40, "S": 6.0, "include_limit": 3, "states_num": 5}
DROPOUT = {"drop_clause_p": 0.2, "drop_literal_p": 0.1}


def assert_agrees_on(wanted, config, x, y, threads=1):
    """Each level agrees with the reference, and so do the checked kernels on the wanted paths."""
    expected = run(tmkit.build(config, "reference"), x, y)
    for variant in [(level, 1) for level in supported_levels()] + [(supported_levels()[-1], 2)]:
        assert_same_state(run(on_cpu(config, *variant), x, y), expected)
    if not NO_CHECKED_COPY:
        with paths_taken() as paths:
            assert_same_state(run(on_cpu(config, "checked", threads), x, y), expected)
        assert paths >= wanted


@pytest.mark.parametrize(
    ("n_features", "n_rows", "output", "feedback"),
    [
        (4097, 135, {}, {}),
        (8250, 50, {"weighted": True, "T": 400}, DROPOUT),
        (4700, 270, {}, {"mode": "batch", "batch_size": 37}),
    ],
    ids=["a last band of one bit", "weights and dropout", "commits that fit no turn evenly"],
)
def test_fuzzy_outputs_take_turns_on_wide_rows(n_features, n_rows, output, feedback):
    config = full_config("class_owned", n_features, 2, 3, FUZZY, {"T": 90} | output, feedback)
    assert_agrees_on(
        BANDS | {"turns"}, config, *make_data("class_owned", n_rows, n_features, 3, seed=1)
    )


def test_threads_pass_fuzzy_outputs_on_between_turns():
    """Every level has several lookaheads here, and the outputs cannot be split evenly."""
    config = full_config("class_owned", 4100, 2, 5, FUZZY, {"T": 400, "weighted": True})
    x, y = make_data("class_owned", 1100, 4100, 5, seed=1)
    alone = run(on_cpu(config, supported_levels()[-1], 1), x, y)
    for level in supported_levels():
        for threads in 2, 3:
            assert_same_state(run(on_cpu(config, level, threads), x, y), alone)


def test_shared_fuzzy_clauses_on_wide_rows():
    config = full_config("coalesced", 4500, 3, 3, FUZZY | {"L": 9000}, {"T": 300})
    assert_agrees_on({"fuzzy bands"}, config, *make_data("coalesced", 50, 4500, 3, seed=2))


@pytest.mark.parametrize(
    ("task", "n_clauses", "n_features", "n_rows"),
    [
        ("class_owned", 2, 12800, 171),
        ("class_owned", 2, 4096 + 512, 17),
        ("coalesced", 2, 4096 + 1, 65),
        ("coalesced", 1, 1000, 34),
    ],
)
def test_few_fuzzy_clauses_predict_on_packed_rows(task, n_clauses, n_features, n_rows):
    rng = np.random.default_rng(n_features)
    x = rng.random((n_rows, n_features)) < rng.random((n_rows, 1))
    bank = {"type": "fuzzy", "LF": n_features // 2 + 9}
    config = full_config(task, n_features, n_clauses, 2, bank)
    reference = tmkit.build(config, "reference")
    state = reference.state_dict()
    # Some features are included both ways, and about half of the rows make a clause silent.
    state["ta_state"] = rng.integers(0, 256, state["ta_state"].shape, np.uint8)
    reference.load_state_dict(state)
    assert 0 < (reference.clause_outputs(x) > 0).mean() < 1

    def votes_on(variant):
        machine = on_cpu(config, *variant)
        machine.load_state_dict(state)
        return machine.votes(x)

    for variant in CPU_VARIANTS:
        np.testing.assert_array_equal(votes_on(variant), reference.votes(x))
    if not NO_CHECKED_COPY:
        with paths_taken() as paths:
            votes_on(("checked", 1))
        assert "packed fuzzy rows" in paths


@pytest.mark.parametrize("n_features", [4608, 5003])
@pytest.mark.parametrize("lined_up", [False, True])
def test_packed_rows_are_counted_again_only_if_a_counter_overflows(n_features, lined_up):
    """Features that are 512 apart share a counter at every level."""
    rng = np.random.default_rng(n_features)
    x = rng.random((23, n_features)) < rng.random((23, 1))
    config = full_config("coalesced", n_features, 2, 2, {"type": "fuzzy", "LF": 40})
    reference = tmkit.build(config, "reference")
    state = reference.state_dict()
    features = np.arange(3, 4608, 128 if lined_up else 71)
    state["ta_state"][:] = 0
    state["ta_state"][0, features] = state["ta_state"][1, n_features + features] = 255
    reference.load_state_dict(state)
    assert len(np.unique(reference.clause_outputs(x))) > 9

    def check(variant):
        machine = on_cpu(config, *variant)
        machine.load_state_dict(state)
        np.testing.assert_array_equal(machine.votes(x), reference.votes(x))

    for variant in CPU_VARIANTS:
        check(variant)
    if not NO_CHECKED_COPY:
        with paths_taken() as paths:
            check(("checked", 1))
        assert "packed fuzzy rows" in paths
        assert ("failures counted exactly" in paths) == lined_up


PACKS_LANES = supported_levels()[-1] != "baseline"
SHORT = {"marks on short lists"} | ({"short lists sifted"} if PACKS_LANES else set())
SEARCHED = {"short lists searched"} if PACKS_LANES else set()
LONG = {"marks on long lists", "indexed list"}


@pytest.mark.parametrize(
    ("task", "n_features", "bank", "feedback", "wanted"),
    [
        ("coalesced", 300, {"max_clause_size": 75, "active_literals": 81}, {}, SHORT),
        ("multi_label", 150, {"max_clause_size": 17, "max_included_literals": 3}, {}, SHORT),
        ("class_owned", 300, {"max_clause_size": 128, "boost_true_positive": False}, {}, SHORT),
        ("coalesced", 90, {"s": 700.0, "negated_literals": False}, {"drop_clause_p": 0.3}, SHORT),
        ("coalesced", 60, {"active_literals": 17}, {}, SHORT | SEARCHED),
        ("coalesced", 700, {"max_clause_size": 129, "s": 1.0}, {}, LONG),
        ("coalesced", 700, {"max_clause_size": 330, "active_literals": 200}, {}, LONG),
    ],
)
def test_busy_sparse_clauses_learn_on_marks(task, n_features, bank, feedback, wanted):
    bank = {"type": "sparse", "lower_threshold": 7} | bank
    config = full_config(task, n_features, 35, 3, bank, {"T": 200}, feedback)
    assert_agrees_on(wanted, config, *make_data(task, 75, n_features, 3, seed=3))


@pytest.mark.parametrize("step", [1 << 13, 7919], ids=["equal low bits", "any"])
def test_long_sparse_lists_in_a_hashed_vocabulary(step):
    x, y = make_data("coalesced", 80, 200, 2, seed=4)
    rows, columns = x.nonzero()
    x = csr_array((x[rows, columns], (rows, columns * step)), (len(x), 200 * step))
    bank = {"type": "sparse", "lower_threshold": 7, "max_clause_size": 150}
    assert_agrees_on(LONG, full_config("coalesced", x.shape[1], 9, 2, bank, {"T": 200}), x, y)


def test_a_team_offers_only_what_some_clause_lacks():
    """With so few features and clauses, each thread's clauses often hold some of a row's."""
    bank = {"type": "sparse", "lower_threshold": 20, "active_literals": 5, "max_clause_size": 9}
    config = full_config("coalesced", 14, 5, 3, bank, {"T": 30})
    assert_agrees_on(
        {"offers in a team"}, config, *make_data("coalesced", 120, 14, 3, seed=5), threads=2
    )
