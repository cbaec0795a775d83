"""`train`, `predict` and `explain` on raw data: targets, scores, JSON and written files."""

import csv
import gzip
import html
import json
import re
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn import metrics

import tmkit
from tests.support.command_line import saved_machine
from tests.support.machines import assert_same_state, xor_data
from tmkit.cli import main
from tmkit.cli.formulas import defused
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

_RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"size": _RNG.integers(0, 10, 200) / 2, "colour": _RNG.choice(["red", "tan"], 200)}
)
BIG, RED = (X["size"] > 2).to_numpy(), (X["colour"] == "red").to_numpy()
Y = (BIG & RED).astype(int)
CONFIG = {"bank": {"n_clauses": 20, "s": 3.0}, "output": {"T": 10}}
TRAIN = "train t.csv --config c.json --epochs 10 --target y"


def write_table(**columns):
    X.assign(**columns).to_csv("t.csv", index=False)


@pytest.fixture(autouse=True)
def _folder_with_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(y=np.array(["no", "yes"])[Y])
    Path("c.json").write_text(json.dumps(CONFIG))


@pytest.fixture
def run_json(run):
    return lambda line: json.loads("\n".join(run(f"{line} --json")))


# Training


@pytest.mark.parametrize("flags", ["", "--kind colour=category", "--no-refit --decimal point"])
@pytest.mark.parametrize("kind", [TsetlinClassifier, TsetlinRegressor])
def test_train_gives_the_model_of_the_python_api(run, kind, flags):
    x = X.assign(size=np.random.default_rng(1).normal(size=200))
    y = Y if kind is TsetlinClassifier else x["size"] + Y
    write_table(size=x["size"], y=y)
    run(f"{TRAIN} --test-size 0 --seed 3 {flags}")
    assert "scores are on the training data" in run.stderr
    expected = kind(config=CONFIG, epochs=10, random_state=3, refit="refit" not in flags).fit(x, y)
    assert_same_state(saved_machine("model.tmk"), expected.machine_)
    assert run("predict model.tmk t.csv") == list(map(str, expected.predict(x).tolist()))


def test_the_score_is_on_rows_that_were_not_learned(run_json, monkeypatch):
    noisy, learned, fit = Y ^ (np.arange(200) % 5 == 0), [], TsetlinClassifier.fit

    def spy(self, x, y):
        learned.extend(x.index - 2)  # the rows are numbered by their lines
        return fit(self, x, y)

    monkeypatch.setattr(TsetlinClassifier, "fit", spy)
    write_table(y=noisy)
    results = run_json(f"{TRAIN} --test-size 25%")
    held = np.setdiff1d(np.arange(200), learned)
    assert results["rows"] == {"train": len(learned), "test": len(held), "without_target": 0}
    assert np.abs(np.bincount(noisy[held]) - np.bincount(noisy) / 4).max() <= 0.5
    model = tmkit.sklearn.load("model.tmk")
    predicted, chances = model.predict(X.iloc[held]), model.predict_proba(X.iloc[held])
    assert results["scores"] == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(noisy[held], predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(noisy[held], predicted),
            "auc": metrics.roc_auc_score(noisy[held], chances[:, 1]),
            "log_loss": metrics.log_loss(noisy[held], chances),
        }
    )
    baseline = {"accuracy": np.mean(noisy[held] == 0), "balanced_accuracy": 0.5, "auc": 0.5}
    baseline["log_loss"] = metrics.log_loss(noisy[held], [noisy[learned].mean()] * len(held))
    assert results["baseline"] == {"prediction": 0, "scores": pytest.approx(baseline)}


@pytest.mark.parametrize("flags", ["", "--no-refit"])
def test_what_train_prints(run, run_json, flags):
    results, lines = run_json(f"{TRAIN} --top 2 {flags}"), run(f"{TRAIN} --top 2 {flags}")
    assert run.stderr.endswith("Saved the model to model.tmk\n")
    assert lines[0] == "y: 2 classes. Trained on 160 rows, tested on 40 others."
    assert lines[1].split() == ["model", "baseline", "(always", "no)"]
    baseline = results["baseline"]["scores"]["accuracy"]
    assert lines[2].split() == ["test", "accuracy", "1.0000", f"{baseline:.4f}"]
    assert results["columns"] == {"size": "number", "colour": "category"}
    assert (len(results["rules"]), results["refitted"]) == (2, not flags)
    for line, rule in zip(lines[-2:], results["rules"], strict=True):
        assert line.endswith(rule["text"])
    assert "size" in lines[-2] or "colour" in lines[-2]


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["3", "7"], [3, 7]),
        (["-1", "1"], [-1, 1]),
        (["1.0", "2.0"], [1.0, 2.0]),
        ([str(2**59), str(2**59 + 1)], [2**59, 2**59 + 1]),
        *(
            (pair, pair)
            for pair in (
                ["+1", "-1"],
                ["007", "7"],
                ["FALSE", "TRUE"],
                ["+", "-"],
                ["None", "Severe"],
                ["häm", "spam, eggs"],
                ["<script>", "=1+1"],
            )
        ),
    ],
    ids=str,
)
def test_predict_returns_exactly_the_labels_of_training(run, run_json, written, labels):
    write_table(y=np.array(written)[Y])
    assert json.dumps(run_json(f"{TRAIN} --top 0 --task classification")["classes"]) == (
        json.dumps(labels)
    )
    assert run("predict model.tmk t.csv") == [written[k] for k in Y]
    assert run_json("predict model.tmk t.csv")["predictions"] == [labels[k] for k in Y]
    explained = run_json(f"explain model.tmk t.csv --row 1 '--label={written[1]}'")
    assert explained["label"] == labels[1]


