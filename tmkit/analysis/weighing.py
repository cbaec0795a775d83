"""How much each example counts in pruning, so that it does not undo the weights of training."""

from typing import Any

import numpy as np

from tmkit import DataError
from tmkit.analysis.evidence import as_targets
from tmkit.analysis.subject import Outcomes, Subject
from tmkit.data.targets import row_weights
from tmkit.plugin import Array, Integers

_CLEAR_EVIDENCE = 4.0  # standard errors
_LEAST_DOUBT = 0.01  # of one example, so that classes that are never confused weigh alike


def what_to_follow(
    subject: Subject, x: Any, outcomes: Outcomes, sample_weight: Any
) -> tuple[Outcomes, Array]:
    """The targets of the smaller model, and a weight for each."""
    true, weights = outcomes.true, np.ones(len(outcomes.true))
    if sample_weight is not None:
        by_row = row_weights(sample_weight, x.shape[0]).astype(np.float64)
        weights = by_row.repeat(len(outcomes.counted) // len(by_row))[outcomes.counted]
    by_class = None
    if subject.task == "multi_class" and not subject.is_bare:
        totals = np.bincount(true[true >= 0], weights[true >= 0], len(subject.labels))
        if (by_class := subject.model._class_weights(totals)) is not None:
            weights = weights * np.append(by_class, 0)[true]
    if not weights.any():
        raise DataError("The weight of every row is zero, so there is nothing to choose rules by.")
    if sample_weight is not None:
        return outcomes, weights
    # No row's weight is kept from training, but the model's predictions show what they did.
    if subject.has_log_odds and subject.task == "multi_class":
        return outcomes, weights * _implied_class_weights(subject, x, true, weights)[true]
    if by_class is None and getattr(subject.model, "_largest_weight", 1) != 1:
        own = subject.clause_model.predict_proba(x) if subject.has_log_odds else outcomes.predicted
        return Outcomes(own, outcomes.predicted, outcomes.counted), weights
    return outcomes, weights


def _implied_class_weights(subject: Subject, x: Any, true: Array, weights: Array) -> Array:
    """Those under which each class is predicted as much as it occurs. 1 if it nearly is already."""
    chances = subject.readout.ranking_probabilities(subject.votes(x))
    ones = np.ones(len(subject.labels))
    # By true class: the probability that goes to each class.
    flows = as_targets(subject, true).T @ (chances * weights[:, None])
    misses = as_targets(subject, true).toarray() - chances
    errors = np.sqrt(weights**2 @ misses**2 + (weights**2).mean())
    (there,) = flows.any(axis=1).nonzero()
    flows = flows[np.ix_(there, there)]
    if (np.abs(flows.sum(axis=0) - flows.sum(axis=1)) <= _CLEAR_EVIDENCE * errors[there]).all():
        return ones
    flows += _LEAST_DOUBT * weights.mean() / len(there)
    balance = flows.T - np.diag(flows.sum(axis=1))
    balance[-1] = 1  # the other equations imply this one, so it sets the scale instead
    found = np.linalg.solve(balance, np.arange(len(there)) == len(there) - 1)
    # In few digits, since the last ones differ between processors.
    ones[there] = [float(f"{share:.2g}") for share in found / found.max()]
    return ones


def repeats_of(weights: Array) -> Integers | None:
    """As many examples in all, each as often as its weight says. None if that is once."""
    if (weights == weights[0]).all():
        return None
    reached = np.floor(np.cumsum(weights / weights.mean()) + 0.5).astype(np.int64)
    return np.asarray(np.diff(reached, prepend=0))
