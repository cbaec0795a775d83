"""A copy of a model that keeps only its best few rules."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmkit import ConfigError, DataError
from tmkit.analysis.evidence import as_targets, gather, units
from tmkit.analysis.merging import Group, Merger
from tmkit.analysis.phrases import score_text
from tmkit.analysis.ranking import effective_weights, headline, ranking
from tmkit.analysis.refitting import refitted
from tmkit.analysis.rules import Rules, rules
from tmkit.analysis.silencing import silenced
from tmkit.analysis.subject import Outcomes, Subject, dense
from tmkit.analysis.subset import proposals
from tmkit.analysis.weighing import repeats_of, what_to_follow
from tmkit.base.arguments import require_whole
from tmkit.base.types import Integers
from tmkit.base.wording import counted
from tmkit.core import ClauseModel
from tmkit.descriptions.readout import Readout, as_y_range
from tmkit.plugin import Array
from tmkit.refit import can_refit

# The search holds a matrix of examples by candidates, and one of candidates by candidates.
_MOST_CANDIDATES = 2048


@dataclass(frozen=True, repr=False)
class Pruned:
    """The result of `prune`.

    Attributes
    ----------
    model : object
        The smaller model, of the same kind as the original.
    rules : Rules
        Its rules.
    n_rules_before : int
        How many the original has.
    metric : str
        "accuracy" or "rmse". It is not weighted, and covers all the targets of a regression.
    score_before, score_after : float
        The scores of the two models.
    held_out : bool
        Whether they come from ``validation``, and not from the rows that chose the rules.
    """

    model: Any
    rules: Rules
    n_rules_before: int
    metric: str
    score_before: float
    score_after: float
    held_out: bool

    @property
    def cost(self) -> float:
        """Accuracy lost, or RMSE added. It is negative if pruning helped."""
        change = self.score_after - self.score_before
        return change if self.metric == "rmse" else -change

    def __repr__(self) -> str:
        before, after = (score_text(self.metric, s) for s in (self.score_before, self.score_after))
        kept = sum(bool(rule.clauses) for rule in self.rules)  # a bias is none
        rows = "the validation rows" if self.held_out else "the rows that chose them"
        return (
            f"{kept:,} of {counted(self.n_rules_before, 'rule')}: "
            f"{self.metric.replace('rmse', 'RMSE')} goes from {before} to {after} on {rows}"
        )


def prune(
    model: Any,
    k: int,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    validation: tuple[Any, Any] | None = None,
) -> Pruned:
    """A copy of the model with the ``k`` rules that together predict ``y`` best.

    Parameters
    ----------
    model : fitted estimator, Machine or ClauseModel
    k : int
        The most rules to keep. Several regression targets share them.
    X, y : data
        The rows that choose the rules, usually those of training.
    sample_weight : array-like, optional
        Pass the weights that ``fit`` had, since a model does not keep them. An estimator's
        ``class_weight`` applies by itself. Without them, a refitted classifier's class weights
        are inferred from its probabilities, and any other estimator whose largest weight was
        not 1 is pruned to follow its own predictions.
    validation : (X, y), optional
        The rows on which to score both models. Without it, the scores are training scores.

    Returns
    -------
    Pruned

    Notes
    -----
    A refitted model's rules get new points, under which ``monotonic_cst`` still holds.

    A plain machine's rules are chosen as a set, from its 2,048 best and on up to 10,000 rows; for
    ``k`` above 1,024 their ranking decides. They keep their votes, while ``T`` and a regression's
    ``y_range`` are fitted to the smaller sum. The other clauses are silenced, so the machine keeps
    its size. A fuzzy machine needs at least ``LF`` features for that. A graph model with messages
    must be refitted or coalesced, and its dropped clauses still send them.
    """
    require_whole(k, "k")
    if validation is not None and not (
        isinstance(validation, tuple | list) and len(validation) == 2
    ):
        raise ConfigError("validation must be a pair (X, y).")
    if any(part is None for part in (X, y, *(validation or ()))):
        raise DataError("Pruning needs both X and y.")
    subject = Subject(model)
    x = subject.encode(X)
    groups, outcomes = Merger(subject, x).groups(), subject.outcomes(x, y)
    judged_x, judged_y = (subject.encode(validation[0]), validation[1]) if validation else (x, y)
    before = subject.outcomes(judged_x, judged_y) if validation else outcomes
    wanted, weights = what_to_follow(subject, x, outcomes, sample_weight)
    if k >= len(groups):
        smaller = copy.deepcopy(model)
    elif subject.is_refitted and can_refit(subject.clause_model):
        smaller = refitted(subject, k, x, wanted.true, weights)
    else:
        smaller = _cut(subject, groups, k, x, wanted, repeats_of(weights))
    after = Subject(smaller).outcomes(judged_x, judged_y)
    scores = subject.score(before), subject.score(after)
    kept = rules(smaller, X, y)
    return Pruned(smaller, kept, len(groups), subject.metric, *scores, validation is not None)


def _cut(
    subject: Subject,
    groups: list[Group],
    k: int,
    x: Any,
    outcomes: Outcomes,
    repeats: Integers | None,
) -> Any:
    if subject.task == "regression":
        groups = [group for group in groups if len(subject.clauses[group.clauses[0]])]
        k = min(k, len(groups))
    headlines = [headline(subject, group.votes) for group in groups]
    evidence = gather(subject, groups, [output for output, _ in headlines], x, outcomes, repeats)
    # With many rules to keep, the choice matters little and the ranking decides.
    search = k <= _MOST_CANDIDATES // 2
    order = ranking(subject, groups, [weight for _, weight in headlines], evidence)
    pool = order[: _MOST_CANDIDATES if search else k]
    candidates = [groups[index] for index in pool]
    outputs = evidence.sample_outputs[:, pool].toarray().astype(np.float32)
    targets = dense(as_targets(subject, evidence.sample_true))
    weights = effective_weights(subject, candidates)
    sets = [np.arange(k)]
    if search and subject.task == "regression":  # y_range will supply the offset
        wanted = np.nan_to_num(targets - [_mean(column) for column in targets.T]) / units(subject)
        sets += proposals(outputs - outputs.mean(axis=0), weights, wanted, k)
    elif search:
        sets += proposals(outputs, weights, _centred(subject, targets), k)

    def votes_of(chosen: Integers) -> Array:
        return np.asarray(outputs[:, chosen] @ weights[chosen] + subject.clause_model.bias)

    best = min(sets, key=lambda chosen: _error(subject, votes_of(chosen), targets))
    clauses = [clause for index in best for clause in candidates[index].clauses]
    return _keeping(subject, clauses, _rescaled(subject, votes_of(best), targets))


def _centred(subject: Subject, targets: Array) -> Array:
    """So that a vote of 0 stands for no opinion, as does a target that is not known."""
    middle = 0.5 if subject.task == "multi_label" else 1 / targets.shape[1]
    return np.asarray(np.nan_to_num(targets - middle))


def _mean(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else 0.0


def _by_target(votes: Array, targets: Array) -> Iterator[tuple[Array, Array]]:
    """Each target's votes and values, on the rows where it is known."""
    for own, values in zip(votes.T, targets.T, strict=True):
        yield own[~np.isnan(values)], values[~np.isnan(values)]


