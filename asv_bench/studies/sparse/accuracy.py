"""The paper's Table I with IMDb added, and small runs beside the authors' code."""

import json
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path
from time import process_time

import numpy as np
from sklearn.linear_model import LogisticRegression

import tmkit

from ... import CHECKOUT, BenchmarkError
from ...data import corpora
from ...protocol import host, installs
from ...protocol.adapters.tmkit import config_of
from ...protocol.libraries import GREEN
from ...protocol.workloads import Sparse, Split
from .. import records
from ..records import Record
from .settings import EPOCHS, SMALL, SMALL_EPOCHS, TABLE

RECORDS = records.FOLDER / "sparse"


def machine_for(work: Sparse, seed: int = 0) -> tmkit.Machine:
    return tmkit.build(config_of(work) | {"seed": seed}, {"type": "cpu", "threads": 1})


def table(data: list[str], validate: bool, jobs: int) -> None:
    """Test accuracy, beside the paper's and logistic regression's on the same bits."""
    kept, context = records.read(RECORDS / "table.json"), _context()
    with ProcessPoolExecutor(jobs) as pool:
        names = {pool.submit(_measure, name, validate): name for name in data}
        for done in as_completed(names):
            kept[names[done]] = found = done.result() | context
            ours, linear = np.mean(found["last_scores"]), found["linear"]
            print(f"{names[done]}: {ours:.2%}, logistic regression {linear:.2%}", flush=True)
            if not validate:
                records.write(RECORDS / "table.json", kept)


def green() -> None:
    """tmkit and green-tsetlin on the same bits of MR's validation rows, with few clauses."""
    data, context, runs = _bits("mr", validate=True), _context(), []
    for work in SMALL:
        machine = machine_for(work)
        machine.fit(data.x_train, data.y_train, epochs=SMALL_EPOCHS, progress=False)
        run = {"work": asdict(work), "tmkit": np.mean(machine.predict(data.x_test) == data.y_test)}
        # It searches its active literals for each feature and clause, so thousands are too slow.
        if work.active_literals == SMALL[0].active_literals:
            run[GREEN] = _green_accuracy(work, data)
        print(json.dumps(run), flush=True)
        runs.append(run)
    records.write(RECORDS / "green.json", {"epochs": SMALL_EPOCHS, "runs": runs} | context)


def _context() -> Record:
    return {"commit": host.commit(), "cpu": host.hardware()["cpu"]}


def _bits(name: str, validate: bool) -> Split:
    grams = TABLE[name].grams
    return corpora.telling_grams(name, grams, validate) if grams else corpora.tunadromd(validate)


def _measure(name: str, validate: bool) -> Record:
    entry, data = TABLE[name], _bits(name, validate)
    machine, late, start = machine_for(entry.work), EPOCHS // 4, process_time()
    machine.fit(data.x_train, data.y_train, epochs=EPOCHS - late, progress=False)
    scores = []
    for _ in range(late):
        machine.fit(data.x_train, data.y_train, progress=False)
        scores.append(np.mean(machine.predict(data.x_test) == data.y_test))
    seconds, state = process_time() - start, machine.state_dict()
    linear = LogisticRegression(solver="liblinear", random_state=0).fit(data.x_train, data.y_train)
    return {
        "work": asdict(entry.work),
        "grams": entry.grams and asdict(entry.grams),
        "epochs": EPOCHS,
        "features": data.x_train.shape[1],
        "last_scores": scores,
        "linear": linear.score(data.x_test, data.y_test),
        "stored_literals": int((state["features"] >= 0).sum()),
        "state_bytes": sum(array.nbytes for array in state.values()),
        "cpu_s": round(seconds, 1),
    }


def _green_accuracy(work: Sparse, data: Split) -> float:
    with tempfile.TemporaryDirectory() as folder:
        job = {"work": asdict(work), "epochs": SMALL_EPOCHS}
        Path(folder, "job.json").write_text(json.dumps(job))
        dense = data._replace(x_train=data.x_train.toarray(), x_test=data.x_test.toarray())
        np.savez(Path(folder, "data.npz"), **dense._asdict())
        command = [str(installs.interpreter(GREEN)), "-m", f"{__package__}.green_worker", folder]
        if subprocess.run(command, cwd=CHECKOUT, env=installs.environment(GREEN)).returncode:
            raise BenchmarkError(f"{GREEN} failed")
        return float(np.mean(np.load(Path(folder, "predicted.npy")) == data.y_test))
