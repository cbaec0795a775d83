"""`partial_fit`: learning from one chunk after another."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from tmkit import DataError, Machine
from tmkit.base.types import Array
from tmkit.core import backend_request, is_fitted, model_of, task_of
from tmkit.encoders._streams import is_waiting
from tmkit.refit import Examples
from tmkit.sklearn import (
    _counting,
    _files,
    _images,
    _inputs,
    _refitting,
    _settling,
    _starting,
    _targets,
)
from tmkit.sklearn._state import EstimatorState
from tmkit.sources.changing import changing

# So many rows in a row, of a class that the model gives so small a chance, show a sorted stream.
_NO_ACCIDENT, _UNKNOWN = 5, 0.05


def partial_fit(
    estimator: EstimatorState, X: Any, y: Any, sample_weight: Any, classes: Any
) -> None:
    if estimator.__sklearn_is_fitted__():
        learner, X, config = estimator, _inputs.as_rows(X), estimator.machine_.config
        n_rows = _inputs.count_rows(X)
        targets = estimator._later_targets(y, n_rows)
        weights = estimator._weigh(targets, _targets.sample_weights(sample_weight, n_rows), config)
        _refuse_sorted_classes(estimator, X, targets, weights)
        bits = _follow_stream(estimator, X, targets)
        backend = backend_request(estimator.machine_)
        changed = _images.changed_rows(
            estimator._augmentation, estimator.encoder_, X, config, backend
        )
        estimator._bit_counts = _counting.counted_bits(
            estimator.encoder_, bits, estimator._bit_counts
        )
    else:
        learner = estimator._blank()
        bits, targets, weights, _, changed = _starting.start(
            learner, X, y, sample_weight, classes, stream=True
        )
        _files.describe(learner)
    chosen = _draw_rows(learner, _targets.for_the_machine(weights), len(targets))
    try:
        if chosen is None or chosen.any():
            learner._learn(changing(bits, changed), targets, sample_weight=chosen)
    finally:
        if is_fitted(learner.machine_):
            learner._finish()
            estimator._become(learner)
    estimator._become(learner)
    if is_fitted(estimator.machine_) and (weights is None or weights.any()):
        _keep_up(estimator, bits, targets, weights)


def _keep_up(estimator: EstimatorState, bits: Any, targets: Array, weights: Array | None) -> None:
    """`settle` for a stream, on a sample of its rows."""
    if not estimator._predicts_otherwise():
        return
    if not (estimator._wishes or model_of(estimator.machine_).layers.layout.is_row):
        estimator._correct(bits, targets, weights)  # on the chunk, which may hold graphs
        return estimator._finish()
    seed = estimator.machine_.config["seed"]
    estimator._stream = estimator._stream or _refitting.Stream(
        estimator._refit, estimator._is_corrected(), seed
    )
    stream, as_lists = estimator._stream, bool(estimator._wishes and estimator._wishes.all_words)
    if stream.is_due_after(Examples.of(bits, targets, weights, as_lists)):
        kept = stream.sample.examples()
        if stream.may_correct:
            rows = _refitting.as_input(kept.bits, estimator.machine_)
            estimator._correct(rows, kept.targets, kept.weights)
        _settling.refit_on(estimator, kept, stream.earlier, stream.sample.n_seen)
        estimator._finish()
        _files.describe(estimator)


def _follow_stream(estimator: EstimatorState, X: Any, targets: Array) -> Any:
    """The bits of a later chunk, which may give a meaning to bits that were kept spare."""
    encoder = _inputs.following(estimator.encoder_, estimator.encoder, X, targets, is_first=False)
    if encoder is estimator.encoder_:
        return estimator.encode(X)
    if estimator._wishes:
        _refitting.require_order(estimator._wishes.directions, encoder)
    bits = encoder.pack(X)
    if estimator._stream:
        estimator._stream.sample.rewrite(partial(_recode, estimator.encoder_, encoder))
    if taken := _taken_bits(estimator.encoder_, encoder):
        if not estimator._wishes:  # refitted rules test only a column's last missing bit
            _free_bits(estimator.machine_, taken, encoder._count_bits())
        if estimator._bit_counts is not None:  # so far they have counted missing values
            estimator._bit_counts = estimator._bit_counts.copy()
            estimator._bit_counts[np.concatenate([bits for bits, _ in taken])] = 0
    estimator.encoder_ = encoder
    if estimator._refit:
        estimator._refit = replace(
            estimator._refit, model=estimator._in_own_terms(estimator._refit.model)
        )
    _starting.name_features(estimator, bits)
    _files.describe(estimator)
    return bits


def _taken_bits(before: Any, after: Any) -> list[tuple[Array, int]]:
    """By column: the spare bits that have got a meaning, and the missing bit that stays."""
    state = before._fitted()
    columns = zip(state.coders, after._fitted().coders, np.cumsum(state.widths), strict=True)
    return [
        (np.arange(end - old.missing_bits, end - new.missing_bits), int(end) - 1)
        for old, new, end in columns
        if new.missing_bits < old.missing_bits
    ]


def _free_bits(machine: Machine, taken: list[tuple[Array, int]], n_bits: int) -> None:
    """A clause that tested a spare bit meant "is missing", so it now tests the bit that stays."""
    layers, state = model_of(machine).layers, machine.state_dict()
    automata = state.get("ta_state")
    if automata is None or not layers.layout.is_row or automata.shape[1:] != (2 * n_bits,):
        return
    fresh, included = layers.kind.initial_state(machine.config["seed"]), machine.included_mask()
    excluded = fresh["ta_state"][~layers.kind.included_mask(fresh)].max(initial=0)
    for (bits, stays), offset in product(taken, (0, n_bits)):
        states, tested = automata[:, bits + offset], included[:, bits + offset]
        strongest = np.where(tested, states, 0).max(axis=1)
        automata[:, stays + offset] = np.maximum(automata[:, stays + offset], strongest)
        automata[:, bits + offset] = np.where(tested, excluded, states)
    machine.load_state_dict(state)


def _recode(before: Any, after: Any, rows: Array) -> None:
    """Gives `rows` the new bits of the columns that have taken up spare ones."""
    state, end = before._fitted(), 0
    for old, new, width in zip(state.coders, after._fitted().coders, state.widths, strict=True):
        end += width
        if old != new and old.missing_bits:
            absent, present = new.fill_one(None, width, {}), rows[:, end - width : end]
            if is_waiting(old):  # it held one value, or none
                present = absent
                with suppress(DataError):  # a word, in what has turned out to be numbers
                    present = new.fill_one(old.seen[0], width, {}) if old.seen else absent
            rows[:, end - width : end] = np.where(rows[:, end - 1 : end], absent, present)


def _refuse_sorted_classes(
    estimator: EstimatorState, X: Any, targets: Array, weights: Array | None
) -> None:
    """Rules tell rows from other rows, so they cannot learn a class that comes all by itself.

    Within one run the sample has the other classes. After a load it is gone.
    """
    earlier = estimator._refit
    if earlier is None or estimator._stream or estimator._rows_streamed < earlier.n_rows:
        return
    counted = np.ones(len(targets), np.bool_) if weights is None else weights > 0
    labels = targets[counted]
    if task_of(estimator.machine_) != "multi_class" or len(labels) < _NO_ACCIDENT or np.ptp(labels):
        return
    expected = float(estimator.predict_proba(X)[counted, labels[0]].mean())
    if expected < min(_UNKNOWN, len(labels) / earlier.n_rows):
        raise DataError(
            f"All {len(labels)} rows are of the class {estimator.classes_.tolist()[labels[0]]!r}, "
            "which this model has hardly seen. A saved or pickled model keeps no training rows, so "
            "there are none to tell these from. Mix the classes in each chunk, or learn a sorted "
            "stream in one run, without loading in between."
        )


def _draw_rows(estimator: EstimatorState, weights: Array | None, n_rows: int) -> Array | None:
    """Which rows of a chunk take part.

    A machine weighs rows against the largest weight of one call, which would give full
    weight to a chunk of light rows. Here it is the largest of all calls so far.
    """
    weights = np.ones(n_rows) if weights is None else weights
    estimator._largest_weight = max(estimator._largest_weight, float(weights.max(initial=0)))
    key = estimator.machine_.config["seed"], estimator._rows_streamed
    estimator._rows_streamed += n_rows
    if estimator._largest_weight and (weights == estimator._largest_weight).all():
        return None
    return np.random.default_rng(key).random(n_rows) * estimator._largest_weight < weights
