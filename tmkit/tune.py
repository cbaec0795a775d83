"""A search for an estimator's settings within a time budget. Needs the extra ``tune``."""

import math
import numbers
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic as _now
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import KFold, StratifiedKFold, check_cv, cross_validate

from tmkit import ConfigError, DataError
from tmkit.base.arguments import is_whole
from tmkit.base.extras import require_extra
from tmkit.core import task_of
from tmkit.encoders import EncodingWarning, TableEncoder
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, TuningWarning
from tmkit.sklearn._config import as_slot, seed_of
from tmkit.sklearn._targets import sample_weights

require_extra("tune", "tmkit.tune")

import optuna

__all__ = ["SearchResult", "search"]

_N_FOLDS = 4
_ROWS_FOR_ONE_FOLD = 20_000  # from here on, one held-out quarter tells settings apart


@dataclass(frozen=True)
class SearchResult:
    """What `search` has found. Its scores are NaN if there was no time for any trial."""

    best_estimator: Any
    """Fitted on all the data."""
    best_params: dict[str, Any]
    """For ``set_params``. Empty if nothing beat the estimator as it was given."""
    best_score: float
    """The best of many scores on the same folds, and so somewhat too good."""
    initial_score: float
    """The score of the estimator as it was given."""
    study: optuna.Study
    """Optuna's record of the trials."""


def search(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    seconds: float = 60.0,
    n_trials: int | None = None,
    scoring: Any = None,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> SearchResult:
    """Cross-validate settings around the defaults with Optuna, within a budget of time.

    It tries the estimator as given first. It then varies whichever of ``n_clauses``, ``T``, ``s``,
    ``epochs``, a classifier's dropout and the bits for a column are not set.

    Parameters
    ----------
    estimator : TsetlinClassifier or TsetlinRegressor
        It is cloned.
    X, y
        As for its ``fit``.
    seconds : float
        The budget, with the last fit on all the data. One plain fit always runs, however long.
    n_trials : int, optional
        Ends the search sooner. A search that it ends is repeatable.
    scoring : str or callable, optional
        One scikit-learn metric, by default the estimator's ``score``.
    cv, groups : optional
        As in scikit-learn. By default four shuffled folds, or one of them from 20,000 rows up.
    sample_weight : array-like, optional
        Weighs the rows in each fit, and in the scores if the metric takes weights.
    random_state : int
        Seeds the folds and the search.

    Returns
    -------
    SearchResult
    """
    _check_arguments(estimator, seconds, n_trials, cv, groups)
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ConfigError(f"scoring must be one name or one scorer to maximise, not {scoring!r}.")
    random_state = seed_of(0 if random_state is None else random_state) % (1 << 32)
    began, y = _now(), y.toarray() if sparse.issparse(y) else y
    fitted = clone(estimator).fit(X, y, sample_weight)
    one_fit = _now() - began
    folds = _folds(fitted, X, y, cv, groups, random_state)
    scorer, weights = check_scoring(fitted, scoring), sample_weights(sample_weight, len(y))

    def score(params: Mapping[str, Any], fold: Any, deadline: float) -> tuple[float, float]:
        """The fold's score, and about how long these settings would take on all the data."""

        def stop_in_time(machine: Any, record: Any) -> None:
            if _now() > deadline:
                raise optuna.TrialPruned

        start = _now()
        result = cross_validate(
            clone(estimator).set_params(**params),
            X,
            y,
            scoring=_weighted(scorer, None if weights is None else weights[fold[1]]),
            cv=[fold],
            params={"sample_weight": weights, "callbacks": stop_in_time},
            error_score="raise",
        )
        whole_fit = (_now() - start) * (1 + len(fold[1]) / len(fold[0]))
        return float(result["test_score"][0]), float(whole_fit)

    # With routing on, scikit-learn would not pass the callback and the weights to `fit`.
    with _quietly(), config_context(enable_metadata_routing=False):
        study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=random_state, n_startup_trials=8),
            pruner=optuna.pruners.PercentilePruner(75.0),
        )
        tried = _run_trials(study, fitted, folds, score, began + seconds, one_fit, n_trials)
    if len(tried) < min(2, n_trials or 2):
        warnings.warn(
            f"No other setting was scored within {seconds:g} s, as one fit takes {one_fit:.2g} s. "
            "Allow more seconds, or search on a sample of the rows.",
            TuningWarning,
            stacklevel=2,
        )
    if not tried:
        return SearchResult(fitted, {}, math.nan, math.nan, study)
    best_score, best_params = max(tried, key=lambda trial: trial[0])  # the first wins a tie
    if best_params:
        with warnings.catch_warnings(action="ignore", category=EncodingWarning):  # said once above
            fitted = clone(estimator).set_params(**best_params).fit(X, y, sample_weight)
    return SearchResult(fitted, best_params, best_score, tried[0][0], study)


def _weighted(scorer: Callable[..., float], weights: Any) -> Callable[..., float]:
    """Rows count in the score as they do in the fit, if the metric takes weights."""

    def weighted(model: Any, X: Any, y: Any) -> float:
        try:
            return scorer(model, X, y, sample_weight=weights)
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
        return scorer(model, X, y)

    return scorer if weights is None else weighted


