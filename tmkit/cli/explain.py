"""`tmkit explain`."""

import argparse
from typing import Any

from tmkit import ConfigError, DataError
from tmkit.cli import flags, models
from tmkit.cli.labels import find_label
from tmkit.cli.models import Model
from tmkit.cli.new_data import read_new_data
from tmkit.cli.streams import print_json
from tmkit.core import has_label_maps

SUMMARY = "Show the rules behind one prediction, with votes that add up to it."

_TOP_REASONS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_arguments(parser)
    add = parser.add_argument
    add("--row", type=_row, metavar="N", help="which row of data; the first is 1")
    add("--label", help="the label to explain (default: the predicted one, or the first target)")
    add("--against", metavar="LABEL", help="explain the lead over this label")
    add("--top", type=flags.at_least(0), metavar="N", help="rules to list (default: 10)")


def run(arguments: argparse.Namespace) -> None:
    from tmkit.interpret import explain

    model = Model.load(arguments)
    if has_label_maps(model.machine):
        raise ConfigError("A label map is explained pixel by pixel, by tmkit.interpret.explain.")
    data = read_new_data(model, arguments)
    number, count = arguments.row or 1, len(data.x)
    if number > count:
        raise DataError(f"There is no row {number}: the rows of {arguments.data} number {count}.")
    if arguments.row is None and count > 1:
        raise ConfigError(f"Choose a row of {arguments.data} with --row, from 1 to {count}.")
    line = None if data.table is None else int(data.table.cells.index[number - 1])
    row, subject = data.x[number - 1 : number], model.predictor
    found = explain(subject, row)
    if arguments.label is not None or arguments.against is not None:
        label, against = (_label(text, found) for text in (arguments.label, arguments.against))
        found = explain(subject, row, label=label, against=against)

    if arguments.json:
        flags.refuse_unused(arguments, ["top"], "--json gives every rule")
        print_json({"row": number, "line": line} | found.to_dict())
        return
    place = "" if data.table is None or line == number else f" ({data.table.place(line)})"
    print(f"Row {number}{place} of {arguments.data}")
    print(found.text(_TOP_REASONS if arguments.top is None else arguments.top))


def _label(text: str | None, explanation: Any) -> Any:
    if text is None:
        return None
    if explanation.label is None:
        raise ConfigError("A regression has no labels for --label and --against.")
    return find_label(text, list(explanation.votes))


def _row(text: str) -> int:
    if text.strip() == "0":
        raise argparse.ArgumentTypeError("rows count from 1, like the lines that predict prints")
    return flags.at_least(1)(text)
