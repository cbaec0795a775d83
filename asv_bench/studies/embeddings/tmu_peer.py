"""Has tmu learn the same words from the same bits, with an embedding's settings."""

import copy
import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from tmkit_autoencoder import Corpus, Embedding

from ... import BenchmarkError
from ...protocol.installs import environment, interpreter


def twin_of(fitted: Embedding, corpus: Corpus) -> tuple[Embedding, dict[str, Any]]:
    """A copy with tmu's vectors, so that one similarity serves both, and what tmu's run took."""
    job = {
        "kind": fitted.kind,
        "settings": fitted.settings.model_dump(),
        "features": corpus.features_of(fitted.words_).tolist(),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "job.json").write_text(json.dumps(job))
        sparse.save_npz(folder / "corpus.npz", corpus.matrix, compressed=False)
        command = [interpreter("tmu"), "-B", Path(__file__).with_name("tmu_worker.py"), folder]
        done = subprocess.run(command, env=environment("tmu"), capture_output=True, text=True)
        if done.returncode:
            raise BenchmarkError(f"tmu failed:\n{done.stderr[-2000:]}")
        twin = copy.copy(fitted)
        twin._result = replace(fitted._learned, vectors=np.load(folder / "vectors.npy"))
        facts = json.loads((folder / "result.json").read_text())
    if facts["right_labels"] < 1:
        raise BenchmarkError("This build of tmu draws wrong labels, so it cannot be compared.")
    return twin, facts
