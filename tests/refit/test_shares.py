"""The shares of a composite's members, on scores whose best mix is known."""

import numpy as np
import pytest
from scipy.special import softmax

from tmkit.refit.shares import fit_shares, rows_to_judge


def views(frequencies, n_rows=2000, strengths=(1.0, 1.5), seed=0):
    """Each view's exact log-odds, where the views are independent within a class."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(frequencies), n_rows, p=frequencies)
    truth = np.eye(len(frequencies))[y]
    seen = [gap * (gap * truth + rng.normal(size=truth.shape)) for gap in strengths]
    return [each + np.log(frequencies) for each in seen], y, np.ones(n_rows)


@pytest.mark.parametrize("frequencies", [[0.9, 0.1], [0.25] * 4, [0.7, 0.2, 0.1]])
def test_independent_views_add_up_and_count_the_frequencies_once(frequencies):
    scores, y, weights = views(frequencies)
    shares = fit_shares(scores, y, weights)
    assert shares.of_members == pytest.approx([1, 1], abs=0.17)
    exact = softmax(sum(scores) - np.log(frequencies), axis=1)
    assert np.abs(softmax(shares.total(scores), axis=1) - exact).mean() < 0.012


@pytest.mark.parametrize("scale", [1e-3, 0.2, 30])
def test_a_members_scale_changes_only_its_share(scale):
    (first, second), y, weights = views([0.25] * 4)
    usual = fit_shares([first, second], y, weights).of_members
    found = fit_shares([first, scale * second], y, weights).of_members
    assert found * [1, scale] == pytest.approx(usual, rel=0.03)


def test_twins_split_a_share_and_useless_members_get_none():
    (good, noise), y, weights = views([0.5, 0.5], strengths=(1.5, 1.0))
    found = fit_shares([good, good, noise[::-1], -noise, 0 * noise], y, weights).of_members
    assert found[0] == pytest.approx(found[1], abs=0.01)
    assert found[:4] == pytest.approx([0.5, 0.5, 0, 0], abs=0.06)
    assert (found >= 0).all()


def test_a_member_that_is_always_right_keeps_a_finite_share():
    y = np.arange(200) % 2
    assert 2 < fit_shares([np.eye(2)[y]], y, np.ones(200)).of_members[0] < 8


def test_the_shares_are_the_same_on_every_processor():
    y = np.arange(300) % 7 % 3
    scores = [np.eye(3)[y] + np.arange(900).reshape(300, 3) ** 2 % m / m * 2 for m in (11, 17)]
    shares = fit_shares(scores, y, 1.0 + np.arange(300) % 2)
    assert shares.of_members.tolist() == [4.52, 2.52]
    assert shares.bias.tolist() == [0.156, -0.078, -0.078]


@pytest.mark.parametrize(("n_rows", "size"), [(96, 0), (200, 40), (10_000, 1000), (60_000, 2000)])
def test_the_rows_to_judge_are_few_and_have_each_class(n_rows, size):
    y = np.repeat(np.arange(4), n_rows // 4)
    kept = rows_to_judge(y, None, 0)
    assert np.bincount(y[kept], minlength=4).tolist() == [size // 4] * 4
    assert not size or (kept != rows_to_judge(y, None, 1)).any()


def test_a_class_of_one_row_and_rows_without_weight_are_not_kept_back():
    y, weights = np.append(np.arange(399) % 2, 2), np.arange(400) >= 200
    kept = rows_to_judge(y, weights, 0)
    assert (kept[:200].sum(), kept[-1]) == (0, False)
    assert kept.sum() > 35
