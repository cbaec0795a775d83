import base64
import functools
import hashlib
import io
import json
import re
import sys
from copy import deepcopy
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import tmkit
from tests.support.rule_models import QUICK, by_hand, machine_of, people_model
from tmkit import ConfigError, DataError, interpret, plot
from tmkit.encoders import ImageEncoder
from tmkit.sklearn import TsetlinClassifier

HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "=1+1",
    r"$\frac{a$",
    "_hidden",
    "{{ 7 * 7 }}",
]


@pytest.fixture(autouse=True)
def no_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


@functools.cache
def hostile_model():
    """Each name is a column, a category of it and a label."""
    picks = np.random.default_rng(0).integers(0, len(HOSTILE), 200)
    X = pd.DataFrame({name: np.where(picks == k, name, "no") for k, name in enumerate(HOSTILE)})
    y = np.array(HOSTILE)[picks]
    return TsetlinClassifier(**QUICK).fit(X, y), X, y


def words_of_svg(content):
    return [text.text for text in ElementTree.fromstring(content).findall(".//{*}text")]


def drawn_words(figure):
    """Mathematics would be drawn glyph by glyph, or fail to parse."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.set_layout_engine("none")
        figure.savefig(file := io.BytesIO(), format="svg")
    return words_of_svg(file.getvalue())


def pictures(figure):
    return [np.ma.filled(image.get_array(), np.nan) for ax in figure.axes for image in ax.images]


class Page(HTMLParser):
    def __init__(self, model, folder, *data, **options):
        super().__init__()
        interpret.report(model, folder / "report.html", *data, **options)
        self.source = (folder / "report.html").read_text(encoding="utf-8")
        self.tags, self.texts, self.tables, self._cell = [], [], {}, None
        self.feed(self.source)
        self.text = " ".join(" ".join(self.texts).split())
        addresses = [attributes["src"] for tag, attributes in self.tags if tag == "img"]
        self.pictures = [base64.b64decode(address.split(",")[1]) for address in addresses]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes := dict(attributes)))
        if tag == "table":
            self._rows = self.tables[attributes.get("id", len(self.tables))] = []
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._cell = []

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self._rows[-1].append(self._cell[-1] if self._cell else "")
            self._cell = None

    def handle_data(self, data):
        self.texts.append(data)
        if self._cell is not None:
            self._cell.append(data)


# Plots


def test_learning_curves():
    history = [
        {"epoch": n, "seconds": 9, "val_rmse": 1 / n, "_own": n, "note": "x"} for n in (1, 2)
    ]
    (ax,) = plot.learning_curves(history).axes
    assert [line.get_xydata().tolist() for line in ax.lines] == [
        [[1, 1], [2, 0.5]],
        [[1, 1], [2, 2]],
    ]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["validation RMSE", "own"]
    model, _, _ = people_model()
    ax = Figure().add_subplot()
    assert plot.learning_curves(model, ax=ax) is ax.figure
    assert list(ax.lines[0].get_ydata()) == [record["val_accuracy"] for record in model.history_]


def test_importance_bars():
    model, _, _ = people_model()
    (ax,) = plot.importance(model, top=3).axes
    best = interpret.importance(model).nlargest(3)
    assert [bar.get_width() for bar in ax.patches] == best.tolist()
    assert [label.get_text() for label in ax.get_yticklabels()] == list(best.index)
    assert ax.yaxis_inverted()
    drawn = {label.get_text() for label in plot.importance(model).axes[0].get_yticklabels()}
    assert drawn == set(model.encoder_.kinds_)


def test_a_long_rule_breaks_between_its_conditions():
    text = " and ".join(f"{n} < a long name <= {n + 1}" for n in range(8))
    reasons = interpret.Reason(text, 2, (0,)), interpret.Reason("a" * 100, 1, (1,))
    figure = plot.explanation(interpret.Explanation(0, 0, None, {0: 3, 1: 0}, reasons))
    first, second, _ = (label.get_text().split("\n") for label in figure.axes[0].get_yticklabels())
    assert first[1:] == [
        "and 2 < a long name <= 3 and 3 < a long name <= 4",
        "and 4 < a long name <= 5 and 5 < a long name <= 6 …",
    ]
    assert second == ["a" * 60, "a" * 40]


@pytest.mark.parametrize("task", ["classes", "regression"])
def test_the_bars_of_an_explanation_add_up(task):
    model, X, _ = people_model(task)
    explained = interpret.explain(model, X.iloc[0])
    *parts, whole = (bar.get_width() for bar in plot.explanation(explained, top=1).axes[0].patches)
    assert len(parts) == 2
    assert sum(parts) == pytest.approx(whole)
    assert whole == pytest.approx(explained.total * (explained.vote_value or 1))


def test_patches_show_the_clauses_channel_beside_channel():
    machine, _, _ = machine_of("conv", "standard", "class_owned")
    rule = interpret.rules(machine)[0]
    (picture,) = pictures(plot.clause_patches(machine, [rule]))
    np.testing.assert_array_equal(
        [picture[:, :3], picture[:, 4:]], machine.clause_patch(rule.clauses[0])
    )
    titles = [ax.get_title() for ax in plot.clause_patches(machine, top=3).axes]
    assert [title.split()[0] for title in titles] == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((2, 2), [[1, -1], [0, 0]]), (4, [[1, -1, 0, 0]]), ((1, 2, 1, 2), [[1, -1, np.nan, 0, 0]])],
)
def test_patches_of_a_flat_machine(shape, expected):
    (picture,) = pictures(plot.clause_patches(by_hand([[0, 5]], [[1, 0]]), shape=shape))
    np.testing.assert_array_equal(picture, expected)


def test_an_image_encoder_or_the_config_supplies_the_shape():
    images = np.random.default_rng(0).random((20, 3, 5))
    model = TsetlinClassifier(encoder=ImageEncoder(), **QUICK).fit(images, [0, 1] * 10)
    assert pictures(plot.clause_patches(model, top=1))[0].shape == (3, 5)
    machine = tmkit.build({"input": {"input_shape": [3, 5]}, "bank": {"n_clauses": 4}})
    machine.fit(images > 0.5, [0, 1] * 10)
    assert pictures(plot.clause_patches(machine, top=1))[0].shape == (3, 5)


@pytest.mark.parametrize("output", ["coalesced", "multi_label", "regression"])
def test_maps(output):
    machine, x, y = machine_of("segmentation", "standard", output)
    y, predicted = np.roll(y, 1, axis=0), machine.predict(x)[0]
    expected = {
        "coalesced": lambda: [y[0], predicted, y[0] != predicted],
        "multi_label": lambda: predicted + 2 * y[0],
        "regression": lambda: [y[0], predicted, predicted - y[0]],
    }[output]()
    seen, *maps = pictures(plot.segmentation(machine, x, y, top=1))
    np.testing.assert_allclose(seen, x[0].mean(axis=0))
    np.testing.assert_allclose(maps, expected)
    _, *maps = pictures(plot.segmentation(machine, x, top=1))
    np.testing.assert_allclose(np.squeeze(maps), predicted)


def test_names_stay_text_in_plots():
    model, X, _ = hostile_model()
    assert set(HOSTILE) <= set(drawn_words(plot.importance(model)))
    words = drawn_words(plot.explanation(interpret.explain(model, X.iloc[0], label=HOSTILE[3])))
    assert f"votes for {json.dumps(HOSTILE[3])}" in words
    for input_ in "conv", "segmentation":
        machine, x, y = machine_of(input_, "standard", "class_owned")
        machine = deepcopy(machine)
        machine.class_names = HOSTILE[2:5]
        if input_ == "conv":
            words = drawn_words(plot.clause_patches(machine, top=2))
            assert any(word.startswith(json.dumps(HOSTILE[3])) for word in words)
        else:
            assert set(HOSTILE[2:5]) <= set(drawn_words(plot.segmentation(machine, x, y, top=1)))


def test_plot_refusals():
    machine, x, y = machine_of("flat", "standard", "coalesced")
    for call, error, message in [
        (lambda: plot.learning_curves([{"epoch": 1, "seconds": 1}]), DataError, "validation="),
        (lambda: plot.learning_curves(machine), ConfigError, "that Machine.fit returns"),
        (lambda: plot.importance(machine, top=0), ConfigError, "top must be"),
        (lambda: plot.explanation(machine), ConfigError, "result of tmkit.interpret.explain"),
        (lambda: plot.clause_patches(machine), ConfigError, "pass shape="),
        (lambda: plot.clause_patches(machine, shape=(2, 2)), ConfigError, "6 bits"),
        (lambda: plot.clause_patches(machine, [], shape=(2, 3)), DataError, "no rules"),
        (lambda: plot.segmentation(machine, x, y), ConfigError, "segmentation input"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert not pyplot.get_fignums()


def test_without_the_extra_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "tmkit.plot")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"needs matplotlib.*\[plot\]"):
        interpret.report(people_model()[0], tmp_path / "report.html")


# The report


@pytest.mark.parametrize("refit", [False, True])
def test_the_report_has_the_models_numbers(tmp_path, refit):
    model, X, y = people_model("three classes" if refit else "classes", refit)
    page, rules = Page(model, tmp_path, X, y, max_rules=5), interpret.rules(model, X, y)
    assert f"{model.score(X, y):.1%} accuracy on 300 rows" in page.text
    assert f"{pd.Series(y).value_counts(normalize=True).max():.1%} for always giving" in page.text
    matrix = [list(map(int, row[4:])) for row in page.tables["scores"][1:]]
    assert matrix == pd.crosstab(y, model.predict(X)).to_numpy().tolist()
    assert [[row[1], row[2], row[5]] for row in page.tables["rules"][1:]] == [
        [rule.text, rule.verdict, f"{rule.precision:.1%}"] for rule in rules[:5]
    ]
    assert next(iter(page.tables)) == "scorecard"
    assert [row[-1] for row in page.tables["scorecard"][2:]] == [rule.text for rule in rules[:5]]
    assert f"The best 5 of {len(rules)}" in page.text
    assert page.tables["importance"][0][0] == interpret.importance(model, X).idxmax()
    explanations = [rows for rows in page.tables.values() if rows[-1][-1].endswith("in all")]
    assert len(explanations) >= 2
    for *reasons, total in explanations:
        assert sum(int(reason[0]) for reason in reasons) == int(total[0])
    assert "validation accuracy" in words_of_svg(page.pictures[0])
    assert Page(model, tmp_path, X, y, max_rules=5).source == page.source
    assert not pyplot.get_fignums()


def test_names_stay_text_in_a_report_that_loads_nothing(tmp_path):
    model, X, y = hostile_model()
    history = [{"epoch": 1, "<script>\x00$x$": 1, "得分": 2}]
    page = Page(model, tmp_path, X, y, title="</title><script>", history=history)
    assert {row[0] for row in page.tables["importance"]} == set(HOSTILE)
    assert {row[0] for row in page.tables["scores"][1:]} == set(HOSTILE)
    assert page.texts.count("</title><script>") == 2
    assert {r'"<script>\u0000$x$"', "得分"} <= set(words_of_svg(page.pictures[0]))
    assert [tag for tag, _ in page.tags].count("script") == 1
    for _, attributes in page.tags:
        assert not any(name.startswith("on") or name == "href" for name in attributes)
        assert attributes.get("src", "data:").startswith("data:")
    assert not re.search(r"url\(|@import|https?:", page.source)
    (policy,) = (each["content"] for _, each in page.tags if "http-equiv" in each)
    script = re.search(r"<script>(.*)</script>", page.source, re.DOTALL)[1]
    assert "default-src 'none'" in policy
    assert base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() in policy


@pytest.mark.parametrize(
    ("kind", "n_pictures"),
    [
        (("flat", "fuzzy", "class_owned"), 0),
        (("flat", "sparse", "multi_label"), 0),
        (("graph", "standard", "regression"), 0),
        (("segmentation", "standard", "regression"), 2),
    ],
    ids=str,
)
def test_reports_of_other_machines(kind, n_pictures, tmp_path):
    machine, x, y = machine_of(*kind)
    if n_pictures:  # every panel takes time
        machine, x, y = interpret.prune(machine, 1, x, y).model, x[:1], y[:1]
    page = Page(machine, tmp_path, x, y)
    assert len(page.tables["rules"]) == 1 + len(interpret.rules(machine))
    assert len(page.pictures) == n_pictures
    assert ("RMSE" in page.text) == (kind[2] == "regression")


def test_reports_with_less_to_go_on(tmp_path):
    model, X, _ = people_model("labels")
    model = deepcopy(model)
    model.history_ = []
    assert Page(model, tmp_path).tables["rules"][0][-1] == "Weight"
    assert Page(model, tmp_path, X).tables["rules"][0][-1] == "Support"
    empty = by_hand([[]], [[1, 1]])
    assert "No clause votes yet" in Page(empty, tmp_path, np.eye(4), [0, 1, 1, 5]).text


def test_a_refused_report_leaves_the_old_file(tmp_path):
    model, X, y = people_model()
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(DataError):
        interpret.report(model, path, X, y[1:])
    with pytest.raises(ConfigError, match="path must name"):
        interpret.report(model, X, y)
    with pytest.raises(tmkit.NotFittedError):
        interpret.report(TsetlinClassifier(), path)
    assert path.read_text() == "old"
