"""`tmkit train` on raw data, through an estimator."""

import argparse
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from tmkit.base.wording import counted, printable
from tmkit.cli import flags, saving
from tmkit.cli.examples import Examples
from tmkit.cli.models import METADATA_KEY
from tmkit.cli.scores import Scores, score
from tmkit.cli.streams import note, print_json
from tmkit.cli.tables.advice import in_terms_of_flags
from tmkit.core import task_of
from tmkit.encoders import TableEncoder
from tmkit.fitted import labels_of
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor
from tmkit.sklearn._defaults import bits_per_column

_TOP_RULES = 5
_ROWS_FOR_RULES = 50_000  # enough to measure support to a quarter of a point
_MOST_CLASSES_WITH_RULES = 100  # the work grows with the square of their number


def run(
    arguments: argparse.Namespace, config: dict[str, Any], examples: Examples, output: Path
) -> None:
    model = _estimator(arguments, config, examples)
    reading = {"targets": examples.targets, "units": examples.units, "missing": arguments.missing}
    train, scored = examples.train, examples.test or examples.train
    if examples.test is None:
        note("No rows are held out, so scores are on the training data.")
    with in_terms_of_flags(examples.table):
        try:
            model.fit(train.x, train.y)
        except saving.STOPPED:
            if hasattr(model, "machine_"):
                model.machine_.metadata[METADATA_KEY] = reading
                saving.save_partial(model, output)
            raise
        model.machine_.metadata[METADATA_KEY] = reading
        saving.save(model, output)
        predicted = model.predict(scored.x)
        truths = np.asarray(train.y), np.asarray(scored.y)
        scores = score(examples.task, *truths, predicted, labels_of(model))
        rules = _top_rules(model, examples, _rule_count(model, examples, arguments))
        if arguments.json:
            print_json(_results(model, examples, scores, rules) | {"model": str(output)})
        else:
            _print_results(model, examples, scores, rules)
        if arguments.report is not None:
            title = f"{', '.join(examples.targets)} in {arguments.data.name}"
            x = scored.x.rename_axis(examples.table.unit) if examples.table else scored.x
            saving.save_report(model, arguments.report, x, scored.y, title=title)


def _estimator(arguments: argparse.Namespace, config: dict[str, Any], examples: Examples) -> Any:
    options = {"config": config, "epochs": arguments.epochs, "backend": arguments.backend}
    if examples.kinds or arguments.date_format:
        kinds: dict[str, Any] = examples.kinds
        n_bits = bits_per_column(examples.train.x.shape[1], examples.task == "regression")
        options["encoder"] = TableEncoder(n_bits, kinds=kinds, date_format=arguments.date_format)
    if examples.task == "regression" or examples.train.y.ndim > 1:
        flags.refuse_unused(arguments, ["class_weight"], "it needs one class a row")
    if examples.task == "regression":
        return TsetlinRegressor(progress=None, **options)
    return TsetlinClassifier(progress=None, class_weight=arguments.class_weight, **options)


def _rule_count(model: Any, examples: Examples, arguments: argparse.Namespace) -> int:
    if arguments.top is not None:
        return int(arguments.top)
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
        "rules": [] if rules is None else rules.to_dicts(),
    }


def _classes(model: Any, examples: Examples) -> list[Any] | None:
    return None if examples.task == "regression" else labels_of(model)


def _print_results(model: Any, examples: Examples, scores: Scores, rules: Any) -> None:
    classes = _classes(model, examples)
    if classes is None:
        task, guess = "regression", ", ".join(f"{mean:.5g}" for mean in np.ravel(scores.guess))
    elif examples.train.y.ndim > 1:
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
