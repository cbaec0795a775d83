"""A refit's rules and points: as a `ClauseModel`, and as a model file holds them."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from tmkit.base.errors import ModelFileError
from tmkit.base.limits import MAX_WEIGHT
from tmkit.base.types import Array
from tmkit.core import ClauseModel
from tmkit.data.arrays import starts_of
from tmkit.descriptions.clauses import ClauseForm, Clauses
from tmkit.descriptions.readout import Readout

_DENSE_CELLS = 1 << 24  # clauses by literals; past that, lists of literals match faster

_Whole = Annotated[int, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]


class SavedRules(BaseModel):
    """The rest of their `ClauseModel` follows from the machine's."""

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    sizes: list[Annotated[int, Field(ge=0, le=MAX_WEIGHT)]]
    literals: list[_Whole]
    weights: list[list[_Whole]]
    bias: list[_Whole]
    readout: Readout

    def clause_model(self, machine: ClauseModel) -> ClauseModel:
        starts, literals = starts_of(np.array(self.sizes, np.int64)), np.array(self.literals, "i8")
        nodes = machine.layout.nodes  # whose inboxes follow the number of clauses
        width = nodes.n_features(len(self.sizes)) if nodes else machine.clauses.n_features
        clauses = Clauses(starts, literals, width).checked()
        if self.readout.task != getattr(machine.readout, "task", None):
            raise ModelFileError("Its estimator is damaged at refit.")
        return as_clause_model(
            machine, clauses, np.array(self.weights), np.array(self.bias), self.readout
        )


def as_clause_model(
    machine: ClauseModel, clauses: Clauses, points: Array, bias: Array, readout: Readout
) -> ClauseModel:
    """With the machine's input, labels and names. `points` is (outputs, clauses)."""
    config = machine.config
    as_lists = machine.layout.is_row and 2 * len(clauses) * clauses.n_features > _DENSE_CELLS
    if as_lists:
        bank = {
            "type": "sparse",
            "n_clauses": len(clauses),
            "s": 2.0,  # it never learns, so it needs none of the defaults for text
            "active_literals": 100,
            "max_clause_size": max(1, int(clauses.sizes.max())),
            "negated_literals": bool((clauses.literals >= clauses.n_features).any()),
        }
        config = config | {"bank": bank}
    if nodes := machine.layout.nodes:
        every_bit = {"n_features": nodes.n_own + nodes.n_unread, "n_unread": 0}
        config = config | {"input": config["input"] | every_bit}
    return replace(
        machine,
        clauses=clauses,
        weights=points.clip(-MAX_WEIGHT, MAX_WEIGHT).astype(np.int32),
        shared=True,
        bias=bias.clip(-MAX_WEIGHT, MAX_WEIGHT).astype(np.int64),
        form=ClauseForm(),
        readout=readout,
        config=config,
        matched_by_bank=as_lists,
        input_state={} if nodes else machine.input_state,  # codes are by clause
    )
