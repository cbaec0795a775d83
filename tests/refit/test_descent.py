"""The descent on clause outputs, against the same steps in plain NumPy."""

import numpy as np
import pytest
from scipy.special import softmax

from tmkit.plugin import pack_bits
from tmkit.refit import _kernels
from tmkit.refit.descent import Descent


def case(n_classes):
    rng = np.random.default_rng(n_classes)
    fired = rng.random((300, 131)) < rng.random(131)
    start = rng.normal(size=(n_classes, 131)) / 10, rng.normal(size=n_classes), fired.mean(axis=0)
    return fired, rng.integers(n_classes, size=300), np.linspace(1, 0, 300), start


def descended(fired, labels, steps, start):
    descent = Descent(*start)
    for rows in slice(70), slice(70, None):
        descent.learn(pack_bits(fired[rows]).words, labels[rows], steps[rows])
    return descent


@pytest.mark.parametrize("n_classes", [2, 15, 16, 40])
def test_it_takes_the_steps_of_centred_outputs(n_classes):
    fired, labels, steps, (weights, bias, means) = data = case(n_classes)
    descent, spread = descended(*data), (means * (1 - means)).sum()
    bias = bias + weights @ means
    for row, label, step in zip(fired - means, labels, steps, strict=True):
        wanted = 0.98 * (np.arange(n_classes) == label) + 0.02 / n_classes
        error = step * (wanted - softmax(weights @ row + bias))
        weights, bias = weights + np.outer(error, row) / spread, bias + 0.02 * error
    np.testing.assert_allclose(descent.weights, weights, atol=2e-3)
    scores = descent.scores(pack_bits(fired).words)
    np.testing.assert_allclose(scores, (fired - means) @ weights.T + bias, atol=0.03)
    np.testing.assert_allclose(scores, fired @ descent.weights.T + descent.bias, atol=1e-4)


def test_every_instruction_set_gives_the_same_floats():
    found = []
    for level in range(3):
        _kernels.use_level(level)
        found.append(descended(*case(20)).weights.tobytes())
    assert len(set(found)) == 1