def test_the_task_follows_the_target(run_json, refuse):
    for y, task in (
        (Y * 4, "classification"),
        (Y / 4, "regression"),
        (np.arange(200), "regression"),
        (pd.to_timedelta(np.arange(200), "m"), "regression"),
    ):
        write_table(y=y)
        assert run_json(f"{TRAIN} --top 0")["task"] == task
    write_table(y=["3+" if n == 5 else n % 3 for n in range(200)])
    assert "'y' has '3+' in line 7, among numbers" in refuse(TRAIN)
    assert "'y' has '3+' in line 7, which is not a number" in refuse(f"{TRAIN} --task regression")
    # The class of one row is learned, and not held out.
    assert "3+" in run_json(f"{TRAIN} --task classification --test-size 0.9")["classes"]
    write_table(y=np.where(np.arange(200) == 5, np.inf, Y / 4))
    assert "'y' has 'inf' in line 7" in refuse(TRAIN)


def test_regression_scores(run_json, refuse):
    y = X["size"] + Y
    write_table(y=y)
    results = run_json(f"{TRAIN} --test-size 0")
    predicted = run_json("predict model.tmk t.csv")["predictions"]
    assert results["scores"] == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "mae": metrics.mean_absolute_error(y, predicted),
        }
    )
    assert results["baseline"]["scores"]["rmse"] == pytest.approx(y.std(ddof=0))
    why = run_json("explain model.tmk t.csv --row 2")
    assert why["prediction"] == predicted[1]
    assert "--probabilities needs" in refuse("predict model.tmk t.csv --probabilities")
    assert "no labels" in refuse("explain model.tmk t.csv --row 2 --label 1")
    assert "--class-weight does not apply" in refuse(f"{TRAIN} --class-weight balanced")


def test_multi_label_with_all_zero_rows(run, refuse):
    y = np.stack([BIG & RED, BIG | RED, BIG ^ RED], axis=1).astype(int)
    write_table(y=y[:, 0], OR=y[:, 1] == 1, XOR=np.array(["no", "Yes"])[y[:, 2]])
    assert run(f"{TRAIN} --target or --target xor --epochs 30")[0].startswith(
        "y, OR, XOR: 3 labels"
    )
    expected = [",".join(map(str, row)) for row in y]
    assert run("predict model.tmk t.csv") == expected
    run("predict model.tmk t.csv -o p.csv")
    assert Path("p.csv").read_text().splitlines() == ["y,OR,XOR", *expected]
    assert "With several targets" in refuse(f"{TRAIN} --target colour")


def test_drop_and_class_weight_reach_the_estimator(run):
    run(f"{TRAIN} --drop Colour --class-weight balanced")
    model = tmkit.sklearn.load("model.tmk")
    assert (list(model.feature_names_in_), model.class_weight) == (["size"], "balanced")


def test_arrays_that_are_not_bits_are_encoded(run, run_json):
    bits, y = xor_data(200, n_features=4)
    x, labels = bits * 255, np.array(["a", "b"])[y]
    np.savez(
        "split.npz", x_train=x[:150], y_train=labels[:150], x_test=x[150:], y_test=labels[150:]
    )
    np.savez("whole.npz", x=x.reshape(-1, 2, 2), y=y / 2)
    results = run_json("train split.npz --config c.json --epochs 20")
    assert (results["rows"]["test"], results["scores"]["accuracy"]) == (50, 1)
    assert run("predict model.tmk split.npz") == labels[150:].tolist()
    results = run_json("train whole.npz --config c.json --epochs 1")
    assert (results["task"], results["rows"]["test"]) == ("regression", 40)


