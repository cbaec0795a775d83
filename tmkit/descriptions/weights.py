"""The weights of an output layer that keeps no table of them."""

from typing import Any

import numpy as np

from tmkit.base.limits import MAX_WEIGHT
from tmkit.base.types import Array, Integers

_CELLS_AT_A_TIME = 1 << 22


def observed_weights(output: Any, full_output: int) -> tuple[Array, Integers] | None:
    """(outputs, clauses) and the bias, from the votes of each clause alone and of none.

    None if the votes of many clauses at once are not the sum of those.
    """
    n_clauses = output.n_clauses
    bias = np.asarray(output.votes(np.zeros((1, n_clauses), np.int32))[0], np.int64)
    step = max(1, _CELLS_AT_A_TIME // n_clauses)
    alone = (
        np.eye(min(step, n_clauses - first), n_clauses, first, np.int32)
        for first in range(0, n_clauses, step)
    )
    weights = np.concatenate([output.votes(each) - bias for each in alone])
    together = np.random.default_rng(0).integers(full_output + 1, size=(8, n_clauses), dtype="i4")
    is_sum = np.array_equal(output.votes(together), together @ weights + bias)
    if not is_sum or np.abs(weights).max() > MAX_WEIGHT:
        return None
    return np.ascontiguousarray(weights.T, np.int32), bias


def weighted_sums(clause_outputs: Array, weights: Array, shared: bool) -> Integers:
    """The votes, given weights as a `VoteTable` has them."""
    n_outputs, per_output = weights.shape
    outputs = clause_outputs.reshape(len(clause_outputs), 1 if shared else n_outputs, per_output)
    return np.asarray(np.einsum("ekj,kj->ek", outputs, weights, dtype=np.int64))
