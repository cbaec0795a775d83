"""How far the votes move when a row takes one column's value from another row.

Counting a column's literals favours columns of many bits, and cannot see that clauses on a column
of noise cancel each other. This measure has neither fault.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from tmkit import DataError
from tmkit.analysis.subject import Subject, dense
from tmkit.descriptions.bit import Bit
from tmkit.plugin import Array, Integers

_FEWEST_ROWS, _MOST_ROWS = 256, 4096
_WORK = 1 << 26  # rows times literals, which is about a second
_AT_A_TIME = 1 << 21
_WORDS_IN_A_TEXT = 10


def effects(subject: Subject, group_of: Integers, x: Any, output: int | None) -> Array:
    """For each group of features, the squared change in the votes, summed over pairs of rows."""
    clause, literal = subject.clauses.owners, subject.clauses.literals
    negated, feature = np.divmod(literal, subject.n_features)
    used, feature = np.unique(feature, return_inverse=True)
    groups, group = np.unique(group_of[used], return_inverse=True)
    # A condition is all that one clause asks of one group.
    conditions, condition = np.unique(
        clause * np.int64(len(groups)) + group[feature], return_inverse=True
    )
    its_clause, its_group = np.divmod(conditions, len(groups) or 1)
    signs = (2 * negated - 1).astype(np.float32)
    to_misses = sparse.csr_array((signs, (condition, feature)), (len(conditions), len(used)))
    plain_counts = np.bincount(condition, negated == 0).astype(np.float32)[:, None]
    to_clauses = _summing(its_clause, np.ones(len(conditions)), len(subject.weights))
    to_votes = [_summing(its_group, w[its_clause], len(groups)) for w in subject.weights.T]

    found = np.zeros(group_of.max() + 1)
    step = max(2, _AT_A_TIME // (len(conditions) + len(groups) * len(to_votes) + 1))
    for start in range(0, x.shape[0] if len(conditions) else 0, step):
        misses = plain_counts + to_misses @ _some_features(x[start : start + step], used).T
        slack = (subject.form.full_output - to_clauses @ misses)[its_clause]
        change = (slack + misses - np.roll(misses, 1, axis=1)).clip(min=0) - slack.clip(min=0)
        moves = np.stack([each @ change for each in to_votes]).astype(np.float64)
        if subject.task == "multi_class":  # what all classes gain alike decides nothing
            moves -= moves.mean(axis=0)
        found[groups] += ((moves if output is None else moves[[output]]) ** 2).sum(axis=(0, 2))
    return found


def _summing(targets: Integers, factors: Array, n_targets: int) -> Any:
    (places,) = factors.nonzero()
    entries = factors[places].astype(np.float32), (targets[places], places)
    return sparse.csr_array(entries, (n_targets, len(targets)))


def _some_features(x: Any, features: Integers) -> Array:
    bits = x[:, features].toarray() if sparse.issparse(x) else dense(x)[:, features]
    return np.asarray(bits, np.float32)


def _affordable_rows(subject: Subject) -> int:
    return int(np.clip(_WORK // (len(subject.clauses.literals) + 1), _FEWEST_ROWS, _MOST_ROWS))


def sampled_rows(subject: Subject, x: Any) -> Any:
    """In a random order, since each row borrows from the one before it."""
    subject.clause_model.predict(x)  # refuses what is not this machine's bits
    if x.shape[0] < 2:
        raise DataError("The effect of a column needs at least two rows. For one, pass row=.")
    random, count = np.random.default_rng(0), _affordable_rows(subject)
    if x.shape[0] > count:
        rows = random.choice(x.shape[0], count, replace=False)
    else:  # so that the few rows meet in many pairs
        rows = np.concatenate([random.permutation(x.shape[0]) for _ in range(count // x.shape[0])])
    return getattr(x, "iloc", x)[rows]


def imagined_rows(subject: Subject, features: Sequence[Bit], column_of: Integers) -> Array:
    """Bits of rows in which every interval and category of a column is equally likely.

    With thresholds at quantiles, that is close to how the training values were spread.
    """
    count = min(_affordable_rows(subject), max(_FEWEST_ROWS, _WORK // len(features)))
    random, bits = np.random.default_rng(0), np.zeros((count, len(features)), np.bool_)
    runs: dict[tuple[str, str | None, str], list[int]] = {}
    for number, feature in enumerate(features):
        runs.setdefault((feature.column, feature.part, feature.kind), []).append(number)
    for (_, _, kind), run in runs.items():
        places = np.arange(len(run))
        if kind in ("above", "at_least"):
            bits[:, run] = random.integers(len(run) + 1, size=(count, 1)) > places
        elif kind == "equals":
            bits[:, run] = random.integers(max(2, len(run)), size=(count, 1)) == places
        elif kind != "missing":
            chance = min(0.5, _WORDS_IN_A_TEXT / len(run))
            bits[:, run] = random.random((count, len(run)), np.float32) < chance
    for (_, _, kind), run in runs.items():
        if kind == "missing":
            (column,) = (column_of == column_of[run[0]]).nonzero()
            (gaps,) = (random.random(count) < (0.1 if len(column) > 1 else 0.5)).nonzero()
            bits[np.ix_(gaps, column)] = column == run[0]
    return bits
