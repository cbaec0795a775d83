"""Encoders of format 1 read their data as they did."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest
import scipy.sparse

from tests.support.command_line import Run
from tests.support.paths import MODEL_FILES
from tmkit.encoders import from_dict
from tmkit.sklearn import load

FOLDER = MODEL_FILES / "encoders_1"
KEPT = json.loads((FOLDER / "spellings.json").read_text())


@pytest.mark.filterwarnings("ignore:.*count as missing")
@pytest.mark.parametrize("case", KEPT["encoders"], ids=lambda case: case["encoder"]["type"])
def test_the_same_bits_also_once_saved_again(case):
    x = pd.DataFrame(KEPT["x"])
    for took in x["took"], pd.to_timedelta(x["took"], "s"):  # format 1 did not say which it had
        for encoder in (first := from_dict(case["encoder"])), from_dict(first.to_dict()):
            bits = scipy.sparse.csr_array(encoder.transform(x.assign(took=took))).toarray()
            assert ["".join(map(str, row)) for row in bits] == case["bits"]
            assert encoder.get_feature_names_out().tolist() == case["names"]


@pytest.mark.parametrize("name", ["own_gaps", "usual_gaps"])
def test_what_the_command_line_kept_aside_joins_the_encoder(name, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    facts = json.loads((FOLDER / "command_line.json").read_text())
    Path("t.csv").write_text(facts["table"])
    load(FOLDER / f"{name}.safetensors").save("again.tmk")
    for path in FOLDER / f"{name}.safetensors", "again.tmk":
        (line,) = Run(capsys)(f"predict '{path}' t.csv --json --probabilities")
        assert json.loads(line)["probabilities"] == facts[name]
        table = pd.read_csv(io.StringIO(facts["table"]))
        assert load(path).predict_proba(table).tolist() == facts[name]
