"""A small case of every model class, built alike from tmkit.torch or from torchtsetlin."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

import tmkit
import tmkit.torch as tt

ROWS = 12


@dataclass(frozen=True)
class Case:
    name: str
    counts: tuple  # the positional arguments after n_features
    options: dict
    row: tuple  # the shape of an example
    task: str = "classes"

    @property
    def has_window(self):
        return "Conv" in self.name or "Segmentation" in self.name

    def build(self, library=tt, lazy=False, **changes):
        options = self.options | changes
        if self.has_window:
            options["input_shape"] = None if lazy else self.row
            return getattr(library, self.name)(*self.counts, **options)
        return getattr(library, self.name)(None if lazy else self.row[0], *self.counts, **options)

    def data(self, seed=0):
        random = np.random.default_rng(seed)
        x = torch.from_numpy(random.random((ROWS, *self.row)) < 0.5)
        maps = self.build(seed=0).output_shape() if "Segmentation" in self.name else ()
        y = {
            "classes": random.integers(3, size=(ROWS, *maps)),
            "labels": random.random((ROWS, 3, *maps)) < 0.5,
            "values": random.uniform(-1, 3, ROWS).astype(np.float32),
        }[self.task]
        if "Graph" in self.name:
            features = random.random((ROWS, 3, self.row[0])) < 0.5
            x = tmkit.GraphBatch.from_edges([[(0, 1), (1, 2)]] * ROWS, features=list(features))
        return x, torch.from_numpy(y)

    def trained(self, library=tt, steps=3, **changes):
        model = self.build(library, **changes)
        for step in range(steps):
            model.update(*self.data(step))
        return model


RANGE = {"y_range": (-1, 3), "weighted": True}
IMAGE, VOLUME = (2, 5, 6), (2, 3, 4, 5)

IN_TORCHTSETLIN = [
    Case("TsetlinMachine", (3, 7, 4, 2.0), {"weighted": True}, (9,)),
    Case("TsetlinMachine", (3, 6, 2, 2.0), {"n_states": 200, "clamp_prediction_votes": True}, (9,)),
    Case("CoalescedTsetlinMachine", (3, 9, 6, 2.0), {"negative_scale": 0.5}, (9,)),
    Case("CoalescedTsetlinMachine", (3, 9, 6, 2.0), {"multi_label": True}, (9,), "labels"),
    Case("RegressionTsetlinMachine", (9, 14, 2.0), RANGE, (9,), "values"),
    Case("ConvTsetlinMachine", (3, 6, 4, 2.0), {"patch_size": (2, 3), "stride": (1, 2)}, IMAGE),
    Case("ConvCoalescedTsetlinMachine", (3, 9, 6, 2.0), {"patch_size": 2}, IMAGE),
    Case(
        "ConvRegressionTsetlinMachine",
        (9, 14, 2.0),
        {"patch_size": 3, "position_encoding": False, **RANGE},
        IMAGE,
        "values",
    ),
    Case("Conv1dTsetlinMachine", (3, 6, 4, 2.0), {"kernel_size": 3, "stride": 2}, (2, 10)),
    Case("Conv3dTsetlinMachine", (3, 6, 4, 2.0), {"patch_size": (2, 1, 3)}, VOLUME),
    Case("Conv3dCoalescedTsetlinMachine", (3, 9, 6, 2.0), {"patch_size": 2, "stride": 2}, VOLUME),
    Case(
        "Conv3dRegressionTsetlinMachine",
        (9, 14, 2.0),
        {"patch_size": 2, "patches_per_chunk": 5, **RANGE},
        VOLUME,
        "values",
    ),
    Case("SegmentationTsetlinMachine", (3, 6, 4, 2.0), {"position_encoding": True}, IMAGE),
    Case(
        "SegmentationTsetlinMachine",
        (3, 6, 4, 2.0),
        {"patch_size": (2, 4), "position_encoding": 2, "ignore_index": 1},
        IMAGE,
    ),
    Case(
        "CoalescedSegmentationTsetlinMachine",
        (3, 9, 6, 2.0),
        {"stride": 2, "padding": (0, 2), "multi_label": True, "pixel_order": "shuffle"},
        IMAGE,
        "labels",
    ),
]
GRAPH = Case("GraphTsetlinMachine", (3, 9, 6, 2.0), {"depth": 2, "message_size": 8}, (5,))
SPARSE = Case("SparseTsetlinMachine", (3, 9, 6), {"max_clause_size": 5, "lower_threshold": 6}, (9,))
FUZZY = Case("FuzzyTsetlinMachine", (3, 6, 4), {"LF": 2, "L": 4}, (9,))
CASES = [*IN_TORCHTSETLIN, GRAPH, SPARSE, FUZZY]
FLAT = CASES[0]


def name_of(case):
    return case.name.replace("TsetlinMachine", "") or "Flat"


def assert_equal(actual, expected):
    """In values, shapes and types, of tensors or of dicts of them."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        for name in expected:
            assert_equal(actual[name], expected[name])
    else:
        np.testing.assert_array_equal(actual.numpy(), expected.numpy(), strict=True)


def assert_close(actual, expected, what=""):
    np.testing.assert_allclose(actual, expected, 1e-6, 1e-6, err_msg=what, strict=True)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On tensors this small, PyTorch's other threads would only spin."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


DROPOUT = {"drop_clause_p": 0.2, "drop_literal_p": 0.1}
