"""The trainer and its callbacks."""

import csv

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.utils.data import DataLoader, TensorDataset

import tmkit
import tmkit.torch as tt
from tests.support.torch_cases import CASES, FLAT, assert_equal, name_of
from tests.support.torch_cases import one_thread as one_thread
from tmkit import ConfigError, DataError

DATA = X, Y = FLAT.data()


def trainer_with(*callbacks, **options):
    return tt.Trainer(FLAT.build(seed=0), None, callbacks, batch_size=5, verbose=False, **options)


def scripted(*scores):
    """Logs these as `score`, and keeps the state after each epoch."""

    def log(epoch, logs):
        logs["score"] = scores[len(callback.states)]
        callback.states.append(callback.model.state_dict())

    callback = tt.LambdaCallback(on_epoch_end=log)
    callback.states = []
    return callback


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_every_model_learns_what_its_updates_would(case):
    (x, y), model = case.data(), case.build(lazy=True, seed=0)
    trainer, by_hand = tt.Trainer(model, batch_size=5, verbose=False), case.build(lazy=True, seed=0)
    history = trainer.fit((x, y), 1, (x, y), shuffle=False)
    for start in 0, 5, 10:
        by_hand.update(x[start : start + 5], y[start : start + 5])
    if case.task == "values":  # on so few rows, only the trainer calibrates
        by_hand.calibrate(x, y)
    assert_equal(model.state_dict(), by_hand.state_dict())
    scores = trainer.evaluate((x, y), prefix="val_")
    assert scores == pytest.approx({key: history[key][0] for key in scores}, nan_ok=True)
    assert model.training
    assert_equal(trainer.predict((x, y), 7), model.eval().predict(x))


@pytest.mark.parametrize(
    "data",
    [
        [X.tolist(), Y.tolist()],
        (sparse.coo_array(X.numpy()), Y.numpy()),
        (X.to_sparse(), Y),
        tt.data.BooleanTensorDataset(X.float(), Y),
        tt.data.TransformDataset(TensorDataset(~X, Y + 1), torch.logical_not, lambda y: y - 1),
        DataLoader(TensorDataset(X, Y), 5),
    ],
)
def test_every_form_of_data_gives_one_model(data):
    plain, other = trainer_with(), trainer_with()
    plain.fit(DATA, 2, shuffle=False)
    other.fit(data, 2, shuffle=False)
    assert_equal(other.model.state_dict(), plain.model.state_dict())
    assert other.test(data) == plain.test(DATA)


def test_one_seed_repeats_a_run_that_learns(capsys):
    def run():
        tt.seed_everything(3)
        trainer = tt.Trainer(tt.TsetlinMachine(None, 2, 20, 10, 3.0), batch_size=10)
        trainer.fit(tt.data.make_xor(400, 4), 4, tt.data.make_xor(100, 4, seed=1))
        return trainer

    first, second = run(), run()
    assert_equal(first.model.state_dict(), second.model.state_dict())
    assert first.history.best("val_accuracy")[0] == 1
    assert capsys.readouterr().out.count("val_accuracy=") == 8


def test_a_module_from_a_machine():
    model = tt.from_machine(tmkit.build({"output": {"n_classes": 3}}))
    history = tt.Trainer(model, verbose=False).fit(DATA, 2, eval_train=True)
    assert history["train_accuracy"][1] == np.mean(model.to_machine().predict(X) == Y.numpy())


def test_hooks_come_in_order_and_can_stop():
    seen, names = [], [name for name in vars(tt.Callback) if name.startswith("on_")]
    hooks = {name: lambda *given, name=name: seen.append((name[3:], *given[:-1])) for name in names}
    stop = tt.LambdaCallback(on_batch_end=lambda at, _: setattr(trainer, "stop_training", at == 1))
    trainer = trainer_with(tt.LambdaCallback(**hooks), stop)
    assert len(trainer.fit(DATA, 9)) == 1
    batches = [(f"batch_{end}", at) for at in (0, 1) for end in ("begin", "end")]
    assert seen == [
        ("train_begin",),
        ("epoch_begin", 0),
        *batches,
        ("epoch_end", 0),
        ("train_end",),
    ]


