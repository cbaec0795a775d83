"""Faults that the long run of the fuzzers has found, one case for each."""

import functools
import zipfile

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.paths import MODEL_FILES
from tmkit import interpret
from tmkit.core import model_file
from tmkit.descriptions.clauses import Clauses
from tmkit.graphs.tu import holds_tu
from tmkit.opening import open_model
from tmkit.sklearn import TsetlinClassifier
from tmkit.tables.files import DataFile
from tmkit.tables.reading import read_table
from tmkit.tables.table import Request
from tmkit.testing import check_layer


def edited(path, sample, place, value):
    header, arrays = model_file.read_model(MODEL_FILES / f"format_2/{sample}.safetensors")
    *parents, last = (int(key) if key.isdigit() else key for key in place.split("."))
    functools.reduce(lambda holder, key: holder[key], parents, header)[last] = value
    model_file.write_model(path, header, arrays)
    return path


@pytest.mark.parametrize(
    ("sample", "place", "value", "message"),
    [
        ("targets", "config.bank.n_clauses", 2**64 - 1, "clauses"),
        ("autoencoder", "config.feedback.features.1", 2**63, "features"),
        ("clause_models/targets", "clause_model.readout.y_range.1.0", 10**400, "readout"),
        ("clause_models/table", "clause_model.meanings.0.value", "old", "mix text and numbers"),
        ("clause_models/regression", "clause_model.readout.y_range.0", float("inf"), "readout"),
        (
            "estimators/raw_graphs",
            "metadata.estimator.encoder.state.nodes.attributes",
            [],
            "attributes",
        ),
        ("estimators/refitted", "metadata.estimator.n_features_in", 2**32 - 1, "count of columns"),
    ],
    ids=["clauses", "features", "range", "threshold", "endless range", "attributes", "columns"],
)
def test_a_damaged_header(path, sample, place, value, message):
    with pytest.raises((tmkit.ModelFileError, tmkit.TooLargeError), match=message):
        open_model(edited(path, sample, place, value))


def test_the_least_margin_overflows_nothing(path):
    model = open_model(edited(path, "clause_models/targets", "clause_model.readout.margin", 5e-324))
    assert np.isfinite(model.readout.vote_values).all()


def test_the_starts_of_clauses_are_not_rounded():
    with pytest.raises(tmkit.DataError, match="whole numbers"):
        Clauses(np.array([0, 1.5]), np.array([0]), 2).checked()


def test_the_votes_of_equal_clauses_add_up_past_32_bits():
    machine = tmkit.build({"bank": {"n_clauses": 4}, "output": {"type": "coalesced"}})
    machine.fit([[0], [1]], [0, 1])
    state = machine.state_dict()
    state["ta_state"][:], state["weights"][:] = [255, 0], [0, 2**31 - 1]
    machine.load_state_dict(state)
    assert [each.votes for each in interpret.explain(machine, [[1]]).reasons] == [4 * (2**31 - 1)]


def test_a_zip_whose_names_are_not_utf8(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("é", "")
    path.write_bytes(path.read_bytes().replace("é".encode(), b"\xff\xff"))
    assert not holds_tu(path)


def test_a_refit_of_one_rule_can_gain_more():
    shops = np.concatenate([np.arange(200) % count for count in (2, 4)])
    x, y = pd.DataFrame({"shop": [f"s{shop}" for shop in shops]}), shops % 2
    model = TsetlinClassifier(n_clauses=20).partial_fit(x[:200], y[:200])
    for _ in range(3):
        model.partial_fit(x[200:], y[200:])
    assert model.score(x, y) == 1


def test_made_up_graphs_have_the_features_that_clauses_do_not_read():
    config = {"input": {"type": "graph", "n_features": 3, "n_unread": 2}, "bank": {"n_clauses": 4}}
    check_layer(config, backends=["cpu"], quick=True)


def test_a_row_called_total_stays_if_the_sum_overflows(tmp_path):
    (path := tmp_path / "sums.csv").write_text("shop,sum\nA,-1e308\nB,-1e308\nTotal,-1e308\n")
    assert len(read_table(DataFile(path), Request()).cells) == 3
