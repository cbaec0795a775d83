import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import exceptions
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import tmkit
from tests.support.estimators import customers, small_classifier, small_regressor
from tests.support.fuzzing import damage_arrays, damage_data, fuzz
from tests.support.paths import MODEL_FILES
from tests.support.sample_models import as_input
from tmkit import ConfigError, DataError, ModelFileError, export, interpret, plot
from tmkit.core import read_model, write_model
from tmkit.encoders import TableEncoder, TextEncoder
from tmkit.opening import open_model
from tmkit.sklearn import TsetlinClassifier, TsetlinComposite, load

pytestmark = pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")

X, LEAVES, SPEND = customers(1000)
NEW_X, NEW_LEAVES, _ = customers(seed=1)
KEPT = sorted(MODEL_FILES.glob("format_*/composites/*.safetensors"))


def seeing(column, **parameters):
    kinds = dict.fromkeys(set(X.columns) - {column}, "drop")
    return small_classifier(encoder=TableEncoder(kinds=kinds), epochs=2, **parameters)


def team(**parameters):
    members = [("age", seeing("age")), ("plan", seeing("plan", refit=False, random_state=7))]
    return TsetlinComposite(members, **parameters)


@pytest.fixture(scope="module")
def fitted():
    return team().fit(X, LEAVES)


@pytest.fixture(scope="module")
def saved(fitted, tmp_path_factory):
    fitted.save(path := tmp_path_factory.mktemp("composite") / "team.tmk")
    return path


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks():
    reason = "A weight equals repeating a row only on average."
    failing = {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}
    member = small_classifier(refit=False, encoder=TableEncoder(4), epochs=4)
    composite = TsetlinComposite([("only", member)], relearn=False)
    results = check_estimator(composite, expected_failed_checks=failing)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_two_views_beat_each_and_a_row_does_not_depend_on_its_batch(fitted):
    best = max(member.score(NEW_X, NEW_LEAVES) for member in fitted.members_.values())
    assert fitted.score(NEW_X, NEW_LEAVES) > max(0.95, best + 0.1)
    chances = fitted.predict_proba(NEW_X)
    np.testing.assert_array_equal(fitted.predict_proba(NEW_X[7:8]), chances[7:8])
    np.testing.assert_allclose(
        1 / (1 + np.exp(-2 * fitted.decision_function(NEW_X))), chances[:, 1]
    )
    assert fitted.predict(X[:0]).shape == (0,)
    assert fitted.feature_names_in_.tolist() == list(X.columns)


def test_a_member_that_learns_its_rows_by_heart_gets_no_share_for_it():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 1000)
    hint = np.where(rng.random(1000) < 0.8, y, 1 - y)
    noise = [" ".join(f"w{n}" for n in rng.integers(0, 5000, 12)) for _ in y]
    table = pd.DataFrame({"hint": hint, "noise": noise})
    # The choice of words, too, must not see the labels of the rows that are kept back.
    words = TextEncoder(1500, ngram_range=(1, 1), select="chi2")
    views = {"hint": {"noise": "drop"}, "noise": {"hint": "drop", "noise": words}}
    members = [
        (n, small_classifier(encoder=TableEncoder(kinds=k), epochs=1)) for n, k in views.items()
    ]
    model = TsetlinComposite(members, relearn=False).fit(table, y)
    assert model.members_["noise"].score(table, y) > 0.85
    assert model.history_[1]["accuracy"] < 0.6
    assert (model.predict(table) == hint).mean() > 0.97


def test_refitted_members_learn_all_of_small_data_and_tiny_data_gets_equal_shares(fitted):
    alone = seeing("age", random_state=0).fit(X, LEAVES)
    np.testing.assert_array_equal(fitted.members_["age"].predict_proba(X), alone.predict_proba(X))
    plain = seeing("plan", refit=False, random_state=7).fit(X, LEAVES)  # which keeps its share
    assert (fitted.members_["plan"].decision_function(X) != plain.decision_function(X)).any()
    assert team().fit(X[:60], LEAVES[:60]).shares_ == {"age": 0.5, "plan": 0.5}


def test_the_shares_do_not_undo_the_members_class_weights():
    def share_leaving(**parameters):
        model = TsetlinComposite([("age", seeing("age", **parameters))], relearn=False)
        return model.fit(X, LEAVES).predict_proba(X)[:, 0].mean()

    assert share_leaving() == pytest.approx((LEAVES == "leaves").mean(), abs=0.05)
    assert share_leaving(class_weight={"leaves": 9}) > share_leaving() + 0.1


