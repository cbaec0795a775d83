"""`tmkit explain`."""

import argparse
from pathlib import Path
from typing import Any

from tmkit import AttributedGraphs, ConfigError, DataError
from tmkit.base.extras import require_extra
from tmkit.base.files import replacing
from tmkit.base.wording import printable
from tmkit.cli import flags, models
from tmkit.cli.destination import check_destination
from tmkit.cli.labels import find_label
from tmkit.cli.models import Model
from tmkit.cli.new_data import read_new_data
from tmkit.cli.streams import note, print_json
from tmkit.core import has_label_maps
from tmkit.fitted import is_composite

SUMMARY = "Show the rules behind one prediction, with votes that add up to it."

_EPILOG = (
    "It does not take segmentation models. The keys of --json are row, line, an image's file, "
    "prediction, label, against, votes, all the reasons, and their total. A regression predicts "
    "base plus total times vote_value, within its range."
)
_TOP_REASONS = 10
_PICTURES = ".png", ".svg", ".pdf"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    models.add_arguments(parser)
    add = parser.add_argument
    add(
        "--row",
        type=_row,
        metavar="N",
        help="which row of data, counted from 1 like the lines of predict (default: the only one)",
    )
    add("--label", help="the label to explain (default: the predicted one, or the first target)")
    add(
        "--against",
        metavar="LABEL",
        help="explain the lead over this label (default: the other of a refitted model's two)",
    )
    add(
        "--top",
        type=flags.at_least(0),
        metavar="N",
        help=f"rules to list; one more line sums the rest (default: {_TOP_REASONS})",
    )
    add(
        "--picture",
        metavar="FILE",
        help="draw where on an image or a graph the rules matched, as .png, .svg or .pdf; of a "
        "composite, for the member that counts most; needs the extra [plot]",
    )


def run(arguments: argparse.Namespace) -> None:
    from tmkit.interpret import explain

    picture = None if arguments.picture is None else _checked_picture(arguments)
    model = Model.load(arguments)
    if has_label_maps(model.machine):
        raise ConfigError("A label map is explained pixel by pixel, by tmkit.interpret.explain.")
    data = read_new_data(model, arguments)
    number, count = arguments.row or 1, len(data.x)
    if number > count:
        raise DataError(f"There is no row {number}: the rows of {arguments.data} number {count}.")
    if arguments.row is None and count > 1 and data.files:
        raise ConfigError(f"Give one image of {arguments.data}, or --row, from 1 to {count}.")
    if arguments.row is None and count > 1:
        raise ConfigError(f"Choose a row of {arguments.data} with --row, from 1 to {count}.")
    line = None if data.table is None else int(data.table.cells.index[number - 1])
    row, subject = data.x[number - 1 : number], model.predictor
    found = explain(subject, row)
    if arguments.label is not None or arguments.against is not None:
        label, against = (
            _label(text, model, found) for text in (arguments.label, arguments.against)
        )
        found = explain(subject, row, label=label, against=against)

    if arguments.json:
        flags.refuse_unused(arguments, ["top"], "--json gives every rule")
    if picture and is_composite(subject):
        name = found.members[0].name
        note(f"Drawing {name!r}, the member that counts most here.")
        _draw(subject.members_[name], row, found.label, picture)
    elif picture:
        _draw(subject, row, found.label, picture)
    file = data.files[number - 1] if data.files else None
    if arguments.json:
        print_json(
            {"row": number, "line": line} | ({"file": file} if file else {}) | found.to_dict()
        )
        return
    place = "" if data.table is None or line == number else f" ({data.table.place(line)})"
    print(printable(file) if file else f"Row {number}{place} of {arguments.data}")
    print(found.text(_TOP_REASONS if arguments.top is None else arguments.top))


def _checked_picture(arguments: argparse.Namespace) -> Path:
    path = check_destination(arguments.picture, (arguments.model, arguments.data))
    if path.suffix.lower() not in _PICTURES:
        raise ConfigError(f"The name of the picture must end in one of {', '.join(_PICTURES)}.")
    if path.exists() and path.resolve().is_relative_to(arguments.data.resolve()):
        raise ConfigError(f"{path} is an input. Choose another file to write.")
    require_extra("plot", "--picture")
    return path


def _draw(model: Any, image: Any, label: Any, path: Path) -> None:
    from matplotlib.figure import Figure

    from tmkit.plot import clause_matches, deciding_nodes

    draw = deciding_nodes if isinstance(image, AttributedGraphs) else clause_matches
    figure = draw(model, image, label=label, figure=Figure())
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
    note(f"Saved the picture to {path}")


def _label(text: str | None, model: Model, explanation: Any) -> Any:
    if text is None:
        return None
    if explanation.label is None:
        raise ConfigError("A regression has no labels for --label and --against.")
    return find_label(
        text, model.labels if is_composite(model.predictor) else list(explanation.votes)
    )


def _row(text: str) -> int:
    if text.strip() == "0":
        raise argparse.ArgumentTypeError("rows count from 1, like the lines that predict prints")
    return flags.at_least(1)(text)
