"""The first data settles an estimator's targets, its encoder and its machine's settings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import tmkit
from tmkit import ConfigError, DataError
from tmkit.base.types import Task
from tmkit.core import parse_config
from tmkit.descriptions.problem import Problem
from tmkit.encoders import Augmentation, EdgeEncoder
from tmkit.refit import Wishes, suits_refit
from tmkit.sklearn import _config, _defaults, _graphs, _images, _inputs, _refitting, _targets
from tmkit.sklearn._config import Config
from tmkit.sklearn._state import EstimatorState
from tmkit.sklearn._targets import Array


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
    """Fit the encoder and build the machine."""
    config = _config.requested_config(estimator.get_params(deep=False))
    backend = _config.requested_backend(estimator.backend, estimator.n_jobs)
    _refitting.check_parameters(estimator.refit, estimator.max_rules)
    augmentation = _images.checked_augmentation(getattr(estimator, "augment", False))
    X = _inputs.as_rows(X)
    if not (n_rows := _inputs.count_rows(X)):
        raise DataError("X has no rows.")
    encodes_graphs = _graphs.will_be_encoded(X, estimator.encoder)
    if encodes_graphs or isinstance(X, tmkit.GraphBatch):
        config["input"].setdefault("type", "graph")
    values = _targets.target_array(y, n_rows, estimator, config)
    weights = _targets.sample_weights(sample_weight, n_rows)
    estimator.history_, estimator._largest_weight, estimator._rows_streamed = [], 0.0, 0
    task, n_outputs = estimator._start_targets(values, weights, config, classes)
    targets = estimator._encode_targets(values, config)
    weights = estimator._weigh(targets, weights, config)
    if weights is not None and not weights.any():
        raise DataError("The weight of every row is zero, so there is nothing to learn.")
    del values  # a million strings can take more memory than their rows' bits
    if encodes_graphs:
        _graphs.take_defaults(config, n_outputs)
    takes_edges = task == "multi_class" and not config["input"]
    needs = _encoder_needs(estimator, config, n_rows, n_outputs, takes_edges)
    guide = _targets.without_weightless(targets, weights)
    bits = _start_encoder(estimator, X, guide, config, needs, stream)
    estimator._bit_counts = _inputs.counted_bits(estimator.encoder_, bits, None)
    trial = None
    if task == "multi_class" and isinstance(estimator.encoder_, EdgeEncoder):
        if _images.leaves_the_input_open(config):
            config["input"] = _images.default_input(estimator.encoder_)
        if not stream and (augmentation is None or "n_clauses" not in config["bank"]):
            trial = _images.trial(estimator.encoder_, X, targets, weights, config, backend)
    if augmentation is None:
        augmentation = trial.harmless if trial else Augmentation()
    estimator._augmentation = augmentation
    changed = _images.changed_rows(augmentation, estimator.encoder_, X, config, backend)
    layout = _config.layout_of(_config.for_probing(config), bits) if needs.refit else None
    if layout and suits_refit(layout, task) and (encodes_graphs or not layout.nodes):
        _start_refit(estimator, bits, task, n_outputs, layout.is_row)
        _graphs.leave_totals_to_the_refit(config, estimator.encoder_)
    else:
        do_without_refit(estimator)
    if estimator._wishes and estimator._wishes.all_words and _config.leaves_the_bank_open(config):
        config["output"]["type"] = parse_config(config).output.component.name
        config["bank"]["type"] = _config.BANK_FOR_WORDS
    chances = _targets.for_the_machine(weights)
    estimator._largest_weight = max(
        estimator._largest_weight, 1.0 if chances is None else chances.max()
    )
    problem = Problem(
        task,
        n_outputs,
        n_examples=targets.size // (1 if task == "multi_class" else n_outputs),
        taking_part=1.0 if chances is None else float((chances / chances.max()).mean()),
        density=_inputs.density(estimator.encoder_, bits, estimator._bit_counts),
        shared=getattr(parse_config(config).output.component, "shared", False),
        given=config,
        refit=estimator._wishes is not None,
        words=estimator._wishes.all_words if estimator._wishes else False,
        words_beside=_inputs.text_share(estimator.encoder_) == "some",
        patches=estimator._wishes is not None and not (layout and layout.is_row),
        easy=trial is not None and trial.is_easy,
    )
    estimator.machine_ = tmkit.build(_defaults.with_defaults(config, problem), backend)
    if estimator.encoder_ is not None and _config.reads_the_row(estimator.machine_.config, bits):
        estimator.machine_.feature_names = estimator.encoder_.get_feature_names_out()
    estimator._name_outputs(y)
    return Start(bits, targets, weights, problem, changed)


def do_without_refit(estimator: EstimatorState) -> None:
    estimator._wishes = None
    for name in "max_rules", "monotonic_cst":
        if getattr(estimator, name) is not None:
            raise ConfigError(f"{name} {_refitting.NEEDS}")


def _start_refit(
    estimator: EstimatorState, bits: Any, task: Task, n_outputs: int, is_row: bool
) -> None:
    if not is_row and estimator.monotonic_cst is not None:
        raise ConfigError("monotonic_cst needs the columns of a table, and a flat input.")
    all_words = is_row and _inputs.is_bag_of_words(estimator.encoder_, bits)
    estimator._wishes = wishes_for(estimator, all_words)
    if estimator._wishes.directions:
        estimator._check_monotonic(task, n_outputs)


def wishes_for(estimator: EstimatorState, all_words: bool) -> Wishes:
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


def _encoder_needs(
    estimator: EstimatorState, config: Config, n_rows: int, n_outputs: int, edges: bool = False
) -> _inputs.Needs:
    refits = bool(estimator.refit) and _refitting.suits(config)
    many_words = refits and _config.leaves_the_bank_open(config)
    n_words = _defaults.words_in_all(n_outputs) if many_words else None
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
        estimator.encoder_ = _inputs.following(
            estimator.encoder_, estimator.encoder, X, targets, is_first=True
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
