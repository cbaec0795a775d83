"""Tsetlin.jl, whose model is the fuzzy machine. `tsetlin_jl.jl` runs and times it in Julia.

It runs with the library's `index` option and without, and gets the better time.
"""

import hashlib
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from .. import installs
from ..workloads import Array, Fuzzy, Split
from . import Adapter, Run

_SCRIPT = Path(__file__).with_suffix(".jl")


def words(x: Array) -> Array:
    """Rows as Tsetlin.jl holds them: feature f is bit f % 64 of word f // 64."""
    octets = np.packbits(x, axis=1, bitorder="little")
    return np.pad(octets, [(0, 0), (0, -octets.shape[1] % 8)]).view("<u8")


class Model(Adapter):
    label_dtype = np.uint8

    def run(self, data: Split) -> Run:
        cell, work, source = self._cell, self._cell.work, installs.julia_source()
        assert isinstance(work, Fuzzy)
        settings = work.n_clauses, work.T, work.s, work.L, work.LF, work.include_limit
        numbers = *settings, work.one_team, data.x_train.shape[1], cell.epochs, cell.seed
        with tempfile.TemporaryDirectory() as folder:
            for name, array in data._asdict().items():
                (words(array) if name.startswith("x") else array).tofile(Path(folder, name))
            julia = [installs.julia(), "-O3", "--startup-file=no", f"--threads={cell.threads}"]
            command = [*julia, _SCRIPT, source, folder, *(str(int(n)) for n in numbers)]
            printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
            predicted = np.fromfile(Path(folder, "predicted"), np.uint8)
        version, *seconds = printed.split()
        # It has no releases, and TSETLIN_JL may name any commit, so the file stands for itself.
        digest = hashlib.sha256(source.read_bytes()).hexdigest()
        self.version = f"(SHA-256 {digest[:8]}) on Julia {version}"
        self._train_s, self._predict_s = ([float(s) for s in seconds[i::2]] for i in (0, 1))
        return Run(min(self._train_s), min(self._predict_s), predicted)

    def details(self) -> dict[str, Any]:
        return {
            "without_and_with_index": {"train_s": self._train_s, "predict_s": self._predict_s},
            "peak_host_mb": None,  # this process does none of the work
        }
