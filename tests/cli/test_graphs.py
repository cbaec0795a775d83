"""The commands on TU data sets."""

import json
import shutil
from pathlib import Path

from tests.support.command_line import Run, refusal
from tests.support.raw_graphs import molecules, tu_parts, write_tu


def test_train_predict_rules_and_explain(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run, (graphs, y) = Run(capsys), molecules(190)
    shutil.make_archive("set", "zip", write_tu("set", tu_parts(graphs[:160], y[:160])))
    write_tu("new", parts := tu_parts(graphs[160:], y[160:]) | {"graph_labels": None})
    assert "tested on 32 others" in run("train set.zip --epochs 5")[0]
    assert run("predict model.tmk new") == list(map(str, y[160:]))
    assert "a neighbour via label = 1 (label = " in run("rules model.tmk new")[1]

    row = int(y[160:].argmax())
    printed = run(f"explain model.tmk new --row {row + 1} --json --picture why.svg")
    named = json.loads("".join(printed))["node_votes"][0]["node"]  # by its line in the files
    assert parts["graph_indicator"].split()[named - 1] == str(row + 1)
    assert "<svg" in Path("why.svg").read_text()

    assert "nothing to predict" in refusal("train new -o other.tmk", capsys)
    assert "has only class labels" in refusal("train set --task regression -o other.tmk", capsys)
    assert "tables or text, and set holds graphs" in refusal("train set --recipe imdb", capsys)
    assert "holds graphs" in refusal("train set --target y -o other.tmk", capsys)
    assert "Give its folder" in refusal("train set/DS_A.txt -o other.tmk", capsys)
    write_tu("new", {"A": "1, 2\n1, 999\n"})
    assert "Line 2 of DS_A.txt" in refusal("predict model.tmk new", capsys)
