"""The steps of a refit, from a machine's clauses and its training rows to a `ClauseModel`."""

from collections.abc import Callable
from typing import cast

import numpy as np

from tmkit.base.types import Array, Task
from tmkit.core import ClauseModel
from tmkit.descriptions.clauses import Clauses
from tmkit.descriptions.layout import Layout
from tmkit.descriptions.readout import Readout
from tmkit.fitted.rules import as_clause_model
from tmkit.refit.examples import Examples
from tmkit.refit.graphs import PatternTable
from tmkit.refit.losses import Loss, loss_for
from tmkit.refit.patches import Passes, refit_patches
from tmkit.refit.planes import flattened
from tmkit.refit.points import largest_steps, readout_for, scale_of, widened
from tmkit.refit.results import Refit, nudges_for, standing
from tmkit.refit.rule_set import RuleSet
from tmkit.refit.solver import Solver, Wishes, rules_of

# More rows than these allow are sampled.
_MOST_ROWS = 1 << 18
_PLANE_BITS = 1 << 31  # of all the candidates
_SCORES = 1 << 24  # of all the outputs


def is_usual(readout: Readout | None) -> bool:
    return readout is not None and (readout.gives_probabilities or readout.task == "regression")


def can_refit(machine: ClauseModel) -> bool:
    """Its clauses must be ANDs, and its votes be read in a usual way."""
    task = machine.readout.task if machine.readout and is_usual(machine.readout) else None
    return bool(task and suits_refit(machine.layout, task) and machine.form.full_output == 1)


def suits_refit(layout: Layout, task: Task) -> bool:
    """A row is its one site, or a graph, or for classes a window slides over it."""
    if layout.nodes:
        return layout.nodes.holds_any_patterns
    slides = layout.window is not None and not layout.per_patch
    return layout.is_row or (slides and task == "multi_class")


def refit(
    machine: ClauseModel,
    examples: Examples,
    wishes: Wishes,
    earlier: Refit | None = None,
    n_rows: int = 0,
    passes: Passes | None = None,
    solver_for: Callable[[ClauseModel, Examples, Wishes], Solver] = Solver,
) -> Refit:
    """`examples` may be a sample of `n_rows`. An `earlier` refit stands for rows that are gone:
    these rows correct it, by their share of all."""
    task, n_rows = cast(Readout, machine.readout).task, n_rows or len(examples)
    if machine.layout.nodes:
        flat = PatternTable(machine, examples, wishes, earlier)
        found = refit(flat.machine, flat.examples, wishes, flat.earlier, n_rows, None, flat.solver)
        return flat.as_graphs(found)
    if not machine.layout.is_row:
        passes = passes or Passes()
        return refit_patches(machine, examples, wishes.max_rules, earlier, n_rows, passes)
    n_candidates = len(machine.clauses) + machine.clauses.n_features * (not wishes.all_words)
    most = min(_MOST_ROWS, _PLANE_BITS // n_candidates, _SCORES // machine.n_outputs)
    share, n_all, mean_weight = standing(examples, n_rows, earlier)
    examples = examples.thinned(most, machine.config["seed"])
    solver, loss = (
        solver_for(machine, examples, wishes),
        loss_for(task, machine.n_outputs, examples),
    )
    if earlier:
        held = _take_on(earlier.model, solver, loss)
    else:
        held = RuleSet.none(loss.n_outputs)
        loss.start()
    first_bias = loss.bias.copy()
    rules = RuleSet.joined([held, solver.solve(loss, held.rules).times(share)])
    loss.settle_bias(1)
    bias = first_bias + share * (loss.bias - first_bias)
    readout = _own_readout(task, rules, solver, loss, wishes)
    if earlier:
        # A few rows, which may all be alike, cannot say how fine the points must be.
        kept = widened(cast(Readout, earlier.model.readout), wishes.ranges)
        readout = kept if share < 0.5 or kept.margin > readout.margin else readout
    nudges = nudges_for(machine, (loss.n_outputs, len(rules.rules) + 1), share, n_all)
    model = _in_points(machine, rules, bias, solver, loss, readout, nudges)
    support = solver.support(listed := rules_of(model))
    if earlier:
        known = dict(zip(rules_of(earlier.model), earlier.support.tolist(), strict=True))
        past = [known.get(rule, now) for rule, now in zip(listed, support.tolist(), strict=True)]
        support = share * support + (1 - share) * np.array(past)
    return Refit(model, support.round(6), n_all, mean_weight)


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
