"""`tmkit train`: its flags, and the checks that come before any work."""

import argparse
from pathlib import Path

from tmkit import ConfigError
from tmkit.base.extras import require_extra
from tmkit.cli import flags
from tmkit.cli.config_file import read_config
from tmkit.cli.data_files import read_splits
from tmkit.cli.destination import check_destination
from tmkit.tables.files import DataFile

SUMMARY = "Train a model, score it, and save it."

_KINDS = ("number", "category", "date", "time", "text", "missing")
_DATA_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl", ".arff", ".npz", ".npy")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, help="a table such as a CSV file, or an .npz")
    add("--target", action="append", metavar="COLUMN", help="what to predict; may be repeated")
    add("-o", "--output", default="model.tmk", metavar="FILE", help="(default: model.tmk)")
    add("--task", choices=("classification", "regression"), help="(default: from the target)")
    add("--test-size", type=_share, metavar="SHARE", help="rows to hold out (default: 0.2)")
    add("--drop", action="append", metavar="COLUMN", help="leave it out; may be repeated")
    add(
        "--kind",
        dest="kinds",
        action="append",
        type=_kind,
        metavar="COLUMN=KIND",
        help=f"read it as one of {', '.join(_KINDS)}; may be repeated",
    )
    add("--class-weight", choices=("balanced",), help="make up for rare classes")
    add("--top", type=flags.at_least(0), metavar="N", help="rules to print (default: 5)")
    add("--report", metavar="FILE", help="also write an HTML report")
    add("--json", action="store_true", help="print the results as JSON")
    add("--config", type=Path, metavar="FILE", help="a .json or .toml config")
    add("--epochs", type=flags.at_least(1), metavar="N", help="passes over the data")
    add("--backend", metavar="NAME", help="overrides TMKIT_BACKEND and the config")
    add("--seed", type=int, metavar="N", help="overrides the config")
    flags.add_reading_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    inputs = list(filter(None, (arguments.data, arguments.config)))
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

    file = DataFile(arguments.data)
    # Only now, as pandas and scikit-learn take a second to load.
    from tmkit.cli import examples, training

    if file.kind == "numpy":
        unused = ["target", "drop", "kinds", *flags.LAYOUT, *flags.SPELLING]
        flags.refuse_unused(arguments, unused, f"{file.name} holds arrays, not a table")
        found = examples.from_arrays(*read_splits(file), arguments, config)
    else:
        found = examples.from_table(file, arguments, config)
    training.run(arguments, config, found, output)


def _check_report(name: str, inputs: list[Path], output: Path) -> None:
    if check_destination(name, inputs).resolve() == output.resolve():
        raise ConfigError(f"The model and the report cannot both be {name}.")
    require_extra("plot", "--report")


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share < 1:
        raise argparse.ArgumentTypeError(f"must be at least 0 and below 1, not {text!r}")
    return share


def _kind(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column or kind.strip().lower() not in _KINDS:
        raise argparse.ArgumentTypeError(
            f"must be a column, =, and one of {', '.join(_KINDS)}, not {text!r}"
        )
    return column, kind.strip().lower()
