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
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tmkit
from tests.support.command_line import refusal, saved_machine
from tests.support.machines import assert_same_state
from tmkit.cli import main
from tmkit.tables.files import DataFile
from tmkit.tables.reading import read_table
from tmkit.tables.table import Request

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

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


def with_gaps(spelling):
    return text([[cell or spelling for cell in row] for row in ROWS])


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
def _folder_with_inputs(clean, tmp_path, monkeypatch):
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


@pytest.mark.parametrize(
    ("separator", "written", "flag"), [(";", "1.00{}", "comma"), (",", "1,00{}", "point")]
)
def test_a_mark_before_three_digits_is_not_guessed(run, refuse, separator, written, flag):
    rows = changed("Rooms", written.format, changed("Price", lambda p: p.split(".")[0]))
    write(text(rows, delimiter=separator))
    assert f"'Rooms' has {rows[0][3]!r} in line 2, which is" in refuse(f"train t.csv {FLAGS}")
    run(f"train t.csv {FLAGS} --decimal {flag}")
    assert "Rooms > 1003" in saved_machine("model.tmk").feature_names
    # Another column can settle it too.
    mark = "," if flag == "comma" else "."
    write(text(with_cell("Price", f"2{mark}5", rows=rows), delimiter=separator))
    run(f"train t.csv {FLAGS}")
    assert "Rooms > 1003" in saved_machine("model.tmk").feature_names


def test_what_lies_past_the_top_of_a_file_counts_too(run, refuse):
    rows = [[n % 5, n % 2] for n in range(300)]
    for cell, message in ("1.250", "--decimal"), ("oops", "'oops' in line 302"):
        write(text([*rows, [cell, 0]], ["a", "Label"], delimiter=";"))
        assert message in refuse(f"train t.csv {FLAGS}")


@pytest.mark.parametrize("marks", [",.", ".,"])
@pytest.mark.parametrize("line", [3, 4])  # the second is held out
def test_a_stray_word_among_numbers_is_refused(refuse, marks, line):
    rows = changed("Price", lambda price: price.replace(".", marks[1]))
    write(text(with_cell("Price", "ask", line, rows), delimiter=";"))
    message = refuse(f"train t.csv {FLAGS}")
    assert f"'ask' in line {line}," in message
    assert "--kind Price=number" in message


def test_a_spelling_of_ones_own_for_gaps(run, clean):
    write(with_gaps("-999"))
    assert_trains_alike(run, "--missing -999")
    assert chances_of(run, "--missing -999") == clean[1]
    assert chances_of(run, model="model.tmk") == clean[1]  # the model remembers it
    write(typed_frame().fillna({"Price": -999}).to_parquet())
    assert_trains_alike(run, "--missing -999")


def test_doubtful_gaps_and_empty_columns_are_reported(run):
    write(text(with_cell("Label", "-", rows=changed("Rooms", lambda _: ""))))
    run(f"train t.csv {FLAGS}")
    assert "'-' counts as a class of 'Label'" in run.stderr
    assert "'Rooms' has no values" in run.stderr


def test_a_stray_word_can_count_as_missing(run, refuse, clean):
    write(text(with_cell("Price", "ask", line=5)))  # where the clean table has a gap
    assert "'Price' has 'ask' in line 5, which is not a number" in refuse("predict clean.tmk t.csv")
    assert_trains_alike(run, "--kind price=number")
    assert "count as missing: 'ask'" in run.stderr
    assert chances_of(run, model="model.tmk") == clean[1]


@pytest.mark.parametrize(("form", "unit"), [("${:,}", "$"), ("{} kg", "kg"), ("{}%", "%")])
def test_a_unit_must_stay_what_it_was_in_training(run, refuse, clean, form, unit):
    write(prices(form))
    assert_trains_alike(run)
    assert chances_of(run, model="model.tmk") == clean[1]
    assert "but its numbers have no unit" in refuse("predict clean.tmk t.csv")
    write(prices("{} lb"))
    assert f"lb' in line 2, but its numbers are in {unit!r}" in refuse("predict model.tmk t.csv")
    write(CLEAN)
    if unit == "%":
        assert "its numbers are in '%'" in refuse("predict model.tmk t.csv")
    else:
        assert chances_of(run, model="model.tmk") == clean[1]


def test_dates_in_another_order(run, refuse, clean):
    day_first = changed("Sold", lambda date: "/".join(date.split("-")[::-1]))
    write(text(day_first))
    assert_trains_alike(run)
    # Other rows show the order, but a row is read by itself.
    assert "'07/02/2024' in line 10, where either" in refuse("predict clean.tmk t.csv")
    assert chances_of(run, "--date-format %d/%m/%Y") == clean[1]
    assert "not a date with the month first" in refuse(
        "predict clean.tmk t.csv --date-format %m/%d/%Y"
    )
    write(text(changed("Sold", lambda date: f"02{date[2:]}", day_first)))
    for command in f"train t.csv {FLAGS}", "predict clean.tmk t.csv":
        assert "Give --date-format %d/%m/%Y or --date-format %m/%d/%Y" in refuse(command)
    run(f"train t.csv {FLAGS} --date-format %d/%m/%Y")
    assert "month(Sold)" in " ".join(saved_machine("model.tmk").feature_names)
    assert chances_of(run, "", "model.tmk") == chances_of(
        run, "--date-format %d/%m/%Y", "model.tmk"
    )


def test_a_word_among_dates_is_not_sent_to_be_read_as_a_number(refuse):
    write(text(with_cell("Sold", "pending")))
    message = refuse(f"train t.csv {FLAGS}")
    assert "'pending' in line 3" in message
    assert message.endswith("Give --kind Sold=category if they are not dates, or --date-format.\n")


