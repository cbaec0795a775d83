"""Prunes a refitted model: a few of its rules get new points."""

from dataclasses import replace
from typing import Any

import numpy as np

from tmkit.analysis.subject import Subject
from tmkit.plugin import Array
from tmkit.refit import Examples, Wishes, refit


def refitted(subject: Subject, k: int, x: Any, true: Array, weights: Array) -> Any:
    """A model of the subject's own kind."""
    if subject.is_bare:
        wishes = Wishes(directions=_directions(subject), all_words=subject.asks_only_for_words)
    else:
        wishes = subject.model._wishes
    wishes = replace(wishes, max_rules=k, only_its_clauses=True)
    if subject.task == "regression":
        wishes = replace(wishes, ranges=subject.readout.y_range)
        true = true.reshape(len(true), -1).clip(*subject.readout.ranges.T)
    elif subject.task == "multi_class":  # a class that the model lacks can teach it nothing
        true, weights = true.clip(min=0), weights * (true >= 0)
    found = refit(subject.clause_model, Examples.of(x, true, weights, wishes.all_words), wishes)
    return found.model if subject.is_bare else subject.model._with_refit(found)


def _directions(subject: Subject) -> dict[str, int]:
    """A bare model does not say which columns had to be monotonic, so all that are stay so."""
    if subject.asks_only_for_words or (subject.task == "multi_class" and len(subject.labels) > 2):
        return {}
    meanings, signs = subject.clause_model.meanings, dict[str, set[int]]()
    negated, features = np.divmod(subject.clauses.literals, subject.n_features)
    moves = np.sign(subject.weights[subject.clauses.owners]) * (1 - 2 * negated)[:, None]
    for feature, own in zip(features.tolist(), moves.tolist(), strict=True):
        bit = meanings[feature] if meanings else None
        if bit is None or bit.kind != "missing":
            is_ordered = bit is None or bit.kind in ("above", "at_least") or bit.value is True
            seen = own if is_ordered and not (bit and bit.part) else (-1, 1)
            signs.setdefault(bit.column if bit else str(feature), set()).update(filter(None, seen))
    return {column: found.pop() for column, found in signs.items() if len(found) == 1}
