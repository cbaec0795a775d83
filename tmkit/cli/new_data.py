"""Reads new examples, be it arrays, a table or images."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tmkit import ConfigError, DataError, read_images, read_tu
from tmkit.base.wording import counted
from tmkit.cli import flags
from tmkit.cli.data_files import read_examples
from tmkit.cli.models import Model
from tmkit.cli.streams import note
from tmkit.core import model_of
from tmkit.encoders._cells import cell_text
from tmkit.encoders._names import find_columns
from tmkit.fitted import members_of
from tmkit.graphs.tu import holds_tu
from tmkit.image_files.finding import has_image_suffix, looks_like_image, text_of
from tmkit.image_files.forms import form_of
from tmkit.tables.files import DataFile

if TYPE_CHECKING:
    from tmkit.tables.table import Table


@dataclass(frozen=True)
class NewData:
    x: Any
    table: "Table | None" = None
    kept: dict[str, list[Any]] = field(default_factory=dict)  # columns to copy to the output
    files: list[str] | None = None  # of images


def read_new_data(model: Model, arguments: argparse.Namespace, keep: Sequence[str] = ()) -> NewData:
    unused = (*flags.LAYOUT, *flags.SPELLING, *["keep"] * bool(keep))
    if model.takes_graphs and not arguments.more:
        flags.refuse_unused(arguments, unused, "it is for tables, and this model takes graphs")
        return NewData(_read_graphs(model, arguments.data))
    if holds_tu(arguments.data) and not model.takes_graphs:
        raise DataError(f"{arguments.data} holds graphs, and this model did not learn from graphs.")
    if _names_images(model, arguments):
        flags.refuse_unused(arguments, unused, "it is for tables, and these are images")
        found = read_images([arguments.data, *arguments.more], model=model.predictor)
        return NewData(found.images, files=list(map(text_of, found.paths)))
    file = DataFile(arguments.data)
    if file.kind != "numpy":
        return _from_table(model, file, arguments, keep)
    flags.refuse_unused(arguments, unused, f"{file.name} holds arrays, not a table")
    return NewData(read_examples(file))


def _read_graphs(model: Model, path: Path) -> Any:
    if (encoder := getattr(members_of(model.predictor)[0], "encoder_", None)) is None:
        raise DataError("This model takes a GraphBatch, which only Python can give it.")
    graphs = read_tu(path)[0]
    # The files' numbers would all be new symbols, and the predictions silently poor.
    for table in encoder._state.nodes, encoder._state.edges:
        symbols = [str(bit.value) for bit in table.bits if bit.kind == "equals"]
        if symbols and not any(symbol.lstrip("-").isdecimal() for symbol in symbols):
            raise DataError(
                f"This model knows labels by name, such as {symbols[0]!r}, and TU files have "
                "numbers. In Python, tmkit.read_tu takes their names."
            )
    return graphs


def _names_images(model: Model, arguments: argparse.Namespace) -> bool:
    path = arguments.data
    if path.is_dir() or has_image_suffix(path):
        return True
    takes_images = form_of(model.predictor) is not None
    if arguments.more and not takes_images:
        raise ConfigError("Give one data file. Only images can be several files.")
    return takes_images and (bool(arguments.more) or looks_like_image(path))


def _from_table(
    model: Model, file: DataFile, arguments: argparse.Namespace, keep: Sequence[str]
) -> NewData:
    # Only now, as pandas takes long to load.
    from tmkit.cli.table_files import open_table
    from tmkit.encoders._numbers import NumberReading
    from tmkit.encoders._source import Source

    found = (getattr(member, "encoder_", None) for member in members_of(model.predictor))
    encoders = [each for each in found if each is not None]
    layer = model_of(model.machine).layers.input
    if layer.site != "row" or not all(hasattr(each._state, "coders") for each in encoders):
        images = "image files, " * (form_of(model.predictor) is not None)
        raise DataError(f"This model does not read tables. Give it {images}an .npy or an .npz.")
    if not encoders:  # its features are bits
        named = bool(model.machine.feature_names)
        names = model.machine.feature_names or [f"x{at}" for at in range(layer.n_features)]
        by_column: list[Any] = [(name, NumberReading(decimal=arguments.decimal)) for name in names]
    else:
        if any((spelling := flags.spelling(arguments)).values()):
            for encoder in encoders:
                encoder.read_as(**spelling)
        named, names = encoders[0]._state.named, encoders[0]._state.names
        by_column = [(c.column, c.reading) for each in encoders for c in each._state.coders]
    readings = dict(by_column)
    # Cells stay as they are written, but for numbers whose decimal mark is no comma.
    as_text = [name for name, each in by_column if getattr(each, "decimal", ",") == ","]
    by_name = named and not arguments.no_header
    wanted = list(readings) if by_name or (named and file.kind == "libsvm") else []
    verbatim = None if as_text and not by_name else [*keep, *as_text]
    missing = {word for _, each in by_column for word in each.missing}
    table = open_table(file, arguments, wanted, verbatim, missing)
    if skipped := table.skipped_rows:
        note(
            f"{file.name}: skipped {counted(len(skipped), 'row')} with no data, starting in "
            f"{table.place(skipped[0])}, so the results below that do not line up with the file."
        )
    x, columns = table.cells, list(table.cells.columns)
    kept = dict(zip(keep, find_columns(keep, columns, table=file.name), strict=True))
    if not by_name and len(columns) == len(names) and file.kind != "libsvm":
        x = x.set_axis(columns := names, axis=1)
    elif not named:
        raise DataError(
            f"{file.name} has {counted(len(columns), 'column')}, but the model takes "
            f"{len(names)}. It was trained without column names, so they count by position."
        )
    positions = find_columns(list(readings), columns, names, file.name)
    if not encoders:
        bits = map(Source(x).column, positions, names)
        x = np.column_stack([readings[each.name].read_floats(each, {}) for each in bits])
    present = table.cells.iloc[:, list(kept.values())].astype(object)
    texts = present.where(present.notna(), "").map(lambda cell: cell_text(cell).strip())
    return NewData(x, table, dict(zip(kept, texts.T.to_numpy().tolist(), strict=True)))