def test_clock_times_as_text_and_in_a_sheet(run):
    times = pd.date_range("2024-01-01", periods=len(ROWS), freq="5h")
    typed_frame().assign(Sold=times.strftime("%I:%M %p")).to_csv("t.csv", index=False)
    run(f"train t.csv {FLAGS}")
    assert "Sold >= 12:00" in saved_machine("model.tmk").feature_names
    expected = chances_of(run, model="model.tmk")
    write(workbook(a=[HEADER, *typed_frame().assign(Sold=times.time).to_numpy().tolist()]))
    assert chances_of(run, model="model.tmk") == expected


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


@pytest.mark.parametrize("slip", ["RIO", "Rio.", "\N{FULLWIDTH LATIN CAPITAL LETTER R}io"])
def test_a_rare_spelling_of_a_category(run, clean, slip):
    line = 2 + [row[1] for row in ROWS].index("Rio")
    write(text(with_cell("City", slip, line)))
    assert_trains_alike(run)
    assert f"'City' has {slip!r} in line {line}, which is read as 'Rio'" in run.stderr
    assert chances_of(run) == clean[1]
    run(f"train t.csv {FLAGS} --kind City=category --test-size 0")
    assert f"City = {slip}" in saved_machine("model.tmk").feature_names


def test_common_spellings_stay_apart_and_new_categories_are_reported(run):
    write(text(changed("City", lambda city: city.replace("Köln", "RIO"))))
    run(f"train t.csv {FLAGS}")
    assert "They count as two categories" in run.stderr
    assert {"City = RIO", "City = Rio"} <= set(saved_machine("model.tmk").feature_names)
    write(text(with_cell("City", "Lima")))
    run("predict clean.tmk t.csv")
    assert "'City' has 'Lima' in line 3. Training had no such category" in run.stderr


def test_codes_stay_text_when_a_new_file_has_only_digits(run):
    codes = ["007", "7", "A1", "B2", "None"]
    write(text([[code, code] for code in codes * 10], ["code", "Label"]))
    run(f"train t.csv {FLAGS} --epochs 20")
    write("code\n7\n007\nNone\n")
    assert run("predict model.tmk t.csv") == ["7", "007", "None"]


def test_rows_without_a_target_are_counted(run):
    write(inserted("Q,Rio,9,1,2024-01-01,True,NA\n,,in euro,,,,\n", 4))
    assert_trains_alike(run)
    assert "Left out 2 rows with no 'Label', starting in line 4. To keep 'NA'" in run.stderr
    assert json.loads(run(f"train t.csv {FLAGS} --json")[0])["rows"]["without_target"] == 2
    results = json.loads(run(f"train t.csv {FLAGS} --json --missing ''")[0])
    assert results["classes"] == ["NA", "no", "yes"]


def test_an_odd_first_row_is_not_lost_as_a_second_header(run):
    write(inserted("Q,Lima,,,,,maybe\n", 2))
    assert len(run("predict clean.tmk t.csv")) == len(ROWS) + 1
    assert "line 2 is unlike the rest, but is read as data" in run.stderr
    write(inserted("Q,gone,gone,gone,gone,gone,other\n", 2))
    results = json.loads(run(f"train t.csv {FLAGS} --json --test-size 0 --missing gone")[0])
    assert results["rows"]["train"] == len(run("predict model.tmk t.csv")) == len(ROWS) + 1


def test_labels_that_start_with_numbers(run):
    styles = ["1.5Fin", "1Story", "2Story", "SLvl"]
    write(text(list(enumerate(styles * 4)), ["n", "Label"]))
    assert json.loads(run(f"train t.csv {FLAGS} --json")[0])["classes"] == styles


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


@pytest.mark.parametrize("mark", ["point", "comma"])
def test_a_number_is_read_as_in_training_or_not_at_all(run, refuse, mark):
    swap = str.maketrans(",.", ".," if mark == "comma" else ",.")
    rows = [[f"{g:,}".translate(swap), "ab"[g > 2000]] for g in range(200, 5000, 50)]
    write(text(rows, ["g", "Label"], delimiter="\t"))
    run(f"train t.csv {FLAGS} --decimal {mark} --epochs 20")
    write("g\tn\n4,500\t1\n4.500\t1\n".translate(swap))
    assert run("predict model.tmk t.csv") == ["b", "a"]
    write("g\tn\n4,500\t1\n2,5\t1\n".translate(swap))  # the second shows that the first is not 4500
    assert "in line 2, which is" in refuse("predict model.tmk t.csv")
    other = "point" if mark == "comma" else "comma"
    assert run(f"predict model.tmk t.csv --decimal {other}") == ["a", "a"]


def test_the_flags_hold_for_the_target(run, refuse):
    amounts = [f"{n}.000 €" for n in range(1, 31)]
    write(text(list(enumerate([*amounts, "-999,0", "ask"])), ["n", "Label"], delimiter=";"))
    flags = f"train t.csv {FLAGS} --json --test-size 0 --missing=-999"
    assert "'ask' in line 33" in refuse(f"{flags} --decimal comma")
    results = json.loads(run(f"{flags} --decimal comma --kind Label=number")[0])
    assert (results["baseline"]["prediction"], results["rows"]["without_target"]) == (15500, 2)
    assert "kind of a target" in refuse(f"{flags} --kind Label=date")


def test_the_one_word_among_codes_is_not_held_out(run):
    write(text(with_cell("Rooms", "many", line=4)))
    run(f"train t.csv {FLAGS} --kind Rooms=category")
    assert "Rooms = many" in saved_machine("model.tmk").feature_names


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
