"""Rules, pictures and exports of a model on a view speak of the image's own pixels."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure

import tmkit
from tmkit import export, interpret, plot
from tmkit.descriptions.bit import Places
from tmkit.descriptions.layout import region_of
from tmkit.encoders import CannyEncoder, EdgeEncoder, HogEncoder, ImageEncoder
from tmkit.plot._sketches import Sketcher
from tmkit.sklearn import TsetlinClassifier

RANDOM = np.random.default_rng(0)
Y = np.arange(90) % 3
X = RANDOM.integers(0, 30, (90, 12, 15, 3), np.uint8)
for image, colour, (row, column) in zip(X, Y, RANDOM.integers(1, 7, (90, 2)), strict=True):
    image[row : row + 4, column : column + 5, colour] = 255

CONV = {"type": "conv", "patch_size": 2}
VIEWS = {
    "edges": (EdgeEncoder(4, pool=2), CONV),
    "flat edges": (EdgeEncoder(4, pool=3), "flat"),
    "hog": (HogEncoder(4, bins=6), "flat"),
    "canny": (CannyEncoder(), CONV),
    "otsu": (ImageEncoder("otsu"), CONV),
}


@cache
def model_of(view):
    encoder, layer = VIEWS[view]
    config = {"input": layer, "bank": {"n_clauses": 6}}
    return TsetlinClassifier(encoder=encoder, config=config, epochs=3, random_state=0).fit(X, Y)


@pytest.mark.parametrize(
    ("view", "words"),
    [
        ("edges", r"(green|yellow) at pixel\[[02]:[24], [02]:[24]\]"),
        ("flat edges", r" at pixel\[\d:\d+, \d+:\d+\]"),
        ("hog", r"edge brighter [\w ]+°? at pixel\[\d:\d+, \d+:\d+\]"),
        ("canny", r"Canny edge at pixel\[\d, \d, \d\] = True"),
        ("otsu", r"Otsu level at pixel\[\d, \d, \d\]"),
    ],
)
def test_every_view_is_read_drawn_and_exported_as_bits(view, words):
    model = model_of(view)
    reasons = [reason for image in X[:6] for reason in interpret.explain(model, image).reasons]
    for found in interpret.rules(model), reasons:
        assert any(re.search(words, each.text) for each in found)
    assert any(name.startswith("pixel[") for name in interpret.importance(model).index)
    original = plot.clause_matches(model, X[0], top=1, figure=Figure()).axes[0].images[0]
    np.testing.assert_allclose(original.get_array(), X[0] / 255)
    with pytest.raises(tmkit.ConfigError, match=r"cannot be exported.*encoder=False"):
        export.to_c(model)
    assert "predict" in export.to_c(model, encoder=False)


def test_the_report_shows_patches_and_matches(tmp_path):
    interpret.report(model_of("edges"), tmp_path / "report.html", X[:9], Y[:9], max_rules=3)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "at pixel[0:2, 0:2]" in page
    assert "where its strongest rules matched" in page


def test_a_pooled_rule_is_placed_in_pixels():
    model, checked = model_of("edges").clause_model(), 0
    for rule in interpret.rules(model):
        for test in rule.conditions:
            if test.column in ("row", "column"):
                region = region_of(model.layout.window, model.clauses[rule.clauses[0]])
                first, last = region[test.column]
                assert test.value == 2 * (first if test.operator == ">=" else last + 1)
                checked += 1
    assert checked
    assert Places(model.meanings).bit(0, ["i", "j+1"]).column == (
        "pixel[2*i:2*i+2, 2*(j+1):2*(j+1)+2]"
    )


def test_a_sketch_has_the_colour_and_the_stroke_that_a_clause_asks_for():
    planes = model_of("edges").encoder_.planes_
    last = {plane.part: number for number, plane in enumerate(planes)}
    patch, sketcher = np.zeros((len(planes), 1, 3), np.int8), Sketcher(planes)
    patch[last["red less green"], 0, 0] = patch[last["grey level"], 0, 1] = 1
    patch[last["edge brighter up"], 0, 2] = 1
    (red, green, blue, _), white, anything = sketcher.colours(patch)[0]
    assert red > blue > green
    assert white.tolist() == [1, 1, 1, 1]
    assert anything[3] == 0
    sides = {colour: corners for corners, colour in sketcher.strokes(patch)}
    assert sides["white"][:, 1].mean() < 0 < sides["black"][:, 1].mean()  # rows count downward
    np.testing.assert_allclose(np.sort(sides["white"][:, 0]), [1.55, 1.55, 2.45, 2.45])


def test_matches_of_clauses_that_vote_for_every_class():
    bits = np.zeros((3, 7, 8), np.uint8)
    bits[0, 3, 2] = 1
    layer = {"type": "conv", "patch_size": 2, "dilation": 2, "position_encoding": False}
    machine = tmkit.build({"input": layer, "bank": {"n_clauses": 2}, "output": "coalesced"})
    machine.fit(bits, [0, 1, 2])
    model = machine.clause_model()
    model = replace(
        model,
        clauses=replace(model.clauses, starts=np.array([0, 1, 2]), literals=np.array([0, 3])),
        weights=np.array([[9, -1], [2, 3], [0, 3]]),
        readout=replace(model.readout, log_odds=True),
    )
    figure = plot.clause_matches(model, bits[0], label=0, figure=Figure())
    _, where, heat, _ = figure.axes
    assert where.get_title() == "+8 votes"  # 9 less the mean of 2 and 0
    wanted = np.zeros((7, 8))
    wanted[3:6:2, 2:5:2] += 8 / 4
    np.testing.assert_array_equal(where.images[1].get_array()[..., 3] == 0, wanted > 0)
    wanted[1:4:2, 0:3:2] -= 4 / 4
    np.testing.assert_allclose(heat.images[0].get_array(), wanted)


def test_matches_need_images():
    machine = tmkit.build({"bank": {"n_clauses": 2}})
    machine.fit(np.eye(2), [0, 1])
    with pytest.raises(tmkit.ConfigError, match="2-D images"):
        plot.clause_matches(machine, [0, 1])
