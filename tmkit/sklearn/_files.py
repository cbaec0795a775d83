"""Puts an estimator into its machine's metadata, and takes it out again."""

from dataclasses import asdict

from sklearn.base import clone

from tmkit import Machine, ModelFileError, encoders
from tmkit.predicting import _storage
from tmkit.sklearn import _parameters, _wishing
from tmkit.sklearn._state import EstimatorState


def describe(estimator: EstimatorState) -> None:
    parameters, names = (
        estimator.get_params(deep=False),
        getattr(estimator, "feature_names_in_", None),
    )
    if hasattr(parameters["encoder"], "pack"):
        parameters["encoder"] = clone(parameters["encoder"])
    estimator.machine_.metadata[_storage.KEY] = _storage.Saved(
        kind=estimator._kind,
        parameters=_parameters.parameters_to_json(parameters, estimator.machine_.config["seed"]),
        encoder=None if estimator.encoder_ is None else estimator.encoder_.to_dict(),
        n_features_in=getattr(estimator, "n_features_in_", None),
        feature_names_in=None if names is None else [str(name) for name in names],
        history=_storage.history_to_json(estimator.history_),
        largest_weight=float(estimator._largest_weight),
        rows_streamed=estimator._rows_streamed,
        bit_counts=None if estimator._bit_counts is None else estimator._bit_counts.tolist(),
        refit=_storage.SavedRefit.of(estimator._refit) if estimator._refit else None,
        augmentation=asdict(estimator._augmentation) if estimator._augmentation else None,
        all_words=estimator._wishes.all_words if estimator._wishes else None,
        **estimator._describe_targets(),
    ).model_dump(mode="json")


def restore(estimator: EstimatorState, machine: Machine, saved: _storage.Saved) -> None:
    estimator.machine_, estimator.history_ = machine, saved.history
    estimator.encoder_ = None if saved.encoder is None else encoders.from_dict(saved.encoder)
    if estimator.encoder_ is not None:
        estimator._require_width(estimator.encoder_._count_bits())
        if saved.n_features_in != getattr(estimator.encoder_, "n_features_in_", None):
            raise ModelFileError("Its count of columns is not its encoder's.")
    elif saved.all_words is not None and saved.n_features_in is not None:
        estimator._require_width(saved.n_features_in)  # a refit goes through the columns
    estimator._largest_weight, estimator._rows_streamed = saved.largest_weight, saved.rows_streamed
    estimator.set_params(**_parameters.parameters_from_json(saved.parameters, estimator.encoder_))
    estimator._set_columns(saved.n_features_in, saved.feature_names_in)
    estimator._restore_targets(saved)
    estimator._augmentation = encoders.Augmentation(**saved.augmentation or {})
    if saved.bit_counts is not None:
        estimator._bit_counts = _storage.checked_counts(saved.bit_counts, estimator.encoder_)
    if saved.all_words is not None:
        estimator._wishes = _wishing.wishes_for(estimator, saved.all_words)
    estimator._restore_refit(saved, machine)