def test_parameters_reach_the_members(capsys):
    model = team(relearn=False, random_state=3, n_jobs=1, backend="cpu", progress=True)
    assert model.get_params()["age__encoder__n_bits"] == 16
    model.set_params(age__n_clauses=8, plan=seeing("noise"), plan__epochs=1).fit(X, LEAVES)
    assert "Member 2 of 2: plan" in capsys.readouterr().err
    configs = [member.machine_.config for member in model.members_.values()]
    assert [(c["seed"], c["bank"]["n_clauses"]) for c in configs] == [(3, 8), (4, 20)]
    assert {c["backend"]["threads"] for c in configs} == {1}
    assert len(model.members_["plan"].history_) == 1
    assert model.members[0][1].random_state is None
    model.set_params(backend="reference")
    assert model.members_["age"].machine_.config["backend"]["type"] == "reference"


def test_a_search_over_a_pipeline_finds_that_a_member_is_needed():
    steps = make_pipeline(FunctionTransformer(), team(relearn=False))
    grid = {"tsetlincomposite__plan": ["drop", seeing("plan")]}
    fold = np.arange(700), np.arange(700, 1000)
    search = GridSearchCV(steps, grid, cv=[fold], refit=False).fit(X, LEAVES)
    assert search.best_index_ == 1


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([], "list of pairs"),
        ([small_classifier()], "list of pairs"),
        ([("a", small_classifier())] * 2, "Two members"),
        ([("a__b", small_classifier())], "cannot be called"),
        ([("n_jobs", small_classifier())], "cannot be called"),
        ([("a", small_regressor())], "'a' is a TsetlinRegressor"),
        ([("a", "drop")], "Every member is dropped"),
        ([("a", small_classifier()), ("b", small_classifier(s=-1))], "(?s)bank.s.*member 'b'"),
    ],
)
def test_wrong_members_are_refused_before_any_learning(members, message, monkeypatch):
    monkeypatch.setattr(TsetlinClassifier, "fit", None)
    with pytest.raises(ConfigError, match=message):
        TsetlinComposite(members).fit(X, LEAVES)


def test_refused_data_changes_nothing(fitted):
    with pytest.raises(exceptions.NotFittedError):
        team().predict(X)
    model = pickle.loads(pickle.dumps(fitted))
    with pytest.raises(DataError, match="one label a row"):
        model.fit(X, np.zeros((len(X), 2), int))
    with pytest.raises(DataError, match="weight of every row is zero"):
        model.fit(X, LEAVES, np.zeros(len(X)))
    np.testing.assert_array_equal(model.predict_proba(NEW_X), fitted.predict_proba(NEW_X))


# Joining


def test_members_that_were_trained_apart_are_joined(fitted, tmp_path):
    age = pickle.loads(pickle.dumps(fitted.members_["age"]))
    fitted.members_["plan"].save(tmp_path / "plan.tmk")
    members = [("age", age), ("plan", tmp_path / "plan.tmk")]
    joined = TsetlinComposite.join(members, NEW_X, NEW_LEAVES)
    assert joined.score(X, LEAVES) > 0.95
    before = joined.predict_proba(X)
    age.fit(X[:50], SPEND[:50] > 60)
    np.testing.assert_array_equal(joined.predict_proba(X), before)
    with pytest.raises(DataError, match=r"'age' and 'plan' learned different classes.*'leaves'"):
        TsetlinComposite.join(members, NEW_X, NEW_LEAVES)


def test_what_cannot_be_joined(fitted):
    members = list(fitted.members_.items())
    with pytest.raises(DataError, match="'other', which is not among"):
        TsetlinComposite.join(members, X[:2], ["leaves", "other"])
    with pytest.raises(DataError, match="all of one class"):
        TsetlinComposite.join(members, X[:2], ["leaves"] * 2)
    with pytest.raises(exceptions.NotFittedError, match="'new' is not fitted"):
        TsetlinComposite.join([("new", seeing("age"))], X, LEAVES)
    labels = seeing("age").fit(X[:50], np.eye(2, dtype=int)[np.arange(50) % 2])
    with pytest.raises(ConfigError, match="several labels"):
        TsetlinComposite.join([("labels", labels)], X[:2], [0, 1])


# Reading


def test_an_explanation_adds_up_to_the_prediction(fitted):
    found = interpret.explain(fitted, NEW_X.iloc[3])
    assert found.prediction == found.label == fitted.predict(NEW_X[3:4])[0] != found.against
    assert found.probability == pytest.approx(fitted.predict_proba(NEW_X[3:4]).max())
    assert found.total == pytest.approx(abs(2 * fitted.decision_function(NEW_X[3:4])[0]))
    for part in found.members:
        margin = fitted.members_[part.name].clause_model().readout.margin
        assert part.log_odds == pytest.approx(2 * part.explanation.total / margin)
        assert f"{part.name}: a share of {fitted.shares_[part.name]:g}" in found.text(top=1)
    assert set(found.to_frame().member) == {"age", "plan"}
    assert json.loads(json.dumps(found.to_dict()))["total"] == found.total
    other = interpret.explain(fitted, NEW_X.iloc[3], label=found.against)
    assert other.total == pytest.approx(-found.total)
    with pytest.raises(DataError, match="one row, not 2"):
        interpret.explain(fitted, NEW_X[:2])
    with pytest.raises(ConfigError, match=r"members\[0\].explanation"):
        plot.explanation(found)