def test_early_stopping_and_checkpoints_keep_the_best_epoch(tmp_path):
    scores, path = scripted(5, 3, 4, 3, 9, 9), tmp_path / "runs/best.pt"
    stopping = tt.EarlyStopping("score", 2, "min")
    trainer = trainer_with(scores, stopping, tt.ModelCheckpoint(path, "score", "min"))
    history = trainer.fit(DATA, 9)
    assert (len(history), history.best("score", "min"), stopping.best_epoch) == (4, (3, 1), 1)
    assert_equal(trainer.model.state_dict(), scores.states[1])
    assert len(trainer.fit(DATA, 9)) == 6  # whose worse epochs replace nothing
    assert_equal(trainer.model.state_dict(), scores.states[1])
    assert_equal(torch.load(path, weights_only=True)["state_dict"], scores.states[1])

    scores = scripted(8, 9, 9)
    (other := trainer_with(scores, stopping)).fit(DATA, 9)
    assert_equal(other.model.state_dict(), scores.states[0])


def test_a_fit_without_its_score_is_not_undone():
    trainer = trainer_with(tt.EarlyStopping(patience=1, min_delta=1))
    trainer.fit(DATA, 2, DATA)
    before = trainer.model.ta_state.clone()
    with pytest.warns(UserWarning, match="Pass val_data"):
        trainer.fit(DATA, 1)
    assert not torch.equal(trainer.model.ta_state, before)


def test_logs(tmp_path):
    trainer = trainer_with(
        tt.HyperparameterSchedule("s", lambda epoch: 3.0 + epoch),
        tt.StateSummaryLogger(),
        scripted("=1+1", -1.5, 0),
        tt.CSVLogger(tmp_path / "log.csv", append=True),
        metrics={"classes": lambda votes, y: votes.shape[1]},
    )
    trainer.fit(DATA, 2)
    assert trainer.model.s == 4
    assert trainer.fit(DATA, 1, DATA)["val_classes"] == [None, None, 3]
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert [(row["s"], row["score"], row["val_classes"]) for row in rows] == [
        ("3.0", "'=1+1", ""),
        ("4.0", "-1.5", ""),
        ("3.0", "0", "3.0"),
    ]
    sizes = trainer.history.to_dataframe()["included_literals_mean"]
    assert sizes[2] == trainer.model.state_summary()["included_literals_mean"]


def test_dropout_by_epoch_is_drawn_anew():
    model, by_hand = (FLAT.build(seed=0, drop_clause_p=0.5, drop_granularity="epoch") for _ in "ab")
    tt.Trainer(model, verbose=False).fit(DATA, 3, shuffle=False)
    for _ in range(3):
        by_hand.resample_dropout()
        by_hand.update(X, Y)
    assert_equal(model.state_dict(), by_hand.state_dict())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: trainer_with().fit(X), DataError, "pair"),
        (lambda: trainer_with().fit((X, Y[1:])), DataError, "12 rows, and y has 11"),
        (lambda: trainer_with().fit((X[:0], Y[:0])), DataError, "no rows"),
        (lambda: trainer_with().fit(DATA, -1), ConfigError, "epochs"),
        (lambda: trainer_with().evaluate((X, X)), DataError, "y has shape"),
        (lambda: trainer_with(print), ConfigError, "Callback"),
        (lambda: tt.Trainer(tmkit.build({})), ConfigError, "from_machine"),
        (lambda: tt.EarlyStopping("val_mae"), ConfigError, "mode='min'"),
        (lambda: tt.LambdaCallback(on_end=print), ConfigError, "on_end is no hook"),
        (lambda: trainer_with(tt.HyperparameterSchedule("z", abs)).fit(DATA), ConfigError, "'z'"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_largest_error_is_never_given_as_the_best():
    history = tt.History()
    for error in 3.0, 1.0, 2.0:
        history.append({"val_mae": error})
    assert history.best("val_mae", "min") == (1.0, 1)
    with pytest.raises(ConfigError, match="mode='min'"):
        history.best("val_mae")


def test_a_checkpoint_without_a_score_keeps_the_latest_epoch_but_never_replaces_a_best(tmp_path):
    trainer = trainer_with(tt.ModelCheckpoint(path := tmp_path / "best.pt"))
    with pytest.warns(UserWarning, match="Pass val_data"):
        trainer.fit(DATA, 2)
    assert_equal(torch.load(path, weights_only=True)["state_dict"], trainer.model.state_dict())
    trainer.fit(DATA, 1, DATA)
    best = path.read_bytes()
    with pytest.warns(UserWarning, match="Pass val_data"):
        trainer.fit(DATA, 1)
    assert path.read_bytes() == best
