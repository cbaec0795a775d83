"""`tmkit train` with several numeric targets, and with targets that are partly known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.outputs import AMOUNTS, LABELS, PARTLY, X, with_unknowns
from tmkit.sklearn import load

TRAIN = "train t.csv --target size --target unit_price --config c.json --epochs 3"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(y, **output):
    table = pd.DataFrame(X * 1, columns=list("abcdef")).assign(size=y[:, 0], unit_price=y[:, 1])
    table.to_csv("t.csv", index=False)
    Path("c.json").write_text(json.dumps({"bank": {"n_clauses": 10}, "output": output}))
    return table


def test_train_predict_and_explain(run, refuse):
    table = write(AMOUNTS + np.array([0, 0.5, 0]))
    lines = run(TRAIN)
    assert lines[0].startswith("size, unit_price: regression.")
    assert any(line.startswith("test rmse of unit_price") for line in lines)
    expected = load("model.tmk").predict(table)
    assert run("predict model.tmk t.csv") == [f"{a},{b}" for a, b in expected.tolist()]
    run("predict model.tmk t.csv -o p.csv")
    assert list(pd.read_csv("p.csv")) == ["size", "unit_price"]
    assert json.loads(run("predict model.tmk t.csv --json")[0])["targets"] == ["size", "unit_price"]
    why = json.loads(run("explain model.tmk t.csv --row 2 --label unit_price --json")[0])
    assert (why["label"], why["prediction"]) == ("unit_price", expected[1, 1])
    assert "no rivals" in refuse("explain model.tmk t.csv --row 2 --against unit_price")


def test_a_few_whole_numbers_need_the_task(run, refuse):
    write(AMOUNTS)
    assert "--task regression" in refuse(TRAIN)
    assert json.loads(run(f"{TRAIN} --task regression --json")[0])["task"] == "regression"


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(("y", "task"), [(AMOUNTS + 0.5, "regression"), (LABELS, "multi_label")])
def test_partly_known_rows_are_kept_on_request(run, y, task):
    y = with_unknowns(y)[:, :2]
    for output, lacking in ({}, np.isnan(y).any(axis=1)), (PARTLY, np.isnan(y).all(axis=1)):
        write(y, **output)
        results = json.loads(run(f"{TRAIN} --json")[0])
        assert (results["task"], results["rows"]["without_target"]) == (task, lacking.sum())
        assert np.isfinite([*results["scores"].values()]).all()


def test_arrays(run):
    write(AMOUNTS)
    np.savez("d.npz", x_train=X * 2.5, y_train=AMOUNTS)
    assert any("rmse of 2" in line for line in run("train d.npz --config c.json --epochs 1"))
