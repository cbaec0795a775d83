"""Runs in tmu's own environment, on the folder that `tmu_peer` has filled."""

import json
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from tmu.models.autoencoder.autoencoder import TMAutoEncoder


def trained(x: Any, features: Any, settings: dict[str, Any], seed: int) -> tuple[Any, float]:
    began = time.process_time()
    machine = TMAutoEncoder(
        settings["n_clauses"],
        int(settings["T"]),
        settings["s"],
        features,
        accumulation=settings["accumulation"],
        max_included_literals=settings["max_included_literals"],
        feature_negation=settings["negated_literals"],
        output_balancing=0.5,
        seed=2 * seed + 1,  # its generator hangs when started from 0
    )
    machine.fit(x, number_of_examples=settings["examples_per_word"])
    return machine, time.process_time() - began


def omni_vector(machine: Any, n_features: int) -> np.ndarray:
    bank = machine.clause_bank
    planes = bank.clause_bank.reshape(bank.number_of_clauses, bank.number_of_ta_chunks, -1)
    planes = np.ascontiguousarray(planes[machine.get_weights(0) > 0].transpose(2, 0, 1))
    ones = np.unpackbits(planes.view(np.uint8), axis=2, count=2 * n_features, bitorder="little")
    plain, negated = (2 ** np.arange(len(planes)) @ ones.sum(1, np.int32)).reshape(2, -1)
    return np.trunc((plain - negated) / max(1, 2 * planes.shape[1]))


def right_labels(machine: Any, n: int = 1000) -> float:
    """The share of its examples whose label says whether they have the word."""
    right = 0
    for output in np.arange(n) % len(machine.output_active):
        bits, label = machine.clause_bank.produce_autoencoder_example(
            machine.encoded_X_train, output, 0.5, machine.accumulation
        )
        chunk, bit = divmod(int(machine.output_active[output]), 32)
        right += (int(bits[0, chunk]) >> bit & 1) == label
    return float(right / n)


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    x = sparse.csr_matrix(sparse.load_npz(folder / "corpus.npz"))
    features, settings = np.array(job["features"], np.uint32), job["settings"]
    if job["kind"] == "autoencoder":
        machine, seconds = trained(x, features, settings, settings["seed"])
        vectors = [np.maximum(machine.get_weights(k), 0) for k in range(len(features))]
    else:
        vectors, seconds = [], 0.0
        for k in range(len(features)):
            machine, taken = trained(x, features[k : k + 1], settings, settings["seed"] + k)
            vectors.append(omni_vector(machine, x.shape[1]))
            seconds += taken
    np.save(folder / "vectors.npy", vectors)
    facts = {"seconds": seconds, "right_labels": right_labels(machine), "version": version("tmu")}
    (folder / "result.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
