"""The checked kernels pass the conformance suite, and notice a cache that has gone stale."""

import os

import numpy as np
import pytest

import tmkit
from tests.support import checked_kernels as checked
from tmkit.testing import check_backend

CLAUSE = 5


@pytest.fixture(autouse=True)
def _on_checked_kernels():
    with checked.checked_kernels():
        yield


@pytest.fixture
def stale(monkeypatch):
    """The caches that the kernels name."""
    names = set()
    monkeypatch.setattr(checked, "on_stale_cache", lambda text: names.add(text.split(": ")[1]))
    return names


def trained(n_features, bank, **feedback):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 600)
    x = (rng.random((2, n_features)) < 0.5)[y] ^ (rng.random((600, n_features)) < 0.2)
    machine = tmkit.build({"bank": {"n_clauses": 8, "s": 2.0, **bank}, "feedback": feedback}, "cpu")
    machine.fit(x, y)
    return machine, x, y


def swap_a_literal(machine):
    """The clause keeps its size."""
    states = machine.state_dict()["ta_state"][CLAUSE]
    assert states.min() < 128 <= states.max()
    checked.library().set_standard_state(CLAUSE, int(states.argmax()), 0)
    checked.library().set_standard_state(CLAUSE, int(states.argmin()), 255)


def of_the_clause(*caches):
    return {f"the {cache} of clause {CLAUSE}." for cache in caches}


@pytest.mark.long
def test_no_case_of_the_conformance_suite_leaves_a_cache_stale():
    check_backend({"type": "cpu", "threads": 1})


@pytest.mark.skipif("TMKIT_CHECK_CACHES" in os.getenv("CFLAGS", ""), reason="a debug build")
def test_an_ordinary_build_has_no_checks():
    assert not checked.EXTENSION_CHECKS


def test_a_stale_size_is_named(stale):
    machine, x, _ = trained(20, {})
    checked.library().set_standard_state(CLAUSE, int(machine.included_mask()[CLAUSE].argmin()), 255)
    machine.votes(x)
    assert stale == of_the_clause("size", "list")


def test_stale_lines_and_holders_are_named(stale):
    machine, x, y = trained(40, {}, mode="batch")
    machine.update(x[:8], y[:8])
    for _ in range(3):
        machine.votes(x[:1])
    assert not stale
    swap_a_literal(machine)
    machine.votes(x)
    assert stale == of_the_clause("list", "lines", "holder index")


def test_a_stale_watch_list_is_named(stale):
    machine, x, _ = trained(2100, {"max_included_literals": 20, "budget_mode": "hard"})
    state = int(machine.state_dict()["ta_state"][CLAUSE].max())
    literal = int(machine.state_dict()["ta_state"][CLAUSE].argmax())
    checked.library().set_standard_state(CLAUSE, literal, state + (1 if state < 255 else -1))
    machine.votes(x)
    assert stale == of_the_clause("watch list")


def test_a_commit_is_checked_before_the_span_ends(stale):
    machine, x, y = trained(40, {})
    swap_a_literal(machine)
    machine.fit(x, y)
    assert stale >= of_the_clause("list", "matches")


def test_a_stale_size_of_a_sparse_clause_is_named(stale):
    machine, x, _ = trained(20, {"type": "sparse"})
    states = machine.state_dict()["ta_state"][CLAUSE].ravel()
    checked.library().set_sparse_state(CLAUSE, int(np.flatnonzero(states >= 0)[0]), -1)
    machine.votes(x)
    assert stale == of_the_clause("size")
