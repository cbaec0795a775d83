"""Which rules say most."""

from collections.abc import Sequence
from statistics import median
from typing import Any

import numpy as np

from tmkit.analysis.evidence import Evidence
from tmkit.analysis.merging import Group
from tmkit.analysis.subject import Subject
from tmkit.plugin import Array, Integers

_VARIED = 500  # nobody reads further


def headline(subject: Subject, weights: Integers) -> tuple[int, float]:
    """The output that a rule says most about, and how much it says."""
    if subject.task == "regression":
        target = int(np.abs(weights).argmax())
        return target, float(weights[target] * subject.readout.vote_values[target])
    votes = weights.tolist()
    typical = median(votes) if subject.task == "multi_class" else 0
    most, least = max(votes), min(votes)
    output = votes.index(most if most - typical >= typical - least else least)
    if subject.task == "multi_class":
        typical = median(votes[:output] + votes[output + 1 :])
    return output, float(votes[output] - typical)


def effective_weights(subject: Subject, groups: Sequence[Group]) -> Array:
    """(rules, outputs). A vote that every class gets alike decides nothing, so it is taken off."""
    weights = np.array([group.weights for group in groups], np.float64)
    weights = weights.reshape(len(groups), len(subject.labels))
    if subject.task == "multi_class":
        weights -= weights.mean(axis=1, keepdims=True)
    return weights


def ranking(subject: Subject, groups: Sequence[Group], evidence: Evidence | None) -> Integers:
    """By how far a rule's votes go with the targets; without data, by weight and then length."""
    keys: list[Any] = [
        [len(group.conditions or subject.clauses[group.clauses[0]]) for group in groups],
        [-_strength(subject, group.weights) for group in groups],
    ]
    if evidence is None:
        return np.asarray(np.lexsort(keys))
    weights = effective_weights(subject, groups)
    merit = (weights * evidence.covariance / units(subject)).sum(axis=1)
    merit = (merit / (np.abs(merit).max(initial=0) or 1)).round(9)  # so that no tie turns on noise
    order: Integers = np.lexsort([*keys, -merit])
    best = order[: min(_VARIED, np.count_nonzero(merit > 0))]
    order[: len(best)] = best[_varied(merit[best], evidence.sample_outputs[:, best], weights[best])]
    return order


def units(subject: Subject) -> Array:
    """By output. Several targets are compared as shares of their ranges."""
    if not subject.several_targets:
        return np.ones(1)
    spans = np.diff(subject.readout.ranges)[:, 0]
    return np.where(spans, spans, 1)


def _strength(subject: Subject, weights: Integers) -> float:
    if subject.several_targets:  # in votes, since their units differ
        return float(np.abs(weights).max())
    return abs(headline(subject, weights)[1])


def _varied(merit: Array, outputs: Array, weights: Array) -> list[int]:
    """An order in which a rule loses the share of its merit that it repeats of one before it."""
    outputs = outputs.astype(np.float32)
    overlap = outputs.T @ outputs
    sizes = overlap.diagonal()
    alike = overlap / np.maximum(sizes[:, None] + sizes - overlap, 1) * (weights @ weights.T > 0)
    order, novelty = [], np.ones(len(merit))
    for _ in merit:
        order.append(best := int((merit * novelty).argmax()))
        novelty = np.minimum(novelty, 1 - alike[best])
        novelty[best] = -np.inf
    return order
