"""How much of a model stays the same when it is fitted with other seeds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tmkit import ConfigError
from tmkit.analysis.merging import Merger, summed_weights
from tmkit.analysis.phrases import shortened, table
from tmkit.analysis.rules import Rules, measure_text, ranked
from tmkit.analysis.subject import Subject
from tmkit.base.arguments import require_whole
from tmkit.base.wording import counted
from tmkit.plugin import Array, Flags

_ALIKE = 0.9  # the correlation of two rules' outputs, from which they count as the same
_MOST_ROWS = 20_000
_RULES_AT_A_TIME = 256
_SHOWN, _FIRST = 20, 10


@dataclass(frozen=True, repr=False)
class Stability:
    """The result of `stability`.

    Attributes
    ----------
    rules : Rules
        The model's own.
    found_in : tuple of int
        For each, how many of the other seeds' models have it.
    n_seeds : int
        The number of seeds, with the model's own.
    agreement : float
        The mean share of rows on which another seed predicts the same. For a regression, the R²
        of one seed's predictions against another's.
    is_regression : bool
        Which of the two that is.
    """

    rules: Rules
    found_in: tuple[int, ...]
    n_seeds: int
    agreement: float
    is_regression: bool

    @property
    def recurrence(self) -> float:
        """The chance that a rule is found in another seed's model."""
        return float(np.mean(self.found_in)) / (self.n_seeds - 1) if self.found_in else 1.0

    @property
    def summary(self) -> str:
        """How many rules came back, and how far the predictions agree, in words."""
        others, found = self.n_seeds - 1, np.array(self.found_in)
        every, none = int((found == others).sum()), int((found == 0).sum())
        lines = [
            f"Of {counted(len(found), 'rule')}, {every:,} came back with each of "
            f"{counted(others, 'other seed')}, {len(found) - every - none:,} with some and "
            f"{none:,} with none."
        ]
        if len(found) > _FIRST:
            always = int((found[:_FIRST] == others).sum())
            lines.append(f"Of the {_FIRST} most important, {always} came back with each.")
        if self.is_regression:
            lines.append(f"Another seed's predictions agree with an R² of {self.agreement:.3f}.")
        else:
            lines.append(f"Another seed predicts the same on {self.agreement:.1%} of these rows.")
        return "\n".join(lines)

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule, as in `Rules.to_frame`, with ``found_in``."""
        return self.rules.to_frame().assign(found_in=np.array(self.found_in, np.int64))

    def text(self, top: int | None = None) -> str:
        """The summary, and all the rules or the `top` ones."""
        if top is not None:
            require_whole(top, "top", lowest=0)
        rows = [["found in", "then", "support", "if"]]
        for rule, count in zip(self.rules[:top], self.found_in, strict=False):
            found, support = f"{count} of {self.n_seeds - 1}", measure_text("support", rule.support)
            rows.append([found, rule.verdict, support, shortened(rule.text)])
        more = len(self.rules) + 1 - len(rows)
        listed = f"\n\n{table(rows, '><><')}" * (len(rows) > 1)
        return self.summary + listed + f"\n… and {counted(more, 'more rule')}" * (more > 0)

    def __repr__(self) -> str:
        return self.text(_SHOWN)


def stability(
    estimator: Any, X: Any, y: Any, n_seeds: int = 5, *, sample_weight: Any = None
) -> Stability:
    """Fit copies of the estimator with other seeds, and look for each of its rules in them.

    A rule is found if one there holds on nearly the same rows, with a correlation of at least 0.9,
    and points the same way. One that holds on just the other rows and points the other way counts
    too. Up to 20,000 rows are compared.

    Parameters
    ----------
    estimator : TsetlinClassifier or TsetlinRegressor
        It is not changed. A fitted one stands for the first seed.
    X, y, sample_weight
        What it learned from.
    n_seeds : int
        The number of seeds, with its own.

    Returns
    -------
    Stability
    """
    from sklearn.base import clone

    require_whole(n_seeds, "n_seeds", lowest=2)
    if not hasattr(estimator, "_stand_ins"):
        raise ConfigError(
            "Stability is measured by fitting again, so it takes a TsetlinClassifier or a "
            f"TsetlinRegressor, not a {type(estimator).__name__}."
        )
    if not estimator.__sklearn_is_fitted__():
        estimator = clone(estimator).fit(X, y, sample_weight)
    own, seed = _Fitted(estimator, X, y), estimator.machine_.config["seed"]
    config = estimator.config
    if isinstance(config, Mapping):
        config = {key: value for key, value in config.items() if key != "seed"}
    found_in, agreements = np.zeros(len(own.rules), np.int64), []
    for other_seed in [each for each in range(n_seeds) if each != seed][: n_seeds - 1]:
        twin = clone(estimator).set_params(random_state=other_seed, config=config)
        other = _Fitted(twin.fit(X, y, sample_weight), X, None)
        if set(other.subject.labels) != set(own.subject.labels):
            raise ConfigError(
                "y has other labels than the estimator. Pass the rows it learned from."
            )
        found_in += _found(own, other)
        agreements.append(_agreement(own, other))
    is_regression = own.subject.task == "regression"
    agreement = float(np.mean(agreements))
    return Stability(own.rules, tuple(found_in.tolist()), n_seeds, agreement, is_regression)


class _Fitted:
    """One seed's rules, where they fire, and what they add to each output."""

    def __init__(self, estimator: Any, X: Any, y: Any) -> None:
        self.subject = subject = Subject(estimator)
        x = subject.encode(X)
        every = ranked(Merger(subject), None if y is None else x, y)
        self.rules = Rules(rule for rule in every if rule.conditions != ())
        self.predicted = subject.outcomes(x, None).predicted
        if (n_rows := x.shape[0]) > _MOST_ROWS:
            rows = np.random.default_rng(0).choice(n_rows, _MOST_ROWS, replace=False)
            x = getattr(x, "iloc", x)[np.sort(rows)]
        clauses = np.array([rule.clauses[0] for rule in self.rules], np.int64)
        self.fires = subject.activations(x, clauses).sign().T.tocsr()
        self.votes = summed_weights(subject, [rule.clauses for rule in self.rules]).astype("f8")


