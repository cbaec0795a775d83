"""A table in any supported spelling and layout gives the clean table's model and predictions.

A seed draws the table and a spelling for each column. Seeds take the spellings and the layouts in
turn, so each is met.
"""

import csv
import gzip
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
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N = 48
CONFIG = {"bank": {"n_clauses": 12}}
GAPS = ["", "NA", "n/a", "NULL", "?", "#N/A", "None", "-", "-999", "gone"]
MARKS = [",.", ".,", " ,", "'.", "\xa0,"]
AMOUNTS = [
    *(form.format for form in ["{:.2f}", "{:,.2f}", "${:,.2f}", "{:,.2f} €", "{:.2f}%"]),
    *(form.format for form in ["{:.2f} kg", "{:.2f}km", "USD {:,.2f}", "{:.6E}", "{:+.2f}"]),
    lambda v: f"$({-v:,.2f})" if v < 0 else f"$ {v:,.2f}" if v else "$ -",
    lambda v: f"(£{-v:.2f})" if v < 0 else f"£{v:.2f}" if v else "0",
    lambda v: f"{-v:.2f}-" if v < 0 else f"{v:.2f}",
    lambda v: f"{v:.2f}".replace("-", "\N{MINUS SIGN}"),
]
DATES = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%d-%b-%y"),
    *("%A, %B %d, %Y", "%d %B %Y", "%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p", "%Y年%m月%d日"),
]
CLOCKS = ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"]
DURATIONS = [
    lambda s: f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}",
    lambda s: str(pd.Timedelta(seconds=s)),
    lambda s: pd.Timedelta(seconds=s).isoformat(),
    lambda s: f"{s // 3600}h {s // 60 % 60}m {s % 60}s",
]


def clean_table(random, regression):
    def holed(values):
        return pd.Series(values).mask(random.random(N) < 0.15)

    amount = random.normal(500, 2000, N).round(2) * (np.arange(N) % 7 != 3)
    table = pd.DataFrame(
        {
            "amount": holed(amount),
            "count": random.integers(0, 9, N),
            "town": holed(random.choice(["Oslo", "Rio, RJ", "Le Mans"], N)),
            "shop": 2**60 + random.integers(0, 3, N),
            "new": random.random(N) < 0.4,
            "sold": holed(
                pd.Timestamp("1985") + pd.to_timedelta(random.integers(0, 14000, N), "D")
            ),
            "start": pd.Series(pd.to_datetime(random.integers(0, 1440, N), unit="m")).dt.time,
            "took": holed(pd.to_timedelta(random.integers(1, 900_000, N), "s")),
        }
    )
    return table, amount if regression else np.where(amount > 500, "high", "low")


