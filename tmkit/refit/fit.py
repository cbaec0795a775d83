"""The steps of a refit, from a machine's clauses and its training rows to a `ClauseModel`."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from tmkit.base.types import Array, Task
from tmkit.core import ClauseModel
from tmkit.descriptions.clauses import Clauses
from tmkit.descriptions.readout import Readout
from tmkit.refit.examples import Examples, lots, mean_of
from tmkit.refit.losses import Loss, loss_for
from tmkit.refit.planes import flattened
from tmkit.refit.points import as_clause_model, largest_steps, readout_for, scale_of, widened
from tmkit.refit.rule_set import RuleSet
from tmkit.refit.solver import Solver, Wishes, rules_of

# More rows than these allow are sampled.
_MOST_ROWS = 1 << 18
_PLANE_BITS = 1 << 31  # of all the candidates
_SCORES = 1 << 24  # of all the outputs


@dataclass(frozen=True)
class Refit:
    model: ClauseModel
    support: Array  # by clause: the share of the training rows on which it fires
    n_rows: int  # that it has learned from
    mean_weight: float = 1.0  # of those


def is_usual(readout: Readout | None) -> bool:
    return readout is not None and (readout.gives_probabilities or readout.task == "regression")


def can_refit(machine: ClauseModel) -> bool:
    """Its clauses must be ANDs over a row, and its votes be read in a usual way."""
    return is_usual(machine.readout) and machine.layout.is_row and machine.form.full_output == 1


def refit(
    machine: ClauseModel,
    examples: Examples,
    wishes: Wishes,
    earlier: Refit | None = None,
    n_rows: int = 0,
) -> Refit:
    """`examples` may be a sample of `n_rows`. An `earlier` refit stands for rows that are gone:
    these rows correct it, by their share of all."""
    task, n_rows = cast(Readout, machine.readout).task, n_rows or len(examples)
    n_candidates = len(machine.clauses) + machine.clauses.n_features * (not wishes.all_words)
    most = min(_MOST_ROWS, _PLANE_BITS // n_candidates, _SCORES // machine.n_outputs)
    weight = mean_of(examples.weights)
    examples = examples.thinned(most, machine.config["seed"])
    solver, loss = (
        Solver(machine, examples, wishes),
        loss_for(task, machine.n_outputs, examples),
    )
    if earlier:
        held = _take_on(earlier.model, solver, loss)
    else:
        held = RuleSet.none(loss.n_outputs)
        loss.start()
    first_bias, n_all = loss.bias.copy(), n_rows + (earlier.n_rows if earlier else 0)
    mean_weight = weight * (n_rows / n_all)
    past_weight = earlier.mean_weight * (earlier.n_rows / n_all) if earlier else 0.0
    share = mean_weight / (mean_weight + past_weight) if earlier else 1.0
    rules = RuleSet.joined([held, solver.solve(loss, held.rules).times(share)])
    loss.settle_bias(1)
    bias = first_bias + share * (loss.bias - first_bias)
    readout, nudges = _own_readout(task, rules, solver, loss, wishes), np.zeros(1)
    if earlier:
        # A few rows, which may all be alike, cannot say how fine the points must be.
        kept = widened(cast(Readout, earlier.model.readout), wishes.ranges)
        readout = kept if share < 0.5 or kept.margin > readout.margin else readout
    if share < 0.5:
        # Corrections of under half a point must add up over time, so chance does the rounding.
        places = np.arange(rules.weights.size + loss.n_outputs) + (n_all << 32) % (1 << 62)
        nudges = (lots(machine.config["seed"], places) - 0.5) * 0.999
    nudges = np.resize(nudges, (loss.n_outputs, len(rules.rules) + 1))
    model = _in_points(machine, rules, bias, solver, loss, readout, nudges)
    support = solver.support(listed := rules_of(model))
    if earlier:
        known = dict(zip(rules_of(earlier.model), earlier.support.tolist(), strict=True))
        past = [known.get(rule, now) for rule, now in zip(listed, support.tolist(), strict=True)]
        support = share * support + (1 - share) * np.array(past)
    return Refit(model, support.round(6), n_all, mean_weight + past_weight or weight)


def _take_on(model: ClauseModel, solver: Solver, loss: Loss) -> RuleSet:
    """Puts a refitted model's scores into the loss, and returns its rules."""
    zero, step = scale_of(cast(Readout, model.readout), loss.n_outputs)
    weights = model.weights[-loss.n_outputs :] * (step / loss.scales)[:, None]
    rules = RuleSet.joined([RuleSet(rules_of(model), weights)])
    bias = (zero + model.bias[-loss.n_outputs :] * step) / loss.scales
    for output, scores in enumerate(solver.scores(rules)):
        loss.move_bias(output, bias[output])
        loss.add(output, scores)
    return rules


def _own_readout(task: Task, rules: RuleSet, solver: Solver, loss: Loss, wishes: Wishes) -> Readout:
    # The bias takes up the error of a rule that mostly fires, so it counts where it does not.
    used, common = (rules.weights != 0) * 1.0, solver.support(rules.rules) > 0.5
    rules_per_row = solver.scores(RuleSet(rules.rules, used * np.where(common, -1, 1)))
    rules_per_row += used[:, common].sum(axis=1, keepdims=True)
    return readout_for(task, largest_steps(loss, rules_per_row), wishes.ranges)


def _in_points(
    machine: ClauseModel,
    rules: RuleSet,
    bias: Array,
    solver: Solver,
    loss: Loss,
    readout: Readout,
    nudges: Array,
) -> ClauseModel:
    """`nudges` are added before rounding: by output, one for each rule and one for the bias."""
    zero, step = scale_of(readout, loss.n_outputs)
    rounded = rules.rounded(step / loss.scales, nudges[:, :-1])
    # The bias makes up for the mean of the rounding errors.
    for output, errors in enumerate(solver.scores(RuleSet.joined([rules, rounded.times(-1)]))):
        curves = loss.slopes(output)[1]
        bias[output] += (errors * curves).sum() / max(curves.sum(), 1e-100)
    listed, points = rounded.rules, np.rint(rounded.weights * (loss.scales / step)[:, None])
    if readout.task == "regression":  # a clause counts in the unit of one target
        targets, numbers = points.nonzero()
        listed = [listed[number] for number in numbers.tolist()]
        points = points[:, numbers] * (np.arange(len(points))[:, None] == targets)
    bias = np.rint((bias * loss.scales - zero) / step + nudges[:, -1])
    if len(points) < machine.n_outputs:  # of two classes, only the second gets points
        points, bias = np.vstack([0 * points, points]), np.append(0, bias)
    if not listed:  # a bank needs a clause
        listed, points = [()], np.zeros((len(points), 1))
    clauses = Clauses(*flattened(listed), machine.clauses.n_features)
    return as_clause_model(machine, clauses, points, bias, readout)
