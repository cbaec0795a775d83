"""Reads a table the way its model read the training table."""

import argparse
from collections import defaultdict
from collections.abc import Sequence

from tmkit import DataError
from tmkit.base.wording import counted
from tmkit.cli import flags
from tmkit.cli.file_kinds import DataFile
from tmkit.cli.models import Model, NewData
from tmkit.cli.streams import note
from tmkit.cli.tables import headers, numbers
from tmkit.cli.tables.cells import Cells
from tmkit.cli.tables.features import Expected, for_prediction
from tmkit.cli.tables.reading import read_table
from tmkit.cli.tables.source import Request, Table, cell_text
from tmkit.core import model_of


def read_new_rows(
    model: Model, file: DataFile, arguments: argparse.Namespace, keep: Sequence[str]
) -> NewData:
    expected, order = _expected_columns(model)
    wanted = [] if order else [each.name for each in expected]
    verbatim: list[str] | None = [*keep, *(each.name for each in expected if each.kind != "number")]
    if order and any(each.kind != "number" for each in expected):
        verbatim = None
    options = {name: getattr(arguments, name) for name in flags.READING}
    options["missing"] = arguments.missing or model.missing
    request = Request(wanted, verbatim, **options)
    table = read_table(file, request)
    if skipped := table.skipped_rows:
        note(
            f"{file.name}: skipped {counted(len(skipped), 'row')} with no data, starting in "
            f"{table.place(skipped[0])}, so the results below that do not line up with the file."
        )
    columns = list(table.cells.columns)
    if order:
        found = _by_position(table, order, expected)
    else:
        found = headers.find_columns(file.name, columns, wanted)
    kept = {name: headers.find_columns(file.name, columns, [name])[0] for name in keep}
    # Other columns may still show which decimal mark and which gaps the file uses.
    table = table.with_cells(table.cells.loc[:, ~table.cells.columns.duplicated()])
    cells = Cells(table, request)
    x = for_prediction(cells, dict(zip(found, expected, strict=True)))
    if order:
        x = x.reindex(columns=order).set_axis(range(len(order)), axis=1)
    copies = {name: cells.values(column).as_written() for name, column in kept.items()}
    return NewData(x, table, copies)


def _expected_columns(model: Model) -> tuple[list[Expected], list[str] | None]:
    """The columns that the model reads; and all of them in order, if they go by position."""
    encoder = getattr(model.estimator, "encoder_", None)
    layer = model_of(model.machine).layers.input
    if layer.site != "row" or not (encoder is None or hasattr(encoder, "kinds_")):
        raise DataError("This model does not read tables. Give it an .npy or an .npz.")
    if encoder is None:
        names = model.machine.feature_names
        order = [f"x{at}" for at in range(layer.n_features)]
        return [Expected(name, "number") for name in names or order], None if names else order
    categories: dict[str, set[str]] = defaultdict(set)
    for bit in encoder.bits_:
        if isinstance(bit.value, bool):  # a column of truth values has a bit for only one
            categories[bit.column] |= {"True", "False", "1", "0"}
        elif bit.kind == "equals":
            categories[bit.column].add(cell_text(bit.value))
    lenient = getattr(encoder, "kinds", None) or {}
    expected = [
        Expected(
            name := coder["column"],
            coder["kind"],
            model.units.get(name, ""),
            lenient.get(name) == "number",
            categories[name],
            coder.get("layout", ""),
        )
        for coder in encoder.to_dict()["state"]["coders"]
    ]
    return expected, None if hasattr(encoder, "feature_names_in_") else list(encoder.columns_)


def _by_position(table: Table, order: list[str], expected: list[Expected]) -> list[str]:
    columns = list(table.cells.columns)
    counting = columns == [str(at) for at in range(len(columns))]  # as pandas names them
    if len(set(columns)) < len(columns) or (all(map(numbers.is_number, columns)) and not counting):
        raise DataError(f"{table.name} needs a first row of column names, each one different.")
    if len(columns) != len(order):
        raise DataError(
            f"{table.name} has {counted(len(columns), 'column')}, but the model takes "
            f"{len(order)}. It was trained without column names, so they count by position."
        )
    spelling = dict(zip(order, columns, strict=True))
    return [spelling[each.name] for each in expected]
