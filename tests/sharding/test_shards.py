"""A machine split into shards learns the bits of the whole. Here the shards are threads."""

from dataclasses import replace

import numpy as np
import pytest

import tmkit
from tests.support.every_kind import CONFIGS, task
from tests.support.machines import assert_same_state, trained
from tests.support.shards import N_ROWS, WEIGHTS, sharded_epoch
from tmkit import sharding
from tmkit.core import loop
from tmkit.layers import many_sites
from tmkit.plugin import Dropout, Span, StandardPolicy, Whole

SPLITTABLE = [name for name in CONFIGS if name not in ("sparse", "graph")]


def started(name):
    """A machine after one epoch, its data, and the machine after two."""
    config, x, y = task(name, N_ROWS)
    machine, expected = (trained(config, x, y, sample_weight=WEIGHTS, epochs=n) for n in (1, 2))
    return machine, x, y, expected


@pytest.mark.parametrize("name", SPLITTABLE)
@pytest.mark.parametrize(("n_shards", "threads"), [(2, 2), (3, 1)])
def test_on_the_fused_kernel(name, n_shards, threads, monkeypatch, threads_for_tiny_models):
    machine, x, y, expected = started(name)
    monkeypatch.delattr(loop, "_commit")  # so that declining cannot pass
    sharded_epoch(machine, x, y, [{"type": "cpu", "threads": threads}] * n_shards)
    assert_same_state(machine, expected)


@pytest.mark.parametrize("name", SPLITTABLE)
def test_a_generic_shard_beside_a_fused_one(name, monkeypatch):
    machine, x, y, expected = started(name)
    monkeypatch.setattr(many_sites, "CHUNK_CELLS", 100)
    sharded_epoch(machine, x, y, [{"type": "cpu", "threads": 1}, {"type": "reference"}])
    assert_same_state(machine, expected)


def test_a_shard_with_many_classes():
    _, x, _ = task("class_owned", N_ROWS)
    y = x[:, :3] @ [1, 2, 4]
    machine, expected = (trained({}, x, y, sample_weight=WEIGHTS, epochs=n) for n in (1, 2))
    sharded_epoch(machine, x, y, [{"type": "cpu", "threads": 1}] * 2)
    assert_same_state(machine, expected)


@pytest.mark.parametrize(
    ("name", "sums"), [("class_owned, batch", 0), ("fuzzy", 0), ("focused", 4), ("coalesced", 27)]
)
def test_votes_are_added_once_a_commit_and_only_where_needed(name, sums):
    machine, x, y, _ = started(name)
    assert sharded_epoch(machine, x, y, [{"type": "cpu"}] * 2) == sums


def test_there_are_no_more_shards_than_classes_or_clauses():
    for name, count in (("class_owned", 4), ("coalesced", 10)):
        layers = started(name)[0]._shaped().layers
        shards = sharding.plan_shards(layers, 64)
        assert len(shards) == count
        assert [j for shard in shards for j in shard.clauses] == [*range(layers.output.n_clauses)]


@pytest.mark.parametrize(("name", "reason"), [("sparse", "active literals"), ("graph", "messages")])
def test_coupled_clauses_are_refused(name, reason):
    layers = started(name)[0]._shaped().layers
    assert sharding.plan_shards(layers, 1) == []
    with pytest.raises(tmkit.ConfigError, match=reason):
        sharding.plan_shards(layers, 2)


def test_a_policy_that_may_read_every_clause_is_refused(monkeypatch):
    monkeypatch.setattr(StandardPolicy, "teaching", lambda *_: None)
    config, x, y = task("coalesced")
    with pytest.raises(tmkit.ConfigError, match="outputs of every clause"):
        sharding.plan_shards(trained(config, x[:8], y[:8])._shaped().layers, 2)


@pytest.mark.parametrize(
    "change",
    [
        {"first_output": -1},
        {"first_output": 3},
        {"n_outputs": 3},
        {"votes": None},
        {"votes": np.zeros((2, 4), np.int64)},
        {"votes": np.full((2, 6), -(2**63))},
    ],
    ids=str,
)
def test_a_kernel_gets_no_shard_that_lies_outside_its_machine(change):
    machine, x, y, _ = started("focused")
    model = machine._shaped()
    layers, rows = model.layers, np.arange(2)
    span = Span(0, 0, rows, y[:2, None], None, 2, 2, Dropout(0, False, 0, 0))
    geometry = layers.prepare(x, machine._running.backend).geometry()
    arguments = geometry, span, layers.rule, layers.output.table(), layers.teaching, None
    whole = Whole(2, 6, np.zeros((2, 6), np.int64))
    assert model.bank.learn_shard(*arguments, whole)
    with pytest.raises(ValueError, match="A bank was given"):
        model.bank.learn_shard(*arguments, replace(whole, **change))
