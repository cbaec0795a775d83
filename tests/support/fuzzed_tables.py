"""Any bytes as a table: `train` and `predict` refuse them with a tmkit error, or else work.

An input is two bytes and a file. The first chooses how the file is wrapped, and the second the
flags. Wrapping lets damage reach past the checksums of gzip and zip, and into typed cells.
"""

import contextlib
import csv
import functools
import gzip
import io
import json
import traceback
import zipfile

import pandas as pd

import tmkit
from tests.support.fuzzing import damage_bytes
from tmkit import cli

HEADER = ["size", "town", "sold", "at", "note", "y"]
ROWS = [
    [f"{n * 1.5}", town, f"2021-0{n + 1}-1{n}", f"1{n}:30", f"it was {town} to me", "ab"[n % 2]]
    for n, town in enumerate(["Cork", "Hull", "Åbo"] * 2)
]
# Cells at the edge of what a reading takes.
CELLS = [
    *("", " ", "NA", "-", "None", "true", "0", "-0", "007", "1,250", "1.250", "2,5", "(3)", "4-"),
    *("inf", "-inf", "nan", "1e308", "-1e308", "1e999", "5e-324", "9" * 19, "9" * 400, "9" * 5000),
    *("$ -", "$12", "45%", "3 kg", "10²", "١٢", "\uff11", "1.2.21", "Total", "y", "x1", '"', "\n"),
    *("0001-01-01", "9999-12-31 24:00", "0000-01-01", "01/02/03", "31.02.2021", "Mar-21", "Q1 21"),
    *("2021-03-04T05:06+23:59", "0001-01-01T00:00+01:00", "2021年3月4日", "20210304", "2021-W01"),
    *("24:00", "-1:30", "999999:59", "9 AM", "1h 30m"),
    *("9" * 350 + " days 1:00", "P" + "9" * 350 + "D"),
    *("[1]", "{}", '{"a": 1}', "null", '"\\ud800"', '"\\u0000"', "=1+1", "a b c d e f g h i"),
]  # fmt: skip
FLAGS = [
    *[[]] * 8,
    ["--decimal", "comma"],
    ["--date-format", "%d/%m/%y"],
    ["--missing", "0", "--missing", "Cork"],
    ["--encoding", "cp1252"],
    ["--separator", "tab"],
    ["--header-line", "2"],
    ["--short-rows"],
]
TRAINING_FLAGS = [
    *[[]] * 6,
    ["--task", "regression"],
    ["--task", "classification"],
    ["--target", "size"],
    ["--test-size", "0"],
    ["--cv", "2"],
    *(["--kind", f"size={kind}"] for kind in ("number", "category", "date", "time", "text")),
]
_SHEET = "xl/worksheets/sheet1.xml"
_SLIPS = LookupError, AttributeError, TypeError, ArithmeticError, RuntimeWarning


def as_csv(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="replace")


def _rows_of(content):
    return list(csv.reader(io.StringIO(content.decode(errors="replace"), newline=None)))


def _typed(cell):
    for read in json.loads, pd.Timestamp.fromisoformat:
        with contextlib.suppress(ValueError, RecursionError):
            return read(cell)
    return cell or None


def _records(content):
    header, *rows = _rows_of(content)
    return [dict(zip(header, map(_typed, row), strict=False)) for row in rows]


def _json_lines(content):
    return "".join(json.dumps(each, default=str) + "\n" for each in _records(content)).encode()


def _parquet(content):
    return pd.DataFrame(_records(content)).to_parquet(compression=None)


def _workbook(content):
    pd.DataFrame(_records(content)).to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


@functools.cache
def _parts_of_a_workbook():
    with zipfile.ZipFile(io.BytesIO(_workbook(as_csv([HEADER, *ROWS])))) as book:
        return {name: book.read(name) for name in book.namelist()}


