"""One table, ways to save it, and the model that its clean form gives."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import tmkit
from tests.support.command_line import saved_machine
from tests.support.machines import assert_same_state
from tmkit.cli import main

HEADER = ["Full name", "City", "Price", "Rooms", "Sold", "New", "Label"]
CONFIG = {"bank": {"n_clauses": 10}, "output": {"T": 10}}
FLAGS = "--target Label --config c.json --epochs 2 --top 0"


def _rows():
    rng = np.random.default_rng(0)
    for n in range(60):
        price, city = round(rng.normal(900, 900), 2), rng.choice(["Köln", "Oslo, N", "Rio", ""])
        sold = str(np.datetime64("2024-01-01") + np.timedelta64(rng.integers(300), "D"))
        price, label = ("", "no") if n % 7 == 3 else (str(price), "yes" if price > 900 else "no")
        yield [f"P{n}", str(city), price, str(rng.integers(1, 6)), sold, str(n % 3 == 0), label]


ROWS = list(_rows())


def text(rows=ROWS, header=HEADER, **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return file.getvalue()


def changed(column, change, rows=ROWS):
    at = HEADER.index(column)
    return [[*row[:at], row[at] and change(row[at]), *row[at + 1 :]] for row in rows]


def with_cell(column, value, line=3, rows=ROWS):
    rows = [list(row) for row in rows]
    rows[line - 2][HEADER.index(column)] = value
    return rows


def prices(form, marks=",.", **dialect):
    table = str.maketrans(",.", marks)
    return text(changed("Price", lambda p: form.format(float(p)).translate(table)), **dialect)


def inserted(extra, line):
    lines = CLEAN.splitlines(keepends=True)
    return "".join([*lines[: line - 1], extra, *lines[line - 1 :]])


def typed_frame():
    return pd.read_csv(io.StringIO(CLEAN), parse_dates=["Sold"])


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if pd.isna(cell) else cell for cell in row])
    book.save(file)
    return file.getvalue()


def typed_rows():
    return [HEADER, *typed_frame().astype(object).to_numpy().tolist()]


def write(content, name="t.csv"):
    content = content() if callable(content) else content
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


CLEAN = text()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write(CLEAN)
        write(json.dumps(CONFIG), "c.json")
        assert main(f"train t.csv {FLAGS}".split()) == 0
    path = folder / "model.tmk"
    chances = tmkit.sklearn.load(path).predict_proba(typed_frame())
    assert len(np.unique(chances[:, 0])) > 5  # so a misread column would show
    return path, chances.tolist()


@pytest.fixture(autouse=True)
def folder_with_inputs(clean, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(json.dumps(CONFIG), "c.json")
    write(clean[0].read_bytes(), "clean.tmk")


def chances_of(run, flags="", model="clean.tmk"):
    (line,) = run(f"predict {model} t.csv --json --probabilities {flags}")
    return json.loads(line)["probabilities"]


def assert_trains_alike(run, flags=""):
    run(f"train t.csv {FLAGS} {flags}")
    trained, expected = saved_machine("model.tmk"), saved_machine("clean.tmk")
    assert_same_state(trained, expected)
    assert [n.lower() for n in trained.feature_names] == [n.lower() for n in expected.feature_names]
    assert trained.class_names == expected.class_names


def with_gaps(spelling):
    return text([[cell or spelling for cell in row] for row in ROWS])
