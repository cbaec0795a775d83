"""What comes before and after the work: importing, loading and saving."""

import subprocess
import sys

import tmkit

from .common import Benchmark, trained_machine


class Import(Benchmark):
    """Each sample is a new interpreter."""

    warmup_time = 0

    def timeraw_import(self) -> str:
        return "import tmkit"

    def timeraw_import_and_build(self) -> str:
        """The first machine loads the plugins and the kernels."""
        return "import tmkit; tmkit.build({}, 'cpu')"


class Command(Benchmark):
    """`tmkit predict` on a small table, from the interpreter's start to its end."""

    warmup_time = 0

    def setup(self) -> None:
        from sklearn.datasets import load_iris  # here, or other benchmarks' memory would count it

        from tmkit.sklearn import TsetlinClassifier

        X, y = load_iris(return_X_y=True, as_frame=True)
        X.to_csv("table.csv", index=False)
        TsetlinClassifier(n_jobs=1).fit(X, y).save("table.tmk")

    def time_predict(self) -> None:
        command = [sys.executable, "-m", "tmkit", "predict", "table.tmk", "table.csv"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


class ModelFile(Benchmark):
    params = ("class_owned", "sparse", "fuzzy")  # one for each bank
    param_names = ("workload",)

    def setup(self, workload: str) -> None:
        self.machine = trained_machine(workload)
        self.machine.save("saved.tmk")

    def time_save(self, workload: str) -> None:
        self.machine.save("saved.tmk")

    def time_load(self, workload: str) -> None:
        tmkit.load("saved.tmk", "cpu")
