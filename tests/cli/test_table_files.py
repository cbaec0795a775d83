"""A table as people really save it gives what the clean one gives, or a message with the cause."""

import csv
import gzip
import io
import json
import os
import sys
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tmkit
from tests.support.command_line import refusal, saved_machine
from tests.support.machines import assert_same_state
from tests.support.table_files import (
    CLEAN,
    CONFIG,
    FLAGS,
    HEADER,
    ROWS,
    assert_trains_alike,
    chances_of,
    changed,
    inserted,
    prices,
    text,
    typed_frame,
    typed_rows,
    with_cell,
    with_gaps,
    workbook,
    write,
)
from tests.support.table_files import clean as clean
from tests.support.table_files import folder_with_inputs as folder_with_inputs
from tmkit.tables.files import DataFile
from tmkit.tables.reading import read_table
from tmkit.tables.table import Request

pytestmark = pytest.mark.filterwarnings("default::UserWarning")
TOTAL = sum(float(row[2] or 0) for row in ROWS)
SAME = {
    "BOM": "\ufeff" + CLEAN,
    "CRLF": text(lineterminator="\r\n"),
    "CR": text(lineterminator="\r"),
    "no last newline": CLEAN[:-1],
    "semicolons": text(delimiter=";"),
    "tabs": text(delimiter="\t"),
    "pipes": text(delimiter="|"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "spaces after commas": text(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "padded cells": text([[f" {cell} " for cell in row] for row in ROWS]),
    "decimal commas": prices("{}", ".,", delimiter=";"),
    "quoted decimal commas": prices("{}", ".,"),
    "thousands commas": prices("{:,}"),
    "thousands points": prices("{:,}", ".,", delimiter=";"),
    "thousands spaces": prices("{:,}", "\xa0,", delimiter=";"),
    "exponents": prices("{:.8E}"),
    "brackets": text(changed("Price", lambda p: f"({p[1:]})" if p[0] == "-" else p)),
    "true minus": text(changed("Price", lambda p: p.replace("-", "\N{MINUS SIGN}"))),
    "whole floats": text(changed("Rooms", "{}.0".format)),
    "blank rows": "\n" + inserted("\n,,,,,,\n   \n", 2) + ",,,,,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": text([[*row, ""] for row in ROWS]),
    "index column": text([[n, *row] for n, row in enumerate(ROWS)], ["", *HEADER]),
    "upper-case header": text(header=[f" {name.upper()} " for name in HEADER]),
    "title": f'Label,,,,,,\n"Sales, in\nthe year 2024"\n\n{CLEAN}',
    "notes above": f"# Exported: today\nTarget;Label\n{text(delimiter=';')}",
    "sep line": f"sep=;\n{text(delimiter=';')}",
    "group names": f"Who,,What,,,,\n{CLEAN}",
    "units": inserted(",,EUR,,,,\n", 2),
    "questions and types": inserted("Who?,Where?,How much?,,,,Sold?\ns,s,f,i,d,b,class\n", 2),
    "repeated header": inserted(",".join(HEADER) + "\n", 30),
    "totals": f"{CLEAN}Total,,{TOTAL:.2f},,,,\n",
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "upper-case truths": text(changed("New", str.upper)),
    **{f"gaps as {word}": with_gaps(word) for word in ("NA", "n/a", "NULL", "#N/A", "None", "-")},
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": lambda: (
        typed_frame().astype({"City": "category"}).set_index("Full name").to_parquet()
    ),
    "xlsx": lambda: workbook(data=typed_rows()),
    "xlsx with a title and notes": lambda: workbook(
        notes=[["Read me"]], data=[["Sales"], [], *([None, *row] for row in typed_rows())], empty=[]
    ),
    "xlsx of text": lambda: workbook(
        data=[HEADER, *changed("Price", lambda p: p.replace(".", ","))]
    ),
}
# A file, what its message says, and the flag that gives the clean result.
SETTLED = {
    "cp1252": (CLEAN.encode("cp1252"), "not UTF-8 text", "--encoding cp1252"),
    "utf-16": (text(delimiter="\t").encode("utf-16"), "not UTF-8 text", "--encoding utf-16"),
    "two headers": (f"a,b,c,d,e,f,g\n{CLEAN}", "both line 1 and line 2", "--header-line 2"),
    "carets": (text(delimiter="^"), "lacks the column", "--separator ^"),
    "two sheets": (lambda: workbook(a=typed_rows()[:9], B=typed_rows()), "'a', 'B'", "--sheet b"),
}


@pytest.mark.parametrize("variant", SAME)
def test_the_same_model_and_predictions(run, clean, variant):
    write(SAME[variant])
    assert_trains_alike(run)
    assert chances_of(run) == clean[1]


@pytest.mark.parametrize("variant", SETTLED)
def test_the_message_names_the_flag_that_settles_it(run, refuse, clean, variant):
    content, cause, flag = SETTLED[variant]
    write(content)
    for command in f"train t.csv {FLAGS}", "predict clean.tmk t.csv":
        message = refuse(command)
        assert cause in message
        assert flag.split()[0] in message
    assert_trains_alike(run, flag)
    assert chances_of(run, flag) == clean[1]


def test_prediction_finds_its_columns_by_name(run, refuse, clean):
    # It needs neither the target nor the identifier, and other columns may hold anything.
    header = ["x", "x", *HEADER[5:0:-1]]
    write(text([["1,5", "?!", *row[5:0:-1]] for row in ROWS], header))
    assert chances_of(run) == clean[1]
    write(text(header=[name.replace("Price", "Prize") for name in HEADER]))
    assert "the column 'Price'. Did you mean 'Prize'?" in refuse("predict clean.tmk t.csv")
    write(text(header=["price ", *HEADER[1:2], "PRICE", *HEADER[3:]]))
    assert "More than one column could be 'Price'" in refuse("predict clean.tmk t.csv")


def test_each_row_alone_predicts_as_it_does_among_the_others(run, clean):
    for at in 0, 3:
        write(text(changed("Price", lambda p: p.replace(".", ","))[at : at + 1], delimiter=";"))
        assert chances_of(run) == [clean[1][at]]
    write(text([]))
    assert run("predict clean.tmk t.csv") == []


def test_a_pipe_is_read_like_a_file(run, monkeypatch):
    write(CLEAN)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAME["gzip"])))
    assert run("predict clean.tmk -") == run("predict clean.tmk t.csv")