def _run_trials(
    study: optuna.Study,
    fitted: Any,
    folds: list[Any],
    score: Callable[[Mapping[str, Any], Any, float], tuple[float, float]],
    end: float,
    one_fit: float,
    n_trials: int | None,
) -> list[tuple[float, dict[str, Any]]]:
    """The score and parameters of each finished trial. The first is the estimator as given."""
    tried: list[tuple[float, dict[str, Any]]] = []
    reserve, number = 0.0, 0  # the time that the last fit of the best trial will take
    while number != n_trials and _now() < end - max(reserve, one_fit):
        trial, scores = study.ask(), []
        params = _suggest(trial, fitted) if number else {}
        number += 1
        try:
            for step, fold in enumerate(folds):
                value, last_fit = score(params, fold, end - max(reserve, one_fit))
                if math.isnan(value):
                    raise DataError(f"The score of fold {step} is NaN. Choose other folds with cv.")
                scores.append(value)
                trial.report(float(np.mean(scores)), step)
                too_slow = params and _now() + last_fit > end
                if too_slow or (step + 1 < len(folds) and trial.should_prune()):
                    raise optuna.TrialPruned
        except ConfigError:  # the layers rule these settings out together
            if not params:
                raise
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            continue
        except optuna.TrialPruned:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            continue
        mean = float(np.mean(scores))
        study.tell(trial, mean)
        if tried and mean > max(earlier for earlier, _ in tried):
            reserve = last_fit
        tried.append((mean, params))
    return tried


def _suggest(trial: optuna.Trial, fitted: Any) -> dict[str, Any]:
    """Values around those that the fitted estimator took, for the settings that are open."""
    used, given = fitted.machine_.config, fitted.config or {}
    params: dict[str, Any] = {}

    def slot(name: str) -> dict[str, Any]:
        return as_slot(name, given.get(name))

    def is_open(slot_name: str, option: str) -> bool:
        chosen = getattr(fitted, option, None) is not None or option in slot(slot_name)
        return option in used[slot_name] and not chosen

    def around(name: str, centre: float, below: float, above: float) -> float:
        return trial.suggest_float(name, centre / below, centre * above, log=True)

    n_clauses = used["bank"]["n_clauses"]
    if is_open("bank", "n_clauses"):
        params["n_clauses"] = 2 * math.ceil(around("n_clauses", n_clauses, 3, 4) / 2)
    if is_open("output", "T"):
        per_clause = around("T_per_clause", used["output"]["T"] / n_clauses, 8, 4)
        params["T"] = float(f"{per_clause * params.get('n_clauses', n_clauses):.3g}")
    if is_open("bank", "s"):
        params["s"] = round(trial.suggest_float("s", 1.5, 20, log=True), 1)
    if fitted.epochs is None:
        params["epochs"] = math.ceil(around("epochs", len(fitted.history_), 4, 4))
    if is_classifier(fitted) and is_open("feedback", "drop_clause_p"):
        dropout = {"drop_clause_p": trial.suggest_float("drop_clause_p", 0, 0.75, step=0.25)}
        params["config"] = {**given, "feedback": slot("feedback") | dropout}
    if fitted.encoder is None and isinstance(fitted.encoder_, TableEncoder):
        n_bits = math.ceil(around("n_bits", fitted.encoder_.n_bits, 4, 3))
        params["encoder"] = clone(fitted.encoder_).set_params(n_bits=n_bits)
    return params


def _folds(fitted: Any, X: Any, y: Any, cv: Any, groups: Any, seed: int) -> list[Any]:
    """Shuffled by default, as tables are often sorted."""
    if cv is not None:
        by_class = is_classifier(fitted) and task_of(fitted.machine_) != "multi_label"
        folds = list(check_cv(cv, y, classifier=by_class).split(X, y, groups))
        if not folds:
            raise ConfigError("cv gives no folds. A generator is used up by one search.")
        return folds
    labels = np.asarray(y)
    splitter = StratifiedKFold if is_classifier(fitted) and labels.ndim == 1 else KFold
    folds = list(splitter(_N_FOLDS, shuffle=True, random_state=seed).split(labels, y))
    return folds if len(labels) < _ROWS_FOR_ONE_FOLD else folds[:1]


def _check_arguments(estimator: Any, seconds: Any, n_trials: Any, cv: Any, groups: Any) -> None:
    if not isinstance(estimator, TsetlinClassifier | TsetlinRegressor):
        raise ConfigError(
            f"search takes a TsetlinClassifier() or TsetlinRegressor(), not {estimator!r}."
        )
    if not (isinstance(seconds, numbers.Real) and float(seconds) > 0):
        raise ConfigError(f"seconds must be a positive number, not {seconds!r}.")
    if n_trials is not None and not (is_whole(n_trials) and n_trials > 0):
        raise ConfigError(f"n_trials must be None or at least 1, not {n_trials!r}.")
    if n_trials is None and math.isinf(seconds):
        raise ConfigError("With infinite seconds, the search needs n_trials to end.")
    if groups is not None and not hasattr(cv, "split"):
        raise ConfigError("groups needs a splitter that uses them, such as cv=GroupKFold().")


@contextmanager
def _quietly() -> Iterator[None]:
    """Trials try bad settings on purpose, and would repeat the encoder's notices."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore", category=TuningWarning):
            warnings.simplefilter("ignore", EncodingWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