def respelled(table, y, seed):
    """Every cell as text, and the settings that it then needs."""

    def pick(choices):
        return choices[seed % len(choices)]

    def amount(value):
        return pick(AMOUNTS)(value).translate(str.maketrans(",.", pick(MARKS)))

    gap = GAPS[seed // 2 % len(GAPS)]
    writers = {
        "amount": amount,
        "count": pick(["{}".format, " {} ".format, "{} pcs".format]),
        "town": str,
        "shop": str,
        "new": pick([str, lambda truth: str(truth).upper(), lambda truth: str(truth).lower()]),
        "sold": lambda day: day.strftime(pick(DATES)),
        "start": lambda time: time.strftime(CLOCKS[seed // 2 % len(CLOCKS)]),
        "took": lambda span: pick(DURATIONS)(int(span.total_seconds())),
    }
    cells = {n: [gap if pd.isna(v) else write(v) for v in table[n]] for n, write in writers.items()}
    cells["y"] = list(y if y.dtype.kind == "U" else map(amount, y))
    return pd.DataFrame(cells, dtype=object), {"missing": [gap]} if gap in GAPS[-2:] else {}


def delimited(rows, separator=",", **dialect):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, **dialect).writerows(rows)
    return file.getvalue()


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def json_lines(header, rows):
    records = ({name: cell for name, cell in zip(header, row, strict=True) if cell} for row in rows)
    return "".join(f"{json.dumps(record)}\n" for record in records)


def with_short_rows(header, rows):
    return delimited(
        [[*header, "spare"], *([*row, *[""] * (n < 16)] for n, row in enumerate(rows))]
    )


# From the header and the rows, the file; and the flags that it needs.
LAYOUTS = {
    "commas": (lambda h, r: delimited([h, *r]), ""),
    "semicolons": (lambda h, r: "\ufeffSales;;\r\n\r\n" + delimited([h, *r], ";"), ""),
    "gzipped tabs": (lambda h, r: gzip.compress(delimited([h, *r], "\t").encode()), ""),
    "no header": (lambda h, r: delimited(r), "--no-header"),
    "row names": (
        lambda h, r: delimited([h, *([n, *c] for n, c in enumerate(r))], " ", quoting=1),
        "",
    ),
    "second header": (lambda h, r: delimited([h, [f"What {name}?" for name in h], *r]), ""),
    "short rows": (with_short_rows, ""),
    "json lines": (json_lines, ""),
    "unicode text": (lambda h, r: delimited([h, *r], "\t").encode("utf-16"), "--encoding utf-16"),
    "xlsx": (lambda h, r: workbook([h, *r]), ""),
    "parquet": (lambda h, r: pd.DataFrame(r, columns=h).to_parquet(), ""),
}


def answers(model, x):
    return getattr(model, "predict_proba", model.predict)(x).tolist()


def assert_the_command_agrees(run, clean, table, content, flags, target="y", training=""):
    Path("t.data").write_bytes(content if isinstance(content, bytes) else content.encode())
    Path("c.json").write_text(json.dumps(CONFIG))
    training += f" --target {target} --config c.json --epochs 3 --test-size 0 --top 0"
    run(f"train t.data {training} {flags}")
    assert_same_state(saved_machine("model.tmk"), clean.machine_)
    key = "probabilities" if hasattr(clean, "predict_proba") else "predictions"
    (line,) = run(f"predict model.tmk t.data --json {flags} {'--probabilities' * (key[2] == 'o')}")
    assert json.loads(line)[key] == answers(clean, table)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", range(2 * len(LAYOUTS)))
def test_any_spelling_and_layout(run, seed):
    kind = TsetlinRegressor if seed % 4 == 1 else TsetlinClassifier
    table, y = clean_table(np.random.default_rng(seed), kind is TsetlinRegressor)
    clean = kind(config=CONFIG, epochs=3).fit(table, y)
    expected, bits = answers(clean, table), clean.encoder_.transform(table)
    assert len(clean.encoder_.kinds_) == table.shape[1]
    cells, settings = respelled(table, y, seed)
    x = cells.drop(columns="y")

    encoder = tmkit.encoders.TableEncoder(**clean.encoder_.get_params() | settings)
    model = kind(config=CONFIG, epochs=3, encoder=encoder).fit(x, y)
    assert model.encoder_.bits_ == clean.encoder_.bits_
    assert_same_state(model.machine_, clean.machine_)
    assert answers(model, x) == expected
    for at, record in enumerate(x[:3].to_dict("records")):
        for alone in [record], x[at : at + 1]:
            np.testing.assert_array_equal(model.encoder_.transform(alone)[0], bits[at])

    write, flags = list(LAYOUTS.values())[seed % len(LAYOUTS)]
    content = write(list(cells), cells.to_numpy().tolist())
    target = f"x{table.shape[1]}" if "no-header" in flags else "y"
    missing = "".join(f"--missing={word}" for word in settings.get("missing", ()))
    assert_the_command_agrees(run, clean, table, content, flags, target, missing)
    if target == "y":
        # The command's model in Python, on the cells as pandas reads them by default.
        assert answers(load("model.tmk"), pd.read_csv(io.StringIO(x.to_csv()))) == expected


@pytest.mark.parametrize("layout", ["xlsx", "parquet", "arff"])
def test_files_that_have_types(run, layout):
    table, y = clean_table(np.random.default_rng(0), regression=False)
    if layout == "parquet":
        table["shop"] = table["shop"].astype("Int64").mask(table["new"])
        content = table.assign(y=y).to_parquet(store_schema=False)
    elif layout == "xlsx":  # which holds 15 digits
        whole = (table := table.drop(columns="shop")).assign(y=y).astype(object)
        content = workbook([list(whole), *whole.where(whole.notna(), None).to_numpy().tolist()])
    else:
        table = table[["amount", "count", "new", "sold"]].astype({"count": "category"})
        types = [
            "numeric",
            "{0,1,2,3,4,5,6,7,8}",
            "{True,False}",
            'date "yyyy-MM-dd"',
            "{low,high}",
        ]
        content = "% A note\n@relation t\n"
        content += "".join(
            f"@attribute {n} {t}\n" for n, t in zip([*table, "y"], types, strict=True)
        )
        content += "@data\n" + table.assign(y=y).to_csv(header=False, index=False, na_rep="?")
    clean = TsetlinClassifier(config=CONFIG, epochs=3).fit(table, y)
    assert_the_command_agrees(run, clean, table, content, "")