def _found(own: _Fitted, other: _Fitted) -> Flags:
    found = np.zeros(len(own.rules), np.bool_)
    if not (own.rules and other.rules):
        return found

    def note(mine: Array, theirs: Array, signs: Array | int) -> None:
        a, b = own.votes[mine], other.votes[theirs]
        along = a.multiply(b).sum(axis=1)
        if own.subject.task == "multi_class":  # what all classes gain alike decides nothing
            along -= a.sum(axis=1) * b.sum(axis=1) / a.shape[1]
        found[mine[along * signs > 0]] = True

    # Equal texts count even if they fire on none of these rows.
    places = {rule.text: place for place, rule in enumerate(other.rules)}
    twins = np.array([places.get(rule.text, -1) for rule in own.rules])
    note(np.flatnonzero(twins >= 0), twins[twins >= 0], 1)
    (left,) = (~found).nonzero()
    mine, my_rules, my_signs, p = _by_share(own.fires[left])
    theirs, their_rules, their_signs, q = _by_share(other.fires)
    for first in range(0, len(p), _RULES_AT_A_TIME):
        last = min(first + _RULES_AT_A_TIME, len(p))
        # Rules that fire on far more or far fewer rows cannot be alike.
        low, high = np.searchsorted(q, [p[first] * _ALIKE**2, p[last - 1] / _ALIKE**2 + 1e-12])
        both = (mine[first:last] @ theirs[low:high].T).tocoo()
        i, j = both.row + first, both.col + low
        covariance = both.data / mine.shape[1] - p[i] * q[j]
        alike = covariance >= _ALIKE * np.sqrt(p[i] * (1 - p[i]) * q[j] * (1 - q[j]))
        i, j = i[alike], j[alike]
        note(left[my_rules[i]], their_rules[j], my_signs[i] * their_signs[j])
    return found


def _by_share(fires: Any) -> tuple[Any, Array, Array, Array]:
    """Each rule's rows, or the others if those are fewer, and both if they are about as many.

    They come by rising share, with the rule's number, -1 for the others, and the share.
    """
    shares = np.diff(fires.indptr) / fires.shape[1]
    same = np.flatnonzero((shares > 0) & (shares < 0.6))
    turned = np.flatnonzero((shares > 0.4) & (shares < 1))
    others = [sparse.csr_array(fires[[rule]].toarray() == 0, dtype="i4") for rule in turned]
    shares = np.concatenate([shares[same], 1 - shares[turned]])
    order, signs = np.argsort(shares, kind="stable"), np.repeat([1, -1], [len(same), len(turned)])
    rows = sparse.vstack([fires[same], *others], "csr")[order]
    return rows, np.concatenate([same, turned])[order], signs[order], shares[order]


def _agreement(own: _Fitted, other: _Fitted) -> float:
    a, b = (each.predicted.reshape(len(each.predicted), -1) for each in (own, other))
    if own.subject.task != "regression":
        return float((a == b).all(axis=1).mean())
    errors = ((a - b) ** 2).mean(axis=0)
    variances = np.maximum(a.var(axis=0), b.var(axis=0))
    return float(np.mean(1 - errors / np.where(variances, variances, errors + (errors == 0))))
