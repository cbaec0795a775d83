"""`tmkit train`: its flags, and the checks that come before any work."""

import argparse
import re
from pathlib import Path

from tmkit import ConfigError, DataError
from tmkit.base.extras import require_extra
from tmkit.cli import flags, thresholds
from tmkit.cli.data_files import read_splits
from tmkit.cli.destination import check_destination
from tmkit.graphs.tu import holds_tu
from tmkit.image_files.finding import has_image_suffix
from tmkit.image_files.forms import SHORTEST_SIDE
from tmkit.tables.files import DataFile

SUMMARY = "Train a model, score it, and save it."

_EPILOG = (
    "The keys of --json are task, targets and classes; rows, with the counts train, test and "
    "without_target; columns, with each one's kind, and left_out, with reasons; scored_on (test, "
    "train or cv), scores, and baseline, with its prediction and scores; epochs, with a record for "
    "each; refitted, n_rules and the top rules; a composite's members; thresholds, on request; and "
    "model. With --cv, scores has the means, spread the standard deviations, and folds each fold's "
    "scores."
)
_KINDS = ("number", "category", "date", "time", "text", "missing")
_DIRECTIONS = {"up": 1, "down": -1}
_DATA_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".arff", ".npz", ".npy")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    add = parser.add_argument
    add(
        "data",
        type=Path,
        help="a table such as a CSV file (- is standard input), an .npz, a folder with a folder of "
        "images for each class, or graphs in the TU format",
    )
    add(
        "--target",
        action="append",
        metavar="COLUMN",
        help="what to predict; repeat it for multi-label targets, or for several amounts",
    )
    add(
        "-o",
        "--output",
        default="model.tmk",
        metavar="FILE",
        help="where to save the model; an old file is replaced once training is over "
        "(default: model.tmk)",
    )
    add(
        "--task",
        choices=("classification", "regression"),
        help="whether the targets are classes or amounts (default: judged from their values)",
    )
    add(
        "--test-size",
        type=_share,
        metavar="SHARE",
        help="the share of each class to hold out, drawn by the seed, but never a class's last "
        "row; with 0, the scores are of the training rows (default: 0.2)",
    )
    add(
        "--cv",
        type=flags.at_least(2),
        metavar="K",
        help="save a model of all rows, and then score on K folds, which are scikit-learn's "
        "StratifiedKFold for classes or else KFold, shuffled by the seed",
    )
    add("--drop", action="append", metavar="COLUMN", help="leave it out; may be repeated")
    add(
        "--kind",
        dest="kinds",
        action="append",
        type=_kind,
        metavar="COLUMN=KIND",
        help=f"read it as {', '.join(_KINDS[:-1])}, or missing to use only whether it has a value, "
        "even if it looks like an identifier; for a target, number or category sets the task; may "
        "be repeated (default: judged from its values)",
    )
    add(
        "--size",
        type=_size,
        metavar="WIDTH[xHEIGHT]",
        help="stretch images to this (default: their median size, reduced to about 64x64 pixels)",
    )
    add("--grey", action="store_true", help="read images without their colour")
    add(
        "--class-weight",
        choices=("balanced",),
        help="make up for rare classes; it shifts the probabilities, and so raises the log loss",
    )
    add(
        "--max-rules",
        type=flags.at_least(1),
        metavar="N",
        help="keep at most N short rules (default: no limit)",
    )
    add(
        "--monotonic",
        action="append",
        type=_direction,
        metavar="COLUMN=up|down",
        help="as the column grows, the prediction never falls, or never rises; of two classes that "
        "is the probability of the second in sorted order; not for more classes; may be repeated",
    )
    add(
        "--no-refit",
        action="store_true",
        help="predict with the machine's own votes, not with refitted weights; it rules out "
        "--max-rules and --monotonic",
    )
    thresholds.add_argument(parser, "also score, with precision and recall, as if predicting")
    add(
        "--top",
        type=flags.at_least(0),
        metavar="N",
        help="rules to print, measured on up to 50,000 training rows (default: a model of up to 20 "
        "rules as a table of points, or else 5, or none past 100 classes)",
    )
    add(
        "--report",
        metavar="FILE",
        help="also write an HTML report on the held-out rows, or else on the training rows; needs "
        "the extra [plot]",
    )
    add("--json", action="store_true", help="print the results as one JSON object")
    add(
        "--config",
        type=Path,
        metavar="FILE",
        help="a machine's config, as .json or .toml (default: chosen from the data)",
    )
    add(
        "--recipe",
        metavar="NAME",
        help="train what a recipe describes, in place of --config: a shipped one, such as cifar10, "
        "or a file; other flags override it",
    )
    add(
        "--epochs",
        type=flags.at_least(1),
        metavar="N",
        help="passes over the data (default: chosen from the data)",
    )
    add("--backend", metavar="NAME", help="overrides TMKIT_BACKEND and the config (default: auto)")
    add("--seed", type=int, metavar="N", help="overrides the config (default: 0)")
    flags.add_reading_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    from tmkit.base.config_file import read_config

    if arguments.no_refit:
        flags.refuse_unused(
            arguments, ["max_rules", "monotonic"], "it needs the refit, which --no-refit leaves out"
        )
    if arguments.cv:
        flags.refuse_unused(arguments, ["test_size"], "--cv holds out each fold in turn")
    if arguments.recipe is not None:
        flags.refuse_unused(arguments, ["config"], "the recipe has its own")
    inputs = [Path(each) for each in (arguments.data, arguments.config, arguments.recipe) if each]
    output = check_destination(arguments.output, inputs)
    if arguments.report is not None:
        _check_report(arguments.report, inputs, output)
    for name in filter(None, (arguments.output, arguments.report)):
        # `predict -o` writes a table, so it is an easy slip to name one here.
        if name.lower().removesuffix(".gz").endswith(_DATA_ENDINGS):
            raise ConfigError(
                f"{name} is the name of a data file, but train writes a model, as in model.tmk, "
                "and a report, as in report.html. For a table of predictions, use tmkit predict."
            )
    config = read_config(arguments.config) if arguments.config else {}
    if arguments.seed is not None:
        config["seed"] = arguments.seed

    are_graphs = holds_tu(arguments.data)
    file = None if are_graphs or arguments.data.is_dir() else DataFile(arguments.data)
    if file and has_image_suffix(file.path):
        raise DataError(f"{file.name} is one image. Give a folder with a folder for each class.")
    # Only now, as pandas and scikit-learn take a second to load.
    from tmkit.cli import estimators, examples, training

    if arguments.recipe is not None:
        config |= estimators.take_on_recipe(arguments)
    of_tables = ["target", "drop", "kinds", *flags.LAYOUT, *flags.SPELLING]
    if are_graphs:
        unused = [*of_tables, "monotonic", "size", "grey"]
        flags.refuse_unused(arguments, unused, f"{arguments.data} holds graphs")
        found = examples.from_graphs(arguments, config)
    elif file is None:
        flags.refuse_unused(arguments, [*of_tables, "monotonic"], f"{arguments.data} is a folder")
        found = examples.from_images(arguments, config)
    else:
        flags.refuse_unused(arguments, ["size", "grey"], f"{file.name} is not a folder of images")
        if file.kind == "numpy":
            flags.refuse_unused(arguments, of_tables, f"{file.name} holds arrays, not a table")
            found = examples.from_arrays(*read_splits(file), arguments, config)
        else:
            found = examples.from_table(file, arguments, config)
    training.run(arguments, config, found, output)


