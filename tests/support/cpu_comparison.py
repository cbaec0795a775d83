"""Runs one case on the reference and on every variant of the cpu backend."""

import os
from unittest import mock

import numpy as np

import tmkit
from tests.support.checked_kernels import NO_CHECKED_COPY, checked_kernels
from tests.support.machines import assert_same_state
from tmkit_cpu import supported_levels

CPU_VARIANTS = [] if NO_CHECKED_COPY else [("checked", 2)]
CPU_VARIANTS += [(level, threads) for level in supported_levels() for threads in (1, 2, 5)]


def on_cpu(config, level, threads):
    if level == "checked":
        with checked_kernels():
            return tmkit.build(config, {"type": "cpu", "threads": threads})
    with mock.patch.dict(os.environ, TMKIT_SIMD=level):
        return tmkit.build(config, {"type": "cpu", "threads": threads})


def make_data(task, n_rows, n_features, n_outputs, seed):
    """Noisy copies of a few patterns, so that clauses fire even over hundreds of features."""
    rng = np.random.default_rng(seed)
    pattern = rng.integers(0, 5, n_rows)
    x = (rng.random((5, n_features)) < 0.5)[pattern] ^ (rng.random((n_rows, n_features)) < 0.03)
    if task == "multi_label":
        return x, (rng.random((5, n_outputs)) < 0.4)[pattern]
    if task == "regression":
        return x, (pattern + rng.random(n_rows)) / 5
    return x, (pattern + (rng.random(n_rows) < 0.2)) % n_outputs


def run(machine, x, y, sample_weight=None):
    """Everything that a user can see of some training."""
    machine.fit(x, y, sample_weight=sample_weight)
    seen = {"update": machine.update(x[:40], y[:40]), "votes": machine.votes(x)}
    seen["learning votes"] = machine.votes(x, learning=True)
    seen["clause outputs"] = machine.clause_outputs(x)
    return seen | machine.state_dict()


def assert_cpu_agrees(config, x, y, sample_weight=None):
    expected = run(tmkit.build(config, "reference"), x, y, sample_weight)
    for level, threads in CPU_VARIANTS:
        assert_same_state(run(on_cpu(config, level, threads), x, y, sample_weight), expected)
    generic = on_cpu(config, *CPU_VARIANTS[-1])
    generic._model.fused = None
    # The primitives are as slow as the reference, so they get no more than the first rows.
    first = x[:70], y[:70], None if sample_weight is None else sample_weight[:70]
    wanted = expected if len(y) <= 70 else run(tmkit.build(config, "reference"), *first)
    assert_same_state(run(generic, *first), wanted)
    return expected


def full_config(
    task, n_features, n_clauses, n_outputs, bank=None, output=None, feedback=None, seed=0
):
    outputs = {
        "class_owned": {"type": "class_owned", "n_classes": n_outputs},
        "coalesced": {"type": "coalesced", "n_outputs": n_outputs},
        "multi_label": {"type": "coalesced", "n_outputs": n_outputs, "multi_label": True},
        "regression": {"type": "regression", "y_range": [0, 1]},
    }
    n_clauses = max(n_clauses, 2) if task == "class_owned" else n_clauses
    return {
        "input": {"n_features": n_features},
        "bank": {"n_clauses": n_clauses, **(bank or {})},
        "output": outputs[task] | (output or {}),
        "feedback": feedback or {},
        "seed": seed,
    }


TASKS = ["class_owned", "coalesced", "multi_label", "regression"]


def draw_options(pick, task):
    """Options for the bank, output and feedback slots."""
    bank = {
        "s": pick(1.0, 1.5, 3.9, 10.0, 700.0),
        "n_states": pick(128, 1, 2, 5, 100, 129, 16384, 16385, 2**30),
        "boost_true_positive": pick(False, True),
        "max_included_literals": pick(None, None, 1, 4, 200),
        "budget_mode": pick("soft", "hard"),
        "init": pick("boundary", "random"),
    }
    output = {"T": pick(15, 0.5, 1, 7.3, 200), "max_weight": pick(None, 1, 3)}
    feedback = {
        "mode": pick("sequential", "batch"),
        "batch_size": pick(1, 7, 32, 600),
        "drop_clause_p": pick(0.0, 0.3),
        "drop_literal_p": pick(0.0, 0.3),
        "drop_granularity": pick("epoch", "batch"),
    }
    if task in ("class_owned", "regression"):
        output["weighted"] = pick(False, True)
    if task in ("class_owned", "coalesced"):
        feedback["focused_negative_sampling"] = pick(False, True)
        feedback["teach_every_class"] = not feedback["focused_negative_sampling"] and pick(
            False, True
        )
    if task == "multi_label":
        feedback["negative_scale"] = pick(1.0, 0.0, 0.3, 2.5)
    return bank, output, feedback
