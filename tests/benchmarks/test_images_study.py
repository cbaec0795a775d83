"""The study of the recipes."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from asv_bench.report import pictures, scores
from asv_bench.studies.images import data, measure
from tmkit.encoders import TableEncoder
from tmkit.sklearn import TsetlinClassifier, TsetlinComposite


def test_validation_keeps_neighbours_together_and_leaves_the_test_set_alone(monkeypatch):
    rows = np.arange(25_000)
    monkeypatch.setitem(data.LOADERS, "imdb", {"train": (rows, rows)}.__getitem__)
    (learned, _), (scored, _) = data.split("imdb", validation=True)
    assert (len(learned), len(scored)) == (20_000, 5000)
    assert not set(learned // 500) & set(scored // 500)


@pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")
def test_a_composites_record_has_its_own_scores_and_reaches_the_report():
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

    record |= {"data": "mnist", "model": "recipe", "scored_on": "test", "seconds": 12, "cpu": "A"}
    tuning = record | {"scored_on": "validation", "accuracy": 0.12345}
    both = {"mnist-recipe-test": record, "mnist-recipe-validation": tuning}
    assert f"| MNIST, recipe | {record['accuracy']:.2%}" in scores.images(both)
    assert "12.3" not in scores.images(both)
    assert "Drop Clause" in pictures.images(both).svg()
