"""Writes a pruned `ClauseModel` back into a copy of its machine, which can then go on learning."""

import numpy as np

from tmkit.base.errors import ConfigError
from tmkit.base.types import Flags, State
from tmkit.core import Machine, model_of, rebuilt
from tmkit.descriptions.readout import Readout, as_y_range

_INSTEAD = "Prune model.clause_model() instead."


def silenced(machine: Machine, dropped: Flags, readout: Readout) -> Machine:
    """Those clauses cast no vote, and the votes of the others are read by `readout`."""
    layers = model_of(machine).layers
    state, table = machine.state_dict(), layers.output.table()
    if not layers.layout.coupled:
        try:
            state |= layers.kind.silenced(state, dropped)
        except ConfigError as error:
            raise ConfigError(f"{error} {_INSTEAD}") from None
    elif table is None or table.keep_sign:
        raise ConfigError(
            f"The {layers.input.name} input's clauses must stay to send their messages, and in a "
            f"{layers.output.name} output they then vote too. {_INSTEAD}"
        )
    smaller = _with_readout(machine, readout, state)
    if table := model_of(smaller).layers.output.table():  # the least that each weight can be
        cells = dropped if table.shared else dropped.reshape(table.weights.shape)
        table.weights[..., cells] = np.sign(table.weights[..., cells]) * table.keep_sign
    left = smaller.clause_model()
    may_vote = left.form.empty_clauses_vote and left.form.full_output == 1
    if left.readout is None or (may_vote and left.weights_by_clause()[dropped].any()):
        raise ConfigError(f"The {layers.output.name} output cannot silence a clause. {_INSTEAD}")
    return smaller


def _with_readout(machine: Machine, readout: Readout, state: State) -> Machine:
    """Through those of the usual options that the output layer has."""

    def built(readout: Readout) -> Machine:
        # A regression's range now supplies the intercept, and the dropped clauses are left empty.
        wanted = {"T": readout.margin, "y_range": readout.y_range, "empty_clauses_vote": False}
        options = {key: wanted[key] for key in wanted.keys() & machine.config["output"].keys()}
        return rebuilt(machine, options, state)

    try:
        return built(readout)
    except ConfigError:  # a bank may refuse a T that its empty clauses would reach
        margin, lows = model_of(machine).layers.output.n_clauses + 1, readout.ranges[:, 0]
        y_range = as_y_range(np.column_stack([lows, lows + margin * readout.vote_values]))
        return built(Readout(readout.task, margin, y_range=y_range))
