"""How far the votes move when a row takes one column's value from another row.

Counting a column's literals favours columns of many bits, and cannot see that clauses on a column
of noise cancel each other. This measure has neither fault.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from tmkit import DataError
from tmkit.analysis.subject import Subject, as_lists, dense, where_all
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
    weights = subject.weights.astype(np.float64)
    found = np.zeros(group_of.max() + 1)
    if subject.asks_only_for_words and len(conditions):
        change = _changes_in_words(as_lists(x)[:, used], -to_misses, its_clause, to_clauses)
        if subject.task == "multi_class":
            weights -= weights.mean(axis=1, keepdims=True)
        for own in weights.T if output is None else weights.T[[output]]:
            moved = _summing(its_group, own[its_clause], len(groups)) @ change
            found[groups] += moved.power(2).sum(axis=1, dtype=np.float64)
        return found

    to_votes = [_summing(its_group, w[its_clause], len(groups)) for w in weights.T]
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


def _changes_in_words(texts: Any, asked: Any, its_clause: Integers, to_clauses: Any) -> Any:
    """Sparse (conditions, rows): how a clause's output moves when that one reads the row before."""
    met = where_all(texts @ asked.T, asked.sum(axis=1))
    change = (met[np.roll(np.arange(met.shape[0]), 1)] - met).tocoo()
    if change.nnz:
        counts, clauses = (
            sparse.csr_array(met @ to_clauses.T).sorted_indices(),
            its_clause[change.col],
        )
        others_met = counts[change.row, clauses] - (change.data < 0)
        change.data *= others_met == np.bincount(its_clause)[clauses] - 1
    return change.T.tocsr()


def _summing(targets: Integers, factors: Array, n_targets: int) -> Any:
    (places,) = factors.nonzero()
    entries = factors[places].astype(np.float32), (targets[places], places)
    return sparse.csr_array(entries, (n_targets, len(targets)))


def _some_features(x: Any, features: Integers) -> Array:
    bits = x[:, features].toarray() if sparse.issparse(x) else dense(x)[:, features]
    return np.asarray(bits, np.float32)


def _affordable_rows(subject: Subject) -> int:
    if subject.asks_only_for_words:
        return _MOST_ROWS
    return int(np.clip(_WORK // (len(subject.clauses.literals) + 1), _FEWEST_ROWS, _MOST_ROWS))


def sampled_rows(subject: Subject, x: Any) -> Any:
    """In a random order, since each row borrows from the one before it."""
    subject.predict(x)  # refuses what is not this machine's bits
    if x.shape[0] < 2:
        raise DataError("The effect of a column needs at least two rows. For one, pass row=.")
    random, count = np.random.default_rng(0), _affordable_rows(subject)
    if x.shape[0] > count:
        rows = random.choice(x.shape[0], count, replace=False)
    else:  # so that the few rows meet in many pairs
        rows = np.concatenate([random.permutation(x.shape[0]) for _ in range(count // x.shape[0])])
    return getattr(x, "iloc", x)[rows]


def imagined_rows(subject: Subject, features: Sequence[Bit]) -> Array:
    """Bits of rows whose columns are independent, and each spread as it was in training.

    Where that is not on record, every interval and category of a column is equally likely.
    """
    count = min(_affordable_rows(subject), max(_FEWEST_ROWS, _WORK // len(features)))
    random, bits = np.random.default_rng(0), np.zeros((count, len(features)), np.bool_)
    runs: dict[tuple[str, str | None, str], list[int]] = {}
    for number, feature in enumerate(features):
        runs.setdefault((feature.column, feature.part, feature.kind), []).append(number)
    column_of = np.unique([feature.column for feature in features], return_inverse=True)[1]
    counts = subject.bit_counts
    shares = _even_shares(runs, column_of) if counts is None else counts[:-1] / counts[-1]

    def lots() -> Array:
        """Evenly spaced, so that a rare value gets its share of the rows."""
        return np.asarray((random.permutation(count)[:, None] + 0.5) / count)

    gaps = {column: run for (column, _, kind), run in runs.items() if kind == "missing"}
    for (column, _, kind), run in runs.items():
        present = 1 - shares[gaps[column][-1]] if column in gaps and counts is not None else 1
        own = shares[run] / (present or 1)
        if kind in ("above", "at_least"):
            bits[:, run] = lots() < own
        elif kind == "equals":
            bits[:, run] = np.searchsorted(own.cumsum(), lots()) == np.arange(len(run))
        elif kind != "missing":
            bits[:, run] = random.random((count, len(run)), np.float32) < own
    for run in gaps.values():
        (features_of_it,) = (column_of == column_of[run[0]]).nonzero()
        rows = np.flatnonzero(lots() < shares[run[-1]])
        bits[np.ix_(rows, features_of_it)] = np.isin(features_of_it, run)
    return bits


def rows_from_clauses(subject: Subject) -> Any:
    """Sparse bits for a machine that has no record of its data, but whose clauses show it.

    Feedback includes the literals that are usually true, so a bit is on about as often as it is
    included without negation. Each row also meets one clause, or long ones would never fire.
    """
    count, clauses, random = _affordable_rows(subject), subject.clauses, np.random.default_rng(0)
    negated, feature = np.divmod(clauses.literals, subject.n_features)
    used, feature = np.unique(feature, return_inverse=True)
    shares = (np.bincount(feature, negated == 0) + 0.5) / (np.bincount(feature) + 1)
    bits = random.random((count, len(used)), np.float32) < shares
    for row, clause in zip(bits, random.integers(len(clauses), size=count), strict=True):
        own = slice(*clauses.starts[clause : clause + 2])
        row[feature[own]] = negated[own] == 0
    rows, columns = bits.nonzero()
    return sparse.csr_array((bits[bits], (rows, used[columns])), (count, subject.n_features))


def _even_shares(runs: dict[tuple[str, str | None, str], list[int]], column_of: Integers) -> Array:
    shares, widths = np.zeros(len(column_of)), np.bincount(column_of)
    for (_, _, kind), run in runs.items():
        if kind in ("above", "at_least"):
            shares[run] = np.arange(len(run), 0, -1) / (len(run) + 1)
        elif kind == "equals":
            shares[run] = 1 / max(2, len(run))
        elif kind == "missing":
            shares[run] = 0.1 if widths[column_of[run[0]]] > 1 else 0.5
        else:
            shares[run] = min(0.5, _WORDS_IN_A_TEXT / len(run))
    return shares
