"""The draws have the right rates and are independent along every axis that learning uses.

Keys are fixed, so nothing here is flaky. Each bound is one that ideal draws would pass
with a chance of 1 - ALPHA, however many statistics it covers.
"""

import math

import numpy as np
import pytest
from scipy import stats

from tmkit.plugin import ONE, draws, to_chance

ALPHA = 1e-5
Purpose = draws.Purpose


def keys(count, purpose=Purpose.MOVE):
    return draws.stream(0, purpose, np.arange(count))[:, None]


def assert_standard_normal(scores):
    scores = np.ravel(scores)
    assert np.abs(scores).max() < stats.norm.isf(ALPHA / 2 / len(scores))
    assert ALPHA < stats.chi2.sf((scores**2).sum(), len(scores)) < 1 - ALPHA


def assert_independent_columns(hits, rate):
    """Every column has the rate, and no pair of columns is correlated."""
    unit = (hits.astype(np.float32) - rate) / math.sqrt(rate * (1 - rate))
    assert_standard_normal(unit.sum(axis=0, dtype=np.float64) / math.sqrt(len(hits)))
    products = unit.T @ unit / math.sqrt(len(hits))
    assert_standard_normal(products[np.triu_indices(hits.shape[1], 1)])


def assert_distributed_as(values, probabilities):
    """Chi-square, with the rare values pooled."""
    seen = np.bincount(values, minlength=len(probabilities))
    expected = np.asarray(probabilities) * len(values)
    rare = expected < 20
    if rare.any():
        seen, expected = (np.append(c[~rare], c[rare].sum()) for c in (seen, expected))
    assert stats.chisquare(seen, expected).pvalue > ALPHA


def test_derive_is_splitmix64():
    first_outputs_of_seed_0 = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert draws.derive(0, np.arange(3)).tolist() == first_outputs_of_seed_0


@pytest.mark.parametrize("rate", [1 / 2, 1 / 8])
def test_all_pairs_of_literals(rate):
    hits = draws.literal_hits(keys(20_000), np.arange(512), to_chance(rate))
    assert_independent_columns(hits, rate)


@pytest.mark.parametrize("rate", [1 / 2, 0.1])
def test_all_pairs_of_clauses(rate):
    hits = draws.happens(keys(20_000, Purpose.SELECT), np.arange(512), to_chance(rate))
    assert_independent_columns(hits, rate)


