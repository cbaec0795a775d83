"""From a machine, an estimator or a model file to its description, or to a refusal."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tmkit import ConfigError
from tmkit.core import ClauseModel, Machine, component_of, unfolds
from tmkit.data.names import NumberedNames
from tmkit.descriptions.readout import NO_READOUT
from tmkit.export._clauses import read_clauses
from tmkit.export._description import (
    Bits,
    Description,
    Input,
    ManyLabels,
    OneClass,
    Outcome,
    Probabilities,
    Quantities,
    Quantity,
    Table,
)
from tmkit.export._encoders import keep_bits, ladders, read_encoder
from tmkit.export._sites import compressed, overhangs, used_bits, used_columns
from tmkit.fitted import clause_model_of
from tmkit.opening import open_model


def describe(model: Any, dtype: Any, with_encoder: bool) -> Description:
    model = open_model(model) if isinstance(model, str | os.PathLike) else model
    if isinstance(model, Machine):  # said before it is trained, where the class shows it
        layer = component_of("input", model.config["input"]["type"])
        if layer.site == "node" or unfolds(layer):
            raise _no_code_for(layer.name)
    found = clause_model_of(
        model,
        "a Machine, a ClauseModel, a fitted tmkit estimator or the path of a model file",
        "only the last step can be exported, and it then takes what the other steps put out",
    )
    shape, window = found.layout.shape, found.layout.window
    if shape is None or found.layout.per_patch:
        raise _no_code_for(found.config["input"]["type"])
    outcome, encoder = _outcome(found), getattr(model, "encoder_", None) if with_encoder else None
    if encoder is None and dtype is not None:
        raise ConfigError("dtype is the type of raw numbers, and this export takes bits.")
    source: Input = Bits(shape, _bit_names(found, n_bits := math.prod(shape)))
    if encoder is not None:
        source = read_encoder(encoder, dtype, n_bits)
    probabilities = _probabilities(found, is_estimator=hasattr(model, "machine_"))
    table = None if window else found.layout.table
    if window and overhangs(window):
        table = window.site_table
    if table is not None:
        table, clauses = used_columns(table, read_clauses(found))
        if isinstance(source, Table):
            table, used = used_bits(table)
            source = keep_bits(source, used)
        return Description(source, compressed(table), clauses, outcome, probabilities)
    if window or not isinstance(source, Table):
        return Description(source, window, read_clauses(found, window), outcome, probabilities)

    # A table's bits are worked out before any clause is tried, so leave out those that none reads.
    clauses = read_clauses(found, ladders=ladders(source))
    used, features = np.unique(clauses.literals >> 1, return_inverse=True)
    clauses = replace(clauses, literals=2 * features + (clauses.literals & 1))
    return Description(keep_bits(source, used), None, clauses, outcome, probabilities)


def _bit_names(model: ClauseModel, n_bits: int) -> Sequence[str]:
    """The columns that it was trained on, if it was, since features can be renamed."""
    columns = model.names.columns.get("x")
    known = (names for names in (columns, model.names.features) if names and len(names) == n_bits)
    return next(known, NumberedNames(n_bits))


def _probabilities(model: ClauseModel, is_estimator: bool) -> Probabilities | None:
    """Those of its own `predict_proba`."""
    readout = model.readout
    if readout is None or readout.task == "regression" or not readout.gives_probabilities:
        return None
    linear = not (is_estimator or readout.log_odds)
    return Probabilities(float(readout.margin), readout.clamp or linear, linear)


def _no_code_for(input_name: str) -> ConfigError:
    return ConfigError(
        f"A machine with the {input_name} input cannot be exported: the export has code only for "
        "inputs that read a row's own bits and predict once for it, as flat, conv and a "
        "GatherInput do."
    )


def _outcome(model: ClauseModel) -> Outcome:
    if (readout := model.readout) is None:
        name = model.config["output"]["type"]
        raise ConfigError(f"A machine with the {name} output cannot be exported. {NO_READOUT}")
    if readout.task == "regression":
        (lows, highs), margin = readout.ranges.T, float(readout.margin)
        if len(lows) > 1:
            labels = [str(label) for label in model.labels]
            return Quantities(labels, lows, highs, margin, readout.clamp)
        return Quantity(lows.item(), highs.item(), margin, readout.clamp)
    if readout.task == "multi_label":
        return ManyLabels([str(label) for label in model.labels])
    return OneClass(_checked(model.labels), _vote_limits(readout.margin) if readout.clamp else None)


def _checked(labels: list[Any]) -> list[Any]:
    for label in labels:
        if isinstance(label, int) and not -(1 << 63) <= label < 1 << 63:
            raise ConfigError(f"The label {label} does not fit 64 bits. Train on it as a string.")
    return labels


def _vote_limits(margin: float) -> tuple[int, int]:
    """Whole numbers that tie the same votes as clipping to the margin does."""
    below, above = math.floor(margin), math.ceil(margin)
    # The machine compares 1 + votes / T, which rounds up to 2 if T is a hair above the votes.
    return -above, below if 1 + below / margin == 2 else above