def test_a_wide_parquet_file_with_an_index(run, clean):
    extra = pd.DataFrame(np.zeros((len(ROWS), 110))).add_prefix("extra")
    write(pd.concat([typed_frame(), extra], axis=1).set_index(["Rooms", "City"]).to_parquet())
    assert (chances_of(run), run.stderr) == (clean[1], "")


def test_prediction_says_when_blank_rows_shift_its_results(run):
    rows = typed_rows()
    for content, place in (
        (inserted("\n,,,,,,\n", 5) + "\n", "line 5"),
        (workbook(a=[*rows[:4], [], [], *rows[4:]]), "row 5"),
    ):
        write(content)
        assert len(run("predict clean.tmk t.csv")) == len(ROWS)
        assert f"skipped 2 rows with no data, starting in {place}" in run.stderr
    write(CLEAN + "\n\n")
    run("predict clean.tmk t.csv")
    assert not run.stderr


def test_an_odd_first_row_is_not_lost_as_a_second_header(run):
    write(inserted("Q,Lima,,,,,maybe\n", 2))
    assert len(run("predict clean.tmk t.csv")) == len(ROWS) + 1
    assert "line 2 is unlike the rest, but is read as data" in run.stderr
    write(inserted("Q,gone,gone,gone,gone,gone,other\n", 2))
    results = json.loads(run(f"train t.csv {FLAGS} --json --test-size 0 --missing gone")[0])
    assert results["rows"]["train"] == len(run("predict model.tmk t.csv")) == len(ROWS) + 1


def test_arff_whose_first_row_has_no_quotes():
    write("@relation t\n@attribute a {x,'y z'}\n@attribute b real\n@data\nx,1\n'y z',2\n")
    assert read_table(DataFile(Path("t.csv")), Request()).cells["a"].tolist() == ["x", "y z"]


