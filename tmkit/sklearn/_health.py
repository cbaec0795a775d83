"""Looks at a trained machine for the signs of badly chosen settings."""

from typing import Any

import numpy as np

from tmkit import Machine
from tmkit.base.types import Task
from tmkit.core import has_label_maps, model_of, task_of
from tmkit.descriptions.clauses import ClauseForm
from tmkit.descriptions.readout import Range

_SATURATED = 4.0  # votes hover near T in a healthy machine
_OUT_OF_REACH = 0.9
_DEAD = 0.75
_WELL_FILLED = 0.5  # of y_range, by the targets
_WARMED_UP = 1000  # examples; before that, unformed clauses say nothing about the settings
_CELLS = 1 << 23


class TuningWarning(UserWarning):
    """The fitted machine shows that a setting does not suit the data. It says what to change.

    ``fit`` looks for the signs below if there is no refit, or if you chose settings of the machine.

    - Saturated votes: their median is over four times ``T``, or a regressor's ``T`` is under 10.
    - Dead clauses: over three quarters are empty, or match none of 1,000 training rows.
    - A regressor's clauses cannot reach ``T``, or its targets fill under half of ``y_range``.
    """


def advice(machine: Machine, sample: Any, n_seen: int) -> list[str]:
    """What is wrong, and what to change. `sample` is some of the training rows, as bits."""
    config = machine.config
    if "T" not in config["output"]:
        return []
    found = [_about_votes(config, task_of(machine), machine.votes(sample), _full_output(machine))]
    if n_seen >= _WARMED_UP:
        found.append(_about_clauses(machine, sample))
    return [message for message in found if message]


def about_range(y_range: Range, of_targets: Range, where: str) -> list[str]:
    """An error teaches by the square of its share of the range, so a wide one starves learning."""
    (low, high), (lowest, highest) = y_range, of_targets
    share = (highest - lowest) / (high - low)
    if not 0 < share < _WELL_FILLED:
        return []
    return [
        f"y_range is too wide: the targets{where} run from {lowest:g} to {highest:g}, and fill "
        f"under half of {low:g} to {high:g}, so the machine learns little from its errors. Narrow "
        "y_range, or leave it unset."
    ]


def _full_output(machine: Machine) -> int:
    return (model_of(machine).layers.kind.clause_form() or ClauseForm()).full_output


def _about_votes(config: dict[str, Any], task: Task, votes: Any, full_output: int) -> str | None:
    output, n_clauses = config["output"], config["bank"]["n_clauses"]
    margin = output["T"]
    if task == "regression":
        top = (output.get("max_weight") or np.inf) if output.get("weighted", True) else 1
        reach = n_clauses * top * full_output
        if reach < _OUT_OF_REACH * margin:
            return (
                f"The clauses can cast {reach:g} votes and T is {margin:g}, so only the lowest "
                f"{reach / margin:.0%} of the targets' range can be predicted. Lower T to about "
                f"{reach / 2:g}, or raise n_clauses."
            )
        if margin < 10:
            return (
                f"Votes are saturated: T={margin:g} allows only {int(margin) + 1} different "
                f"predictions. Raise T to about {max(n_clauses, 10)} or more, or leave it unset."
            )
        return None
    # Learning saw only the clauses that dropout left.
    sizes = np.abs(votes) * (1 - config["feedback"].get("drop_clause_p", 0))
    typical = float(np.median(sizes))
    if typical > _SATURATED * margin:
        return (
            f"Votes are saturated: {(sizes >= margin).mean():.0%} of them are past T={margin:g}, "
            "where examples stop teaching, so most clauses barely learn. Raise T to "
            f"{10 * typical:.2g} or more, leave it unset, or use fewer clauses."
        )
    return None


def _about_clauses(machine: Machine, sample: Any) -> str | None:
    empty = model_of(machine).clauses().sizes == 0
    if empty.mean() > _DEAD:
        return (
            f"Dead clauses: {empty.sum()} of {len(empty)} are empty. Raise T or s so that "
            "clauses keep their literals, train for more epochs, or use fewer clauses."
        )
    if has_label_maps(machine) or len(empty) * 1000 > _CELLS:
        return None
    dead = ~machine.clause_outputs(sample).any(axis=0) | empty
    if dead.mean() > _DEAD:
        return (
            f"Dead clauses: {dead.sum()} of {len(dead)} are empty or match none of the training "
            "rows that were checked. Lower s or set max_included_literals for shorter clauses, or "
            "use fewer."
        )
    return None
