"""The estimators on text, images and graphs, and with other banks."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import cross_val_score

from tests.support.estimators import customers, small_classifier, small_regressor
from tests.support.machines import assert_same_state, xor_data
from tmkit import DataError, GraphBatch
from tmkit.encoders import ImageEncoder, TextEncoder
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

X, LEAVES, SPEND = customers()
NEW_X, NEW_LEAVES, NEW_SPEND = customers(seed=1)


@pytest.mark.parametrize("bank", ["standard", "sparse", "fuzzy"])
def test_texts_with_any_bank(bank):
    rng = np.random.default_rng(0)
    y = rng.choice(["good", "bad"], 200)
    words = rng.choice(["the", "film", "was", "quite", "very", "so"], (200, 3))
    texts = [" ".join([*others, label]) for others, label in zip(words, y, strict=True)]
    model = small_classifier(config={"bank": bank}).fit(texts, y)
    assert isinstance(model.encoder_, TextEncoder)
    assert model.predict(["so very good", "a bad film"]).tolist() == ["good", "bad"]


@pytest.mark.parametrize(
    "config",
    [
        {"bank": "sparse"},
        {"bank": "fuzzy"},
        {"output": "coalesced"},
        {"feedback": {"mode": "batch"}},
    ],
    ids=str,
)
def test_tables_with_other_layers(config, tmp_path):
    model = small_classifier(n_clauses=40, config=config).fit(X, LEAVES)
    assert model.score(NEW_X, NEW_LEAVES) > 0.9
    model.save(tmp_path / "m")
    loaded = TsetlinClassifier.load(tmp_path / "m")
    assert_same_state(*(each.partial_fit(X, LEAVES).machine_ for each in (model, loaded)))


def test_regression_on_the_sparse_bank():
    model = TsetlinRegressor(n_clauses=100, config={"bank": "sparse"})
    assert model.partial_fit(X, SPEND).predict(X).shape == SPEND.shape  # most clauses are empty
    assert model.set_params(epochs=100).fit(X, SPEND).score(NEW_X, NEW_SPEND) > 0.8


def test_a_sparse_regression_keeps_its_intercept_under_a_low_margin():
    x = sparse.random_array((500, 100), density=0.03, random_state=0).tocsr() > 0
    y = np.where(x[:, :2].sum(axis=1) > 0, 0.0, 10.0)
    model = small_regressor(n_clauses=100, T=120, config={"bank": "sparse"}).fit(x, y)
    assert abs(model.predict(x).mean() - y.mean()) < 0.5


def test_series_of_numbers_go_in_as_images():
    x = np.random.default_rng(0).random((60, 12))
    y = np.arange(60) % 2
    x[y == 1, 4:7] = 1
    model = small_classifier(config={"input": {"type": "conv", "patch_size": [1, 3]}})
    with pytest.raises(DataError, match=r"\(rows, channels, length\)"):
        model.fit(x, y)
    assert model.fit(x[:, None], y).score(x[:, None], y) > 0.8


def test_sparse_bits_need_no_encoder():
    x, y = xor_data(300, 4)
    model = small_classifier().fit(sparse.coo_array(x), y)
    assert model.encoder_ is None
    assert model.score(sparse.csc_matrix(x), y) == 1


def test_grey_images_with_convolution():
    rng = np.random.default_rng(0)
    images, y = rng.integers(0, 40, (200, 6, 6)), rng.choice(["spot", "plain"], 200)
    spots = np.flatnonzero(y == "spot")
    images[spots, *rng.integers(0, 6, (2, len(spots)))] = 255
    config = {"input": {"type": "conv", "patch_size": 2, "position_encoding": False}}
    model = small_classifier(config=config).fit(images, y)
    assert isinstance(model.encoder_, ImageEncoder)
    assert model.score(images, y) > 0.9


def test_segmentation_with_a_void_label(tmp_path):
    images = np.random.default_rng(0).integers(0, 2, (20, 6, 6))
    maps = np.where(images, 7, 3)
    maps[:, 0] = 255
    config = {"input": {"type": "segmentation", "ignore_index": 255}}
    small_classifier(config=config, class_weight={7: 2}).fit(images, maps).save(tmp_path / "m")
    model = TsetlinClassifier.load(tmp_path / "m").partial_fit(images, maps)
    np.testing.assert_array_equal(model.predict(images), np.where(images, 7, 3))
    assert model.score(images, maps) == 1
    assert model.predict_proba(images).shape == (20, 2, 6, 6)
    regressor = small_regressor(config={"input": "segmentation"}).fit(images, 2.5 * images)
    assert regressor.score(images, 2.5 * images) > 0.9


def test_graphs_in_cross_validation():
    images = np.zeros((60, 2, 2), np.uint8)
    images[::2, 0, 0] = 1
    graphs, y = GraphBatch.from_images(images, patch_size=1), ["marked", "blank"] * 30
    assert cross_val_score(small_classifier(), graphs, y, cv=2).min() == 1
