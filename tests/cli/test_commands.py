import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tmkit
from tests.support.command_line import saved_machine
from tests.support.machines import assert_same_state, xor_data
from tmkit.cli import main
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor

pytestmark = pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")

X, Y = xor_data(400, n_features=6)
CONFIG = {"bank": {"n_clauses": 20, "s": 3.0}, "output": {"T": 10}, "seed": 7}
TOML = "seed = 7\n[bank]\nn_clauses = 20\ns = 3.0\n[output]\nT = 10\n"
COMMAND = [sys.executable, "-m", "tmkit"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def write_data(y=Y, **changes):
    arrays = {"x_train": X[:300], "y_train": y[:300], "x_test": X[300:], "y_test": y[300:]}
    np.savez("data.npz", **{k: v for k, v in (arrays | changes).items() if v is not None})


def write_config(**changes):
    Path("c.json").write_text(json.dumps(CONFIG | changes))


def trained(config=CONFIG, y=Y, epochs=10):
    machine = tmkit.build(config)
    machine.fit(X[:300], y[:300], epochs=epochs)
    return machine


def fitted(config=CONFIG, x=X, y=Y, kind=TsetlinClassifier, epochs=10):
    return kind(config=config, epochs=epochs).fit(x[:300], y[:300])


def scores(run, flags=""):
    return json.loads(run(f"train data.npz --config c.json --epochs 10 --top 0 --json {flags}")[0])[
        "scores"
    ]


@pytest.fixture(autouse=True)
def _folder_with_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data()
    write_config()


# Training and prediction


def test_train_gives_the_model_and_scores_of_the_python_api(run):
    model = fitted()
    assert scores(run)["accuracy"] == model.score(X[300:], Y[300:])
    assert run.stderr == "Saved the model to model.tmk\n"
    assert_same_state(saved_machine("model.tmk"), model.machine_)


@pytest.mark.parametrize("one", [True, 1, 2])
def test_bits_get_the_defaults_of_any_other_numbers(run, one):
    write_data(x_train=X[:300].astype(bool) * one, x_test=X[300:].astype(bool) * one)
    run("train data.npz --epochs 2 --top 0")
    assert_same_state(saved_machine("model.tmk"), fitted({}, epochs=2).machine_)


def test_flags_override_the_config_and_the_environment(run, refuse, monkeypatch):
    monkeypatch.setenv("TMKIT_BACKEND", "absent")
    assert "'absent'" in refuse("train data.npz")
    run("train data.npz --config c.json --epochs 1 --seed 0 --backend reference")
    assert len(run("predict model.tmk data.npz --backend cpu")) == 100
    monkeypatch.delenv("TMKIT_BACKEND")
    assert_same_state(saved_machine("model.tmk"), fitted(CONFIG | {"seed": 0}, epochs=1).machine_)


@pytest.mark.parametrize("output", ["class_owned", "coalesced"])
@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([3, 7], ["3", "7"]),
        ([-1, 1], ["-1", "1"]),
        ([2**62, 2**62 + 1], [str(2**62), str(2**62 + 1)]),
        ([1.0, 2.0], ["1.0", "2.0"]),
        ([False, True], ["False", "True"]),
        (["spam, eggs", "häm"], ["spam, eggs", "häm"]),
        (["007", "7"], ["007", "7"]),
        ([b"no", "sí".encode()], ["no", "sí"]),
    ],
)
def test_predict_returns_the_labels_that_training_was_given(run, labels, names, output):
    write_data(np.array(labels)[Y])
    write_config(output={"type": output, "T": 10})
    assert scores(run)["accuracy"] == 1
    assert run("predict model.tmk data.npz") == [names[number] for number in Y[300:]]
    assert sorted(saved_machine("model.tmk").class_names) == sorted(names)


@pytest.mark.filterwarnings("default")
def test_test_rows_of_an_unseen_class_count_as_wrong(run):
    write_data(y_test=np.where(np.arange(100) < 25, 9, Y[300:]))
    assert scores(run)["accuracy"] == 0.75
    assert "tmkit: warning: 25 of 100 test rows" in run.stderr
    assert set(run("predict model.tmk data.npz")) == {"0", "1"}


def test_capital_x_column_labels_and_mixed_number_types(run):
    np.savez("data.npz", X_train=X[:300], y_train=Y[:300, None], X_test=X, y_test=Y * 1.0)
    assert scores(run)["accuracy"] == 1


def test_scores_on_the_training_data_say_so(run):
    write_data(x_test=None, y_test=None)
    assert run("train data.npz --epochs 1 --test-size 0")[2].startswith("train accuracy")
    assert "scores are on the training data" in run.stderr


