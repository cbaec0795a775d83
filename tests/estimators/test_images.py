"""What a classifier does with pictures: its view, its augmentation and its refit."""

import hashlib
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import tmkit
from tmkit import interpret
from tmkit.encoders import Augmentation, EdgeEncoder, ImageEncoder
from tmkit.refit import _kernels, patches
from tmkit.refit.examples import capped
from tmkit.sklearn import TsetlinClassifier, load
from tmkit.sklearn._images import does_no_harm

DIGITS = load_digits()
X, Y = DIGITS.images[:700], DIGITS.target[:700]
NEW = DIGITS.images[700:1200], DIGITS.target[700:1200]
CONV = {"input": {"type": "conv", "patch_size": 3}}


@pytest.fixture(autouse=True, scope="module")
def few_passes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(patches, "_MOST_PASSES", 5)
        yield


def quick(**parameters):
    return TsetlinClassifier(**{"n_clauses": 60, "epochs": 3, "augment": False} | parameters)


@pytest.fixture(scope="module")
def model():
    return quick(augment={"turn": 5}).fit(X, Y)


def marks(n_rows, shapes, seed=0):
    """Colour pictures with one of the shapes somewhere on them, and which."""
    rng = np.random.default_rng(seed)
    images, labels = rng.integers(0, 30, (n_rows, 12, 12, 3), np.uint8), np.arange(n_rows)
    labels %= len(shapes)
    for image, label, (row, column) in zip(
        images, labels, rng.integers(1, 7, (n_rows, 2)), strict=True
    ):
        image[row : row + 5, column : column + 5][shapes[label]] = 220
    return images, labels


BAR = np.tile(np.arange(5) == 2, (5, 1))
FALLING = np.eye(5, dtype=bool)


def test_pictures_get_a_refitted_convolution_on_edges(model):
    assert isinstance(model.encoder_, EdgeEncoder)
    assert model.machine_.config["input"]["type"] == "conv"
    plain = (model.machine_.predict(model.encode(NEW[0])) == NEW[1]).mean()
    assert model.score(*NEW) > max(0.85, plain)
    assert abs(model.predict_proba(NEW[0]).max(axis=1).mean() - model.score(*NEW)) < 0.07


@pytest.mark.parametrize("shape", [(4, 4), (3, 40), (8, 100), (6, 12, 12)])
def test_series_tiny_grids_and_stacks_of_planes_are_no_pictures(shape):
    x = np.random.default_rng(0).integers(0, 2, (20, *shape))
    fitted = quick(epochs=1).fit(x, np.arange(20) % 2)
    assert fitted.encoder_ is None
    assert fitted.machine_.config["input"]["type"] == "flat"


def test_a_column_of_images_is_read_like_their_array(model):
    column = pd.Series(list(X[:50]), index=range(50, 0, -1))
    expected = quick().fit(X[:50], Y[:50]).predict_proba(X[:50])
    for same in column, column.to_numpy():
        assert (quick().fit(same, Y[:50]).predict_proba(same) == expected).all()


@pytest.mark.parametrize("config", [None, CONV])
def test_an_image_of_another_size_is_named(config):
    with pytest.raises(tmkit.DataError, match=r"Image 2 has shape \(7, 8\).*read_images"):
        quick(config=config).fit([X[0], X[1], X[2, 1:]], Y[:3])


def test_the_names_of_image_files_are_not_learned_as_text(tmp_path):
    paths = [tmp_path / f"{name}.png" for name in ("cat 1", "dog 1", "cat 2", "dog 2")]
    names, labels = list(map(str, paths)), [0, 1, 0, 1]
    assert quick().fit(names, labels).score(names, labels) == 1  # without files, they are words
    for path in paths:
        path.touch()
    for given in paths, names, pd.Series(names), np.array(names):
        with pytest.raises(tmkit.DataError, match=r"names of image files.*read_images"):
            quick().fit(given, labels)


def test_a_chosen_encoder_or_input_keeps_the_pixels():
    assert (
        quick(encoder=ImageEncoder()).fit(X[:50], Y[:50]).machine_.config["input"]["type"] == "flat"
    )
    assert isinstance(quick(config=CONV).fit(X[:50], Y[:50]).encoder_, ImageEncoder)


@pytest.mark.parametrize(
    ("shapes", "mirror"),
    [([BAR, BAR.T], True), ([BAR, BAR.T, BAR | BAR.T, FALLING, FALLING[::-1]], False)],
    ids=["alike in a mirror", "two classes trade places"],
)
def test_only_harmless_changes_are_chosen(shapes, mirror):
    fitted = quick(augment=None, n_clauses=20).fit(*marks(200, shapes))
    assert fitted.augment_ == Augmentation(mirror=mirror, shift=1)
    assert fitted.score(*marks(100, shapes, seed=1)) > 0.95


def test_a_change_that_undoes_a_small_lead_does_harm():
    labels, right = np.arange(2000) % 2, np.arange(2000) < 1120
    assert not does_no_harm(labels, right, ~right)
    assert does_no_harm(labels, right, right[::-1])


def test_a_list_of_tensors_is_read_like_their_array():
    torch = pytest.importorskip("torch")
    tensors = list(torch.tensor(X[:50], requires_grad=True))
    expected = quick().fit(X[:50], Y[:50]).predict_proba(X[:50])
    assert (quick().fit(tensors, Y[:50]).predict_proba(tensors) == expected).all()


def test_a_handful_of_rows_is_not_augmented():
    assert not quick(augment=None).fit(*marks(12, [BAR, BAR.T])).augment_


