"""Convolution and segmentation solve tasks with known answers: the median over five seeds."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

import tmkit

PLUS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)
DOT = np.array([[0, 0, 0], [0, 1, 0], [0, 0, 0]], bool)
BATCHES = {"mode": "batch", "batch_size": 16}


def planted(shape, patterns):
    """Blank inputs with one of the patterns anywhere. The class is the pattern's number."""

    def make(random, n):
        x, y = np.zeros((n, 1, *shape), bool), random.integers(len(patterns), size=n)
        for image, pattern in zip(x, (np.asarray(patterns[k]) for k in y), strict=True):
            corner = random.integers(np.subtract(shape, pattern.shape) + 1)
            image[0, *map(slice, corner, corner + pattern.shape)] = pattern
        return x, y

    return make


def diagonal_or_line(random, n):
    lines = [[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1]]
    diagonals = [[1, 0, 0, 1], [0, 1, 1, 0]] * 2
    x, y = random.random((n, 4, 4)) < 0.5, random.integers(2, size=n)
    x[:, :2, 1:3] = np.array([lines, diagonals])[y, random.integers(4, size=n)].reshape(n, 2, 2)
    return x, y


def right_neighbours(random, n):
    x = random.random((n, 12, 12)) < 0.5
    right = np.pad(x[..., 1:], [(0, 0), (0, 0), (0, 1)])
    return x, np.where(x, np.where(right, 1, 2), 0)


def median_score(config, make, n_train, epochs, noise=0.0, score=None, n_test=1000):
    scores = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        (x, y), (x_test, y_test) = make(random, n_train), make(random, n_test)
        machine = tmkit.build(config | {"seed": seed}, {"type": "cpu", "threads": 1})
        machine.fit(x, y ^ (random.random(y.shape) < noise), epochs=epochs)
        predicted = machine.predict(x_test)
        scores.append(score(y_test, predicted) if score else np.mean(predicted == y_test))
    return np.median(scores)


def conv(patch_size, bank, output, positions=False, **slots):
    layer = {"type": "conv", "patch_size": patch_size, "position_encoding": positions}
    return {"input": layer, "bank": bank, "output": output, **slots}


def test_a_motif_at_any_offset():
    config = conv([4], {"n_clauses": 20, "s": 10.0}, {"T": 10})
    assert median_score(config, planted([16], [[1, 1, 0, 1], [1, 0, 1, 1]]), 1000, 3) == 1


@pytest.mark.parametrize(("s", "output"), [(3.9, {"T": 15}), (10, {"type": "coalesced", "T": 40})])
def test_a_plus_with_or_without_its_centre(s, output):
    config = conv(3, {"n_clauses": 40, "s": s}, output)
    assert median_score(config, planted([8, 8], [PLUS ^ DOT, PLUS]), 1000, 3) == 1


def test_a_noisy_pattern_at_a_fixed_place():
    bank = {"n_clauses": 40, "s": 3.9, "boost_true_positive": False}
    config = conv(2, bank, {"T": 60}, positions=True)
    assert median_score(config, diagonal_or_line, 2500, 10, noise=0.1) >= 0.99


def test_the_order_of_slices_in_a_volume():
    config = conv(3, {"n_clauses": 20, "s": 10.0, "n_states": 100}, {"T": 15}, feedback=BATCHES)
    make = planted([8, 12, 12], [[PLUS, DOT, PLUS], [DOT, PLUS, DOT]])
    assert median_score(config, make, 2000, 10) >= 0.99


def test_the_side_of_a_square():
    output = {"type": "regression", "weighted": True, "T": 400}
    config = conv(7, {"n_clauses": 400, "s": 5.0, "n_states": 100}, output, feedback=BATCHES)
    make = planted([12, 12], [np.ones((side, side)) for side in range(2, 7)])
    assert median_score(config, make, 4000, 30, score=r2_score) >= 0.93


def test_a_pixel_and_its_right_neighbour():
    config = {
        "input": {"type": "segmentation", "patch_size": 3, "patches_per_commit": 16},
        "bank": {"n_clauses": 20, "s": 3.9},
        "output": {"T": 10},
        "feedback": {"mode": "batch"},
    }
    assert median_score(config, right_neighbours, 40, 2, n_test=40) >= 0.99