@pytest.mark.parametrize("flags", ["", "--no-refit"])
def test_json_and_explanations_for_bits(run, run_json, flags):
    x, y = xor_data(200, n_features=4)
    np.savez("bits.npz", x_train=x, y_train=np.array(["a", "b"])[y], x_test=x, y_test=["a"] * 200)
    results = run_json(f"train bits.npz --config c.json --epochs 10 {flags}")
    assert results["scores"]["accuracy"] == np.mean(y == 0)
    assert [record["epoch"] for record in results["epochs"]] == list(range(1, 11))
    why = run_json("explain model.tmk bits.npz --row 2")
    model = tmkit.sklearn.load("model.tmk")
    votes = model.clause_model().votes(model.encode(x))[1]
    assert why["prediction"] == "ab"[y[1]]
    assert why["total"] == (votes.max() if flags else np.ptp(votes))


def test_models_from_python_read_tables_by_position(run, refuse):
    x, y = xor_data(100, n_features=4)
    machine = tmkit.build(CONFIG)
    machine.fit(x, y, epochs=3)
    for model in machine, TsetlinClassifier(config=CONFIG, epochs=3).fit(x, y):
        model.save("m.tmk")
        pd.DataFrame(x).to_csv("t.csv", index=False)
        assert run("predict m.tmk t.csv") == list(map(str, model.predict(x)))
        pd.DataFrame(x).to_csv("t.csv", index=False, header=False)
        assert "seems to have no header" in refuse("predict m.tmk t.csv")
        assert run("predict m.tmk t.csv --no-header") == list(map(str, model.predict(x)))
        pd.DataFrame(x[:, :3]).to_csv("t.csv", index=False)
        assert "has 3 columns, but the model takes 4" in refuse("predict m.tmk t.csv")


def test_ctrl_c_saves_the_estimator_beside_an_older_model(run, monkeypatch):
    def interrupted(self, *arguments, **options):
        fit(self, *arguments, **options | {"epochs": 1})
        raise KeyboardInterrupt

    fit = tmkit.Machine.fit
    monkeypatch.setattr(tmkit.Machine, "fit", interrupted)
    Path("model.tmk").write_text("older")
    assert main(TRAIN.split()) == 130
    assert Path("model.tmk").read_text() == "older"
    assert set(run("predict model.partial1.tmk t.csv")) <= {"no", "yes"}


# Explanations


@pytest.mark.parametrize("flags", ["", "--no-refit"])
def test_explain_adds_up_to_the_votes_of_that_row(run, run_json, refuse, flags):
    run(f"{TRAIN} {flags}")
    model, row = tmkit.sklearn.load("model.tmk"), int(Y.argmax())
    no, yes = model.clause_model().votes(model.encode(X))[row]
    Path("t.csv").write_text("Title\n\n" + Path("t.csv").read_text())
    explain = f"explain model.tmk t.csv --row {row + 1}"
    why = run_json(explain)
    assert (why["row"], why["line"], why["prediction"]) == (row + 1, row + 4, "yes")
    assert sum(reason["votes"] for reason in why["reasons"]) == yes
    assert run_json(f"{explain} --against no")["total"] == yes - no
    lines = run(f"{explain} --top 1")
    assert lines[0] == f"Row {row + 1} (line {row + 4}) of t.csv"
    assert lines[1].startswith("Prediction: yes")
    assert sum(int(line.split()[0]) for line in lines[2:-1]) == int(lines[-1].split()[0]) == yes
    assert "no label 'maybe'" in refuse(f"{explain} --label maybe")
    assert "no row 201" in refuse("explain model.tmk t.csv --row 201")
    assert "from 1 to 200" in refuse("explain model.tmk t.csv")


# Written files


def test_written_tables_hold_the_predictions(run, run_json):
    write_table(y=Y, id=[f"{n:04}" for n in range(200)])
    run(f"{TRAIN} --drop id")
    predict = "predict model.tmk t.csv --keep id --keep y --probabilities"
    results = run_json(predict)
    expected = pd.DataFrame(results["kept"]).assign(**{"predicted y": results["predictions"]})
    expected[["P(0)", "P(1)"]] = results["probabilities"]
    assert expected["id"][7] == "0007"
    assert results["lines"] == list(range(2, 202))
    as_text = {"dtype": {"id": str, "y": str}}
    for name, read in {
        "p.csv": lambda name: pd.read_csv(name, **as_text),
        "p.TSV.gz": lambda name: pd.read_csv(name, sep="\t", **as_text),
        "p.xlsx": lambda name: pd.read_excel(name, **as_text),
        "p.parquet": pd.read_parquet,
    }.items():
        assert run(f"{predict} -o {name}") == []
        pd.testing.assert_frame_equal(read(name), expected)
    assert run(predict) == Path("p.csv").read_text().splitlines()
    assert gzip.decompress(Path("p.TSV.gz").read_bytes()).startswith(b"id\ty\t")