def _as_its_sheet(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        for name, part in (_parts_of_a_workbook() | {_SHEET: content}).items():
            book.writestr(name, part)
    return file.getvalue()


WRAPPINGS = [bytes, gzip.compress, _json_lines, _parquet, _workbook, _as_its_sheet]


def seeds():
    """Sound inputs, of every format."""
    rows = [HEADER, *ROWS]
    plain, many = as_csv(rows), as_csv([HEADER, *ROWS * 4])
    amounts = as_csv([HEADER[::-1], *ROWS])
    arff = "@relation t\n@attribute size numeric\n@attribute sold date yyyy-MM-dd\n"
    arff += "@attribute y {a,b}\n@data\n" + "".join(f"{r[0]},{r[2]},{r[5]}\n" for r in ROWS)
    libsvm = "".join(f"{n % 2} 1:{n}.5 {n + 2}:1\n" for n in range(6))
    files = [plain, many, amounts, as_csv(rows, "\t"), b"Sales\n\n" + as_csv(rows, ";")]
    files += [arff.encode(), libsvm.encode(), *(wrap(plain) for wrap in WRAPPINGS[1:5])]
    wrapped = [bytes([at, 0]) + plain for at in range(1, 5)]
    return [*(b"\0\0" + file for file in files), *wrapped, b"\5\0" + _parts_of_a_workbook()[_SHEET]]


def with_other_cells(rng, given):
    """One cell of a CSV input is changed, or most of a column. Bytes seldom get so far."""
    with contextlib.suppress(csv.Error):
        if any(rows := _rows_of(given[2:])) and given[2:].count(b",") >= len(rows):
            at, cells = rng.randrange(max(map(len, rows))), rng.sample(CELLS, rng.choice([1, 2, 3]))
            for row in rows[1:] if rng.random() < 0.5 else [rng.choice(rows)]:
                row[at : at + 1] = [rng.choice(cells)]
            return given[:1] + rng.choice([given[1:2], rng.randbytes(1)]) + as_csv(rows)
    return given[:2] + damage_bytes(rng, [], given[2:])


def read_as_a_table(folder, given, steps):
    """A case for `attempt`, once it has a `folder` to write to."""
    try:
        wrap = WRAPPINGS[given[0] % len(WRAPPINGS)]
        (table := folder / "table").write_bytes(wrap(given[2:]))
    except Exception:
        return "cannot be written"
    flags, training = FLAGS[given[1] % len(FLAGS)], TRAINING_FLAGS[given[1] // 16]
    steps += [wrap.__name__, " ".join(flags + training), f"{given[2:]!r:.400}"]
    _run(folder, "predict", _sound_model(folder), table, "--json", *flags)
    results = _train(folder, table, model := folder / "model", *flags, *training)
    if isinstance(results, tmkit.TmkitError):
        return "refused"
    said = _run(folder, "predict", model, table, "--json", *flags)
    if not results["rows"]["without_target"]:  # such rows may hold anything
        assert isinstance(said, dict), f"A model cannot read its own table: {said}"
        assert len(said["predictions"]) == sum(results["rows"].values())
    return "works"


@functools.cache
def _sound_model(folder):
    (folder / "small.json").write_text('{"bank": {"n_clauses": 2}}')
    (table := folder / "sound.csv").write_bytes(as_csv([HEADER, *ROWS]))
    assert isinstance(_train(folder, table, folder / "sound"), dict)
    return folder / "sound"


def _train(folder, table, model, *flags):
    quick = "--config", folder / "small.json", "--epochs", 1, "--no-refit", "--top", 0, "--json"
    return _run(folder, "train", table, "--target", "y", "-o", model, *quick, *flags)


_parser = functools.cache(cli._parser)


def _run(folder, *words):
    """The results or the error. Not by `main`, which also words a MemoryError or a UnicodeError."""
    arguments = _parser().parse_args(list(map(str, words)))
    try:
        with (
            open(folder / "results", "w") as results,
            open(folder / "notes", "w", errors="backslashreplace") as notes,
            contextlib.redirect_stdout(results),
            contextlib.redirect_stderr(notes),
        ):
            arguments.run(arguments)
    except tmkit.TmkitError as error:
        # The readers call any library's exception damage, which must not hide a slip of ours.
        if isinstance(slip := error.__context__, _SLIPS) and "damaged" in str(error):
            raised_in = traceback.extract_tb(slip.__traceback__)[-1].filename
            if raised_in.startswith(*tmkit.__path__):
                raise slip from None
        return error
    return json.loads((folder / "results").read_text())