def _squared_error(votes: Array, targets: Array) -> float:
    return float(((_slope(votes, targets) * votes - targets) ** 2).sum())


def _slope(votes: Array, targets: Array) -> float:
    """Of the best line through the origin that does not fall."""
    return max(0.0, float((votes * targets).sum() / ((votes**2).sum() or 1)))


def _error(subject: Subject, votes: Array, targets: Array) -> tuple[float, float]:
    """Wrong answers, and the squared error to settle ties."""
    if subject.task == "regression":
        pairs = _by_target(votes, targets / units(subject))
        return 0, sum(_squared_error(own - _mean(own), true - _mean(true)) for own, true in pairs)
    if subject.task == "multi_label":
        known = ~np.isnan(targets)
        wrong = int(((votes > 0) != targets)[known].sum())
        votes, targets = votes * known, _centred(subject, targets)
    else:
        right = targets[np.arange(len(votes)), votes.argmax(axis=1)]
        wrong, targets = int((right == 0).sum()), _centred(subject, targets)
    return float(wrong), _squared_error(votes, targets)


def _rescaled(subject: Subject, votes: Array, targets: Array) -> Readout:
    """A readout under which far fewer votes still span the range of the results."""
    old = subject.readout
    if subject.task != "regression":
        slope = _slope(votes * ~np.isnan(targets), _centred(subject, targets))
        if old.clamp or not slope:  # with clamping, T moves predictions
            return old
        return replace(old, margin=min(old.margin, max(1, round(0.5 / slope))))
    lines, margin = [], 1.0
    for k, (own, true) in enumerate(_by_target(votes, targets)):
        if not len(true):
            raise DataError(
                f"Pruning needs rows in which the target {subject.labels[k]!r} is known."
            )
        slope = _slope(own - own.mean(), true - true.mean())
        value = slope or float(old.vote_values[k])
        lines.append((low := float(true.mean() - value * own.mean()), value))
        if own.any() or not subject.several_targets:  # they share T, so the longest reach sets it
            margin = max(margin, round((old.ranges[k, 1] - low) / value))
    margin = min(margin, 4 * old.margin)
    y_range = as_y_range([(low, low + margin * value) for low, value in lines])
    return replace(old, margin=margin, y_range=y_range)


def _keeping(subject: Subject, clauses: list[int], readout: Readout) -> Any:
    """A model of the subject's own kind."""
    if isinstance(model := subject.model, ClauseModel):
        return replace(model.keeping(clauses), readout=readout)
    machine = getattr(model, "machine_", model)
    dropped = ~np.isin(np.arange(len(subject.clauses)), clauses)
    return copy.deepcopy(model, {id(machine): silenced(machine, dropped, readout)})
