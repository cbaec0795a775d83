"""Small problems for the triton backend and the reference to solve side by side."""

from functools import partial
from unittest import mock

import numpy as np
import triton
import triton.language as tl

import tmkit
from tests.support.cpu_comparison import full_config, make_data
from tests.support.graphs import random_batch
from tmkit_triton import TritonBackend
from tmkit_triton.device import Limits

TINY = Limits(
    scratch_bytes=300,
    commits_per_graph=2,
    clauses=4,
    examples=2,
    sites=4,
    outputs=2,
    words=2,
    narrow_words=8,
    list_clauses=4,
    narrow_slots=32,
)
DROPOUT = {"drop_clause_p": 0.3, "drop_literal_p": 0.3, "drop_granularity": "batch"}
HARD_BUDGET = {"max_included_literals": 4, "budget_mode": "hard"}
FOCUSED = {"focused_negative_sampling": True}
# Short lists near their threshold, so that a few rows insert, include and remove literals.
SPARSE = {"type": "sparse", "active_literals": 5, "max_clause_size": 3, "lower_threshold": 6}
FUZZY = {"type": "fuzzy", "LF": 3, "L": 8}


def use_device(monkeypatch, device):
    """Every triton machine of this test runs on `device`."""
    monkeypatch.setattr("tmkit_triton.device.open_device", lambda name: device)
    monkeypatch.setattr(TritonBackend, "unavailable", classmethod(lambda cls: None))
    return device


def as_if_compiling(monkeypatch):
    """The backend sees a Triton that was imported without the interpreter. No kernel can run."""
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr(tl, "sum", mock.Mock(triton.JITFunction))


def problem(task, features, clauses, outputs, rows, bank=(), output=(), **feedback):
    """(config, x, y) in batch mode, unless the feedback options say otherwise."""
    feedback = {"mode": "batch", "batch_size": 8} | feedback
    bank = dict(bank) if "type" in bank else {"s": 3.0, **dict(bank)}
    config = full_config(task, features, clauses, outputs, bank, dict(output), feedback)
    return config, *make_data(task, rows, features, outputs, seed=0)


def window_problem(kind, shape, layer, task, clauses, outputs, rows, *options, **feedback):
    """As `problem`, for conv or segmentation on images of `shape`."""
    config, x, y = problem(task, int(np.prod(shape)), clauses, outputs, rows, *options, **feedback)
    config["input"] = {"type": kind, "input_shape": shape, **layer}
    if kind == "segmentation":
        _, y = make_data(task, rows * int(np.prod(shape[1:])), 1, outputs, seed=0)
        y = y.reshape(rows, *shape[1:], *y.shape[1:])
        y = np.moveaxis(y, -1, 1) if task == "multi_label" else y
    return config, x.reshape(rows, *shape), y


conv, segmentation = partial(window_problem, "conv"), partial(window_problem, "segmentation")


def graph(sizes, features, layer, task, clauses, outputs, *options, **feedback):
    """As `problem`, for random graphs with these numbers of nodes."""
    config, _, y = problem(task, features, clauses, outputs, len(sizes), *options, **feedback)
    types = {"n_edge_types": 1, "n_node_types": 1}
    config["input"] |= {"type": "graph", **types, **layer}
    return config, random_batch(sizes, features, *(config["input"][name] for name in types)), y


def both(config):
    return tmkit.build(config, "triton"), tmkit.build(config, "reference")


def fit_and_look(machine, x, y):
    machine.fit(x, y, sample_weight=np.linspace(1, 0.5, len(y)))
    seen = {"update": machine.update(x[:3], y[:3]), "votes": machine.votes(x)}
    return seen | {"learning votes": machine.votes(x, learning=True)} | machine.state_dict()
