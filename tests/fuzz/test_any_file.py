"""A short run of what `python -m tests.release.fuzz` runs for long, and what that has found."""

import functools
import json
import zlib

import pytest

import tmkit
from tests.support import fuzzed_tables
from tests.support.fuzzed_models import damaged_model
from tests.support.fuzzed_tables import HEADER, ROWS, WRAPPINGS, as_csv, read_as_a_table
from tests.support.fuzzing import Fault, attempt, fuzz
from tmkit.tables.files import DataFile
from tmkit.tables.reading import read_table
from tmkit.tables.table import Request

SHEET = fuzzed_tables.seeds()[-1][2:]


def read(path, content):
    (path := path.with_suffix("")).write_bytes(content)
    return read_table(DataFile(path), Request(["y"])).cells


def test_saved_models_of_every_kind(path):
    assert {"refused", "works"} <= fuzz(functools.partial(damaged_model, path), 40).keys()


def test_tables_of_every_format(path):
    seeds = fuzzed_tables.seeds()

    def case(rng, steps):
        given = fuzzed_tables.with_other_cells(rng, rng.choice(seeds))
        return read_as_a_table(path.parent, given, steps)

    assert {"refused", "works"} <= fuzz(case, 12).keys()


def test_the_fuzzers_notice_another_exception(path, monkeypatch):
    monkeypatch.setattr(tmkit.tables.headers, "settle_header", lambda *_: {}[0])
    ending = attempt(functools.partial(read_as_a_table, path.parent), fuzzed_tables.seeds()[0])
    assert isinstance(ending, Fault)


@pytest.mark.parametrize(
    ("column", "cell", "ending"),
    [("town", "9" * 350 + " days 1:00", "works"), ("size", "-1e308", "refused")],
    ids=["endless days", "vast target"],
)
def test_vast_numbers(path, column, cell, ending):
    rows = [list(row) for row in ROWS]
    rows[2][HEADER.index(column)] = cell
    given = b"\0\0" + as_csv([["y", *HEADER[1:-1], "kind"], *rows])  # the sizes are the target
    assert attempt(functools.partial(read_as_a_table, path.parent), given) == ending


def test_half_an_emoji_in_json(path):
    cells = read(path, rb'{"y": "cut \ud83d", "\uDE00": "whole \ud83d\ude00 \\ud83d"}')
    assert cells.to_dict("list") == {"y": ["cut \ufffd"], "\ufffd": ["whole \U0001f600 \\ud83d"]}


@pytest.mark.parametrize(
    "content",
    [
        b"a,y\n1,2\n" + b"," * 1000 + b"\n" * 1000,
        "\n".join(json.dumps({"y": 1, f"k{n}": 1}) for n in range(1000)).encode(),
        WRAPPINGS[-1](SHEET.replace(b'r="F7"', b'r="XFD900"').replace(b'r="7"', b'r="900"')),
    ],
    ids=["CSV", "JSON Lines", "xlsx"],
)
def test_a_small_file_of_a_vast_table(path, content):
    def case(given, steps):
        with pytest.raises(tmkit.TooLargeError, match="stray cells"):
            read(path, given)

    assert attempt(case, content) is None


def test_a_row_past_the_end_of_any_sheet(path, monkeypatch):
    monkeypatch.setattr("tmkit.tables.workbooks.SHEET_ROWS", 1000)
    with pytest.raises(tmkit.DataError, match="cannot have over 1,000 rows"):
        read(path, WRAPPINGS[-1](SHEET.replace(b'r="7"', b'r="99999999999"')))


def test_a_workbook_in_an_unknown_version_of_zip(path):
    content = bytearray(WRAPPINGS[-1](SHEET))
    content[content.rindex(b"PK\1\2") + 6] = 0xFF
    given = b"\0\0" + content
    assert attempt(functools.partial(read_as_a_table, path.parent), given) == "refused"


def test_libsvm_that_is_damaged_inside_its_gzip(path):
    packer = zlib.compressobj(wbits=31)
    content = packer.compress(b"1 1:2\n0 1:3\n" * 20_000) + packer.flush(zlib.Z_FULL_FLUSH)
    given = b"\0\0" + content + b"\xff" * 20
    assert attempt(functools.partial(read_as_a_table, path.parent), given) == "refused"
