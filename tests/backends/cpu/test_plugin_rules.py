"""Tables of chances, masks, barriers and plain literals: the kernels give the reference's bits."""

import random
from unittest import mock

import numpy as np
import pytest

import tmkit
from tests.support.cpu_comparison import (
    CPU_VARIANTS,
    TASKS,
    draw_options,
    full_config,
    make_data,
    on_cpu,
)
from tests.support.graphs import graph_config, random_batch
from tests.support.machines import assert_same_state, trained
from tests.support.shards import N_ROWS, WEIGHTS, sharded_epoch
from tests.support.switches import n_examples
from tmkit.core import loop
from tmkit.plugin import Masks, StandardPolicy, draws


def often_hidden(n_features):
    """So few that they recur among the events of one commit."""
    return np.linspace(0, 2 * n_features - 1, 40).astype(int)


class RulesOptions(StandardPolicy.Options):
    curved: bool = False
    one_taught_in: int = 1
    n_hidden: int = 0


class Rules(StandardPolicy):
    name = "rules"
    Options = RulesOptions

    def chance(self, error, turn_on, type_one):
        """Four different curves, of which some give events where there is no error."""
        curve = error ** (1 + type_one) * (0.9 - 0.3 * turn_on) + 0.1 * (turn_on != type_one)
        return curve if self.options.curved else error

    def masks(self, span, output, n_features):
        def drawn(purpose, count, bound):
            keys = draws.stream(span.seed, purpose, span.counters)
            return draws.below(draws.derive(keys[:, None], np.arange(count)), bound)

        taught = drawn(70_000, output.n_outputs, self.options.one_taught_in) == 0
        literals = np.r_[-1, often_hidden(n_features)]
        hidden = literals[drawn(70_001, self.options.n_hidden, len(literals))]
        return Masks(None if self.options.one_taught_in == 1 else taught, hidden)


@pytest.fixture(autouse=True)
def _with_the_policy(own_registry, threads_for_tiny_models):
    tmkit.register_plugin(Rules)


def fused_only():
    return mock.patch.object(loop, "_commit", side_effect=AssertionError("The kernel declined."))


def scattered(state, bank):
    """With automata at and past both barriers, and the same literals included."""
    if "type" in bank:
        return state
    states, n, rng = state["ta_state"], bank.get("n_states", 128), np.random.default_rng(0)
    chosen = rng.random(states.shape) < np.where(states < n, 0.2, 0.5)
    drawn = rng.integers(0, n, states.shape) + n * (states >= n)
    return state | {"ta_state": np.where(chosen, drawn, states).astype(states.dtype)}


def assert_kernels_agree(config, x, y, variants, primitives=False):
    def seen(machine, fused):
        machine.fit(x[:4], y[:4])
        machine.load_state_dict(scattered(machine.state_dict(), config["bank"]))
        with fused_only() if fused else mock.patch.object(machine._model, "fused", None):
            machine.fit(x, y)
            return {"votes": machine.update(x[:4], y[:4])} | machine.state_dict()

    expected = seen(tmkit.build(config, "reference"), False)
    for variant in variants:
        assert_same_state(seen(on_cpu(config, *variant), True), expected)
    if primitives:
        assert_same_state(seen(on_cpu(config, *variants[-1]), False), expected)


def draw_lessons(pick):
    return {
        "type": "rules",
        "curved": pick(True, False),
        "type_i_ii_ratio": pick(1, 1, 0.4, 3),
        "one_taught_in": pick(1, 2),
        "frozen_clauses": pick([], [0, 3]),
    }


def draw_limits(pick, n_states):
    low = pick(None, 0, n_states - 2, n_states - 4)
    return {
        "absorbing_exclude": low if low is not None and 0 <= low < n_states - 1 else None,
        "absorbing_include": pick(None, n_states, min(n_states + 2, 2 * n_states - 1)),
        "negated_literals": pick(True, True, False),
    }


def picker(seed):
    rng = random.Random(seed)
    return lambda *values: rng.choice(values)


def some_variants(seed):
    """The checked kernels, where there are any, and one other."""
    return [CPU_VARIANTS[0], CPU_VARIANTS[1 + 4 * seed % (len(CPU_VARIANTS) - 1)]]


