"""`clause_outputs` comes from the fused kernels, and equals what the primitives give."""

from unittest import mock

import numpy as np
import pytest

import tmkit
from tests.support.cpu_comparison import full_config, make_data, on_cpu
from tests.support.graphs import random_batch
from tmkit.base import pacing
from tmkit.core.voting import Voting
from tmkit_cpu import supported_levels

pytestmark = pytest.mark.usefixtures("threads_for_tiny_models")

LAYERS = {
    "flat": {"n_features": 70},
    "conv": {"type": "conv", "input_shape": [2, 5, 7], "patch_size": [2, 3]},
    "dilated": {"type": "conv", "input_shape": [2, 5, 7], "patch_size": 2, "dilation": 2},
    "segmentation": {"type": "segmentation", "input_shape": [2, 5, 7], "patch_size": 3},
    "graph": {"type": "graph", "n_features": 5, "n_edge_types": 2, "n_node_types": 1, "depth": 2},
}
BANKS = {
    "standard": {"s": 3.0},
    "fuzzy": {"type": "fuzzy", "LF": 5},
    "sparse": {"type": "sparse", "s": 3.0, "lower_threshold": 7, "negated_literals": True},
}
FUSED = [(bank, layer) for bank in ("standard", "fuzzy") for layer in LAYERS] + [("sparse", "flat")]


def trained(bank, layer, n_clauses):
    """A machine on cpu, and more examples than a tile holds unless they are graphs."""
    n_rows = {"segmentation": 17, "graph": 36}.get(layer, 531)
    x, y = make_data("coalesced", n_rows, 70, 3, seed=2)
    x = x.reshape(n_rows, *LAYERS[layer].get("input_shape", [70]))
    if layer == "segmentation":
        y = x[:, 0] * y[:, None, None]
    elif layer == "graph":
        x = random_batch([3, 0, 1, 8] * 9, n_features=5, n_edge_types=2, n_node_types=1, seed=2)
    config = full_config("coalesced", 70, n_clauses, 3, BANKS[bank]) | {"input": LAYERS[layer]}
    machine = tmkit.build(config, "cpu")
    n_learned = 531 if (bank, layer) == ("sparse", "flat") else 12
    machine.fit(x[:n_learned], y[:n_learned])
    return config, machine, x


def by_primitives(machine, x, learning=False):
    with mock.patch.object(machine._model, "fused", None):
        return machine.clause_outputs(x, learning)


def without_primitives():
    return mock.patch.object(Voting, "evaluations", side_effect=AssertionError)


@pytest.mark.parametrize(
    ("bank", "layer", "n_clauses"),
    [(*each, 83) for each in FUSED] + [("standard", "flat", 2100)],
)
def test_kernels_give_the_outputs_of_the_primitives(bank, layer, n_clauses):
    config, first, x = trained(bank, layer, n_clauses)
    expected = {learning: by_primitives(first, x, learning) for learning in (False, True)}
    assert len(np.unique(expected[False], axis=0)) > 2
    per_row = len(expected[False]) // len(x)
    # The second call on a few flat rows is the first to go by the index of holders.
    sizes = [len(x), 17] if (bank, layer) == ("fuzzy", "flat") else [len(x), 17, 1, 3]
    for level in supported_levels():
        machine = on_cpu(config, level, 2)
        machine.load_state_dict(first.state_dict())
        with without_primitives():
            for size in sizes:
                for learning in False, True:
                    found = machine.clause_outputs(x[:size], learning)
                    assert found.dtype == np.int32
                    assert np.array_equal(found, expected[learning][: size * per_row])
    model = first.clause_model()
    with without_primitives():
        assert np.array_equal(model.clause_outputs(x), expected[False])


@pytest.mark.parametrize(("bank", "layer"), [*FUSED, ("sparse", "conv")])
def test_outputs_come_in_spans_whichever_of_them_the_kernel_takes(bank, layer, monkeypatch):
    _, machine, x = trained(bank, layer, 10)
    expected = by_primitives(machine, x)
    monkeypatch.setattr(pacing, "_OUTPUTS_AT_A_TIME", 10 * (20 if layer == "graph" else 260))
    assert np.array_equal(machine.clause_outputs(x), expected)
    assert machine.clause_outputs(x[:0]).shape == (0, 10)
