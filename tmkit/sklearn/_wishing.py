"""Whether an estimator will be refitted, and what its parameters then ask of the refit."""

from typing import Any

from tmkit import ConfigError
from tmkit.base.types import Task
from tmkit.refit import Wishes
from tmkit.sklearn import _counting, _refitting
from tmkit.sklearn._state import EstimatorState


def plan_refit(
    estimator: EstimatorState, bits: Any, task: Task, n_outputs: int, is_row: bool
) -> None:
    if not is_row and estimator.monotonic_cst is not None:
        raise ConfigError("monotonic_cst needs the columns of a table, and a flat input.")
    all_words = is_row and _counting.is_bag_of_words(estimator.encoder_, bits)
    estimator._wishes = wishes_for(estimator, all_words)
    if estimator._wishes.directions:
        estimator._check_monotonic(task, n_outputs)


def do_without_refit(estimator: EstimatorState) -> None:
    estimator._wishes = None
    for name in "max_rules", "monotonic_cst":
        if getattr(estimator, name) is not None:
            raise ConfigError(f"{name} {_refitting.NEEDS}")


def wishes_for(estimator: EstimatorState, all_words: bool) -> Wishes:
    """Those that its parameters now give, as they will after a load."""
    _refitting.check_parameters(estimator.refit, estimator.max_rules)
    max_rules = None if estimator.max_rules is None else int(estimator.max_rules)
    if estimator.monotonic_cst is None:
        return Wishes(max_rules, all_words=all_words)
    numbers = [str(number) for number in range(getattr(estimator, "n_features_in_", 0))]
    columns = getattr(
        estimator.encoder_, "columns_", getattr(estimator, "feature_names_in_", numbers)
    )
    directions = _refitting.directions_of(
        estimator.monotonic_cst, list(columns), estimator.encoder_
    )
    if estimator.encoder_ is None:  # its bits go by their numbers
        directions = {
            n: directions[c] for n, c in zip(numbers, columns, strict=True) if c in directions
        }
    return Wishes(max_rules, directions, all_words=all_words and not directions)