@pytest.mark.parametrize("seed", range(n_examples(10)))
def test_flat_rows_with_any_options(seed):
    pick, task = picker(seed), TASKS[seed % len(TASKS)]
    bank, output, feedback = draw_options(pick, task)
    bank["n_states"] = pick(bank["n_states"], 5, 128)
    bank |= draw_limits(pick, bank["n_states"])
    feedback |= draw_lessons(pick) | {"n_hidden": pick(0, 2, 20)}
    n_features, n_outputs = pick(5, 32, 33, 64, 65, 200), pick(2, 3, 19)
    config = full_config(task, n_features, pick(4, 17, 66), n_outputs, bank, output, feedback, seed)
    x, y = make_data(task, 20, n_features, n_outputs, seed)
    assert_kernels_agree(config, x, y, some_variants(seed), primitives=True)


@pytest.mark.parametrize("seed", range(n_examples(4)))
def test_a_tiny_class(seed):
    pick = picker(seed)
    bank = {"s": pick(1.0, 3.9), "n_states": 6, "boost_true_positive": pick(True, False)}
    feedback = draw_lessons(pick) | {"n_hidden": 3 * (seed % 2)}
    n_features = pick(7, 32)
    config = full_config(
        "class_owned", n_features, pick(6, 64), 3, bank | draw_limits(pick, 6), None, feedback
    )
    assert_kernels_agree(
        config, *make_data("class_owned", 30, n_features, 3, seed), some_variants(seed)
    )


@pytest.mark.parametrize("seed", range(n_examples(6)))
def test_wide_rows_whose_forgetting_is_put_off(seed):
    pick, task = picker(seed), TASKS[seed % len(TASKS)]
    n_states, n_features = pick(8, 128), pick(4100, 4160)
    bank = {"s": pick(1.0, 2.0, 5.0), "n_states": n_states, **draw_limits(pick, n_states)}
    bank |= pick({}, {}, {"boost_true_positive": False}, {"max_included_literals": 40})
    bank |= pick({}, {"max_included_literals": 300, "budget_mode": "hard"})
    feedback = {"type": "rules", "n_hidden": pick(0, 2, 8), "drop_clause_p": pick(0, 0.2)}
    feedback |= pick({}, {"mode": "batch", "batch_size": 3})
    config = full_config(task, n_features, 4, 2, bank, {"T": 40}, feedback)
    x, y = make_data(task, 32, n_features, 2, seed)
    x &= np.arange(n_features) % 10 == seed % 10
    assert_kernels_agree(config, x, y, some_variants(seed))


def test_a_watched_clause_does_not_reinforce_its_hidden_literals():
    feedback = {"type": "rules", "n_hidden": 8}
    config = full_config("class_owned", 4100, 4, 2, {"s": 3.0}, {"T": 40}, feedback)
    x, y = np.zeros((30, 4100), np.bool_), np.arange(30) % 2
    state = tmkit.build(config).state_dict()
    state["ta_state"][:] = 0
    state["ta_state"][:, often_hidden(4100)[-20:]] = 130

    def from_state(machine):
        machine.load_state_dict(state)
        machine.fit(x, y)
        return machine

    expected = from_state(tmkit.build(config, "reference"))
    for variant in some_variants(0):
        with fused_only():
            assert_same_state(from_state(on_cpu(config, *variant)), expected)


def test_more_hiding_events_on_a_clause_than_a_byte_can_count():
    bank = {"absorbing_exclude": 90, "absorbing_include": 140}
    feedback = {"type": "rules", "n_hidden": 4, "mode": "batch", "batch_size": 600}
    config = full_config("multi_label", 20, 4, 3, bank, {"T": 500}, feedback)
    assert_kernels_agree(
        config, *make_data("multi_label", 700, 20, 3, 0), some_variants(0), primitives=True
    )


INPUTS = {
    "tiny images": ({"type": "conv", "patch_size": 2}, (4, 4)),
    "small images": ({"type": "conv", "patch_size": 4}, (9, 10)),
    "large images": ({"type": "conv", "patch_size": 3}, (5, 70)),
}


