"""The commands that take a composite's file, and those that say that they do not."""

import json

import pytest

from tests.support.command_line import Run, refusal
from tests.support.estimators import customers, small_classifier
from tests.support.image_files import bars, saved
from tmkit.encoders import ImageEncoder, TableEncoder
from tmkit.sklearn import TsetlinComposite

pytestmark = pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")


def fitted(encoders, X, y):
    members = [(name, small_classifier(encoder=each, epochs=2)) for name, each in encoders.items()]
    (model := TsetlinComposite(members).fit(X, y)).save("team.tmk")
    return model


def test_members_that_read_different_columns(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (X, y, _), run = customers(90), Run(capsys)
    views = {name: TableEncoder(kinds={name: "drop"}) for name in ("plan", "age")}
    model = fitted(views, X, y)
    X.to_csv("new.csv", index=False)
    found = json.loads("".join(run("predict team.tmk new.csv --probabilities --json")))
    assert found["probabilities"] == model.predict_proba(X).tolist()
    assert (
        "log-odds of leaves over stays"
        in run("explain team.tmk new.csv --row 2 --label leaves")[-1]
    )
    assert run("info team.tmk")[-1].startswith("member age: a share of 0.5 for ")
    for command in "rules team.tmk", "export team.tmk --to c -o model.h":
        assert "TsetlinComposite has several" in refusal(command, capsys)


def test_image_files(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    images, labels = bars()
    model = fitted({"plain": ImageEncoder(), "local": ImageEncoder("adaptive")}, images, labels)
    saved("one.png", images[1])
    assert Run(capsys)("predict team.tmk one.png")[-1] == f"one.png,{model.predict(images)[1]}"
