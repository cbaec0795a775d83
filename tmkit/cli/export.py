"""`tmkit export`."""

import argparse
from pathlib import Path
from typing import Any

from tmkit import ConfigError
from tmkit.cli import flags, models
from tmkit.cli.destination import check_destination
from tmkit.cli.streams import note

SUMMARY = "Write a model as one C file, as ONNX or as SQL, to predict without tmkit."

# In the first comment of C or SQL, and as the producer of the ONNX.
_SIGNATURES = b"exported by tmkit", b"\x12\x05tmkit"
_FORMATS = {".c": "c", ".h": "c", ".onnx": "onnx", ".sql": "sql"}
_HOLDS = _FORMATS | {".tmk": "a model"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a saved model")
    add(
        "--to",
        choices=["c", "onnx", "sql"],
        help="the format; ONNX needs the extra [onnx] (default: as the output's name ends)",
    )
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="the file to write or replace (default: the model's name with .c, .onnx or .sql, "
        "where only an earlier export is replaced)",
    )
    add("--prefix", metavar="NAME", help="starts every name in the C file (default: model)")
    add(
        "--dtype",
        choices=["float64", "float32", "uint8"],
        help="the type of raw numbers or pixels (default: float64, or uint8 for 8-bit images)",
    )
    add("--no-encoder", action="store_true", help="take the encoder's bits, not raw values")
    add("--dialect", choices=["duckdb", "sqlite"], help="of the SQL (default: duckdb)")
    add("--table", metavar="NAME", help="the table that the SQL reads (default: data)")
    add("--schema", metavar="NAME", help="the schema of that table")
    add(
        "--keep",
        action="append",
        metavar="COLUMN",
        help="a column, such as a key, that the SQL gives beside the predictions; may be repeated",
    )
    add(
        "--column",
        action="append",
        nargs=2,
        metavar=("NAME", "IN_TABLE"),
        help="a column of the model, and what the table calls it; may be repeated",
    )
    models.add_member_flag(parser)
    parser.set_defaults(backend=None)


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords of the format's function, as far as they were given."""
    if arguments.to != "c":
        flags.refuse_unused(arguments, ["prefix"], "it names the symbols of a C file")
    if arguments.to == "sql":
        flags.refuse_unused(arguments, ["dtype"], "SQL takes the types that its table has")
    else:
        of_sql = ["dialect", "table", "schema", "keep", "column"]
        flags.refuse_unused(arguments, of_sql, "it is for SQL")
    names = "prefix", "dtype", "dialect", "table", "keep"
    options = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    if arguments.schema is not None:
        options["table"] = arguments.schema, options.get("table", "data")
    if arguments.column:
        options["columns"] = dict(arguments.column)
    return options | {"encoder": not arguments.no_encoder}


def run(arguments: argparse.Namespace) -> None:
    from tmkit import export

    name = arguments.output
    arguments.to = arguments.to or _FORMATS.get(Path(name or "").suffix.lower())
    if arguments.to is None:
        raise ConfigError("Choose a format with --to, or with -o and a .c, .onnx or .sql file.")
    options = _options(arguments)
    if name is None:
        name = str(arguments.model.parent / f"{arguments.model.stem}.{arguments.to}")
    output = check_destination(name, [arguments.model])
    if _HOLDS.get(output.suffix.lower(), arguments.to) != arguments.to:
        raise ConfigError(f"--to is {arguments.to}, but {name} ends in {output.suffix}.")
    if arguments.output is None and output.exists() and not _is_an_export(output):
        raise ConfigError(f"{name} exists and is not an export. Name the file to write with -o.")
    model = models.require_single(models.open_saved(arguments))
    getattr(export, f"to_{arguments.to}")(model, output, **options)
    note(f"Saved the export to {output}")


def _is_an_export(path: Path) -> bool:
    """The export of sensor.tmk must not take the place of a sensor.c that someone wrote."""
    with open(path, "rb") as file:
        start = file.read(64)
    return any(signature in start for signature in _SIGNATURES)