@pytest.mark.parametrize("as_bits", [False, True])
@pytest.mark.parametrize("refit", [False, True])
def test_mirroring_teaches_what_the_rows_never_show(as_bits, refit):
    images, labels = marks(120, [FALLING, np.zeros((5, 5), bool), BAR | BAR.T])
    if as_bits:
        images = (images[..., 0] > 100)[:, None]
    mirrored = np.flip(images, -1 if as_bits else -2)[labels == 0]
    settings = {"config": CONV, "refit": refit, "epochs": 8, "n_clauses": 40}
    for augment, knows in (False, False), ({"mirror": True}, True):
        fitted = quick(augment=augment, **settings).fit(images, labels)
        assert ((fitted.predict(mirrored) == 0).mean() > 0.9) == knows


def test_the_machine_learns_each_epoch_from_its_own_changes():
    changes = Augmentation(shift=1)
    fitted = quick(augment=changes, refit=False, random_state=4).fit(X[:100], Y[:100])
    machine, view = tmkit.build(fitted.machine_.config), fitted.encoder_
    machine.fit(view.pack(X[:100]), Y[:100])
    for epoch in 1, 2:
        machine.fit(view.pack_changed(X[:100], changes, 4, epoch), Y[:100])
    assert (machine.state_dict()["ta_state"] == fitted.machine_.state_dict()["ta_state"]).all()


@pytest.mark.parametrize(
    ("parameters", "x", "words"),
    [
        ({"augment": True}, X, "augment must be None, False or a dict"),
        ({"augment": {"miror": True}}, X, "no option 'miror'.*mirror"),
        ({"augment": {"shift": 8}}, X, "would leave nothing"),
        ({"augment": {"mirror": True}}, DIGITS.data[:700], "augment needs images"),
        ({"monotonic_cst": {"x0": 1}}, X, "monotonic_cst needs the columns of a table"),
    ],
)
def test_what_cannot_be_done_is_refused(parameters, x, words):
    with pytest.raises(tmkit.ConfigError, match=words):
        quick(**parameters).fit(x, Y)


def test_one_seed_gives_one_model():
    def digest(n_jobs):
        rules = quick(augment={"shift": 1, "zoom": 0.1}, n_jobs=n_jobs).fit(X, Y).clause_model()
        arrays = rules.clauses.starts, rules.clauses.literals, rules.weights, rules.bias
        return hashlib.sha256(b"".join(a.astype("<i8").tobytes() for a in arrays)).hexdigest()[:16]

    try:
        _kernels.use_level(0)
        plainly = digest(1)
    finally:
        _kernels.use_level(2)
    assert plainly == digest(2) == "9b20d011dbdb99c5"


def test_it_is_saved_whole_and_goes_on_learning(model, tmp_path):
    model.save(tmp_path / "digits.tmk")
    for twin in load(tmp_path / "digits.tmk"), pickle.loads(pickle.dumps(model)):
        assert twin.augment_ == Augmentation(turn=5)
        assert (twin.predict_proba(NEW[0]) == model.predict_proba(NEW[0])).all()
    before = twin.score(*NEW)
    assert twin.partial_fit(X[:1], [9]).score(*NEW) > before - 0.02
    assert twin.partial_fit(*NEW).score(*NEW) > before + 0.01


def test_a_stream_of_pictures_is_refitted():
    streamed = quick()
    for rows in np.split(np.arange(700), 4):
        streamed.partial_fit(X[rows], Y[rows], classes=range(10))
    plain = (streamed.machine_.predict(streamed.encode(NEW[0])) == NEW[1]).mean()
    assert streamed.score(*NEW) > max(0.8, plain)


def test_rows_count_by_their_weight():
    wrong = np.arange(700) % 2 == 0
    labels, weights = np.where(wrong, (Y + 1) % 10, Y), np.where(wrong, 0, 1.0)
    assert quick().fit(X, labels, weights).score(*NEW) > 0.8
    two = (Y == 8).astype(int)
    usual, eager = (quick(class_weight=w).fit(X, two) for w in (None, {1: 30}))
    assert (
        eager.predict_proba(NEW[0])[:, 1].mean() > usual.predict_proba(NEW[0])[:, 1].mean() + 0.02
    )
    assert not usual.clause_model().weights[0].any()


def test_a_class_of_under_one_row_in_a_hundred_gets_its_weight():
    blank, labels = np.zeros((1500, 8, 8)), np.arange(1500) < 10
    balanced = quick(class_weight="balanced", n_clauses=4, epochs=1).fit(blank, labels)
    assert balanced.predict_proba(blank[:1])[0, 1] == pytest.approx(0.5, abs=0.1)


def test_a_stray_weight_is_capped_and_a_rare_class_is_not():
    classes = np.repeat([0, 1, 2], [996, 3, 1])
    weights = np.array([1.0, 300, 1e12])[classes]
    weights[[0, 996]] = 1e9
    assert capped(weights, classes, 4)[[0, 1, 996, 997, 999]].tolist() == [4, 1, 300, 300, 4000]


def test_labels_that_say_nothing_give_no_confidence():
    labels = np.random.default_rng(0).integers(0, 2, 700)
    assert abs(quick().fit(X, labels).predict_proba(NEW[0]) - 0.5).mean() < 0.08


def test_a_budget_of_rules_and_pruning(model):
    short = quick(max_rules=40).fit(X, Y)
    pruned = interpret.prune(model, 40, X, Y).model
    for few in short, pruned:
        assert len(few.clause_model().clauses) <= 40
        assert few.score(*NEW) > 0.7


def test_an_explanation_adds_up_to_the_votes(model):
    found = interpret.explain(model, NEW[0][:1])
    votes = model.clause_model().votes(model.encode(NEW[0][:1]))[0]
    assert list(found.votes.values()) == votes.tolist()
    assert "edge brighter" in str(found)
    assert len(str(found).splitlines()) < 30 < len(found.text().splitlines())
