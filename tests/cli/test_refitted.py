"""The refit's flags, folds, thresholds, and that each command reads the model that predicts."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics, model_selection
from sklearn.frozen import FrozenEstimator

import tmkit
from tmkit.cli import main
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor, _base, _settling, load

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

_RNG = np.random.default_rng(0)
X = pd.DataFrame({"a=b": _RNG.integers(0, 8, 150) / 2, "tint": _RNG.choice(["red", "tan"], 150)})
AMOUNT = (X["a=b"] + 2 * (X["tint"] == "red") + _RNG.normal(size=150)).round(2).to_numpy()
Y = np.where(AMOUNT > 3.3, "yes", "no")
THREE = np.digitize(AMOUNT, [2, 4])
FLAGS = pd.DataFrame({"y": AMOUNT > 3.3, "z": AMOUNT < 2}).astype(int)
CONFIG = {"bank": {"n_clauses": 10}}
TRAIN = "train t.csv --config c.json --epochs 2 --target y"


def write_table(**columns):
    X.assign(**columns).to_csv("t.csv", index=False)


def estimator(kind=TsetlinClassifier, **options):
    return kind(config=CONFIG, epochs=2, **options)


@pytest.fixture(autouse=True)
def _folder_with_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(y=Y)
    Path("c.json").write_text(json.dumps(CONFIG))


@pytest.fixture
def run_json(run):
    return lambda line: json.loads("\n".join(run(f"{line} --json")))


# The refit's flags


def test_a_budget_and_a_direction_give_the_model_of_python(run):
    lines = run(f"{TRAIN} --test-size 0 --max-rules 2 --monotonic A=B=Down")
    model = estimator(max_rules=2, monotonic_cst={"a=b": -1}).fit(X, Y)
    assert np.array_equal(load("model.tmk").predict_proba(X), model.predict_proba(X))
    assert "The probability of 'yes' never rises as 'a=b' grows." in lines
    assert "monotonic in: 'a=b' down" in run("info model.tmk")


def test_a_direction_for_arrays(run, refuse):
    np.savez("d.npz", x=X[["a=b"]], y=AMOUNT)
    train = "train d.npz --config c.json --epochs 2 --top 0 --monotonic"
    assert run(f"{train} x0=up")[-1] == "The prediction never falls as 'x0' grows."
    assert "--monotonic names 'max_rules', but the data has 'x0'" in refuse(f"{train} max_rules=up")


def test_refusals_name_the_flags(refuse):
    write_table(y=Y, three=THREE, amount=AMOUNT, rare=["b"] * 3 + ["a"] * 147)
    Path("fuzzy.json").write_text('{"bank": {"type": "fuzzy"}}')
    Path("amounts.json").write_text('{"output": {"type": "regression"}}')
    np.savez("d.npz", x_train=np.eye(4), y_train=[0, 1] * 2, x_test=np.eye(4), y_test=[0] * 4)
    other = "train t.csv --target"
    for line, message in {
        f"{TRAIN} --no-refit --max-rules 3": "--max-rules does not apply",
        f"{TRAIN} --no-refit --monotonic a=b=up": "--monotonic does not apply",
        f"{TRAIN} --config fuzzy.json --max-rules 3": "--max-rules needs the refit, which takes a",
        f"{TRAIN} --config amounts.json --task classification": "needs --task regression",
        f"{TRAIN} --monotonic tint=up": "--monotonic needs a column with an order",
        f"{TRAIN} --monotonic tind=up": "Did you mean 'tint'?",
        f"{TRAIN} --monotonic y=up": "'y' is a target",
        f"{TRAIN} --monotonic a=b=up --drop a=b": "'a=b' is dropped",
        f"{TRAIN} --monotonic a=b=up --monotonic A=B=down": "'a=b' more than once",
        f"{other} three --monotonic a=b=up": "--monotonic needs two classes, and the target has 3",
        f"{TRAIN} --cv 2 --test-size 0": "--test-size does not apply",
        "train d.npz --cv 2": "--cv does not apply",
        f"{other} rare --cv 4": "'b' has only 3 rows. Give --cv 3",
        f"{other} amount --cv 151": "there are only 150",
        f"{other} three --threshold 0.3": "not 3 classes",
        f"{other} amount --threshold 0.3": "--threshold needs a model that gives",
        f"{TRAIN} --threshold maybe=0.3": "no label 'maybe'",
        f"{TRAIN} --threshold no=0.3 --threshold yes=0.3": "--threshold once",
    }.items():
        assert message in refuse(line), line


@pytest.mark.parametrize("flags", ["", "--missing none"])
def test_one_text_column_gets_the_whole_text_model(run, monkeypatch, flags):
    # Few enough words to show that their number follows that of the classes.
    monkeypatch.setattr(_base._defaults, "words_in_all", lambda n_outputs: 60 // n_outputs)
    words = np.random.default_rng(0).choice([f"word{n}" for n in range(40)], (150, 8))
    texts = [
        f"it was {('bad', 'fair', 'good')[k]} {' '.join(w)}"
        for k, w in zip(THREE, words, strict=True)
    ]
    pd.DataFrame({"id": range(150), "review": texts, "y": THREE}).to_csv("t.csv", index=False)
    run(f"{TRAIN} --test-size 0 --top 0 {flags}")
    found, expected = load("model.tmk"), estimator().fit(texts, THREE)
    assert found.machine_.config["bank"]["type"] == "sparse"
    assert len(found.encoder_.bits_) == 20
    assert np.array_equal(found.predict_proba(pd.read_csv("t.csv")), expected.predict_proba(texts))


# Scores


def test_scores_from_the_probabilities_of_several_classes_or_labels(run_json):
    for columns, flags in ({"y": THREE}, ""), (FLAGS, "--target z"):
        write_table(**columns)
        results = run_json(f"{TRAIN} --test-size 0 --top 0 {flags}")
        y, chances = FLAGS.to_numpy() if flags else THREE, load("model.tmk").predict_proba(X)
        shares = y.mean(axis=0) if flags else np.bincount(y) / len(y)
        for found, said in (results, chances), (results["baseline"], 0 * chances + shares):
            loss = metrics.log_loss(*((y.ravel(), said.ravel()) if flags else (y, said)))
            auc = metrics.roc_auc_score(y, said, multi_class="ovr")
            assert [found["scores"][name] for name in ("auc", "log_loss")] == pytest.approx(
                [auc, loss]
            )


def test_test_rows_of_one_class_have_no_auc(run_json):
    x = X[["a=b"]]
    np.savez("d.npz", x_train=x, y_train=Y, x_test=x[:2], y_test=["no", "no"])
    found = run_json("train d.npz --config c.json --epochs 1 --top 0")["scores"]
    assert list(found) == ["accuracy", "balanced_accuracy", "log_loss"]


@pytest.mark.parametrize(
    ("kind", "y", "splitter", "scoring"),
    [
        (TsetlinClassifier, Y, "StratifiedKFold", {"auc": "roc_auc", "log_loss": "neg_log_loss"}),
        (TsetlinRegressor, AMOUNT, "KFold", {"rmse": "neg_root_mean_squared_error"}),
    ],
)
def test_folds_score_as_scikit_learn_does(run_json, kind, y, splitter, scoring):
    write_table(y=y)
    results, model = run_json(f"{TRAIN} --cv 3 --seed 4 --top 0"), estimator(kind, random_state=4)
    folds = getattr(model_selection, splitter)(3, shuffle=True, random_state=4)
    expected = model_selection.cross_validate(model, X, y, cv=folds, scoring=scoring)
    for name in scoring:
        each = np.abs(expected[f"test_{name}"])
        assert [fold[name] for fold in results["folds"]] == pytest.approx(each)
        assert results["scores"][name] == pytest.approx(each.mean())
        assert results["spread"][name] == pytest.approx(each.std())
    assert (results["scored_on"], results["rows"]["train"]) == ("cv", 150)
    assert load("model.tmk").rules() == model.fit(X, y).rules()


def test_a_fold_never_takes_the_one_word_among_codes(run):
    write_table(**FLAGS, code=["7b"] + ["1", "2", "3"] * 49 + ["1", "2"])
    lines = run(f"{TRAIN} --target z --cv 2 --kind code=category --top 0")
    assert "scored on 2 folds" in lines[0]
    assert [line.count("±") for line in lines[2:]] == [2] * 4


def test_stopping_the_folds_keeps_the_model(monkeypatch, capsys):
    def fit_all_rows_only(self, x, y):
        if len(x) < len(X):
            raise KeyboardInterrupt
        return fit(self, x, y)

    fit = TsetlinClassifier.fit
    monkeypatch.setattr(TsetlinClassifier, "fit", fit_all_rows_only)
    assert main(f"{TRAIN} --cv 2".split()) == 130
    assert "scoring ended in fold 1 of 2" in capsys.readouterr().err
    assert load("model.tmk").rules() == estimator().fit(X, Y).rules()


# Thresholds


@pytest.mark.parametrize("refit", [True, False])
def test_a_threshold_decides_as_scikit_learn_does(run, run_json, refit):
    model = estimator(refit=refit).fit(X, Y)
    model.save("m.tmk")
    chances = model.predict_proba(X)
    tie = np.sort(chances[:, 1])[40].item()
    for label, lowest in (None, tie), (None, 0.0), ("no", 0.9):
        fixed = model_selection.FixedThresholdClassifier(
            FrozenEstimator(model), threshold=lowest, pos_label=label
        ).fit(X, Y)
        predict = f"predict m.tmk t.csv --threshold {f'{label}=' if label else ''}{lowest!r}"
        assert run(predict) == fixed.predict(X).tolist() != model.predict(X).tolist()
        assert f"Predicting '{label or 'yes'}' where" in run.stderr
    results = run_json(f"{predict} --probabilities")
    assert results["probabilities"] == fixed.predict_proba(X).tolist()
    assert results["predictions"] == fixed.predict(X).tolist()
    assert results["thresholds"] == [{"label": "no", "threshold": 0.9}]


def test_thresholds_for_several_labels(run_json, refuse):
    write_table(**FLAGS)
    scores = run_json(f"{TRAIN} --target z --test-size 0 --top 0 --threshold 20%")["scores"]
    model = load("model.tmk")
    chances, predict = model.predict_proba(X), "predict model.tmk t.csv --threshold"
    assert run_json(f"{predict} z=0.8 --threshold 0.2")["predictions"] == (
        (chances >= [0.2, 0.8]).astype(int).tolist()
    )
    only_z = np.column_stack([model.predict(X)[:, 0], chances[:, 1] >= 0.1])
    assert run_json(f"{predict} z=0.1")["predictions"] == only_z.tolist()
    assert scores["precision_at_threshold"] == pytest.approx(
        metrics.precision_score(FLAGS, chances >= 0.2, average="micro")
    )
    assert "twice" in refuse(f"{predict} z=0.1 --threshold Z=0.2")


def test_train_scores_at_a_threshold_beside_the_model_s_own(run, run_json):
    train = f"{TRAIN} --test-size 0 --top 0 --threshold 0.1"
    scores, said = run_json(train)["scores"], run("predict model.tmk t.csv --threshold 0.1")
    assert scores["accuracy"] == np.mean(run("predict model.tmk t.csv") == Y) != np.mean(said == Y)
    assert scores["accuracy_at_threshold"] == np.mean(said == Y)
    assert scores["precision_at_threshold"] == metrics.precision_score(Y, said, pos_label="yes")
    assert scores["recall_at_threshold"] == metrics.recall_score(Y, said, pos_label="yes")
    assert run(train)[-1].startswith("The saved model does not keep it")


# The model that predicts


def test_commands_read_the_refitted_rules_and_not_the_machine(run, run_json):
    x = np.column_stack([X["a=b"], X["tint"] == "red"])
    model = estimator(max_rules=1).fit(x, THREE)
    assert (model.predict(x) != model.machine_.predict(model.encode(x))).any()
    model.save("m.tmk")
    np.save("x.npy", x)
    results = run_json("predict m.tmk x.npy --probabilities")
    assert results["predictions"] == model.predict(x).tolist()
    assert results["probabilities"] == model.predict_proba(x).tolist()
    votes = [each["votes"] for each in run_json("explain m.tmk x.npy --row 1")["votes"]]
    assert votes == model.clause_model().votes(model.encode(x))[0].tolist()
    assert run("info m.tmk")[-1] == "predicts with: 1 rule, refitted"
    assert run("rules m.tmk") == str(model.rules()).splitlines()
    assert run("rules m.tmk x.npy --top 1") == str(model.rules(x)[:1]).splitlines()
    assert "The list goes on" in run.stderr
    listed = run_json("rules m.tmk")["rules"]
    assert [rule["text"] for rule in listed] == [rule.text for rule in model.rules()]


def test_info_and_rules_of_other_models(run, refuse):
    model = estimator(refit=False).fit(X, Y)
    model.save("plain.tmk")
    model.clause_model().save("clauses.tmk")
    machine = tmkit.build(CONFIG)
    machine.fit(np.eye(4, dtype=bool), [0, 1, 0, 1])
    machine.save("bare.tmk")
    for name in "plain.tmk", "bare.tmk":
        assert run(f"info {name}")[-1] == "predicts with: the machine's 20 clauses, not refitted"
    assert run("info clauses.tmk") == ["model: ClauseModel", "predicts with: 20 clauses"]
    assert run("rules plain.tmk") == str(model.rules()).splitlines()
    assert run("rules bare.tmk") == str(tmkit.interpret.rules(machine)).splitlines()
    assert "--decimal does not apply" in refuse("rules plain.tmk --decimal point")


def test_a_model_stopped_in_training_is_refitted(run, monkeypatch):
    def interrupted(self, *arguments, **options):
        fit(self, *arguments, **options | {"epochs": 1})
        raise KeyboardInterrupt

    fit = tmkit.Machine.fit
    monkeypatch.setattr(tmkit.Machine, "fit", interrupted)
    assert main(f"{TRAIN} --max-rules 1".split()) == 130
    assert run("info model.tmk")[-1] == "predicts with: 1 rule, refitted"
    assert "warning" not in run.stderr


def test_a_model_stopped_in_its_refit_always_says_so(run, monkeypatch, capsys):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(_settling, "refit", interrupted)
    assert main(f"{TRAIN} --max-rules 1".split()) == 130
    assert "model.partial1.tmk was saved before its refit" in capsys.readouterr().err
    assert not Path("model.tmk").exists()  # which would not keep to --max-rules
    warning = "stopped before the refit, so it predicts with the plain machine"
    for line in "predict {} t.csv", "explain {} t.csv --row 1", "rules {}", "info {}":
        assert run(line.format("model.partial1.tmk"))
        assert warning in run.stderr


# Scorecards


def test_a_short_model_is_printed_as_its_scorecard(run, refuse, monkeypatch):
    printed = "\n".join(run(f"{TRAIN} --max-rules 2"))
    card = load("model.tmk").scorecard()
    assert printed.endswith(f"\n\n{card.text()}")
    assert run("rules model.tmk --scorecard") == card.text().splitlines()
    with_data = load("model.tmk").scorecard(X).text(1)
    assert run("rules model.tmk t.csv --scorecard --top 1") == with_data.splitlines()
    assert "--scorecard does not apply" in refuse("rules model.tmk --scorecard --json")
    monkeypatch.setattr("tmkit.cli.results._RULES_ON_A_PAGE", 1)
    assert "Top rules of 2, measured on training rows:" in run(f"{TRAIN} --max-rules 2")
