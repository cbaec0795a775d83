"""Exports of tables of sites, of dilated windows, and of fuzzy clauses on either."""

import numpy as np
import pandas as pd
import pytest

from tests.support.exports import QUICKLY_TRAINED, assert_exact, scramble, session, set_clauses
from tests.support.site_tables import register_tables, scrambled
from tmkit.export import to_c, to_onnx
from tmkit.export._onnx import votes
from tmkit.sklearn import TsetlinClassifier

FUZZY = {"type": "fuzzy", "LF": 3}


@pytest.fixture(autouse=True)
def _tables(own_registry):
    register_tables()


def conv(**options):
    return {"type": "conv", "patch_size": 2} | options


@pytest.mark.parametrize("bank", [None, FUZZY], ids=["standard", "fuzzy"])
@pytest.mark.parametrize(
    ("input", "shape"),
    [
        ("pairs", (9,)),
        ("corners", (4, 3)),
        ("padded", (5,)),
        ("scattered", (70,)),
        (conv(dilation=[2, 3], stride=[1, 2]), (2, 5, 8)),
        (conv(dilation=3, position_encoding=False), (6,)),
        (conv(patch_size=[2, 1, 2]), (3, 2, 2)),
    ],
    ids=str,
)
def test_votes_are_exact(input, shape, bank):
    machine, x, _ = scrambled(input, shape, bank)
    assert len(np.unique(assert_exact(machine, x), axis=0)) > 1


def test_a_large_table_goes_row_by_row_through_lists(monkeypatch):
    monkeypatch.setattr(votes, "_MOST_VALUES_A_ROW", 1)
    monkeypatch.setattr(votes, "_MOST_DENSE_CELLS", 1)
    machine, x, _ = scrambled("scattered", (20,), output="coalesced", literals_a_clause=0.6)
    assert_exact(machine, x, to=["onnx"])


def test_no_clauses_and_no_rows():
    machine, x, _ = scrambled("pairs", (9,))
    found = session(to_onnx(machine)).run(["votes"], {"x": x[:0].astype(np.uint8)})
    assert found[0].shape == (0, 2)
    set_clauses(machine, np.zeros((24, 8), bool))
    assert_exact(machine, x)


def test_a_shift_is_stored_once():
    machine, _, _ = scrambled("corners", (30, 30))
    source = to_c(machine)
    assert source.split("model_starts[] = {")[1].split("}")[0].count(",") == 28 * 29
    assert to_onnx(machine).ByteSize() < 2 * 28 * 29 + 2500


@QUICKLY_TRAINED
@pytest.mark.parametrize("input", ["scattered", "corners"])
def test_encoders_go_along(input):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"Age": random.random(40), "Home": random.choice(["own", "rent"], 40)})
    X = X if input == "scattered" else random.integers(256, size=(40, 5, 6), dtype=np.uint8)
    model = TsetlinClassifier(n_clauses=10, epochs=1, config={"input": input})
    scramble(model.fit(X, np.arange(40) % 2).machine_)
    assert assert_exact(model, X).any()