def _check_report(name: str, inputs: list[Path], output: Path) -> None:
    if check_destination(name, inputs).resolve() == output.resolve():
        raise ConfigError(f"The model and the report cannot both be {name}.")
    require_extra("plot", "--report")


def _share(text: str) -> float:
    if not 0 <= (share := flags.share_in(text)) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 0 and below 1, not {text!r}")
    return share


def _size(text: str) -> tuple[int, int]:
    """As height and width."""
    found = re.fullmatch(r"([0-9]{1,9})(?:[x×]([0-9]{1,9}))?", text.lower().replace(" ", ""))
    if not found or min(size := (int(found[2] or found[1]), int(found[1]))) < SHORTEST_SIDE:
        raise argparse.ArgumentTypeError(
            f"must be like 32 or 48x32, with sides of at least {SHORTEST_SIDE}, not {text!r}"
        )
    return size


def _direction(text: str) -> tuple[str, int]:
    column, _, way = text.rpartition("=")
    if not column or way.strip().lower() not in _DIRECTIONS:
        raise argparse.ArgumentTypeError(f"must be a column, =, and up or down, not {text!r}")
    return column, _DIRECTIONS[way.strip().lower()]


def _kind(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column or kind.strip().lower() not in _KINDS:
        raise argparse.ArgumentTypeError(
            f"must be a column, =, and one of {', '.join(_KINDS)}, not {text!r}"
        )
    return column, kind.strip().lower()
