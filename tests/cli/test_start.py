"""`tmkit predict` opens a model of tables or text without scikit-learn, to the same effect."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.estimators import customers, small_classifier, small_regressor
from tests.support.paths import MODEL_FILES
from tests.support.sample_models import as_input
from tmkit.callbacks import Checkpoint
from tmkit.encoders import TextEncoder
from tmkit.opening import open_model
from tmkit.predicting._tables import TableModel
from tmkit.sklearn import load

X, LEAVES, SPEND = customers()
TEXTS = pd.DataFrame({"note": [f"it {word} us {at % 7}" for at, word in enumerate(LEAVES)]})
FLAGS = np.column_stack([LEAVES == "leaves", np.median(SPEND) < SPEND])


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def test_predict_loads_no_library_that_it_can_do_without():
    model = small_classifier().fit(X, LEAVES)
    model.save("m.tmk")
    X.to_csv("new.csv", index=False)
    script = "import sys, tmkit.cli; tmkit.cli.main(); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, "predict", "m.tmk", "new.csv", "--probabilities"]
    done = subprocess.run([*command, "--json"], check=True, capture_output=True, text=True)
    assert json.loads(done.stdout)["predictions"] == model.predict(X).tolist()
    assert json.loads(done.stdout)["probabilities"] == model.predict_proba(X).tolist()
    loaded = {name.partition(".")[0] for name in done.stderr.split()}
    assert "pandas" in loaded
    assert not loaded & {"sklearn", "scipy", "pyarrow", "joblib", "torch", "PIL", "tqdm", "psutil"}


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize(
    ("make", "x", "y", "encoder"),
    [
        (small_classifier, X, FLAGS, None),
        (small_classifier, TEXTS, LEAVES, None),
        (small_classifier, TEXTS, LEAVES, TextEncoder(20)),
        (small_regressor, X, SPEND**2, None),
    ],
)
def test_the_predicting_half_says_what_the_estimator_does(make, x, y, encoder, refit):
    model = make(refit=refit, encoder=encoder, epochs=2)
    model.fit(x, y, callbacks=[Checkpoint("checkpoint.tmk")]).save("m.tmk")
    half = open_model("m.tmk", only_to_predict=True)
    assert isinstance(half, TableModel)
    assert type(half.encode(x)) is type(model.encode(x))
    for each in half, open_model("checkpoint.tmk", only_to_predict=True):
        np.testing.assert_array_equal(each.predict(x), model.predict(x), strict=True)
    if hasattr(model, "classes_"):
        np.testing.assert_array_equal(half.predict_proba(x), model.predict_proba(x))


def test_kept_files_predict_as_they_did():
    kept = sorted(MODEL_FILES.glob("format_*/estimators/*.safetensors"))
    models = {path: open_model(path, only_to_predict=True) for path in kept}
    halves = {path: model for path, model in models.items() if isinstance(model, TableModel)}
    assert halves
    for path, half in halves.items():
        facts = json.loads(path.with_suffix(".json").read_text())
        assert half.predict(as_input(facts["x"])).tolist() == facts["predictions"]


@pytest.mark.parametrize(
    "change",
    [
        {"format": 3},
        {"kind": "regressor"},
        {"classes": {"dtype": "object", "values": ["a", "b", "c"]}},
        {"encoder": {"type": "TableEncoder", "version": 2, "parameters": {}, "state": {}}},
    ],
)
def test_a_damaged_model_gets_the_estimators_message(change, refuse):
    machine = small_classifier().fit(X[:40], LEAVES[:40]).machine_
    machine.metadata["estimator"] |= change
    machine.save("m.tmk")
    with pytest.raises(tmkit.ModelFileError) as raised:
        load("m.tmk")
    assert refuse("predict m.tmk new.csv") == f"tmkit: error: {raised.value}\n"
