"""`tmkit export`."""

import argparse
from pathlib import Path

from tmkit import ConfigError
from tmkit.cli import flags
from tmkit.cli.destination import check_destination
from tmkit.cli.streams import note
from tmkit.opening import open_model

SUMMARY = "Write a model as one C file or as ONNX, to predict without tmkit."

# In the C file's first comment, and as the producer of the ONNX.
_SIGNATURES = b"exported by tmkit", b"\x12\x05tmkit"
_HOLDS = {".c": "c", ".h": "c", ".onnx": "onnx", ".tmk": "a model"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a saved model")
    add("--to", required=True, choices=["c", "onnx"], help="the format")
    add("-o", "--output", metavar="FILE", help="default: the model's name, with .c or .onnx")
    add("--prefix", metavar="NAME", help="starts every name in the C file (default: model)")
    add("--dtype", choices=["float64", "float32", "uint8"], help="the type of numbers or pixels")
    add("--no-encoder", action="store_true", help="take the encoder's bits, not raw values")


def run(arguments: argparse.Namespace) -> None:
    from tmkit.export import to_c, to_onnx

    if arguments.to == "onnx":
        flags.refuse_unused(arguments, ["prefix"], "it names the symbols of a C file")
    name = arguments.output
    if name is None:
        name = str(arguments.model.parent / f"{arguments.model.stem}.{arguments.to}")
    output = check_destination(name, [arguments.model])
    if _HOLDS.get(output.suffix.lower(), arguments.to) != arguments.to:
        raise ConfigError(f"--to is {arguments.to}, but {name} ends in {output.suffix}.")
    if arguments.output is None and output.exists() and not _is_an_export(output):
        raise ConfigError(f"{name} exists and is not an export. Name the file to write with -o.")
    subject = open_model(arguments.model)
    options = {"dtype": arguments.dtype, "encoder": not arguments.no_encoder}
    if arguments.prefix is not None:
        options["prefix"] = arguments.prefix
    (to_c if arguments.to == "c" else to_onnx)(subject, output, **options)
    note(f"Saved the export to {output}")


def _is_an_export(path: Path) -> bool:
    """The export of sensor.tmk must not take the place of a sensor.c that someone wrote."""
    with open(path, "rb") as file:
        start = file.read(64)
    return any(signature in start for signature in _SIGNATURES)
