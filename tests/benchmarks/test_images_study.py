"""The study of the recipes, and the page that shows its records."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from asv_bench.studies.images import command, data, measure, report
from tmkit.encoders import TableEncoder
from tmkit.sklearn import TsetlinClassifier, TsetlinComposite


def test_the_page_shows_the_records():
    (page,) = report.pages_with_the_table(command.DOCS)
    shown = report.BLOCK.search(page.read_text("utf-8"))[0]
    assert shown == report.table(command.read(command.RECORDS))


def test_validation_keeps_neighbours_together_and_leaves_the_test_set_alone(monkeypatch):
    rows = np.arange(25_000)
    monkeypatch.setitem(data.LOADERS, "imdb", {"train": (rows, rows)}.__getitem__)
    (learned, _), (scored, _) = data.split("imdb", validation=True)
    assert (len(learned), len(scored)) == (20_000, 5000)
    assert not set(learned // 500) & set(scored // 500)


@pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")
def test_a_composites_record_has_its_own_scores_and_reaches_the_report(tmp_path):
    X, y = load_digits(n_class=3, return_X_y=True)
    train, test = (X[:400], y[:400]), (X[400:], y[400:])
    members = [
        (name, TsetlinClassifier(encoder=TableEncoder(bits), n_clauses=6, epochs=1))
        for name, bits in (("coarse", 1), ("fine", 3))
    ]
    record = measure.measure(model := TsetlinComposite(members, relearn=False), train, test)
    assert record["accuracy"] == round(model.score(*test), 5)
    for found, member in zip(record["members"], model.members_.values(), strict=True):
        assert found["accuracy"] == round(member.score(*test), 5)
        plain = member.machine_.predict(member.encode(test[0])) == test[1]
        assert found["accuracy_without_refit"] == pytest.approx(plain.mean(), abs=0.01)

    record |= {"data": "mnist", "model": "recipe", "scored_on": "test", "seconds": 12}
    tuning = record | {"scored_on": "validation", "accuracy": 0.12345}
    (page := tmp_path / "page.md").write_text("<!-- images results -->\nold\n<!-- end -->\n")
    report.write([record, tuning], tmp_path)
    assert f"| Recipe | {record['accuracy']:.2%}" in page.read_text()
    assert "12.3" not in page.read_text()
    assert "Drop Clause" in (tmp_path / report.PLOT).read_text()
