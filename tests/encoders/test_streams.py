"""Categories that a stream's first chunk does not have."""

import numpy as np
import pandas as pd
import pytest

from tests.support.encoded_tables import column, set_bits
from tmkit.encoders import CategoryEncoder, EncodingWarning, TableEncoder
from tmkit.sklearn import TsetlinClassifier, load


def followed(encoder, first, *later):
    encoder = encoder.fit(column(first))._follow(column(first), None, is_first=True)
    for chunk in later:
        encoder = encoder._follow(column(chunk), None, is_first=False)
    return encoder


def test_categories_that_come_later_are_learned(tmp_path):
    random = np.random.default_rng(0)
    shops = np.concatenate([random.integers(0, count, 200) for count in (2, 4, 6, 6)])
    x, y = pd.DataFrame({"shop": [f"s{shop}" for shop in shops]}), shops % 2
    x["noise"] = random.normal(size=800)
    TsetlinClassifier(n_clauses=20).partial_fit(x[:200], y[:200]).save(tmp_path / "model")
    model = load(tmp_path / "model")
    for start in 200, 400, 600:
        model.partial_fit(x[start : start + 200], y[start : start + 200])
    assert model.score(x, y) == 1


def test_the_commonest_take_the_room_and_the_rest_are_reported():
    encoder = followed(CategoryEncoder(3), ["b", "c"])
    with pytest.warns(EncodingWarning, match="no spare bit"):
        after = encoder._follow(column(["d", "a", "a", "B"]), None, is_first=False)
    assert len(after.bits_) == len(encoder.bits_)
    rows = set_bits(after, column(["a", "b", "d", None]))
    assert rows == [["c = a"], ["c = b"], [], ["c is missing"]]


def test_booleans_and_full_columns_keep_no_room():
    assert len(followed(CategoryEncoder(), [True, False]).bits_) == 1
    assert len(followed(CategoryEncoder(2), ["a", "b"], ["c"]).bits_) == 2


def test_after_fit_a_new_category_does_not_teach_as_the_commonest():
    with pytest.warns(EncodingWarning, match="no spare bit"):
        after = TableEncoder().fit(column(["a", "a", "b"]))._follow(column(["z"]), None, False)
    assert after.transform(column(["z"])).tolist() == [[0, 0]]