@pytest.mark.parametrize("seed", range(n_examples(2)))
@pytest.mark.parametrize("name", INPUTS)
def test_images(name, seed):
    pick, (layer, shape) = picker(f"{name}{seed}"), INPUTS[name]
    x, y = make_data("class_owned", 24, np.prod(shape), 3, seed)
    bank = {"n_clauses": 8, "s": 3.0, "n_states": 6, **draw_limits(pick, 6)}
    feedback = draw_lessons(pick) | {"mode": ("sequential", "batch")[seed % 2], "batch_size": 5}
    output = {"type": "class_owned", "n_classes": 3}
    config = {"input": layer, "bank": bank, "output": output, "feedback": feedback}
    assert_kernels_agree(config, x.reshape(-1, *shape), y, some_variants(seed))


def test_images_that_hide_literals_go_through_the_primitives():
    x, y = make_data("class_owned", 20, 16, 2, 0)
    feedback = {"type": "rules", "n_hidden": 3, "mode": "batch", "batch_size": 5}
    config = {"input": INPUTS["tiny images"][0], "bank": {"n_clauses": 8}, "feedback": feedback}
    machines = [trained(config, x.reshape(-1, 4, 4), y, backend=b) for b in ("cpu", "reference")]
    assert_same_state(*machines)


@pytest.mark.parametrize("mode", ["sequential", "batch"])
def test_pixels_that_hide_literals(mode):
    x = np.random.default_rng(0).random((4, 2, 2)) < 0.5
    bank = {"n_clauses": 8, "s": 3.0, "absorbing_exclude": 120}
    feedback = {"type": "rules", "n_hidden": 2, "curved": True, "mode": mode, "batch_size": 2}
    config = {"input": {"type": "segmentation", "patch_size": 3}, "bank": bank}
    assert_kernels_agree(config | {"feedback": feedback}, x, 1 * x, some_variants(0))


def test_graphs():
    bank = {"n_states": 6, "absorbing_exclude": 2, "absorbing_include": 8}
    config = graph_config(8, bank | {"negated_literals": False, "s": [2.0, 4.0]}, depth=2)
    config["feedback"] = draw_lessons(lambda *values: values[-1]) | {"curved": True}
    y = np.arange(20) % 3
    assert_kernels_agree(config, random_batch(y + 2), y, some_variants(0))


@pytest.mark.parametrize("seed", range(n_examples(2)))
@pytest.mark.parametrize("kind", ["sparse", "fuzzy"])
def test_the_other_banks(kind, seed):
    pick = picker(seed)
    task = pick(*TASKS[:3]) if kind == "sparse" else "class_owned"
    feedback = draw_options(pick, task)[2] | draw_lessons(pick) | {"curved": True}
    config = full_config(task, 40, 10, 3, {"type": kind}, None, feedback)
    assert_kernels_agree(config, *make_data(task, 45, 40, 3, seed), some_variants(seed))


@pytest.mark.parametrize(("n_features", "mode"), [(12, "sequential"), (70, "batch")])
def test_several_regression_targets_of_which_some_are_unknown(n_features, mode):
    x, y = make_data("regression", 40, n_features, 1, 0)
    y = np.stack([y, 1 - y, np.where(np.arange(40) % 3 == 1, np.nan, y * y)], axis=1)
    output = {
        "type": "regression",
        "partly_labelled": True,
        "weighted": True,
        "y_range": [[0, 1]] * 3,
    }
    config = {"bank": {"n_clauses": 9}, "output": output, "feedback": {"mode": mode}}
    assert_kernels_agree(config, x, y, some_variants(n_features))


@pytest.mark.parametrize("task", ["class_owned", "multi_label"])
def test_shards(task):
    feedback = draw_lessons(lambda *values: values[-1]) | {"curved": True, "n_hidden": 2}
    bank = {"s": 2.0, "absorbing_exclude": 120}
    config = full_config(task, 4100, 4, 3, bank, None, feedback | {"frozen_clauses": [3]})
    data = make_data(task, N_ROWS, 4100, 3, 0)
    machine = trained(config, *data, sample_weight=WEIGHTS)
    with fused_only():
        sharded_epoch(machine, *data, [{"type": "cpu", "threads": 2}] * 2)
    expected = trained(config, *data, backend="reference", sample_weight=WEIGHTS, epochs=2)
    assert_same_state(machine, expected)
