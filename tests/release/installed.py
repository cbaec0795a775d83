"""What packages.py runs on an installed tmkit: `python installed.py JOB [ARGUMENT...]`.

A job asserts, or prints what must be the same in every installation. Each imports for itself,
because which libraries are loaded, and in which order, is part of the check.
"""

import hashlib
import importlib
import os
import subprocess
import sys
from pathlib import Path

FILMS = ["a fine film", "so fine a plot", "dull, dull film", "too dull a plot"] * 20
LIKED = [1, 1, 0, 0] * 20


def print_digests(*files):
    for file in files:
        print(file, hashlib.sha256(Path(file).read_bytes()).hexdigest())


def tmkit_command(arguments):
    command = Path(sys.prefix, "bin", "tmkit")
    return subprocess.check_output([command, *arguments.split()], text=True)


def wines():
    from sklearn.datasets import load_wine

    return load_wine(as_frame=True, return_X_y=True)


def levels():
    import tmkit_cpu

    print(*tmkit_cpu.supported_levels())


def main_job():
    import tmkit
    from tmkit.sklearn import TsetlinClassifier

    assert Path(tmkit.get_include(), "tmkit_abi.h").is_file()
    assert Path(tmkit.__file__).is_relative_to(sys.prefix)
    X, y = wines()
    X.assign(grower=y.map(dict(enumerate("abc")))).to_csv("wines.csv", index=False)
    X.to_csv("new.csv", index=False)

    tmkit_command("train wines.csv --target grower --max-rules 5 --backend cpu -o wines.tmk")
    predicted = tmkit_command("predict wines.tmk new.csv").split()
    assert (y == list(map("abc".index, predicted))).mean() > 0.9
    explanation = tmkit_command("explain wines.tmk new.csv --row 1")
    assert f"Prediction: {predicted[0]}" in explanation
    tmkit_command("export wines.tmk -o wines.c")
    tmkit_command("export wines.tmk -o wines.sql")

    model = TsetlinClassifier(random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.85
    model.save("estimator.tmk")
    print(*predicted, explanation)
    print_digests("wines.tmk", "wines.c", "wines.sql", "estimator.tmk")


def train_large_machine():
    """It has enough work in each step for two threads."""
    import numpy as np

    import tmkit

    x = np.random.default_rng(0).random((300, 1000)) < 0.5
    machine = tmkit.build({"bank": {"n_clauses": 2000}, "seed": 0}, "cpu")
    machine.fit(x, (x[:, 0] ^ x[:, 1]).astype(int), epochs=2)
    machine.predict(x)
    return machine


def large_machine():
    train_large_machine().save("large.tmk")
    print_digests("large.tmk")


def threads_started(work):
    """OpenMP keeps its threads once they have started."""
    before = len(os.listdir("/proc/self/task"))
    work()
    return len(os.listdir("/proc/self/task")) - before


def own_threads():
    import numpy  # noqa: F401  (its BLAS starts threads)
    from threadpoolctl import ThreadpoolController, threadpool_limits

    import tmkit_cpu  # noqa: F401

    (openmp,) = ThreadpoolController().select(user_api="openmp").info()
    assert Path(openmp["filepath"]).parent.name == "tmkit_engine.libs"
    with threadpool_limits(1, "openmp"):
        assert threads_started(train_large_machine) == 0
    assert threads_started(train_large_machine) == 1


def beside_others(*order):
    for name in order:
        importlib.import_module(name)
    import torch
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import ThreadpoolController, threadpool_limits

    from tmkit_cpu import CpuBackend

    loaded = ThreadpoolController().select(user_api="openmp").info()
    assert "tmkit_engine.libs" in {Path(each["filepath"]).parent.name for each in loaded}
    X, y = wines()
    for _ in range(2):
        train_large_machine()
        assert HistGradientBoostingClassifier(max_iter=10).fit(X, y).score(X, y) > 0.9
        assert torch.ones(1 << 20).exp().log().round().sum() == 1 << 20
    with threadpool_limits(1, "openmp"):
        assert CpuBackend.details()["threads"] == "1"
    assert CpuBackend.details()["threads"] == "2"
    large_machine()


def composite():
    from sklearn.datasets import load_digits

    from tmkit.encoders import ImageEncoder
    from tmkit.sklearn import TsetlinClassifier, TsetlinComposite, load

    digits, small = load_digits(), {"n_clauses": 40, "epochs": 3, "refit": False}
    views = {
        "ink": ImageEncoder("thermometer", n_bits=3),
        "shape": ImageEncoder("adaptive", block_size=5),
    }
    members = [(name, TsetlinClassifier(encoder=view, **small)) for name, view in views.items()]
    TsetlinComposite(members).fit(digits.images[::2], digits.target[::2]).save("digits.tmk")
    assert load("digits.tmk").score(digits.images[1::2], digits.target[1::2]) > 0.7


def recipe():
    import tmkit.sklearn

    model = tmkit.sklearn.recipe("imdb").fit(FILMS, LIKED)
    assert model.predict(FILMS).tolist() == LIKED


def embedding():
    from tmkit_autoencoder import OmniEmbedding

    texts = [f"We {verb} some {noun}." for verb in ("drink", "pour") for noun in ("tea", "milk")]
    texts += [f"We {verb} some {noun}." for verb in ("drive", "park") for noun in ("cars", "buses")]
    nearest = OmniEmbedding(accumulation=2).fit(texts).nearest("tea", 2)
    assert {word for word, _ in nearest} == {"drink", "pour"}


def report():
    from tmkit import interpret
    from tmkit.sklearn import TsetlinClassifier

    X, y = wines()
    model = TsetlinClassifier(max_rules=5).fit(X, y)
    interpret.report(model, "wines.html", X, y)
    page, scorecard = Path("wines.html").read_text(encoding="utf-8"), str(model.scorecard())
    used = [column for column in X if column in scorecard]
    assert used
    assert all(column in page for column in used)


def trainer():
    import tmkit.torch as tt

    tt.seed_everything(0)
    train, test = tt.data.make_shapes(600), tt.data.make_shapes(200, seed=1)
    model = tt.ConvTsetlinMachine(2, 40, T=15, s=3.9, patch_size=3, position_encoding=False)
    history = tt.Trainer(model, batch_size=16).fit(train, epochs=3, val_data=test)
    assert history.best("val_accuracy")[0] > 0.9


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
