"""Tests that only `python -m tests.release.arm` runs, on this computer and on Arm.

Their data is made from whole numbers, because NumPy's own random floats may differ between the two.
"""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.paths import MODEL_FILES
from tests.support.raw_graphs import molecules
from tests.support.sample_models import as_input
from tmkit import encoders
from tmkit.plugin import pack_bits
from tmkit.refit import _kernels
from tmkit.refit.descent import Descent
from tmkit.refit.losses import exp, log
from tmkit.sklearn import TsetlinClassifier, TsetlinComposite, TsetlinRegressor, load
from tmkit.testing._backend import check_backend
from tmkit.testing._machine_cases import MACHINE_CASES
from tmkit.testing._primitive_cases import PRIMITIVE_CASES


@pytest.mark.usefixtures("threads_for_tiny_models", "known_reference")
@pytest.mark.parametrize("case", [case.name for case in (*PRIMITIVE_CASES, *MACHINE_CASES)])
def test_conformance_on_one_and_two_threads(case):
    for threads in 1, 2:
        assert check_backend({"type": "cpu", "threads": threads}, only=case)


def test_kept_composites_give_their_scores():
    records = sorted(MODEL_FILES.glob("format_*/composites/*.json"))
    assert records
    for record in records:
        facts, model = json.loads(record.read_text()), load(record.with_suffix(".safetensors"))
        scores = model.decision_function(as_input(facts["x"])[:10])
        np.testing.assert_array_equal(scores, facts["scores"])


def test_the_refit_gives_the_same_floats(note):
    """Whole points hide a difference in the last bit, except in a rare model."""
    random = np.random.default_rng(0)
    fired, labels = random.integers(0, 3, (200, 70)) == 0, random.integers(0, 20, 200)
    slopes, prices = random.integers(-999, 999, 200) / 997, np.full(70, 0.1)
    note("exp", exp(slopes * 9))
    note("log", log(slopes + 2))

    gram, weights = (fired.T.astype(int) @ fired) / 7, np.zeros(70)
    _kernels.descend(gram, slopes[:70].copy(), weights, prices, prices, 0.3, 5, 0.0)
    assert weights.any()
    note("descend", weights)

    starts, rows = np.r_[0, fired.sum(axis=0).cumsum()], fired.T.nonzero()[1].astype(np.int32)
    bias = _kernels.descend_lists(starts, rows, slopes, slopes + 2, weights, prices, prices)
    note("descend_lists", np.r_[bias, weights, slopes])

    descent = Descent(np.zeros((20, 70)), np.zeros(20), fired.mean(axis=0))
    descent.learn(words := pack_bits(fired).words, labels, np.full(200, 0.3))
    note("descend_rows", np.c_[descent.weights, descent.bias])
    note("line_sums", descent.scores(words))


def table(n_rows=300):
    """With a score for each row, of which the targets are made."""
    random = np.random.default_rng(0)
    a, b, c, noise = random.integers(-1000, 1000, (4, 3, n_rows)).sum(axis=1) / 997
    kind, days = random.choice(["x", "y", "z"], n_rows), random.integers(0, 900, n_rows)
    x = pd.DataFrame({"a": a, "b": b * b * b, "c": c.astype(np.float32), "kind": kind})
    x["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    x["town"] = [f"town {number}" for number in random.integers(0, 40, n_rows)]
    x.loc[::20, "b"] = np.nan
    return x, a + 2.5 * ((b > 0) & (c < 0.5)) - 1.5 * (kind == "z") + days / 900 + noise / 2


def texts(n_rows=150):
    random = np.random.default_rng(0)
    words = np.array(["good", "not", "loud", "Åbo", "naïve", *(f"word{n}" for n in range(60))])
    chosen = words[random.integers(0, len(words), (2, n_rows, 12)).min(axis=0)]
    y = np.where((chosen == "loud").any(axis=1), 2, (chosen == "good").any(axis=1))
    return [" ".join(row) for row in chosen], y


def images(n_rows=60, channels=()):
    random = np.random.default_rng(0)
    x, y = random.integers(0, 160, (n_rows, 8, 8, *channels), np.uint8), np.arange(n_rows) % 3
    x[y == 1, 3] += 90
    x[y == 2, :, 4] += 90
    return x, y


TABLE, SCORES = table()
WEIGHTS = np.arange(len(TABLE)) % 7 / 3
SMALL = {"n_clauses": 40, "epochs": 5}  # the defaults are for the first of each kind of data


def on_view(encoder, **parameters):
    return TsetlinClassifier(encoder=encoder, **SMALL, **parameters)


ESTIMATORS = {
    "table": (TsetlinClassifier(), TABLE, SCORES > 1),
    "regression": (TsetlinRegressor(), TABLE, SCORES * SCORES),
    "text": (TsetlinClassifier(), *texts()),
    "images": (TsetlinClassifier(), *images()),
    "graphs": (TsetlinClassifier(), *molecules(60)),
    "classes": (TsetlinClassifier(class_weight="balanced", **SMALL), TABLE, SCORES.clip(0, 3) // 1),
    "labels": (TsetlinClassifier(**SMALL), TABLE, np.column_stack([SCORES > 1, TABLE.a > 0])),
    "few rules": (
        TsetlinClassifier(max_rules=5, monotonic_cst={"a": 1}, **SMALL),
        TABLE,
        SCORES > 1,
    ),
    "no refit": (TsetlinRegressor(refit=False, **SMALL), TABLE, SCORES * SCORES),
    "colours": (on_view(None, augment={"mirror": True, "shift": 1}), *images(channels=[3])),
    "canny": (on_view(encoders.CannyEncoder()), *images()),
    "hog": (on_view(encoders.HogEncoder(4)), *images()),
    "composite": (
        TsetlinComposite([("words", on_view(None)), ("few", on_view(encoders.TextEncoder(9)))]),
        *texts(),
    ),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_is_saved_as_the_same_bytes(name, note, tmp_path):
    estimator, x, y = ESTIMATORS[name]
    weights = {"sample_weight": WEIGHTS} if name in ("classes", "no refit") else {}
    estimator.fit(x, y, **weights).save(tmp_path / "model.tmk")
    predicted = estimator.predict(x)
    assert len(np.unique(predicted)) > 1, "a model that learned nothing would agree too easily"
    note("the saved file", np.fromfile(tmp_path / "model.tmk", np.uint8))
    note("the predictions", predicted)
