"""Brings an estimator's predictions up to date with what its machine has learned."""

import copy
from dataclasses import replace
from typing import Any

from tmkit.base.types import Array
from tmkit.core import model_of
from tmkit.predicting._base import clauses_to_refit
from tmkit.refit import Examples, Passes, Refit, held_out, refit
from tmkit.sklearn import _files, _starting, _wishing
from tmkit.sklearn._state import EstimatorState


def settle(estimator: EstimatorState, data: _starting.Start) -> None:
    """Brings the predictions up to date with the machine, on these rows."""
    bits, targets, weights, _, changed = data
    estimator._correct(bits, targets, weights)
    if estimator._wishes:
        as_lists, unseen = estimator._wishes.all_words, unseen_rows(estimator, targets, weights)
        passes = Passes(changed, len(estimator.history_) if changed else 1, estimator.progress)
        refit_on(estimator, Examples.of(bits, targets, weights, as_lists, unseen), passes=passes)
    _files.describe(estimator)


def unseen_rows(estimator: EstimatorState, targets: Array, weights: Array | None) -> Array | None:
    """The rows that `fit` keeps from the machine, for the refit to judge its clauses on."""
    if estimator._wishes is None or estimator._wishes.all_words:
        return None
    return held_out(targets, weights, estimator.machine_.config["seed"])


def refit_on(
    estimator: EstimatorState,
    examples: Examples,
    earlier: Refit | None = None,
    n_rows: int = 0,
    passes: Passes | None = None,
) -> None:
    if estimator._wishes is None:
        return
    if (clauses := clauses_to_refit(estimator.machine_)) is None:
        return _wishing.do_without_refit(estimator)
    examples, ranges = estimator._ranges(examples, earlier)
    wishes = replace(estimator._wishes, ranges=ranges)
    estimator._refit = refit(
        estimator._in_own_terms(clauses), examples, wishes, earlier, n_rows, passes
    )


def validation_scores(estimator: EstimatorState, bits: Any, targets: Array) -> dict[str, float]:
    """Those that the machine's output layer would give, were these its predictions."""
    predictor = estimator._refit.model if estimator._refit else estimator._corrected()
    votes, output = predictor.votes(bits), copy.copy(model_of(estimator.machine_).layers.output)
    predicted = predictor.predict(bits)
    output.predict = lambda votes: predicted  # type: ignore[method-assign]
    return {f"val_{name}": value for name, value in output.score(votes, targets).items()}
