"""How the commands read a table's cells: numbers, units, dates, categories and missing values."""

import json

import pandas as pd
import pytest

from tests.support.command_line import saved_machine
from tests.support.table_files import (
    CLEAN,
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
    with_cell,
    with_gaps,
    workbook,
    write,
)
from tests.support.table_files import clean as clean
from tests.support.table_files import folder_with_inputs as folder_with_inputs
from tmkit.encoders._text import TextCoder

pytestmark = pytest.mark.filterwarnings("default::UserWarning")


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


def test_labels_that_start_with_numbers(run):
    styles = ["1.5Fin", "1Story", "2Story", "SLvl"]
    write(text(list(enumerate(styles * 4)), ["n", "Label"]))
    assert json.loads(run(f"train t.csv {FLAGS} --json")[0])["classes"] == styles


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


def test_the_words_of_a_text_are_counted_once(run, monkeypatch):
    fits, count = [], TextCoder.count_grams
    monkeypatch.setattr(TextCoder, "count_grams", lambda *given: fits.append(1) or count(*given))
    write(text(changed("Full name", "it was sold to a buyer called {}".format)))
    run(f"train t.csv {FLAGS}")
    assert len(fits) == 1
