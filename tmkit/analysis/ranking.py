"""Which rules say most."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

import numpy as np

from tmkit.analysis.effects import imagined_rows
from tmkit.analysis.evidence import Evidence
from tmkit.analysis.merging import Group, first_clauses, vote_table
from tmkit.analysis.subject import Subject
from tmkit.plugin import Array, Integers

_VARIED = 500  # nobody reads further
_CANDIDATES = 1000  # for those places


def headline(subject: Subject, by_output: Mapping[int, int]) -> tuple[int, float]:
    """The output that a rule says most about, and how much it says."""
    if subject.task == "regression":
        target = max(by_output, key=lambda output: abs(by_output[output]))
        return target, float(by_output[target] * subject.readout.vote_values[target])
    if 2 * len(by_output) + 2 < len(subject.labels):  # any median is 0
        output = max(by_output, key=lambda output: (abs(by_output[output]), by_output[output]))
        return output, float(by_output[output])
    votes = [by_output.get(output, 0) for output in range(len(subject.labels))]
    typical = median(votes) if subject.task == "multi_class" else 0
    most, least = max(votes), min(votes)
    output = votes.index(most if most - typical >= typical - least else least)
    if subject.task == "multi_class":
        typical = median(votes[:output] + votes[output + 1 :])
    return output, float(votes[output] - typical)


def effective_weights(subject: Subject, groups: Sequence[Group]) -> Array:
    """(rules, outputs). A vote that every class gets alike decides nothing, so it is taken off."""
    weights: Array = vote_table(subject, groups).toarray().astype(np.float64)
    if subject.task == "multi_class":
        weights -= weights.mean(axis=1, keepdims=True)
    return weights


def training_support(subject: Subject, groups: Sequence[Group]) -> Array | None:
    by_clause = subject.training_support
    return None if by_clause is None else by_clause[[group.clauses[0] for group in groups]]


def spread(support: Array) -> Array:
    """How far one vote of a rule moves the total from row to row: its standard deviation."""
    return np.asarray(np.sqrt(support * (1 - support)))


def ranking(
    subject: Subject, groups: Sequence[Group], weights: Sequence[float], evidence: Evidence | None
) -> Integers:
    """By how far a rule's votes go with the targets; without data, by the headlines' `weights`.

    A refit's rules were fitted as a set, so each comes by what it adds to those before it.
    """
    strengths = np.abs(np.array(weights, np.float64))
    if subject.several_targets:  # in votes, since their units differ
        strengths = np.array([max(map(abs, group.votes.values())) for group in groups], np.float64)
    lengths = [len(group.conditions or subject.clauses[group.clauses[0]]) for group in groups]
    keys: list[Any] = [lengths, -strengths]
    if evidence is None:
        if (support := training_support(subject, groups)) is not None:
            keys.append(-strengths * spread(support))
        order: Integers = np.lexsort(keys)
        if support is None or subject.bit_counts is None or not groups:
            return order
        rows = imagined_rows(subject, subject.clause_model.meanings)
        return _as_a_set(subject, groups, order, subject.activations(rows, first_clauses(groups)))
    if subject.is_refitted and not subject.asks_only_for_words and evidence.sample_outputs.nnz:
        order = np.lexsort([*keys, -strengths * spread(evidence.fired / evidence.n_examples)])
        return _as_a_set(subject, groups, order, evidence.sample_outputs)
    merit = evidence.covariance
    merit = (merit / (np.abs(merit).max(initial=0) or 1)).round(9)  # so that no tie turns on noise
    order = np.lexsort([*keys, -merit])
    best = order[: min(_VARIED, np.count_nonzero(merit > 0))]
    outputs = evidence.sample_outputs[:, best].toarray()
    directions = effective_weights(subject, [groups[index] for index in best])
    order[: len(best)] = best[_varied(merit[best], outputs, directions)]
    return order


def _as_a_set(subject: Subject, groups: Sequence[Group], order: Integers, outputs: Any) -> Integers:
    """`order` with a start in which each rule brings the sum closest to that of all the rules.

    Two heavy rules that nearly cancel then come late. Every matrix product is of whole numbers, so
    that no processor's rounding can change the order.
    """
    first, votes, count = order[:_CANDIDATES], vote_table(subject, groups), outputs.shape[0]
    fires, own = outputs[:, first].astype(np.float32).toarray(), votes[first].toarray()
    totals, sums = outputs @ votes.toarray(), fires.sum(axis=0, dtype=np.float64)
    by_output = outputs[:, first].T @ totals - np.outer(sums, totals.mean(axis=0))
    alike, centred = own.astype(np.float64) @ own.T, own
    if subject.task == "multi_class":
        alike -= np.outer(own.sum(axis=1), own.mean(axis=1))
        centred = own - own.mean(axis=1, keepdims=True)
    overlap = (fires.T @ fires - np.outer(sums, sums) / count) * alike
    wanted, sizes, taken = (by_output * centred).sum(axis=1), overlap.diagonal(), []
    for _ in first[:_VARIED]:
        # The fall in the squared error. A rule that overshoots leans on others, and so counts less.
        gains = 2 * wanted - sizes - 2 * (sizes - wanted).clip(min=0)
        taken.append(best := int(gains.argmax()))
        wanted -= overlap[best]
        wanted[best] = -np.inf
    return np.concatenate([order[taken], np.delete(order, taken)])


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