@pytest.mark.parametrize("layout", ["tabs", "spaces", "commas"])
def test_row_names_as_r_writes_them(run, clean, layout):
    separator = {"tabs": "\t", "spaces": " ", "commas": ","}[layout]
    write(text([[n, *row] for n, row in enumerate(ROWS)], delimiter=separator, quoting=1))
    assert_trains_alike(run)
    assert "left out the row names" in run.stderr
    assert chances_of(run) == clean[1]


def test_a_cell_too_many_in_every_row_is_not_taken_for_row_names(refuse):
    write("id,Label\n" + "".join(f"{n},{n % 2},5\n" for n in range(9)))
    assert "line 2 has 3 cells, but the header has 2" in refuse(f"train t.csv {FLAGS}")


def test_no_header(run, refuse, clean):
    write(text(ROWS[1:], ROWS[0]))
    # Its first label must not pass for the name of a column.
    assert "seems to have no header" in refuse(f"train t.csv --target {ROWS[0][-1]}")
    write(text([row[:-1] for row in ROWS[1:]], ROWS[0][:-1]))
    assert chances_of(run, "--no-header") == clean[1]


def test_rows_that_leave_out_their_last_cells(run, refuse, clean):
    write(text([[*row, *[""] * (n < 16)] for n, row in enumerate(ROWS)], [*HEADER, "Unused"]))
    assert_trains_alike(run)
    moved = [[row[0], *row[2:], *filter(None, row[1:2])] for row in ROWS]
    write(text(moved, [HEADER[0], *HEADER[2:], "City"]))
    assert "--short-rows" in refuse("predict clean.tmk t.csv")
    assert chances_of(run, "--short-rows") == clean[1]
    write(text([row[:5] for row in ROWS], HEADER[:6]))  # no row fills a column that is needed
    assert "--short-rows" in refuse("predict clean.tmk t.csv")


def test_libsvm(run, refuse):
    x = np.random.default_rng(0).integers(0, 3, (60, 3))
    y = (x[:, 0] > x[:, 2]).astype(int)
    lines = [
        f"{k} " + " ".join(f"{n}:{v}" for n, v in enumerate(r, 1) if v)
        for r, k in zip(x, y, strict=True)
    ]
    write("\n".join(lines))
    run("train t.csv --target y --config c.json --test-size 0")
    expected = tmkit.sklearn.TsetlinClassifier(config=CONFIG).fit(x, y)
    assert_same_state(saved_machine("model.tmk"), expected.machine_)
    write("0\t1:2\n")
    assert run("predict model.tmk t.csv") == [str(expected.predict([[2, 0, 0]])[0])]
    write("1,2 1:2\n")
    assert "is a libsvm file, but" in refuse("predict model.tmk t.csv")


def test_a_row_named_total_is_data_unless_it_adds_up(run):
    write(f"{CLEAN}Total,Rio,5,1,2024-01-01,True,no\n")
    assert len(run("predict clean.tmk t.csv")) == 61