def test_what_takes_one_model_says_so(fitted, saved, tmp_path):
    for call in (
        lambda: export.to_c(saved, tmp_path / "model.h"),
        lambda: export.to_sql(fitted, tmp_path / "model.sql"),
        lambda: interpret.rules(fitted),
        lambda: interpret.importance(fitted),
        lambda: interpret.prune(fitted, 3, X, LEAVES),
        lambda: interpret.report(fitted, tmp_path / "report.html"),
    ):
        with pytest.raises(ConfigError, match=r"composite\.members_\[name\]"):
            call()


# Files


def test_a_loaded_composite_predicts_as_the_saved_one_and_fits_the_same_file(fitted, saved):
    for loaded in load(saved), open_model(saved, "reference"):
        np.testing.assert_array_equal(loaded.predict_proba(NEW_X), fitted.predict_proba(NEW_X))
    loaded = TsetlinComposite.load(saved)
    assert [member.random_state for _, member in loaded.members] == [None, 7]
    again = saved.with_name("again.tmk")
    for model in loaded, clone(loaded).set_params(n_jobs=1).fit(X, LEAVES):
        model.save(again)
        assert again.read_bytes() == saved.read_bytes()


@pytest.mark.parametrize("kept", KEPT, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_kept_composites_predict_as_they_did(kept):
    facts, model = json.loads(kept.with_suffix(".json").read_text()), load(kept)
    assert model.predict(x := as_input(facts["x"])).tolist() == facts["predictions"]
    assert model.decision_function(x[:10]).tolist() == facts["scores"]


def test_a_file_of_another_kind_says_how_to_open_it(fitted, saved, tmp_path):
    assert len(KEPT) == 1
    for opener in tmkit.load, TsetlinClassifier.load:
        with pytest.raises(ModelFileError, match=r"holds a TsetlinComposite; open it with tmkit\."):
            opener(saved)
    fitted.members_["age"].save(tmp_path / "age.tmk")
    with pytest.raises(ModelFileError, match="holds no composite"):
        TsetlinComposite.load(tmp_path / "age.tmk")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda top, _: top.update(format=2), "newer tmkit"),
        (lambda top, _: top.update(bias=[0.0]), "damaged at bias"),
        (lambda top, _: top["members"][1].update(share=-1.0), r"damaged at members\.1\.share"),
        (lambda top, _: top["members"][1].update(name="age"), "Two members"),
        (lambda top, _: top["members"].pop(), "belongs to no member"),
        (lambda _, arrays: arrays.pop("1.weights"), "member 'plan'.*weights"),
    ],
)
def test_an_edited_file_is_refused(edit, message, saved, tmp_path):
    header, arrays = read_model(saved)
    edit(header["composite"], arrays)
    write_model(tmp_path / "edited.tmk", header, arrays)
    with pytest.raises(ModelFileError, match=message):
        load(tmp_path / "edited.tmk")


def test_a_damaged_file_is_refused_or_works(tmp_path):
    path, x = tmp_path / "model.tmk", ["good room", "not loud"]

    def case(rng, steps):
        header, arrays = read_model(KEPT[0])
        if rng.random() < 0.8:
            damage_data(rng, steps, header["composite"] if rng.random() < 0.9 else header)
        else:
            damage_arrays(rng, steps, arrays)
        try:
            write_model(path, header, arrays)
            model = load(path)
            assert np.isfinite(model.predict_proba(x)).all()
        except tmkit.TmkitError:
            return "refused"
        return "works"

    assert "refused" in fuzz(case, 25)


def test_ctrl_c_keeps_the_members_that_were_finished(monkeypatch, tmp_path):
    x = np.random.default_rng(0).integers(0, 2, (200, 6))
    members = [
        (name, TsetlinClassifier(n_clauses=10, epochs=n)) for name, n in [("a", 2), ("b", 3)]
    ]
    whole = TsetlinComposite(members[:1]).fit(x, x[:, 0])
    fit = TsetlinClassifier.fit

    def fit_or_stop(member, *data):
        if member.epochs == 3:
            raise KeyboardInterrupt
        return fit(member, *data)

    monkeypatch.setattr(TsetlinClassifier, "fit", fit_or_stop)
    with pytest.raises(KeyboardInterrupt):
        (stopped := TsetlinComposite(members)).fit(x, x[:, 0])
    stopped.save(tmp_path / "part.tmk")
    assert (
        TsetlinComposite.load(tmp_path / "part.tmk").predict_proba(x) == whole.predict_proba(x)
    ).all()
