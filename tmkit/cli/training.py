"""`tmkit train`: fits an estimator, saves it, and prints how it does."""

import argparse
import warnings
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tmkit.base.wording import counted, printable
from tmkit.cli import flags, saving
from tmkit.cli.examples import Examples
from tmkit.cli.models import METADATA_KEY
from tmkit.cli.scores import Scores, score, score_maps
from tmkit.cli.streams import note, print_json
from tmkit.core import has_label_maps, task_of
from tmkit.fitted import labels_of
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor
from tmkit.sklearn._inputs import Needs, table_encoder

_TOP_RULES = 5
_ROWS_FOR_RULES = 50_000  # enough to measure support to a quarter of a point
_MOST_CLASSES_WITH_RULES = 100  # the work grows with the square of their number


def run(
    arguments: argparse.Namespace, config: dict[str, Any], examples: Examples, output: Path
) -> None:
    model = _estimator(arguments, config, examples)
    notes = {"targets": examples.targets}
    train, scored = examples.train, examples.test or examples.train
    try:
        model.fit(train.x, train.y)
    except saving.STOPPED:
        if hasattr(model, "machine_"):
            model.machine_.metadata[METADATA_KEY] = notes
            saving.save_partial(model, output)
        raise
    model.machine_.metadata[METADATA_KEY] = notes
    saving.save(model, output)
    if examples.test is None:
        note("No rows are held out, so scores are on the training data.")
    _warn_of_lost_data(model, examples)
    truths = np.asarray(train.y), np.asarray(scored.y)
    if has_label_maps(model.machine_):
        ignored = model._ignored_label
        masks = task_of(model.machine_) == "multi_label"
        scores = score_maps(*truths, model.predict(scored.x), ignored, masks)
    else:
        scores = score(examples.task, *truths, model.predict(scored.x), labels_of(model))
    rules = _top_rules(model, examples, _rule_count(model, examples, arguments))
    if arguments.json:
        print_json(_results(model, examples, scores, rules) | {"model": str(output)})
    else:
        _print_results(model, examples, scores, rules)
    if arguments.report is not None:
        title = f"{', '.join(examples.targets)} in {arguments.data.name}"
        saving.save_report(model, arguments.report, scored.x, scored.y, title=title)


def _warn_of_lost_data(model: Any, examples: Examples) -> None:
    x, test = examples.train.x, examples.test
    for name in getattr(model.encoder_, "left_out_", ()):
        if hasattr(x, "columns") and x[name].dropna().astype(str).str.strip().eq("").all():
            warnings.warn(f"Column {name!r} has no values.", stacklevel=1)
    if test and test.y.ndim == 1 and examples.task == "classification":
        strangers = test.y[~pd.Series(test.y).isin(model.classes_)].tolist()
        if strangers:
            warnings.warn(
                f"{len(strangers)} of {len(test.y)} test rows have a label that training lacks, "
                f"such as {strangers[0]!r}. They count as wrong.",
                stacklevel=1,
            )


def _estimator(arguments: argparse.Namespace, config: dict[str, Any], examples: Examples) -> Any:
    options = {"config": config, "epochs": arguments.epochs, "backend": arguments.backend}
    if examples.reading:
        encoder = table_encoder(
            examples.train.x.shape[1], Needs(examples.task == "regression", True, None)
        )
        options["encoder"] = encoder.set_params(**examples.reading)
    if examples.task == "regression" or examples.train.y.ndim == 2:
        flags.refuse_unused(arguments, ["class_weight"], "it needs one class a row")
    if examples.task == "regression":
        return TsetlinRegressor(progress=None, **options)
    return TsetlinClassifier(progress=None, class_weight=arguments.class_weight, **options)


def _rule_count(model: Any, examples: Examples, arguments: argparse.Namespace) -> int:
    if arguments.top is not None:
        return int(arguments.top)
    if has_label_maps(model.machine_):
        return 0
    if len(_classes(model, examples) or ()) > _MOST_CLASSES_WITH_RULES:
        note("Ranking the rules of so many classes is slow, so it is done only for --top N.")
        return 0
    return _TOP_RULES


def _top_rules(model: Any, examples: Examples, count: int) -> Any:
    """Ranked on training rows: the test rows would flatter the rules that they picked."""
    if not count:
        return None
    train = examples.train
    rows = slice(None, None, -(-len(train.y) // _ROWS_FOR_RULES))
    return model.rules(train.x[rows], train.y[rows])[:count]


def _results(model: Any, examples: Examples, scores: Scores, rules: Any) -> dict[str, Any]:
    return {
        "task": "multi_label" if task_of(model.machine_) == "multi_label" else examples.task,
        "targets": examples.targets,
        "classes": _classes(model, examples),
        "rows": {
            "train": len(examples.train.y),
            "test": len(examples.test.y) if examples.test else 0,
            "without_target": examples.rows_without_target,
        },
        "columns": getattr(model.encoder_, "kinds_", {}),
        "left_out": getattr(model.encoder_, "left_out_", {}),
        "scored_on": "test" if examples.test else "train",
        "scores": scores.model,
        "baseline": {"prediction": scores.guess, "scores": scores.baseline},
        "epochs": model.history_,
        "rules": [] if rules is None else rules.to_dicts(),
    }


def _classes(model: Any, examples: Examples) -> list[Any] | None:
    return None if examples.task == "regression" else labels_of(model)


def _print_results(model: Any, examples: Examples, scores: Scores, rules: Any) -> None:
    classes = _classes(model, examples)
    if classes is None:
        task, guess = "regression", ", ".join(f"{mean:.5g}" for mean in np.ravel(scores.guess))
    elif examples.train.y.ndim == 2:
        task = f"{len(classes)} labels"
        guess = " and ".join(map(str, compress(classes, scores.guess))) or "no label"
    else:
        task, guess = f"{len(classes)} classes", str(scores.guess)
    rows = f"Trained on {counted(len(examples.train.y), 'row')}"
    if examples.test:
        rows += f", tested on {counted(len(examples.test.y), 'other')}"
    print(f"{printable(', '.join(examples.targets))}: {task}. {rows}.")
    print(scores.table("test" if examples.test else "train", printable(guess)))
    if rules is not None:
        print(f"\nTop rules, measured on training rows:\n{rules}")
