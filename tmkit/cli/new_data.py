"""Reads a file of new examples, be it arrays or a table."""

import argparse
from collections.abc import Sequence

from tmkit.cli import flags
from tmkit.cli.data_files import read_examples
from tmkit.cli.file_kinds import DataFile
from tmkit.cli.models import Model, NewData


def read_new_data(model: Model, arguments: argparse.Namespace, keep: Sequence[str] = ()) -> NewData:
    file = DataFile(arguments.data)
    if file.kind == "numpy":
        unused = (*flags.READING, *["keep"] * bool(keep))
        flags.refuse_unused(arguments, unused, f"{file.name} holds arrays, not a table")
        return NewData(read_examples(file))
    from tmkit.cli.new_rows import read_new_rows

    return read_new_rows(model, file, arguments, keep)
