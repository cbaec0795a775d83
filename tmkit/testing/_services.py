"""What layers get from the rest of tmkit if they describe themselves, and that it is right."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tmkit.base.errors import ConfigError
from tmkit.core import ClauseModel, Machine, build, has_label_maps, model_of
from tmkit.descriptions.problem import Problem
from tmkit.testing._compare import require, require_same


def refused_services(config: Mapping[str, Any], x: Any, y: Any) -> dict[str, str]:
    """The reason for each that is refused. One that gives a wrong result is an AssertionError."""
    machine = build(config, "reference")
    machine.fit(x, y, epochs=3, progress=False)
    reasons = {}
    for name, check in SERVICES.items():
        try:
            check(machine, x, y)
        except ConfigError as error:
            reasons[name] = str(error)
    return reasons


def _check_defaults(machine: Machine, x: Any, y: Any) -> None:
    layers = model_of(machine).layers
    config, shared = layers.config, getattr(layers.output, "shared", False)
    given: dict[str, dict[str, Any]] = {slot.name: {} for slot in config.slots}
    problem = Problem(config.task, layers.output.n_outputs, len(y), 1.0, 0.5, shared, given)
    suggested = config.bank.component.starting_options(config.bank.options, problem)
    if not suggested:
        raise ConfigError(f"The {layers.kind.name} bank has no `starting_options`.")
    require(suggested.keys() <= given.keys(), f"starting_options names {sorted(suggested)}.")
    started = config.to_dict()
    for slot, options in suggested.items():
        started[slot] |= {name: options[name] for name in options.keys() & started[slot].keys()}
    build(started, "reference")


def _check_rules(machine: Machine, x: Any, y: Any) -> None:
    from tmkit.analysis.rules import rules

    model, votes = machine.clause_model(), machine.votes(x)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.tmk"))
        loaded = ClauseModel.load(Path(folder, "model.tmk"), "reference")
    require_same("the votes of its saved ClauseModel", loaded.votes(x), votes)
    if model.readout:
        same = np.allclose(loaded.predict(x), machine.predict(x), 1e-9, 0)
        require(same, "its ClauseModel predicts otherwise, so `readout` is wrong.")
    outputs, summed = machine.clause_outputs(x), np.zeros_like(votes)
    for rule in rules(model):
        for label, count in rule.votes.items():
            output = 0 if label is None else model.labels.index(label)
            summed[:, output] += count * (outputs[:, rule.clauses[0]] if rule.clauses else 1)
    require_same("the sum of its rules' votes", summed, votes)


def _check_pruning(machine: Machine, x: Any, y: Any) -> None:
    from tmkit.analysis.prune import prune

    if has_label_maps(machine):  # whose targets may come in the input's size
        y = machine.predict(x)
    expected = prune(machine.clause_model(), 1, x, y).model.votes(x)
    found = prune(machine, 1, x, y).model.votes(x)
    require_same("the votes left by pruning, which rest on `silenced`,", found, expected)


def _check_export(machine: Machine, x: Any, y: Any) -> None:
    """An export reads the `ClauseModel` alone, whose votes are checked with the rules."""
    from tmkit.export import to_c

    require(bool(to_c(machine)), "its export to C is empty.")


SERVICES: dict[str, Callable[[Machine, Any, Any], None]] = {
    "defaults": _check_defaults,
    "rules": _check_rules,
    "pruning": _check_pruning,
    "export": _check_export,
}