@pytest.mark.parametrize(("draw", "bits"), [(draws.happens, 24), (draws.literal_hits, 18)])
def test_indices_a_power_of_two_apart(draw, bits):
    """Within the distances that docs/internals/learning-rules.md promises."""
    indices = np.array([0, *(1 << bit for bit in range(bits))])
    assert_independent_columns(draw(keys(100_000), indices, ONE // 4), 1 / 4)


@pytest.mark.parametrize("axis", ["seed", "purpose", "example", "output", "clause"])
def test_neighbours_along_each_step_of_a_path(axis):
    path = {"seed": 0, "purpose": 7, "example": 0, "output": 0, "clause": 0}
    path["clause" if axis == "example" else "example"] = np.arange(5_000)[:, None]
    path[axis] = np.arange(40)
    events = draws.derive(0, *path.values())[..., None]
    hits = draws.literal_hits(events, np.arange(4), ONE // 4)
    assert_independent_columns(hits.reshape(5_000, -1), 1 / 4)
    assert_independent_columns(draws.happens(events[..., 0], 0, ONE // 4), 1 / 4)


def test_no_two_paths_share_a_key():
    seed, purpose, example, output, clause = np.ogrid[:12, 1:12, :12, :12, :12]
    found = draws.derive(0, seed, purpose, example, output, clause)
    assert len(np.unique(found)) == found.size


def test_a_key_never_repeats_a_word():
    assert len(np.unique(draws.words(keys(1), np.arange(200_000)))) == 200_000


@pytest.mark.parametrize(("n_clauses", "rate"), [(10, 0.5), (200, 0.5), (200, 0.03)])
def test_events_per_lesson_are_binomial(n_clauses, rate):
    hits = draws.happens(keys(40_000, Purpose.SELECT), np.arange(n_clauses), to_chance(rate))
    assert_distributed_as(hits.sum(axis=1), stats.binom.pmf(range(n_clauses + 1), n_clauses, rate))


@pytest.mark.parametrize(("n_literals", "s"), [(24, 3.9), (256, 10), (256, 700)])
def test_hits_per_event_are_binomial_at_one_of_two_thresholds(n_literals, s):
    hits = draws.literal_hits(keys(40_000), np.arange(n_literals), to_chance(1 / s))
    low, share_up = divmod(256 / s, 1)
    down, up = (stats.binom.pmf(range(n_literals + 1), n_literals, t / 256) for t in (low, low + 1))
    assert_distributed_as(hits.sum(axis=1), (1 - share_up) * down + share_up * up)


def test_hits_on_one_literal_in_a_batch_are_binomial():
    hits = draws.literal_hits(keys(32 * 20_000).reshape(-1, 32), 5, to_chance(1 / 3.9))
    assert_distributed_as(hits.sum(axis=1), stats.binom.pmf(range(33), 32, 1 / 3.9))


@pytest.mark.parametrize("s", [1, 1.001, 3.9, 10, 700, 1e6])
def test_the_mean_of_the_dithered_threshold_is_exact(s):
    """Counted, not sampled: the byte is uniform, and the threshold steps once in 2**22 dithers."""
    chance = int(to_chance(1 / s))

    def bytes_that_hit(dither):
        # The low half of a key maps one-to-one to the word, so solve for each value of a byte.
        multiplier = dither << 10 | 1
        inverse, salt = pow(multiplier, -1, 2**32), int(draws.salt(0))
        every_byte = [multiplier << 32 | (byte * inverse % 2**32) ^ salt for byte in range(256)]
        return int(draws.literal_hits(np.array(every_byte, np.uint64), 0, chance).sum())

    low, n_rounded_up = divmod(chance, 2**22)
    assert bytes_that_hit(0) == bytes_that_hit(2**22 - n_rounded_up - 1) == low
    if n_rounded_up:
        assert bytes_that_hit(2**22 - n_rounded_up) == bytes_that_hit(2**22 - 1) == low + 1


def test_never_and_always():
    for draw in draws.happens, draws.literal_hits:
        assert not draw(keys(5_000), np.arange(64), 0).any()
        assert draw(keys(5_000), np.arange(64), ONE).all()


@pytest.mark.parametrize("bound", [2, 9, 1000])
def test_below_is_uniform(bound):
    assert_distributed_as(draws.below(keys(100_000)[:, 0], bound), [1 / bound] * bound)


def test_every_permutation_is_as_likely():
    orders = np.array([draws.permutation(key, 4) for key in keys(4_800, Purpose.SHUFFLE)[:, 0]])
    distinct, which = np.unique(orders @ [64, 16, 4, 1], return_inverse=True)
    assert len(distinct) == 24
    assert_distributed_as(which, [1 / 24] * 24)


def test_long_permutations_are_whole_and_unrelated():
    n = 50_000
    orders = [np.arange(n), *(draws.permutation(key, n) for key in keys(6, Purpose.SHUFFLE)[:, 0])]
    assert (np.sort(orders) == np.arange(n)).all()
    orders += [np.roll(order, 1) for order in orders[1:2]]
    assert_standard_normal(np.corrcoef(orders)[np.triu_indices(len(orders), 1)] * math.sqrt(n))


@pytest.mark.parametrize("literals", [[0, 1, 2], [3, 787, 1500]])
def test_repair_ranks_new_literals_uniformly(literals):
    orders = draws.words(keys(6_000, Purpose.REPAIR), literals).argsort(axis=1)
    assert_distributed_as(np.unique(orders @ [9, 3, 1], return_inverse=True)[1], [1 / 6] * 6)
