"""`tmkit predict`."""

import argparse
import csv
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

import tmkit
from tmkit.cli import labels, models, thresholds
from tmkit.cli.destination import check_destination
from tmkit.cli.formulas import defused
from tmkit.cli.models import Model
from tmkit.cli.new_data import NewData, read_new_data
from tmkit.cli.streams import note, print_json
from tmkit.cli.thresholds import Thresholds
from tmkit.core import has_label_maps, task_of
from tmkit.plugin import Array
from tmkit.tables.files import DataFile

SUMMARY = "Print a model's prediction for each example, one to a line."

_EPILOG = (
    "A line has a label, a number for each target, 0 or 1 for each label of a multi-label model, "
    "or a segmentation's map in C order, with commas between. With --keep, --probabilities or "
    "images, the output is CSV with a header. The keys of --json are predictions; lines, where "
    "each row is in a table; files, of images; kept, probabilities and thresholds, on request; and "
    "classes or targets, which name the columns of probabilities or predictions. An estimator's "
    "labels keep their types, and a bare machine's names are strings."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    models.add_arguments(parser)
    add = parser.add_argument
    add("more", type=Path, nargs="*", default=(), metavar="image", help="more images or folders")
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="write a table: .csv or .tsv, also with .gz, .xlsx or .parquet (default: print them)",
    )
    add(
        "--probabilities",
        action="store_true",
        help="add a column P(label) for each class; only a refitted model's are calibrated",
    )
    thresholds.add_argument(parser, "predict")
    add(
        "--keep",
        action="append",
        metavar="COLUMN",
        help="copy a column of the input, such as an id, as text; may be repeated",
    )


def reads_and_writes_text(arguments: argparse.Namespace) -> bool:
    with suppress(tmkit.TmkitError, OSError):  # `run` says what is wrong
        is_text = arguments.data.is_file() and DataFile(arguments.data.absolute()).kind == "text"
        return bool(is_text and not (arguments.output or "").lower().endswith(".parquet"))
    return False


def run(arguments: argparse.Namespace) -> None:
    output = None
    if arguments.output is not None:
        from tmkit.cli.output import check_format

        if arguments.json:
            raise tmkit.ConfigError("--json prints its results, so it cannot go with -o.")
        output = check_destination(
            arguments.output, (arguments.model, arguments.data, *arguments.more)
        )
        check_format(output)
    model = Model.load(arguments, only_to_predict=True)
    cutoffs = None
    if arguments.threshold:
        task = "other" if has_label_maps(model.machine) else task_of(model.machine)
        cutoffs = Thresholds.of(arguments.threshold, model.labels, task)
    data = read_new_data(model, arguments, arguments.keep or ())
    predictions = _predictions(model, data.x)
    chances = _probabilities(model, data.x) if arguments.probabilities else None
    if cutoffs:
        known = _probabilities(model, data.x) if chances is None else chances
        predictions = cutoffs.decide(predictions, known).astype(predictions.dtype)
        note(f"Predicting {cutoffs}.")

    if arguments.json:
        used = {"thresholds": cutoffs.to_dicts()} if cutoffs else {}
        print_json(_as_json(model, data, predictions, chances) | used)
    elif data.files and predictions.ndim > 2 and not output:
        maps = zip(data.files, predictions.reshape(len(predictions), -1).tolist(), strict=True)
        csv.writer(sys.stdout, lineterminator="\n").writerows([defused(f), *m] for f, m in maps)
    elif output or arguments.keep or data.files or chances is not None:
        from tmkit.cli.output import write_csv, write_table

        frame = _as_frame(model, data, predictions, chances)
        if output:
            write_table(frame, output)
            note(f"Saved the predictions to {output}")
        else:
            write_csv(frame, sys.stdout)
    else:
        sys.stdout.writelines(f"{line}\n" for line in _lines(predictions))


def _predictions(model: Model, x: Any) -> Array:
    if model.estimator is not None:
        return np.asarray(model.estimator.predict(x))
    predictions = model.machine.predict(x)
    if model.machine.class_names is not None and labels.predicts_classes(model.machine):
        return np.asarray(np.array(model.labels, object)[predictions])
    return predictions.view(np.uint8) if predictions.dtype == np.bool_ else predictions


def _probabilities(model: Model, x: Any) -> Array:
    if task_of(model.machine) == "regression" or has_label_maps(model.machine):
        raise tmkit.ConfigError("--probabilities needs a model that gives each row a class.")
    return np.asarray(model.predictor.predict_proba(x))


def _lines(predictions: Array) -> Iterable[str]:
    if predictions.ndim > 1:
        return (",".join(map(str, row.ravel().tolist())) for row in predictions)
    if predictions.dtype.kind in "OU":
        names = predictions.tolist()
        for name in labels.printable_names(sorted(set(names))):
            if defused(name) != name and not sys.stdout.isatty():
                note(f"A spreadsheet may take {name!r} for a formula. With -o it stays text.")
                break
        return map(str, names)
    return map(str, predictions.tolist())


def _as_json(
    model: Model, data: NewData, predictions: Array, chances: Array | None
) -> dict[str, Any]:
    results: dict[str, Any] = {"predictions": predictions.tolist()}
    if chances is not None:
        results["probabilities"] = chances.tolist()
    if (predictions if chances is None else chances).ndim == 2:
        results["targets" if task_of(model.machine) == "regression" else "classes"] = model.labels
    if data.table is not None:
        results["lines"] = data.table.cells.index.tolist()
    if data.files:
        results["files"] = data.files
    if data.kept:
        results["kept"] = data.kept
    return results


def _as_frame(model: Model, data: NewData, predictions: Array, chances: Array | None) -> Any:
    import pandas as pd

    if predictions.ndim > 2:
        raise tmkit.ConfigError("Label maps do not fit a table. Print them, or use --json.")
    columns: list[tuple[str, Any]] = [("file", data.files)] if data.files else [*data.kept.items()]
    if predictions.ndim == 1:
        found = [(model.target, predictions)]
    else:
        names = map(str, model.labels)
        found = list(zip(names, predictions.T, strict=True))
    # The true values may be kept too, to be compared.
    columns += [(f"predicted {name}" if name in data.kept else name, v) for name, v in found]
    if chances is not None:
        headings = (f"P({name})" for name in model.labels)
        columns += zip(headings, chances.T, strict=True)
    frame = pd.DataFrame({at: values for at, (_, values) in enumerate(columns)})
    return frame.set_axis([name for name, _ in columns], axis=1)
