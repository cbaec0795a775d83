"""The size of exports on a Cortex-M4, and a check of their votes on real data.

python -m asv_bench study export

It needs arm-none-eabi-gcc. The votes are checked on the host.
"""

import argparse
import contextlib
import io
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

from ..data.files import data_path

CORTEX_M4 = "-std=c99 -Os -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -ffreestanding -nostdlib"
IMAGES_CHECKED = 1000


def titanic(data):
    """With the command line's defaults. Returns the model and the rows to check."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        status = cli.main(["train", str(data["titanic.csv"]), "--target", "Survived"])
    assert status == 0
    return load("model.tmk"), pd.read_csv(data["titanic.csv"])


def mnist(data):
    arrays = np.load(data["mnist_binary.npz"])
    machine = tmkit.build(
        {
            "input": {"type": "conv", "patch_size": 10},
            "bank": {"n_clauses": 100, "s": 5.0, "max_included_literals": 32},
            "output": {"T": 250, "weighted": True},
        }
    )
    machine.fit(arrays["x_train"], arrays["y_train"], epochs=3)
    x = arrays["x_test"]
    print(f"MNIST test accuracy: {np.mean(machine.predict(x) == arrays['y_test']):.2%}")
    return machine, x[:IMAGES_CHECKED]


def flash_and_stack():
    """Flash counts the compiler's arithmetic routines. Stack is the sum of the file's frames."""
    link = ["-fstack-usage", "-Wl,--entry=model_predict", "model.c", "-lgcc", "-o", "model.elf"]
    subprocess.run(["arm-none-eabi-gcc", *CORTEX_M4.split(), *link], check=True)
    sizes = subprocess.check_output(["arm-none-eabi-size", "model.elf"], text=True)
    flash = sum(map(int, sizes.splitlines()[1].split()[:2]))  # text and data
    (frames,) = Path().glob("*.su")
    return flash, sum(int(line.split("\t")[1]) for line in frames.read_text().splitlines())


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    data = {name: data_path(name) for name in ("titanic.csv", "mnist_binary.npz")}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for train in titanic, mnist:
            model, x = train(data)
            assert_exact(model, x)
            model.save("model.tmk")
            to_c(model, "model.c")
            to_onnx(model, "model.onnx")
            flash, stack = flash_and_stack()
            tmk, onnx = (Path(f"model.{end}").stat().st_size for end in ("tmk", "onnx"))
            print(
                f"{train.__name__}: exact on {len(x):,} rows. In bytes: model file {tmk:,}, "
                f"flash {flash:,}, stack {stack}, ONNX {onnx:,}"
            )
