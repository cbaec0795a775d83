"""The size of exports on a Cortex-M4. It needs arm-none-eabi-gcc, and the tests' dependencies.

It fails unless the C and the ONNX, run on this computer, give the model's own votes on real data.
"""

import contextlib
import io
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import tmkit
from tests.support.exports import assert_exact
from tmkit import cli
from tmkit.export import to_c, to_onnx
from tmkit.sklearn import load

from .. import BenchmarkError
from ..data.files import data_path
from .records import Record
from .runner import run

COMPILER = "arm-none-eabi-gcc"
CORTEX_M4 = "-std=c99 -Os -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -ffreestanding -nostdlib"
IMAGES_CHECKED = 1000


def titanic(path, smoke):
    """With the command line's defaults. Returns the model, the rows to check, and no accuracy."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        status = cli.main(["train", str(path), "--target", "Survived"])
    assert status == 0
    return load("model.tmk"), pd.read_csv(path), None


def mnist(path, smoke):
    arrays = np.load(path)
    machine = tmkit.build(
        {
            "input": {"type": "conv", "patch_size": 10},
            "bank": {"n_clauses": 100, "s": 5.0, "max_included_literals": 32},
            "output": {"T": 250, "weighted": True},
        }
    )
    rows = slice(500 if smoke else None)
    machine.fit(arrays["x_train"][rows], arrays["y_train"][rows], epochs=3, progress=False)
    x = arrays["x_test"]
    accuracy = float(np.mean(machine.predict(x) == arrays["y_test"]))
    return machine, x[: 10 if smoke else IMAGES_CHECKED], accuracy


def flash_and_stack():
    """Flash counts the compiler's arithmetic routines. Stack is the sum of the file's frames."""
    link = ["-fstack-usage", "-Wl,--entry=model_predict", "model.c", "-lgcc", "-o", "model.elf"]
    subprocess.run([COMPILER, *CORTEX_M4.split(), *link], check=True)
    sizes = subprocess.check_output(["arm-none-eabi-size", "model.elf"], text=True)
    flash = sum(map(int, sizes.splitlines()[1].split()[:2]))  # text and data
    (frames,) = Path().glob("*.su")
    return flash, sum(int(line.split("\t")[1]) for line in frames.read_text().splitlines())


MODELS = {
    "Titanic, default": (titanic, "titanic.csv"),
    "MNIST, convolution": (mnist, "mnist_binary.npz"),
}


def measure(smoke: bool) -> Record:
    if not shutil.which(COMPILER):
        raise BenchmarkError(f"this study needs {COMPILER}; Debian calls it gcc-arm-none-eabi")
    models = {}
    for name, (train, file) in MODELS.items():
        path = data_path(file)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            model, x, accuracy = train(path, smoke)
            assert_exact(model, x)
            model.save("model.tmk")
            to_c(model, "model.c")
            to_onnx(model, "model.onnx")
            sizes = dict(zip(("flash", "stack"), flash_and_stack(), strict=True))
            sizes |= {end: Path(f"model.{end}").stat().st_size for end in ("tmk", "onnx")}
        models[name] = {"bytes": sizes, "rows_checked": len(x), "test_accuracy": accuracy}
    version = subprocess.check_output([COMPILER, "-dumpversion"], text=True).strip()
    return {"compiler": f"{COMPILER} {version}", "flags": CORTEX_M4, "models": models}


def main() -> None:
    run("export", __doc__, measure)