def test_formulas_and_markup_stay_text(run):
    labels = np.array(["=1+1", "<script>x()</script>"])
    X.assign(**{"=2+2": labels[Y], "@id": "-A1", "<marquee>": BIG}).to_csv("t.csv", index=False)
    run("train t.csv --config c.json --target =2+2 --epochs 10 --report r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;x()" in page
    assert "<script>x()" not in page
    assert "&lt;marquee&gt;" in page
    assert "<marquee>" not in page
    explained = re.findall(r"<h3>Prediction: (\S+) .*<small>line (\d+), right", html.unescape(page))
    assert len(explained) == 2
    assert all(json.loads(label) == labels[Y[int(line) - 2]] for label, line in explained)

    run("predict model.tmk t.csv")
    assert "may take '=1+1' for a formula" in run.stderr
    predict = "predict model.tmk t.csv --keep @id"
    run(f"{predict} -o p.xlsx")
    cells = list(openpyxl.load_workbook("p.xlsx").active.iter_rows())
    assert {cell.data_type for row in cells for cell in row} == {"s"}
    expected = [["@id", "=2+2"], *(["-A1", label] for label in labels[Y])]
    assert [[cell.value for cell in row] for row in cells] == expected
    run(f"{predict} -o p.csv")
    defused_rows = [[cell if cell[0] == "<" else f"'{cell}" for cell in row] for row in expected]
    for lines in run(predict), Path("p.csv").read_text().splitlines():
        assert list(csv.reader(lines)) == defused_rows


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        *((safe, safe) for safe in (-1, -1.5, "-1", "+1e5", "-", "a=b", "1-2")),
        ("+A1", "'+A1"),
        ("-1+1", "'-1+1"),
        (" =1", "' =1"),
        ("a;=1", "a;'=1"),
        ("a\r=1", "a\n'=1"),
    ],
)
def test_only_what_a_spreadsheet_would_run_is_changed(cell, written):
    assert defused(cell) == written


def test_a_label_in_another_letter_case(run, refuse):
    run(TRAIN)
    explain = "explain model.tmk t.csv --row 1"
    assert run(f"{explain} --label YES") == run(f"{explain} --label yes")
    assert "no lead over itself" in refuse(f"{explain} --label yes --against yes")


def test_the_rules_of_many_classes_are_ranked_only_on_request(run):
    write_table(y=[f"class {n % 101}" for n in range(len(X))])
    train = "train t.csv --config c.json --epochs 1 --target y --no-refit"
    assert "Top rules" not in "".join(run(train))
    assert "--top N" in run.stderr
    assert "Top rules" in "".join(run(f"{train} --top 1"))


def test_mistaken_flags_change_nothing(run, refuse, monkeypatch):
    write_table(y=Y, note="\a")
    run(TRAIN)
    np.savez("bits.npz", x_train=np.eye(2), y_train=[0, 1])
    Path("p.xlsx").write_text("older")
    for line, message in {
        "train t.csv": "--target. t.csv has 'size', 'colour', 'y'",
        "train t.csv --target color": "Did you mean 'colour'?",
        f"{TRAIN} --drop y": "only once",
        f"{TRAIN} --drop Y": "only once",
        f"{TRAIN} --sheet a": "--sheet does not apply",
        f"{TRAIN} --header-line 999": "line 999",
        f"{TRAIN} --seed -1": "seed must be",
        f"{TRAIN} --report t.csv": "is an input",
        f"{TRAIN} -o p.xlsx": "name of a data file",
        f"{TRAIN} --report new.CSV.gz": "name of a data file",
        f"{TRAIN} --report ./model.tmk": "cannot both be",
        "train bits.npz --target y": "--target does not apply",
        "train bits.npz --no-header": "--no-header does not apply",
        "predict model.tmk t.csv -o t.csv": "is an input",
        "predict model.tmk t.csv -o p.doc": "must end in",
        "predict model.tmk t.csv -o p.csv --json": "cannot go with -o",
        "predict model.tmk t.csv --keep id": "lacks the column 'id'",
        "predict model.tmk t.csv --keep note -o p.xlsx": "control character",
        "predict model.tmk bits.npz --keep id": "--keep does not apply",
    }.items():
        assert message in refuse(line), line
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "tmkit-engine[plot]" in refuse(f"{TRAIN} --report r.html")


@pytest.mark.parametrize(
    "flag",
    [
        *("--encoding hex", "--separator ab", "--decimal x", "--test-size 20", "--kind a"),
        *("--top -1", "--cv 1", "--max-rules 0", "--monotonic size", "--monotonic size=1"),
        *("--threshold 1.5", "--threshold nan", "--threshold =0.5", "--threshold yes"),
    ],
)
def test_bad_values_of_flags(flag, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(f"{TRAIN} {flag}".split())
    assert f"argument {flag.split()[0]}" in capsys.readouterr().err