def test_multi_label(run):
    y = np.stack([X[:, 0] & X[:, 1], X[:, 0] | X[:, 1], Y], axis=1)
    write_data(y)
    write_config(output={"type": "coalesced", "multi_label": True, "T": 10})
    assert scores(run)["label_accuracy"] == 1
    assert run("predict model.tmk data.npz") == [",".join(map(str, row)) for row in y[300:]]


def test_regression_prints_every_digit(run):
    y, output = X[:, 0] / 3 + X[:, 1], {"type": "regression", "T": 20}
    write_data(y)
    write_config(output=output)
    expected = fitted(CONFIG | {"output": output}, y=y, kind=TsetlinRegressor).predict(X[300:])
    assert scores(run)["rmse"] == pytest.approx(np.sqrt(np.mean((expected - y[300:]) ** 2)))
    assert list(map(float, run("predict model.tmk data.npz"))) == expected.tolist()


def test_convolution(run):
    x, config = X.reshape(-1, 2, 3), CONFIG | {"input": {"type": "conv", "patch_size": 2}}
    write_data(np.array(["no", "yes"])[Y], x_train=x[:300], x_test=x[300:])
    write_config(**config)
    expected = fitted(config, x)
    assert scores(run)["accuracy"] == expected.score(x[300:], Y[300:])
    assert_same_state(saved_machine("model.tmk"), expected.machine_)
    assert run("predict model.tmk data.npz") == [
        ("no", "yes")[k] for k in expected.predict(x[300:])
    ]


@pytest.mark.parametrize("masks", [False, True])
def test_label_maps_are_scored_as_the_machine_scores_them(run, masks):
    x = X.reshape(-1, 2, 3)
    y = np.stack([x, x[:, ::-1] & x], axis=1) if masks else x + x[:, ::-1]
    config = CONFIG | {"input": {"type": "segmentation"}}
    config |= {"output": {"type": "coalesced", "multi_label": True}} if masks else {}
    write_data(y, x_train=x[:300], x_test=x[300:])
    write_config(**config)
    model = TsetlinClassifier(config=config, epochs=1)
    (record,) = model.fit(x[:300], y[:300], validation=(x[300:], y[300:])).history_
    expected = {name: record[f"val_{name}"] for name in ("pixel_accuracy", "mean_iou")}
    assert scores(run, "--epochs 1") == pytest.approx(expected)


def test_segmentation_keeps_the_numbers_of_its_label_maps(run, refuse):
    x = X.reshape(-1, 2, 3)
    y = np.where(Y[:, None, None], 255, 2 * x)
    write_data(y, x_train=x[:300], x_test=x[300:])
    config = CONFIG | {"input": {"type": "segmentation", "ignore_index": 255}}
    write_config(**config)
    model = fitted(config, x, y)
    assert scores(run)["pixel_accuracy"] == model.score(x[300:], y[300:])
    assert_same_state(saved_machine("model.tmk"), model.machine_)
    expected = [",".join(map(str, labels.ravel())) for labels in model.predict(x[300:])]
    assert run("predict model.tmk data.npz") == expected
    assert set(",".join(expected)) == set("0,2")
    write_data(x_train=x[:300], x_test=x[300:])
    assert "needs (images, 2, 3)" in refuse("train data.npz --config c.json")


@pytest.mark.parametrize("n_rows", [0, 1, 9])
def test_predict_reads_npy_and_npz(run, n_rows):
    trained().save("m.tmk")
    np.save("x.npy", X[:n_rows])
    np.savez_compressed("only.npz", X[:n_rows])
    np.savez("named.npz", x=X[:n_rows], x_test=X)
    for name in "x.npy", "only.npz", "named.npz":
        assert run(f"predict m.tmk {name}") == list(map(str, Y[:n_rows]))


# Configs


@pytest.mark.parametrize(
    ("name", "text"), [("c.json", json.dumps(CONFIG, indent=1)), ("C.TOML", TOML)]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_configs_as_editors_save_them(run, name, text, encoding, newline):
    Path(name).write_text(text, encoding=encoding, newline=newline)
    run(f"train data.npz --config {name} --epochs 1 --top 0")
    assert_same_state(saved_machine("model.tmk"), fitted(epochs=1).machine_)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.json", b'{"seed": 1, "seed": 2}', "'seed' appears twice"),
        ("c.json", b'{"bank": {"s": 2, "s": 2}}', "'s' appears twice"),
        ("c.json", b'{\n"seed": 1 "bank": {}}', "line 2"),
        ("c.json", b'{"seed": 1,}', "trailing comma"),
        ("c.json", b"", "c.json is empty"),
        ("c.toml", b"\xef\xbb\xbf\r\n", "c.toml is empty"),
        pytest.param("c.json", b"[" * 100_000, "c.json cannot be read as JSON", id="deep"),
        ("c.json", b"[]", "must hold one object"),
        ("c.json", b'{"bank": {"s": NaN}}', "bank.s"),
        ("c.json", b'{"bank": {"n_clause": 5}}', "Did you mean 'n_clauses'"),
        ("c.json", b'{"output": {"n_classes": 5}}', "y has 2 classes"),
        ("c.json", b'{"bank": {"n_clauses": 1000000000000}, "output": {"T": 9}}', "GiB"),
        ("c.toml", b"seed = 1\nseed = 2\n", "line 2"),
        ("c.toml", b"[bank]\ns = 2024-01-01\n", "bank"),
        ("c.toml", TOML.encode("utf-16"), "Save it as UTF-8"),
        ("c.yaml", b"seed: 1", ".json or .toml"),
    ],
)
def test_bad_configs(refuse, name, content, message):
    Path(name).write_bytes(content)
    assert message in refuse(f"train data.npz --config {name}")


