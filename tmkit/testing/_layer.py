"""`check_layer`: the layers of a config keep their contracts and give one model everywhere."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tmkit.abi.plugin_results import masked
from tmkit.abi.records import Dropout, Masks, Span
from tmkit.base.errors import ConfigError, DataError
from tmkit.base.options import suggestion
from tmkit.core import (
    Machine,
    Reader,
    build,
    get_registry,
    merge_requests,
    model_of,
    parse_config,
    start_backend,
    why_unavailable,
)
from tmkit.data.names import Names
from tmkit.testing._compare import (
    named,
    record,
    require,
    require_same,
    require_same_run,
    seen_state,
)
from tmkit.testing._machine_cases import MODES, MachineCase
from tmkit.testing._machine_run import case_data, check_machine
from tmkit.testing._services import SERVICES, refused_services


def check_layer(
    config: Mapping[str, Any],
    x: Any = None,
    y: Any = None,
    *,
    backends: Iterable[str | Mapping[str, Any]] | None = None,
    quick: bool = False,
) -> None:
    """Check the layers that a config names, in both feedback modes. It does not check accuracy.

    A seed must repeat; every backend must give one model, also when saved and resumed; votes must
    be a sum over clauses; states must be copied and checked; events must be unique; masks must not
    depend on the span; an epoch must change the state; and the rules and pruning that the layers
    get must be right.

    Parameters
    ----------
    config
        As for `tmkit.build`, which may raise `tmkit.ConfigError`.
    x, y
        A few dozen examples. Without them data is made up, which works for built-in inputs and
        tasks, and for a ``GatherInput`` with an ``input_shape``.
    backends
        Names or slots. By default, all that can run here.
    quick
        Make fewer rows, and keep the saving and moving to ``reference``.
    """
    if (x is None) != (y is None):
        raise ConfigError("Pass both x and y, or neither.")
    parsed = parse_config(config)
    if backends is None:
        installed = get_registry().components("backend")
        backends = [name for name in installed if why_unavailable(installed[name]) is None]
    backends = [backends] if isinstance(backends, str | Mapping) else backends
    others = [merge_requests(backend, None) for backend in backends if backend != "reference"]
    labels = [start_backend(request, "batch").slot.component.name for request in others]

    for mode in MODES:
        try:
            in_mode = parsed.with_options({"mode": mode})
        except ConfigError:
            continue  # a layer may refuse the other mode; its own has been accepted above
        name = ", ".join(["/".join(slot.component.name for slot in in_mode.slots), mode])
        make = None if x is None else lambda *_: (x, y)
        case = MachineCase(name, in_mode.to_dict(), make, rows=7 if quick else 40, every_way=True)
        data = case_data(case, case.rows, 0)
        with named(f"Case {name!r} on reference"):
            _check_contracts(case.config, *data)
        check_machine(case, "reference", "reference, run again with the same seed")
        for request, label in zip(others, labels, strict=True):
            check_machine(replace(case, every_way=not quick), request, label)
        if mode == parsed.feedback.options.mode:
            with named(f"Case {name!r} on reference"):
                refused_services(case.config, *data)  # those that it gets must be right


def check_services(
    config: Mapping[str, Any], x: Any = None, y: Any = None, *, without: Iterable[str] = ()
) -> None:
    """Check that the layers get an estimator's defaults, rules, pruning and export.

    The ``AssertionError`` says what to add to them for each that is missing.

    Parameters
    ----------
    config, x, y
        As for `check_layer`.
    without
        Those that they may lack, of ``"defaults"``, ``"rules"``, ``"pruning"`` and ``"export"``.
    """
    if (x is None) != (y is None):
        raise ConfigError("Pass both x and y, or neither.")
    without = {without} if isinstance(without, str) else set(without)
    for name in without - SERVICES.keys():
        raise ConfigError(f"There is no service {name!r}. {suggestion(name, SERVICES)}")
    case = MachineCase("services", parse_config(config).to_dict())
    refused = refused_services(config, *(case_data(case, case.rows, 0) if x is None else (x, y)))
    lacking = [f"No {name}: {reason}" for name, reason in refused.items() if name not in without]
    require(not lacking, "\n".join(lacking))


def _check_contracts(config: Mapping[str, Any], x: Any, y: Any) -> None:
    """What no comparison of backends can show, since all of them would be wrong alike."""
    given = {"x": x, "y": y}
    arrays = {name: data.copy() for name, data in given.items() if isinstance(data, np.ndarray)}
    machine = build(config, "reference")
    machine.fit(x, y, validation=(x, y), progress=False)
    untrained = build(machine.config, "reference")
    require(untrained.config == machine.config, "machine.config builds another config.")
    start, state = untrained.state_dict(), machine.state_dict()
    require(
        any(not np.array_equal(start[name], state[name]) for name in state.keys() - {"progress"}),
        "an epoch changed nothing in the state, so the data or the policy teaches nothing.",
    )
    _check_state(machine, untrained)
    _check_prediction(machine, x)
    _check_masks(machine, x, y)
    machine.update(x, y)
    for name, before in arrays.items():
        require_same(f"the caller's {name} after training", given[name], before)


def _check_masks(machine: Machine, x: Any, y: Any) -> None:
    """Spans are cut by the clock, so a mask that depends on the cut changes the model by chance."""
    model = model_of(machine)
    layers, targets = (
        model.layers,
        Reader(model.layers, model.backend, Names(), False).read(x, y).targets,
    )

    def masks_from(first: int) -> Masks:
        rows, size = np.arange(first, len(targets)), len(targets)
        span = Span(0, 100 + first, rows, targets[first:], None, size, 1, Dropout(0, False, 0, 0))
        return masked(span, layers.policy, layers.output, layers.input.n_features, None).masks

    whole, rest = masks_from(0).of(slice(1, None)), masks_from(1)
    for name in ("taught", "hidden", "frozen") if len(targets) > 1 else ():
        same = np.array_equal(getattr(whole, name), getattr(rest, name))
        require(same, f"Masks.{name} depends on where a span starts. Key it by `span.counters`.")


def _check_state(machine: Machine, other: Machine) -> None:
    state = copy.deepcopy(machine.state_dict())
    handed_out = machine.state_dict()
    other.load_state_dict(handed_out)
    for array in handed_out.values():
        array[...] = array == 0
    for whose, holder in (("state_dict gave", machine), ("load_state_dict took", other)):
        when = f"after a write to the arrays that {whose}"
        require_same_run(seen_state(when, holder.state_dict()), seen_state(when, state))
    for name in model_of(machine).layers.output.state():
        try:
            other.load_state_dict(state | {name: state[name][..., None].repeat(2, axis=-1)})
        except DataError:
            continue
        raise AssertionError(f"load_state took {name} in a wrong shape without a DataError.")


def _check_prediction(machine: Machine, x: Any) -> None:
    before = record(seen_state("", machine.state_dict()))
    model = model_of(machine)
    examples = model.layers.prepare(x, model.backend)
    rows = np.arange(len(examples))
    outputs, *pieces = (
        examples.match(model.bank, part, True, None).outputs
        for part in (rows, *np.array_split(rows, min(3, len(rows))))
    )
    require_same("clause outputs, taken a few examples at a time,", np.vstack(pieces), outputs)

    votes_of = model.layers.output.votes
    votes, shard = votes_of(outputs), np.arange(outputs.shape[1]) % 2 == 0
    require(votes.dtype == np.int64, f"votes have dtype {votes.dtype}, not int64.")
    in_shards = votes_of(outputs * shard) + votes_of(outputs * ~shard)
    require_same("the sum of votes over two halves of the clauses", in_shards, votes)
    require_same(
        "votes, taken a few examples at a time,", np.vstack([*map(votes_of, pieces)]), votes
    )

    machine.predict(x)
    machine.rules()
    machine.clause_info(0)["verdict"]
    require_same_run(seen_state("after predicting", machine.state_dict()), before)
