"""`tmkit train`: fits an estimator, saves it, and scores it."""

import argparse
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tmkit import ConfigError, TmkitError
from tmkit.cli import saving
from tmkit.cli.estimators import estimator_for, naming_flags
from tmkit.cli.examples import Examples
from tmkit.cli.models import METADATA_KEY
from tmkit.cli.results import Results
from tmkit.cli.scores import Scores, averaged, score, score_maps
from tmkit.cli.streams import note, print_json
from tmkit.cli.thresholds import Given, Thresholds
from tmkit.core import has_label_maps, task_of
from tmkit.fitted import labels_of, members_of


def run(
    arguments: argparse.Namespace, config: dict[str, Any], examples: Examples, output: Path
) -> None:
    thresholds = _thresholds(arguments.threshold, examples) if arguments.threshold else None
    with naming_flags():
        model = estimator_for(arguments, config, examples)
        _fit_and_save(model, examples, output)  # before the folds, so that stopping them keeps it
    _warn_of_lost_data(model, examples)
    if examples.folds:
        scores = _cross_validated(arguments, config, examples, thresholds)
    else:
        if examples.test is None:
            note("No rows are held out, so scores are on the training data.")
        scores = _scores(model, examples, thresholds)
    results = Results(model, examples, scores, thresholds, arguments.top)
    if arguments.json:
        print_json(results.to_dict() | {"model": str(output)})
    else:
        results.show()
    if arguments.report is not None:
        scored = examples.test or examples.train
        title = f"{', '.join(examples.targets)} in {arguments.data.name}"
        title += "" if examples.test else ", on the training rows"
        saving.save_report(model, arguments.report, scored.x, scored.y, title=title)


def _thresholds(given: Given, examples: Examples) -> Thresholds:
    """From the targets, so that a mistake is refused before training."""
    y = examples.train.y
    if examples.task == "regression" or y.ndim > 2:
        return Thresholds.of(given, [], "other")
    if y.ndim == 2:
        return Thresholds.of(given, list(getattr(y, "columns", range(y.shape[1]))), "multi_label")
    return Thresholds.of(given, np.unique(y).tolist(), "multi_class")


def _fit_and_save(model: Any, examples: Examples, output: Path) -> None:
    notes = {"targets": examples.targets}
    try:
        model.fit(examples.train.x, examples.train.y)
    except saving.STOPPED:
        if model.__sklearn_is_fitted__():
            for member in members_of(model):
                member.machine_.metadata[METADATA_KEY] = notes
            saving.save_partial(model, output)
        raise
    for member in members_of(model):
        member.machine_.metadata[METADATA_KEY] = notes
    saving.save(model, output)


def _scores(model: Any, examples: Examples, thresholds: Thresholds | None) -> Scores:
    scored = examples.test or examples.train
    truths, predicted = (
        (np.asarray(examples.train.y), np.asarray(scored.y)),
        model.predict(scored.x),
    )
    if has_label_maps(members_of(model)[0].machine_):
        masks = task_of(model.machine_) == "multi_label"
        return score_maps(*truths, predicted, model._ignored_label, masks)
    chances = None
    if examples.task == "classification":
        # An output layer need not have probabilities, but a threshold cannot do without.
        with suppress(*[ConfigError] * (thresholds is None)):
            chances = model.predict_proba(scored.x)
    return score(examples.task, *truths, predicted, labels_of(model), chances, thresholds)


def _cross_validated(
    arguments: argparse.Namespace,
    config: dict[str, Any],
    examples: Examples,
    thresholds: Thresholds | None,
) -> Scores:
    found: list[Scores] = []
    try:
        # The fit on all rows has given the warnings already.
        with warnings.catch_warnings(action="ignore"), naming_flags():
            for fold in examples.by_fold():
                model = estimator_for(arguments, config, fold).fit(fold.train.x, fold.train.y)
                found.append(_scores(model, fold, thresholds))
    except (TmkitError, KeyboardInterrupt):
        note(f"The model is whole, but scoring ended in fold {len(found) + 1} of {arguments.cv}.")
        raise
    return averaged(found, examples.task, np.asarray(examples.train.y))


def _warn_of_lost_data(model: Any, examples: Examples) -> None:
    x, test = examples.train.x, examples.test
    for name in getattr(members_of(model)[0].encoder_, "left_out_", ()):
        if hasattr(x, "columns") and x[name].dropna().astype(str).str.strip().eq("").all():
            warnings.warn(f"Column {name!r} has no values.", stacklevel=1)
    if test and test.y.ndim == 1 and examples.task == "classification":
        strangers = test.y[~pd.Series(test.y).isin(model.classes_)].tolist()
        if strangers:
            warnings.warn(
                f"{len(strangers)} of {len(test.y)} test rows have a label that training lacks, "
                f"such as {strangers[0]!r}. They count as wrong, and AUC and log loss skip them.",
                stacklevel=1,
            )
