"""The refit's inner loops, against plain NumPy."""

import numpy as np
import pytest

from tmkit.data.bits import pack_bits
from tmkit.refit import _kernels
from tmkit.refit.losses import exp, log
from tmkit.refit.planes import Planes, RowValues, counts


@pytest.fixture(params=[0, 1, 2])
def level(request):
    try:
        if _kernels.use_level(request.param) != request.param:
            pytest.skip("this processor lacks the instructions")
        yield
    finally:
        _kernels.use_level(2)


def fired_by(rules, x):
    literals = np.hstack([x, ~x])
    return np.array([literals[:, list(rule)].all(axis=1) for rule in rules])


def random_case(n_rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, 70)) < rng.uniform(0.02, 0.98, 70)
    sizes = rng.integers(0, 6, 25)
    return rng, x, [tuple(sorted(rng.choice(140, size, replace=False).tolist())) for size in sizes]


@pytest.mark.parametrize("n_rows", [1, 63, 65, 513, 17_000])
def test_sums_over_planes_are_exact(n_rows, level):
    rng, x, rules = random_case(n_rows, n_rows)
    on_rows, fired = Planes(pack_bits(x)), fired_by(rules, x).astype(np.int64)
    planes, chosen = on_rows.of(rules), rng.permutation(len(rules))[:20]
    np.testing.assert_array_equal(counts(planes), fired.sum(axis=1))
    signed, sizes = rng.integers(-70_000, 70_000, n_rows), rng.integers(0, 300, n_rows)
    found = RowValues(signed * 0.5, 0.5, on_rows.every_row).sums(planes, chosen, counts(planes))
    np.testing.assert_array_equal(found, fired[chosen] @ signed * 0.5)
    pairs = RowValues(sizes * 1.0, 1.0, on_rows.every_row).pair_sums(planes, chosen)
    np.testing.assert_array_equal(pairs, (fired[chosen] * sizes) @ fired[chosen].T)
    weights = rng.integers(-9, 9, len(chosen)) * 1.0
    scores = _kernels.weighted_rows(planes, chosen, weights)
    np.testing.assert_array_equal(scores[:n_rows], weights @ fired[chosen])


def test_values_below_a_step_still_add_up():
    on_rows = Planes(pack_bits(np.ones((1000, 1), bool)))
    assert RowValues(np.full(1000, 0.01), 1.0, on_rows.every_row).total == 10


@pytest.mark.parametrize("seed", range(3))
def test_a_shortened_rule_fires_on_at_most_so_many_more_rows(seed, level):
    _, x, rules = random_case(700, seed)
    short = Planes(pack_bits(x)).shortened(rules, 10)
    before, after = (fired_by(each, x).sum(axis=1) for each in (rules, short))
    assert (after <= before + before // 10).all()
    assert sum(map(len, short)) < sum(map(len, rules))
    for rule, kept, most in zip(rules, short, before + before // 10, strict=True):
        assert set(kept) <= set(rule)
        fewer = [kept[:place] + kept[place + 1 :] for place in range(len(kept))]
        assert not fewer or fired_by(fewer, x).sum(axis=1).min() > most


def test_of_two_bounds_the_tighter_one_stays():
    x = np.arange(100)[:, None] > np.array([10, 50, 90])
    assert Planes(pack_bits(x)).shortened([(0, 1, 5)], 50) == [(1, 5)]


def test_descent_on_a_case_that_can_be_done_by_hand():
    """Unrelated weights get (slope - price) / (curvature + ridge), if their sign is allowed."""
    weights, prices = np.zeros(4), np.ones(4)
    slopes, no_fall = np.array([7.0, -9, 0.5, -9]), np.array([1, 1, 1, np.inf])
    _kernels.descend(np.diag([2.0, 3, 2, 3]), slopes, weights, prices, no_fall, 1.0, 9, 0.0)
    assert weights.tolist() == [2, -2, 0, 0]


def test_descent_on_lists_reaches_the_ridge_solution():
    rng = np.random.default_rng(0)
    fired, slopes, curves = rng.random((6, 50)) < 0.3, rng.normal(size=50), rng.random(50)
    centres, stiffness, weights = rng.normal(size=6), rng.random(6) + 0.5, np.zeros(6)
    starts, rows = np.append(0, fired.sum(axis=1).cumsum()), fired.nonzero()[1].astype(np.int32)
    left = slopes.copy()
    for _ in range(200):
        bias = _kernels.descend_lists(starts, rows, left, curves, weights, centres, stiffness)
    design, springs = np.vstack([fired, np.ones(50)]), np.append(stiffness, 0)
    gram = (design * curves) @ design.T + np.diag(springs)
    expected = np.linalg.solve(gram, design @ slopes + springs * np.append(centres, 0))
    np.testing.assert_allclose(np.append(weights, bias), expected)


def test_the_tables_of_exp_and_log():
    scores = np.linspace(-30, 30, 1001)
    np.testing.assert_allclose(exp(scores), np.exp(scores), rtol=2e-3)
    np.testing.assert_allclose(log(np.exp(scores)), scores, atol=1e-5)
