"""`TsetlinClassifier`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from tmkit import ConfigError, DataError
from tmkit.base.types import Array, Task
from tmkit.core import BackendRequest, component_of, output_task, parse_config
from tmkit.data.names import named_columns
from tmkit.data.targets import refuse_identifiers
from tmkit.encoders import Augmentation
from tmkit.predicting import _storage
from tmkit.predicting._base import Classifying
from tmkit.sklearn import _streams, _targets
from tmkit.sklearn._base import TsetlinEstimator
from tmkit.sklearn._config import Config, has_maps, is_partly_labelled

_CLASS_COUNTS = "n_classes", "n_outputs"  # what an output layer may call the option
_IGNORED = -1  # the machine's number for a pixel without a label


class TsetlinClassifier(ClassifierMixin, Classifying, TsetlinEstimator):  # type: ignore[misc]
    """Learns classes, or several labels a row, from raw data, as rules that add up points.

    An encoder makes bits, a Tsetlin machine learns clauses over them, and a refit chooses among
    the clauses and gives them their points. A setting left at None comes from ``config`` if it is
    there, and otherwise from the data.

    Parameters
    ----------
    refit : bool
        False predicts with the machine's own votes. So do layers that cannot be refitted, such as
        the fuzzy bank.
    max_rules : int, optional
        A budget of rules. They have at most three times as many conditions in all, unless they are
        a convolution's.
    monotonic_cst : dict or list, optional
        By column name (or number, if they have no names), or for each column: 1 if the prediction
        may only rise with it, -1 if it may only fall, and 0 for neither. It holds for every input.
        A classifier needs multi-label targets or two classes, and its prediction is the second.
    n_clauses : int, optional
        Clauses for each class; in all, where the classes or labels share them.
    s : float, optional
        Specificity, at least 1. Larger values give longer clauses.
    T : float, optional
        The vote margin at which an example stops giving feedback.
    epochs : int, optional
        Passes over the data in `fit`.
    max_included_literals : int, optional
        A budget of literals for each clause, for shorter rules.
    encoder : encoder or "passthrough", optional
        One of `tmkit.encoders`, which is cloned and fitted; a fitted one inside a
        ``FrozenEstimator``; or "passthrough" if X is bits already. By default it suits X.
    augment : dict or False, optional
        How images are changed for each epoch, such as ``{"mirror": True, "shift": 2}``; see
        `tmkit.encoders.Augmentation`. By default a short trial finds the changes that do no harm.
    class_weight : "balanced" or dict, optional
        Multiplies the weight of each class's rows. Use it where a rare class matters.
    config : dict, optional
        A machine config for any other layer or option, such as ``{"bank": "sparse"}``.
    backend : str or dict, optional
        As for `tmkit.build`. It never changes the model, and is not saved.
    random_state : int or NumPy generator, optional
        The seed. None means the config's, or 0: a fit is always repeatable.
    n_jobs : int, optional
        The most threads to use, by default all. It never changes the model, and is not saved.
    progress : bool or None
        Show a progress bar. None shows one on a terminal.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted. For multi-label targets, the numbers of their columns.
    machine_ : tmkit.Machine
        The machine that learned the clauses. Its ``config`` shows every setting that was used.
        After a refit, its own predictions are not the estimator's; those of `clause_model` are.
    encoder_ : encoder or None
        The fitted encoder.
    history_ : list of dict
        A record for each epoch.
    n_features_in_ : int
        The number of columns of a table.
    feature_names_in_ : ndarray
        Their names, if they are all strings. Later tables are matched to them by name.

    Notes
    -----
    Labels are strings, whole numbers or Booleans, and a y with a 0/1 column for each label is
    multi-label. A missing target is an error, and so is a target that looks like identifiers. With
    ``config={"output": {"partly_labelled": True}}``, a multi-label or regression y may have missing
    values; a row then teaches the values that it has, and scores count only those.
    """

    _kind = "classifier"

    def __init__(
        self,
        *,
        refit: bool = True,
        max_rules: int | None = None,
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        n_clauses: int | None = None,
        s: float | None = None,
        T: float | None = None,
        epochs: int | None = None,
        max_included_literals: int | None = None,
        encoder: Any = None,
        augment: Mapping[str, Any] | Augmentation | Literal[False] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        config: Mapping[str, Any] | None = None,
        backend: BackendRequest = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = False,
    ) -> None:
        self.refit = refit
        self.max_rules = max_rules
        self.monotonic_cst = monotonic_cst
        self.n_clauses = n_clauses
        self.s = s
        self.T = T
        self.epochs = epochs
        self.max_included_literals = max_included_literals
        self.encoder = encoder
        self.augment = augment
        self.class_weight = class_weight
        self.config = config
        self.backend = backend
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def augment_(self) -> Augmentation:
        """The changes that the images got in training."""
        self._fitted()
        return self._augmentation

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one chunk of a stream, in one pass.

        The first chunk settles the encoder, the settings and the classes. The rules are refitted
        whenever the rows have grown by an eighth, and the predictions stay in between.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array-like, optional
            Every label of the stream. The first call needs it if its chunk lacks some.

        Raises
        ------
        DataError
            After a load, if the chunk is all of one class that the stream has hardly had. The
            earlier rows are not saved, so there are none to tell it from.
        """
        if isinstance(self.class_weight, str):
            raise ConfigError(
                f"class_weight={self.class_weight!r} needs all the data at once. For partial_fit, "
                "pass a dict, such as sklearn.utils.compute_class_weight gives for a sample."
            )
        if classes is not None and self.__sklearn_is_fitted__():
            given = _targets.find_classes(_targets.plain_array(classes)).tolist()
            if given != self.classes_.tolist():
                raise DataError(f"classes is {given}, but was {self.classes_.tolist()} at first.")
        _streams.partial_fit(self, X, y, sample_weight, classes)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: of whole rows for multi-label targets, and of labelled pixels for maps."""
        config = self._fitted().config
        y, partly = self._by_name(y), is_partly_labelled(config)
        if partly or (_is_multi_label(config) and isinstance(y, pd.DataFrame)):
            y = self._later_targets(y, np.shape(y)[0])  # of one type
        if isinstance(y, np.ndarray):
            y = _targets.plain_array(y)
        if not (has_maps(config) or partly):
            return float(super().score(X, y, sample_weight))
        predicted, y = self.predict(X), np.asarray(y)
        if predicted.shape != y.shape:
            raise DataError(f"y has shape {y.shape}, but the predictions have {predicted.shape}.")
        right, counted = predicted == y, (y != self._ignored_label) & ~pd.isna(y)
        if not counted.any():
            raise DataError("y has no known label, so there is nothing to score.")
        if not has_maps(config):
            right, counted = (right | ~counted).all(axis=1), counted.any(axis=1)
        counted = counted.reshape(len(y), -1)
        if (weights := _targets.sample_weights(sample_weight, len(y))) is not None:
            counted = counted * weights[:, None]
        return float(np.average(right.reshape(len(y), -1), weights=counted))

    def _start_targets(
        self, values: Array, weights: Array | None, config: Config, classes: Any
    ) -> tuple[Task, int]:
        output = config["output"]
        if output_task(output) == "regression":
            raise ConfigError("A regression output needs TsetlinRegressor.")
        self._ignored_label = config["input"].get("ignore_index")
        has_columns = values.ndim == 2 and values.shape[1] > 1 and not has_maps(config)
        if has_columns or output.get("multi_label") or is_partly_labelled(config):
            self.classes_ = np.arange(_targets.label_matrix(values).shape[1])
            known = component_of("output", output.setdefault("type", "coalesced")).Options
            wanted = {"multi_label": True, "n_outputs": len(self.classes_)}
            output |= {key: wanted[key] for key in wanted.keys() & known.model_fields.keys()}
            if output_task(output) != "multi_label":
                raise ConfigError(
                    f"Multi-label targets need the coalesced output, not {output['type']}."
                )
            return "multi_label", len(self.classes_)

        labels = values if classes is None else _targets.plain_array(classes)
        self.classes_ = _targets.find_classes(labels)
        if self._ignored_label is not None:
            self.classes_ = self.classes_[self.classes_ != self._ignored_label]
            config["input"]["ignore_index"] = _IGNORED
        if len(self.classes_) < 2:
            raise DataError(
                f"y holds one class only, {self.classes_.tolist()}, and a classifier needs at "
                "least two. If others come later, pass `classes` to partial_fit."
            )
        known = parse_config(config).output.component.Options.model_fields
        option = next((key for key in _CLASS_COUNTS if key in known), None)
        if option and classes is None and output.get(option) is None:
            refuse_identifiers(len(self.classes_), values.size, option)
        if option:
            if output.get(option) not in (None, len(self.classes_)):
                raise ConfigError(
                    f"output.{option} is {output[option]}, but y has {len(self.classes_)} classes."
                )
            output[option] = len(self.classes_)
        return "multi_class", len(self.classes_)

    def _check_monotonic(self, task: Task, n_outputs: int) -> None:
        if task == "multi_class" and n_outputs > 2:
            raise ConfigError(
                f"monotonic_cst needs two classes, and y has {n_outputs}: when one class gains, "
                "others must lose."
            )

    def _name_outputs(self, y: Any) -> None:
        if self._is_multi_label:
            self.machine_.class_names = named_columns(y)
        else:
            self.machine_.class_names = [str(label) for label in self.classes_.tolist()]

    def _by_name(self, y: Any) -> Any:
        names, columns = self.machine_.class_names, named_columns(y)
        if names and columns and columns != names and self._is_multi_label:
            raise DataError(f"y has the columns {columns}, but had {names} in training.")
        return y

    def _encode_targets(self, values: Array, config: Config) -> Array:
        if _is_multi_label(config):
            return _targets.label_matrix(values)
        if not has_maps(config):
            values = _targets.one_column(values, "This classifier learned one label a row.")
        if self._ignored_label is None:
            return _targets.number_labels(values, self.classes_)
        numbers, labelled = np.full(values.shape, _IGNORED, np.int32), values != self._ignored_label
        numbers[labelled] = _targets.number_labels(values[labelled], self.classes_)
        return numbers

    def _weigh(self, targets: Array, weights: Array | None, config: Config) -> Array | None:
        if self.class_weight is None:
            return weights
        if _is_multi_label(config):
            raise ConfigError(
                "class_weight needs one label a row. For multi-label targets, pass sample_weight, "
                'or favour rare labels with config={"feedback": {"negative_scale": 0.5}}.'
            )
        if has_maps(config):  # a row is an image, so its pixels are weighed by the machine
            pixels = np.bincount(targets[targets != _IGNORED], minlength=len(self.classes_))
            of_class = _targets.class_weights(self.class_weight, self.classes_, pixels)
            config["input"]["class_feedback_p"] = (of_class / (of_class.max() or 1)).tolist()
            return weights
        totals = np.bincount(targets, weights, len(self.classes_))
        of_class = _targets.class_weights(self.class_weight, self.classes_, totals)
        if weights is not None:
            return np.asarray(weights * of_class[targets])
        # The heaviest class sets the scale of a stream, even before its first row arrives.
        self._largest_weight = max(self._largest_weight, of_class.max())
        return np.asarray(of_class[targets])

    def _describe_targets(self) -> dict[str, Any]:
        ignored = None if self._ignored_label is None else int(self._ignored_label)
        return {"classes": _storage.Labels.of(self.classes_), "ignored_label": ignored}


def _is_multi_label(config: Config) -> bool:
    return output_task(config["output"]) == "multi_label"
