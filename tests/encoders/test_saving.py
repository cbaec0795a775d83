"""Encoders as plain data, and back."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import tmkit
from tests.support.encoded_tables import TABLE, overruled
from tests.support.paths import MODEL_FILES
from tmkit.encoders import (
    CategoryEncoder,
    ImageEncoder,
    MissingEncoder,
    TableEncoder,
    TextEncoder,
    from_dict,
)

KEPT = MODEL_FILES / "encoders_1.json"


IMAGES = np.random.default_rng(0).integers(0, 256, (3, 5, 6, 2))
AWKWARD = pd.DataFrame(
    {"<b>": ["=1+1", "\U0001f600", "\0"], 5: [2**70, 1, 0], "f": [0.1, np.inf, 1e-320]}
)


@pytest.mark.parametrize(
    ("encoder", "x"),
    [
        (TableEncoder(), TABLE),
        (overruled(), TABLE),
        (TableEncoder(), AWKWARD.astype({5: object})),
        (CategoryEncoder(), AWKWARD),
        (MissingEncoder(), TABLE.to_numpy()),
        (TextEncoder(analyzer="char"), TABLE["Review"]),
        (ImageEncoder("adaptive", block_size=3), IMAGES),
        (ImageEncoder("thermometer"), IMAGES / 255),
    ],
)
def test_an_encoder_comes_back_from_a_model_file(encoder, x, tmp_path):
    assert repr(from_dict(encoder.to_dict())) == repr(encoder).replace("np.int64(1)", "1")
    machine = tmkit.build({})
    machine.metadata["encoder"] = clone(encoder).fit(x).to_dict()
    machine.save(tmp_path / "model.tmk")
    stored = json.dumps(tmkit.load(tmp_path / "model.tmk").metadata["encoder"], sort_keys=True)
    twin, encoder = from_dict(json.loads(stored)), encoder.fit(x)
    assert list(map(repr, twin.bits_)) == list(map(repr, encoder.bits_))
    assert not (twin.transform(x) != encoder.transform(x)).sum()
    assert clone(twin).fit(x).to_dict() == twin.to_dict() == encoder.to_dict()


def test_encoders_saved_by_the_first_release_give_the_same_bits():
    kept = json.loads(KEPT.read_text(encoding="utf-8"))
    assert len(kept) == 3
    for case in kept:
        encoder = from_dict(case["encoder"])
        bits = encoder.transform(case["x"]).reshape(len(case["bits"]), -1)
        assert ["".join(map(str, row)) for row in bits] == case["bits"]
        assert encoder.get_feature_names_out().tolist() == case["names"]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 3, "newer tmkit"),
        (["type"], "os.system", "no encoder called"),
        (["parameters", "n_bits"], "many", "n_bits"),
        (["parameters", "other"], 1, "no parameter 'other'"),
        (["parameters", "kinds"], {"Age": {}}, "type"),
        (["state", "names"], ["Age"], "encoded or left out"),
        (["state", "coders", 0, "kind"], "eval", "coders.0"),
        (["state", "coders", 0, "thresholds"], [2.0, 1.0], "rising"),
        (["state", "coders", 0, "thresholds"], [float("nan")], "finite"),
        (["state", "coders", 2, "categories"], ["a", "a"], "repeat"),
        (["state", "coders", 2, "categories"], [1], "must be words"),
        (["state", "coders", 0, "reading", "decimal"], ";", "decimal"),
        (["state", "coders", 4, "reading", "layout"], "%Q", "not a date format"),
        (["state", "coders", 4, "moments"], ["2020-13-01"], "moments"),
        (["state", "coders", 4, "weekdays"], [7], "weekdays"),
        (["state", "coders", 5, "lengths"], [1, 10**9], "lengths"),
    ],
)
def test_a_damaged_description_is_refused(path, value, message):
    holder = damaged = TableEncoder().fit(TABLE).to_dict()
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    with pytest.raises(tmkit.ModelFileError, match=message):
        from_dict(damaged)
    with pytest.raises(tmkit.ModelFileError):
        from_dict(value)