# Bad data


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_train": None}, "no array named y_train. It holds: x_train, x_test, y_test"),
        ({"x_test": None}, "no array named x_test"),
        ({"y_test": None}, "no array named y_test"),
        ({"y_test": Y[:5]}, "x_test has 100 rows but y_test has 5"),
        ({"x_train": X[:0], "y_train": Y[:0]}, "x_train has no rows"),
        ({"x_train": 1}, "a row per example"),
        ({"x_test": X[300:, :4]}, "which do not fit the training arrays"),
        ({"y_train": np.full(300, "cat"), "y_test": ["cat"] * 100}, "one class only, ['cat']"),
        ({"y_train": np.where(Y[:300], 1, np.nan)}, "is nan in row"),
        ({"y_train": np.eye(2)[Y[:300]]}, "which do not fit the training arrays"),
        ({"y_train": Y[:300] * 1j}, "complex128"),
        ({"y_train": np.array([b"a", b"\xff"])[Y[:300]]}, "not UTF-8"),
        ({"y_train": np.array(["a", "b\n"])[Y[:300]]}, "line break"),
        ({"y_test": Y[300:].astype(str)}, "holds text, and the other numbers"),
    ],
)
def test_bad_arrays(refuse, changes, message):
    write_data(**changes)
    assert message in refuse("train data.npz")


class MakesAFolderWhenUnpickled:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_is_unpickled(refuse):
    objects = np.array([MakesAFolderWhenUnpickled()] * 300)
    write_data(y_train=objects)
    np.save("x.npy", objects)
    trained(epochs=1).save("m.tmk")
    assert "Python objects" in refuse("train data.npz")
    assert "Python objects" in refuse("predict m.tmk x.npy")
    assert not Path("unpickled").exists()


def test_missing_damaged_and_mistaken_files(refuse):
    trained(epochs=1).save("m.tmk")
    np.save("x.npy", X)
    np.savez("two.npz", a=X, b=X)
    whole = Path("data.npz").read_bytes()
    Path("cut.npz").write_bytes(whole[:-30])
    Path("flipped.npz").write_bytes(whole[:500] + bytes([whole[500] ^ 1]) + whole[501:])
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    Path("empty.npz").touch()
    for line, message in {
        "train absent.npz": "absent.npz: No such file",
        "train data.npz --config absent.json": "absent.json: No such file",
        "train .": "holds no images",
        "train c.json": "not a data file",
        "train empty.npz": "not a NumPy",
        "train x.npy": "a single array",
        "train cut.npz": "truncated or damaged",
        "train flipped.npz": "truncated or damaged",
        "train data.npz --seed -1": "seed must be",
        "predict m.tmk cut.npy": "truncated or damaged",
        "predict m.tmk two.npz": "It holds: a, b",
        "predict data.npz m.tmk": "not a tmkit model",
        "predict absent.tmk x.npy": "absent.tmk: No such file",
    }.items():
        assert message in refuse(line), line