@pytest.mark.parametrize(
    "texts", [['"Jaws" is fine', 'a 5" disk', "ok"], ['"So it starts', 'and ends"', "ok"]]
)
def test_a_tsv_without_quoting(texts):
    write("a\tb\n" + "".join(f"{each}\t1\n" for each in texts))
    assert read_table(DataFile(Path("t.csv")), Request(["a"])).cells["a"].tolist() == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv is empty"),
        ("\ufeff\n \n", "t.csv is empty"),
        (text([]), "t.csv has no rows."),
        (CLEAN[:-9], "line 61 has 6 cells, but the header has 7"),
        (inserted("Q,Oslo, N,1,1,2024-01-01,True,\n", 9), "line 9 has 8 cells"),
        (inserted('Q,"Rio,1,1,2024-01-01,True,no\n', 9), "line 9: a quote is not closed"),
        (text(with_cell("Price", "2,5")), "'2,5' in line 3, but the decimal mark there is '.'"),
        (text(with_cell("Price", "2 k")), "'2 k' in line 3"),
        (text(with_cell("Sold", "soon")), "'soon' in line 3"),
        (text(header=["City", *HEADER[1:]]), "more than one column 'City'"),
        (text(ROWS[1:], ROWS[0]), "--no-header"),
        (text([row[6:] for row in ROWS], ["Label"]), "no column to learn from"),
        (text(changed("Label", lambda _: "")), "no rows with a 'Label'"),
        (text(changed("Label", lambda _: "no")), "a single class, 'no'"),
        (text(with_cell("Label", "a\nb")), "line break"),
        (text([[*row[:6], row[0]] for row in ROWS]), "60 different labels in 60 rows"),
        (CLEAN.replace("ö", "o").encode("utf-16-le"), "--encoding utf-16-le"),
        (SAME["gzip"][:-20], "truncated or damaged"),
        (lambda: SAME["parquet"]()[:-20], "truncated or damaged"),
        (lambda: SAME["xlsx"]()[:-30], "truncated or damaged"),
        (lambda: typed_frame().assign(City=[[1]] * 60).to_parquet(), "'City' holds lists"),
        ('{"a": 1, "Label": 2}\n{"a": 1,\n', "JSON Lines, but line 2"),
        ('[\n {"a": 1, "Label": 2}]', "one JSON value. A list of records is read as JSON Lines"),
        ("@relation t\n@attribute Label string\n@data\na\n", "save those as CSV"),
        (b"\xd0\xcf\x11\xe0....", "old .xls"),
    ],
    ids=lambda value: value if isinstance(value, str) and 0 < len(value) < 60 else "",
)
def test_bad_tables(refuse, content, message):
    write(content)
    assert message in refuse(f"train t.csv {FLAGS}")


def test_other_archives_and_missing_libraries(refuse, monkeypatch):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    assert "tmkit reads CSV" in refuse(f"train t.zip {FLAGS}")
    write(SAME["xlsx"], "t.xlsx")
    write(SAME["parquet"], "t.parquet")
    monkeypatch.setattr("tmkit.base.extras.find_spec", lambda name: None)
    assert "tmkit-engine[excel]" in refuse(f"train t.xlsx {FLAGS}")
    assert "tmkit-engine[parquet]" in refuse(f"train t.parquet {FLAGS}")


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.text('ab,;\t" \n', max_size=4), min_size=2, max_size=2), max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_quoted_text_comes_back_in_its_row(cells, separator, newline):
    rows = [[f"r{n}", *row] for n, row in enumerate(cells)]
    write(text(rows, list("xyz"), delimiter=separator, lineterminator=newline, quoting=1))
    table = read_table(DataFile(Path("t.csv")), Request(["x"], verbatim=None))
    assert table.cells.to_numpy().tolist() == rows


def test_real_data_as_a_european_spreadsheet_saves_it(run, capsys):
    path = Path(os.environ.get("TMKIT_DATA", "absent"), "titanic.csv")
    if not path.exists():
        pytest.skip("titanic.csv is not in the folder that TMKIT_DATA names")
    frame = pd.read_csv(path).rename(columns=str.upper)
    saved = frame.to_csv(sep=";", decimal=",", index=False, na_rep="NA", lineterminator="\r\n")
    write(f"\ufeffPassengers;;;\r\n\r\n{saved}")
    results = json.loads(run(f"train {path} --target Survived --json -o titanic.tmk")[0])
    assert results["scores"]["accuracy"] > results["baseline"]["scores"]["accuracy"] + 0.1
    run("train t.csv --target Survived --top 0")
    assert_same_state(saved_machine("model.tmk"), saved_machine("titanic.tmk"))
    # Each model reads the other's file only once it is told the mark: 7,925 could be either.
    assert "Give --decimal point or --decimal comma" in refusal("predict titanic.tmk t.csv", capsys)
    expected = run(f"predict titanic.tmk {path}")
    assert run("predict titanic.tmk t.csv --decimal comma") == expected
    assert run(f"predict model.tmk {path} --decimal point") == expected
    assert run("predict model.tmk t.csv") == expected
