"""Tasks whose answers are known, judged on the median of seeds 0 to 8."""

import numpy as np
import pytest

import tmkit
from tests.support.machines import accuracy, median_score, xor_data


@pytest.mark.parametrize(
    ("bank", "output", "noise", "epochs"),
    [
        pytest.param({"boost_true_positive": False}, {"T": 15}, 0.1, 20, id="noisy"),
        pytest.param({"boost_true_positive": False}, {"T": 15}, 0.4, 200, id="very noisy"),
        pytest.param({}, {"T": 50, "weighted": True}, 0.1, 10, id="weighted"),
        pytest.param({"n_clauses": 20}, {"type": "coalesced", "T": 50}, 0.1, 10, id="coalesced"),
    ],
)
def test_xor(bank, output, noise, epochs):
    config = {"bank": {"n_clauses": 10, "s": 3.9} | bank, "output": output}
    assert median_score(config, xor_data, 5000, epochs, accuracy, noise) >= 0.99


def test_three_labels():
    def data(n_rows, **options):
        x, xor = xor_data(n_rows, **options)
        return x, np.column_stack([xor, x[:, 2] & x[:, 3], x[:, 4] | x[:, 5]])

    output = {"type": "coalesced", "multi_label": True, "T": 20}
    config = {"bank": {"n_clauses": 60, "s": 3.9}, "output": output}
    assert median_score(config, data, 2000, 10, accuracy) >= 0.99


def test_labels_that_are_all_off_for_some_rows(backend):
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    y = np.column_stack([x[:, 0] & x[:, 1], x[:, 0] | x[:, 1], x[:, 0] ^ x[:, 1]])
    output = {"type": "coalesced", "multi_label": True, "T": 20}
    machine = tmkit.build({"bank": {"n_clauses": 60, "s": 3.9}, "output": output}, backend)
    machine.fit(np.tile(x, (100, 1)), np.tile(y, (100, 1)))
    np.testing.assert_array_equal(machine.predict(x), y == 1, strict=True)


def test_the_mean_of_three_bits():
    def data(n_rows, **options):
        x, _ = xor_data(n_rows, n_features=6, **options)
        return x, x[:, :3].mean(axis=1)

    output = {"type": "regression", "T": 50, "y_range": [0, 1]}
    config = {"bank": {"n_clauses": 100, "s": 3}, "output": output}
    assert median_score(config, data, 2000, 15, lambda p, y: np.abs(p - y).mean()) <= 0.05


def test_regression_on_all_ones_and_all_zeros():
    x, y = np.repeat([[1], [0]], 80, axis=1), [300, 0]
    machine = tmkit.build({"bank": {"n_clauses": 100}, "output": {"type": "regression", "T": 50}})
    machine.fit(np.tile(x, (100, 1)), y * 100, epochs=20)
    np.testing.assert_allclose(machine.predict(x), y, atol=300 / 50)


def test_streamed_regression_needs_its_range_and_then_learns():
    config = {"bank": {"n_clauses": 100, "s": 3}, "output": {"type": "regression", "T": 50}}
    with pytest.raises(tmkit.DataError, match="y_range"):
        tmkit.build(config).update([[0, 1]], [5])
    config["output"]["y_range"] = [0, 20]
    machine = tmkit.build(config)
    for _ in range(1000):
        machine.update([[0, 1]], [5])
        machine.update([[1, 0]], [15])
    assert machine.state_summary()["empty_clauses"] > 1
    np.testing.assert_allclose(machine.predict([[0, 1], [1, 0]]), [5, 15], atol=20 / 50)


def test_seeds_give_different_models_and_zero_is_the_default():
    x, y = xor_data(100)
    states = []
    for config in {}, {"seed": 0}, {"seed": 1}, {"seed": 2**32}, {"seed": 2**63}:
        machine = tmkit.build(config)
        machine.fit(x, y)
        states.append(machine.state_dict()["ta_state"].tobytes())
    assert states[0] == states[1]
    assert len(set(states)) == 4