@pytest.mark.parametrize(
    "line", ["", "fly", "train", "train data.npz --epochs 0", "train data.npz --epo 1"]
)
def test_bad_usage(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert capsys.readouterr().err.startswith("usage: tmkit")


# Nothing is lost


def test_a_bad_output_is_found_before_training(refuse):
    os.symlink("data.npz", "soft")
    os.link("data.npz", "hard")
    os.symlink("loop", "loop")
    os.mkdir("folder")
    for output, message in {
        "data.npz": "is an input",
        "./c.json": "is an input",
        "soft": "is an input",
        "hard": "is an input",
        "folder": "not a regular file",
        "new/": "must name a file",
        "absent/m.tmk": "cannot be written",
        "c.json/m.tmk": "cannot be written",
        "loop": "cannot be written",
        "m" * 300: "cannot be written",
    }.items():
        assert message in refuse(f"train data.npz --config c.json -o {output}"), output


SAYS_WHEN_IT_LEARNS = """
import sys, tmkit.cli
fit = tmkit.Machine.fit
def loud(machine, *data, callbacks, **options):
    say = lambda machine, record: print(flush=True) if record["epoch"] == 1 else None
    return fit(machine, *data, callbacks=[*callbacks, say], **options)
tmkit.Machine.fit = loud
sys.exit(tmkit.cli.main())
"""


def start_endless_training():
    arguments = ["train", "data.npz", "--config", "c.json", "--epochs", "1000000"]
    # A test run in the background inherits an ignored SIGINT, and so would its children.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen([sys.executable, "-c", SAYS_WHEN_IT_LEARNS, *arguments], **PIPES)
    finally:
        signal.signal(signal.SIGINT, previous)


def assert_resumes_exactly(path):
    machine = saved_machine(path)
    assert machine.class_names == ["0", "1"]
    epochs = machine.fit(X[:300], Y[:300])[0]["epoch"]
    assert epochs > 1
    expected = tmkit.build(machine.config)
    expected.fit(X[:300], Y[:300], epochs=epochs)
    assert_same_state(machine, expected)


@pytest.mark.parametrize(
    ("number", "status", "message"),
    [(signal.SIGINT, 130, "interrupted"), (signal.SIGTERM, 143, "stopped by SIGTERM")],
)
def test_a_signal_saves_a_model_that_resumes_exactly(number, status, message):
    with start_endless_training() as process:
        process.stdout.readline()
        process.send_signal(number)
        stderr = process.communicate()[1]
    assert process.returncode == status
    assert stderr == f"Saved the partly trained model to model.tmk\ntmkit: {message}\n"
    assert_resumes_exactly("model.tmk")


def test_a_closed_pipe_does_not_cost_the_model(monkeypatch):
    def closed(text):
        raise BrokenPipeError

    monkeypatch.setattr(sys.stdout, "write", closed)
    assert main(["train", "data.npz", "--config", "c.json", "--epochs", "10"]) == 141
    assert_same_state(saved_machine("model.tmk"), fitted().machine_)


def test_predict_into_a_closed_pipe_is_quiet():
    trained(epochs=1).save("m.tmk")
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end) as stdout:
        done = subprocess.run(
            [*COMMAND, "predict", "m.tmk", "data.npz"], **PIPES | {"stdout": stdout}
        )
    assert (done.returncode, done.stderr) == (141, "")


def test_a_full_disk_is_an_error(refuse, monkeypatch):
    def full(lines):
        raise OSError(errno.ENOSPC, "No space left on device")

    trained(epochs=1).save("m.tmk")
    monkeypatch.setattr(sys.stdout, "writelines", full)
    assert "No space left" in refuse("predict m.tmk data.npz")


# tmkit info

ODD_BACKENDS = """
from tmkit.plugin import hookimpl
from tmkit_reference import ReferenceBackend
TMKIT_ABI_VERSION = 1
class Far(ReferenceBackend):
    name = "far"
    unavailable = classmethod(lambda cls: "no such device")
class Faulty(ReferenceBackend):
    name = "faulty"
    details = classmethod(lambda cls: 1 / 0)
@hookimpl
def tmkit_backends():
    return [Far, Faulty]
"""


def test_info_says_what_can_run_and_why_not_without_importing_torch():
    Path("odd_backends.py").write_text(ODD_BACKENDS)
    metadata = Path("odd-1.2.dist-info")
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: odd\nVersion: 1.2\n")
    (metadata / "entry_points.txt").write_text("[tmkit]\nodd = odd_backends\nlost = not_there\n")
    script = "import sys, tmkit.cli; sys.exit(tmkit.cli.main(['info']) or 'torch' in sys.modules)"
    variables = os.environ | {"TMKIT_SIMD": "baseline", "TMKIT_DISABLE_PLUGINS": "regression"}
    done = subprocess.run([sys.executable, "-c", script], env=variables, check=True, **PIPES)
    for text in (
        f"tmkit {tmkit.__version__}, ABI version 1\n",
        f"plugin cpu (from tmkit-engine {tmkit.__version__})\n  backend cpu: ready\n",
        "    SIMD: baseline",
        "    OpenMP: ",
        "  output coalesced: ready\n",
        "    on cpu: kernels\n",
        "    on reference: portable code\n",
        "  cannot run here: disabled by TMKIT_DISABLE_PLUGINS\n",
        "plugin lost (from odd 1.2)\n  cannot run here: ModuleNotFoundError",
        "  backend far: cannot run here: no such device\n",
        "  backend faulty: cannot run here: ZeroDivisionError",
    ):
        assert text in done.stdout
    assert done.stderr.startswith("tmkit: warning: The tmkit plugin 'lost'")
