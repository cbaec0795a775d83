"""The first data settles an estimator's targets, its encoder and its machine's settings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import tmkit
from tmkit import DataError
from tmkit.base.types import Array
from tmkit.core import parse_config
from tmkit.descriptions.problem import Problem
from tmkit.refit import suits_refit
from tmkit.sklearn import (
    _config,
    _counting,
    _defaults,
    _graphs,
    _images,
    _inputs,
    _refitting,
    _targets,
    _text,
    _wishing,
)
from tmkit.sklearn._config import Config
from tmkit.sklearn._state import EstimatorState
from tmkit.sklearn._targets import Goal


class Start(NamedTuple):
    """The first data as the machine reads it."""

    bits: Any
    targets: Array
    weights: Array | None
    problem: Problem
    changed: Callable[[int], Any] | None  # gives the bits as they are augmented for an epoch


def start(
    estimator: EstimatorState,
    X: Any,
    y: Any,
    sample_weight: Any,
    classes: Any,
    stream: bool = False,
) -> Start:
    """Fit the encoder and build the machine. Each step fills in what `config` leaves open."""
    config = _config.requested_config(estimator.get_params(deep=False))
    backend = _config.requested_backend(estimator.backend, estimator.n_jobs)
    _refitting.check_parameters(estimator.refit, estimator.max_rules)
    asked = _images.checked_augmentation(getattr(estimator, "augment", False))
    X = _inputs.as_rows(X)
    if not (n_rows := _inputs.count_rows(X)):
        raise DataError("X has no rows.")
    encodes_graphs = _graphs.choose_input(config, X, estimator.encoder)
    estimator.history_, estimator._largest_weight, estimator._rows_streamed = [], 0.0, 0
    goal = _start_targets(estimator, y, sample_weight, classes, n_rows, config)
    if encodes_graphs:
        _graphs.take_defaults(config, goal.n_outputs)

    takes_edges = goal.task == "multi_class" and not config["input"]
    needs = _encoder_needs(estimator, config, n_rows, goal.n_outputs, takes_edges)
    guide = _targets.without_weightless(goal.targets, goal.weights)
    bits = _start_encoder(estimator, X, guide, config, needs, stream)
    estimator._bit_counts = _counting.counted_bits(estimator.encoder_, bits, None)

    trial = _images.take_defaults(config, estimator.encoder_, X, goal, asked, backend, stream)
    estimator._augmentation = trial.harmless if asked is None else asked
    changed = _images.changed_rows(estimator._augmentation, estimator.encoder_, X, config, backend)

    layout = _config.layout_of(_config.for_probing(config), bits) if needs.refit else None
    if layout and suits_refit(layout, goal.task) and (encodes_graphs or not layout.nodes):
        _wishing.plan_refit(estimator, bits, goal.task, goal.n_outputs, layout.is_row)
        _graphs.leave_totals_to_the_refit(config, estimator.encoder_)
    else:
        _wishing.do_without_refit(estimator)
    if estimator._wishes and estimator._wishes.all_words:
        _text.take_defaults(config)

    problem = _problem(estimator, bits, goal, config, bool(layout and layout.is_row), trial.is_easy)
    estimator.machine_ = tmkit.build(_defaults.with_defaults(config, problem), backend)
    name_features(estimator, bits)
    estimator._name_outputs(y)
    return Start(bits, goal.targets, goal.weights, problem, changed)


def name_features(estimator: EstimatorState, bits: Any) -> None:
    if estimator.encoder_ is not None and _config.reads_the_row(estimator.machine_.config, bits):
        estimator.machine_.feature_names = estimator.encoder_.get_feature_names_out()


def _start_targets(
    estimator: EstimatorState, y: Any, sample_weight: Any, classes: Any, n_rows: int, config: Config
) -> Goal:
    values = _targets.target_array(y, n_rows, estimator, config)
    weights = _targets.sample_weights(sample_weight, n_rows)
    task, n_outputs = estimator._start_targets(values, weights, config, classes)
    targets = estimator._encode_targets(values, config)
    weights = estimator._weigh(targets, weights, config)
    if weights is not None and not weights.any():
        raise DataError("The weight of every row is zero, so there is nothing to learn.")
    chances = _targets.for_the_machine(weights)
    estimator._largest_weight = max(
        estimator._largest_weight, 1.0 if chances is None else chances.max()
    )
    return Goal(task, n_outputs, targets, weights)


def _problem(
    estimator: EstimatorState, bits: Any, goal: Goal, config: Config, is_row: bool, is_easy: bool
) -> Problem:
    chances, wishes = _targets.for_the_machine(goal.weights), estimator._wishes
    return Problem(
        goal.task,
        goal.n_outputs,
        n_examples=goal.targets.size // (1 if goal.task == "multi_class" else goal.n_outputs),
        taking_part=1.0 if chances is None else float((chances / chances.max()).mean()),
        density=_counting.density(estimator.encoder_, bits, estimator._bit_counts),
        shared=getattr(parse_config(config).output.component, "shared", False),
        given=config,
        refit=wishes is not None,
        words=wishes is not None and wishes.all_words,
        words_beside=_counting.text_share(estimator.encoder_) == "some",
        patches=wishes is not None and not is_row,
        easy=is_easy,
    )


def _encoder_needs(
    estimator: EstimatorState, config: Config, n_rows: int, n_outputs: int, edges: bool = False
) -> _inputs.Needs:
    refits = bool(estimator.refit) and _refitting.suits(config)
    n_words = _text.most_words(config, n_outputs) if refits else None
    return _inputs.Needs(n_rows, estimator._kind == "regressor", refits, n_words, edges)


def table_encoder(estimator: EstimatorState, X: Any, y: Any) -> Any:
    """The one that `fit` would choose for this table, to which `tmkit train` adds its flags."""
    config = _config.requested_config(estimator.get_params(deep=False))
    values, twin = _targets.target_array(y, len(X), estimator, config), estimator._blank()
    _, n_outputs = twin._start_targets(values, None, config, None)
    return _inputs.table_encoder(X.shape[1], _encoder_needs(estimator, config, len(X), n_outputs))


def _start_encoder(
    estimator: EstimatorState,
    X: Any,
    targets: Array,
    config: Config,
    needs: _inputs.Needs,
    stream: bool,
) -> Any:
    layer, shape = _config.input_of(config), config["input"].get("input_shape")
    estimator.encoder_ = _inputs.fit_encoder(estimator.encoder, X, targets, layer, needs, shape)
    if stream:
        # Other banks' clauses could not be told that a spare bit no longer means "is missing".
        keeps_spare = needs.refit or config["bank"].get("type", "standard") == "standard"
        estimator.encoder_ = _inputs.following(
            estimator.encoder_,
            estimator.encoder,
            X,
            targets,
            is_first=True,
            keeps_spare=keeps_spare,
        )
    if estimator.encoder_ is None:
        shape = np.shape(X)
        estimator._set_columns(shape[1] if len(shape) == 2 else None, _inputs.string_columns(X))
        return X
    estimator._set_columns(
        getattr(estimator.encoder_, "n_features_in_", None),
        getattr(estimator.encoder_, "feature_names_in_", None),
    )
    bits = estimator.encoder_.pack(X)
    if not all(bits.shape):
        raise DataError(
            f"X, with {_inputs.count_rows(X)} sample(s), gives no bits to learn from: every "
            "column is constant or was left out. To stream small chunks, fit an encoder on "
            "more rows and pass encoder=FrozenEstimator(encoder)."
        )
    return bits
