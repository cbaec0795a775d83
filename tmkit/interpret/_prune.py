"""A copy of a model that keeps only its best few rules."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

import tmkit
from tmkit import ConfigError, DataError, Machine
from tmkit._plural import counted
from tmkit.core.arguments import require_whole
from tmkit.interpret._evidence import gather
from tmkit.interpret._merging import Group, Merger
from tmkit.interpret._ranking import effective_weights, ranking
from tmkit.interpret._rules import Rules, rules
from tmkit.interpret._subject import Outcomes, Subject
from tmkit.interpret._subset import proposals
from tmkit.interpret._wording import score_text
from tmkit.plugin import Array, State

# The search holds a matrix of examples by candidates, and one of candidates by candidates.
_MOST_CANDIDATES = 2048


@dataclass(frozen=True, repr=False)
class Pruned:
    """The smaller `model`, its `rules`, and its score beside that of the whole model."""

    model: Any
    rules: Rules
    n_rules_before: int
    metric: str  # "accuracy" or "rmse"
    score_before: float
    score_after: float
    held_out: bool  # whether the scores come from other rows than those that chose the rules

    @property
    def cost(self) -> float:
        """Accuracy lost, or RMSE added. It is negative if pruning helped."""
        change = self.score_after - self.score_before
        return change if self.metric == "rmse" else -change

    def __repr__(self) -> str:
        before, after = (score_text(self.metric, s) for s in (self.score_before, self.score_after))
        rows = "the validation rows" if self.held_out else "the rows that chose them"
        return (
            f"{len(self.rules):,} of {counted(self.n_rules_before, 'rule')}: "
            f"{self.metric.replace('rmse', 'RMSE')} goes from {before} to {after} on {rows}"
        )


def prune(
    model: Any, k: int, X: Any, y: Any, *, validation: tuple[Any, Any] | None = None
) -> Pruned:
    """Keep the `k` rules that together predict `y` best. The model itself is not changed.

    The cost is measured on `validation=(X, y)`, or else on the rows that chose the rules, where
    it looks smaller than it is.
    """
    require_whole(k, "k")
    if validation is not None and not (
        isinstance(validation, tuple | list) and len(validation) == 2
    ):
        raise ConfigError("validation must be a pair (X, y).")
    if any(part is None for part in (X, y, *(validation or ()))):
        raise DataError("Pruning needs both X and y.")
    subject = Subject(model)
    _require_silent_state(subject)
    x = subject.encode(X)
    groups, outcomes = Merger(subject, x).groups(), subject.outcomes(x, y)
    judged_x, judged_y = (subject.encode(validation[0]), validation[1]) if validation else (x, y)
    before = subject.outcomes(judged_x, judged_y) if validation else outcomes
    smaller = copy.deepcopy(model) if k >= len(groups) else _cut(subject, groups, k, x, outcomes)
    after = Subject(smaller).outcomes(judged_x, judged_y)
    scores = subject.score(before), subject.score(after)
    kept = rules(smaller, X, y)
    return Pruned(smaller, kept, len(groups), subject.metric, *scores, validation is not None)


def _cut(subject: Subject, groups: list[Group], k: int, x: Any, outcomes: Outcomes) -> Any:
    if subject.task == "regression":
        groups = [group for group in groups if len(subject.literals(group.clauses[0]))]
        k = min(k, len(groups))
    evidence = gather(subject, groups, x, outcomes)
    # With many rules to keep, the choice matters little and the ranking decides.
    search = k <= _MOST_CANDIDATES // 2
    pool = ranking(subject, groups, evidence)[: _MOST_CANDIDATES if search else k]
    candidates = [groups[index] for index in pool]
    outputs, targets = evidence.sample_outputs[:, pool].astype(np.float32), evidence.sample_targets
    weights = effective_weights(subject, candidates)
    sets = [np.arange(k)]
    if search and subject.task == "regression":  # y_range will supply the offset
        sets += proposals(outputs - outputs.mean(axis=0), weights, targets - targets.mean(), k)
    elif search:
        sets += proposals(outputs, weights, _centred(subject, targets), k)
    best = min(sets, key=lambda s: _error(subject, outputs[:, s] @ weights[s], targets))
    options = _rescaled(subject, outputs[:, best] @ weights[best], targets)
    machine = _rebuilt(subject, [candidates[index] for index in best], options)
    return copy.deepcopy(subject.model, {id(subject.machine): machine})


def _centred(subject: Subject, targets: Array) -> Array:
    """So that a vote of 0 stands for no opinion."""
    return targets - (0.5 if subject.task == "multi_label" else 1 / targets.shape[1])


def _slope(votes: Array, targets: Array) -> float:
    """Of the best line through the origin that does not fall."""
    return max(0.0, float((votes * targets).sum() / ((votes**2).sum() or 1)))


def _error(subject: Subject, votes: Array, targets: Array) -> tuple[float, float]:
    """Wrong answers, and the squared error to settle ties."""
    if subject.task == "regression":
        wrong, votes, targets = 0, votes - votes.mean(), targets - targets.mean()
    elif subject.task == "multi_label":
        wrong, targets = int(((votes > 0) != targets).sum()), _centred(subject, targets)
    else:
        right = targets[np.arange(len(votes)), votes.argmax(axis=1)]
        wrong, targets = int((right == 0).sum()), _centred(subject, targets)
    return float(wrong), float(((_slope(votes, targets) * votes - targets) ** 2).sum())


def _rescaled(subject: Subject, votes: Array, targets: Array) -> dict[str, Any]:
    """Output options under which far fewer votes still span the range of the results."""
    options = subject.config["output"]
    if subject.task != "regression":
        slope = _slope(votes, _centred(subject, targets))
        if options["clamp_prediction_votes"] or not slope:  # with clamping, T moves predictions
            return {}
        return {"T": min(options["T"], max(1, round(0.5 / slope)))}
    value = _slope(votes - votes.mean(), targets - targets.mean()) or subject.vote_value
    low = float(targets.mean() - value * votes.mean())
    margin = min(max(1, round((options["y_range"][1] - low) / value)), 4 * options["T"])
    if subject.bank == "sparse":  # which refuses a T that its empty clauses would reach
        margin = max(margin, len(subject.weights) + 1)
    # The range supplies the intercept, and the clauses that are dropped are left empty.
    return {"T": margin, "y_range": [low, low + margin * value], "empty_clauses_vote": False}


def _rebuilt(subject: Subject, kept: list[Group], output_options: dict[str, Any]) -> Machine:
    old, config = subject.machine, copy.deepcopy(subject.config)
    config["output"] |= output_options
    state = old.state_dict()
    state.pop("y_range", None)
    dropped = np.ones(len(subject.weights), np.bool_)
    dropped[[clause for group in kept for clause in group.clauses]] = False
    _silence(subject, state, dropped)
    machine = tmkit.build(config, backend=config["backend"])
    machine.load_state_dict(state)
    machine.feature_names, machine.class_names = old.feature_names, old.class_names
    machine.metadata = copy.deepcopy(old.metadata)
    return machine


def _sends_messages(subject: Subject) -> bool:
    return subject.input == "graph" and int(subject.config["input"]["depth"]) > 1


def _require_silent_state(subject: Subject) -> None:
    """Refuses the machines in which a clause has no way of keeping quiet."""
    if _sends_messages(subject) and subject.output != "coalesced":
        raise ConfigError(
            f"A graph's clauses must stay to send their messages, and in a {subject.output} "
            "output they then vote too. Only a coalesced graph machine can be pruned."
        )
    if subject.full_output > subject.n_features:
        raise ConfigError(
            f"With LF {subject.full_output} and only {counted(subject.n_features, 'feature')}, a "
            "fuzzy clause cannot be made to miss often enough to be silent, so none can be pruned."
        )


def _silence(subject: Subject, state: State, dropped: Array) -> None:
    state["weights"][dropped] = subject.output != "coalesced"  # the lowest that each allows
    automata, bank = state["ta_state"], subject.config["bank"]
    if subject.bank == "fuzzy":
        # An empty fuzzy clause votes in full. LF features included both ways always miss LF times.
        both_ways = np.arange(automata.shape[1]) % subject.n_features < subject.full_output
        automata[dropped] = np.where(both_ways, bank["states_num"] - 1, 0)
    elif not _sends_messages(subject):
        last_excluded = -1 if subject.bank == "sparse" else bank["n_states"] - 1
        automata[dropped] = np.minimum(automata[dropped], last_excluded)
