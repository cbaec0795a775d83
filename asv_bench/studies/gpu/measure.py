"""The measuring process: `python -m asv_bench.studies.gpu.measure RECORD EPOCHS SIZE WORKLOAD...`.

SIZE is full, quick or smoke.
"""

import json
import platform
import sys
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import tmkit
from tmkit.testing import check_backend
from tmkit_triton import TritonBackend, availability

from ... import BenchmarkError
from ...protocol import host
from ...protocol.workloads import WORKLOADS, Conv
from . import data
from .trials import PEER_RATIO, TRIALS, Trial

ACCURACY_ALLOWANCE = 0.005  # a ratio counts only this close to the peer's accuracy


class Record(dict[str, Any]):
    """Saved at each entry, so that a run which is cut short leaves what it had."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def note(self, section: str | None = None, **entries: Any) -> None:
        (self.setdefault(section, {}) if section else self).update(entries)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(self, indent=2) + "\n")
        for name, value in entries.items():
            print(f"{section or ''} {name}: {json.dumps(value)}".lstrip())


def measure(path: Path, epochs: int, size: str, workloads: list[str]) -> bool:
    """Whether the backend gave the right bits. A missed speed target is only recorded."""
    if reason := TritonBackend.unavailable():
        raise BenchmarkError(f"The triton backend cannot run here: {reason}")
    if availability.interpreted() and size != "smoke":
        raise BenchmarkError(
            "The interpreter would take days. Unset TRITON_INTERPRET, or pass --smoke."
        )
    record = Record(path)
    record.note(
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        commit=host.commit(),
        host=host.hardware() | {"python": platform.python_version(), "tmkit": tmkit.__version__},
        backend=TritonBackend.details(),
        interpreted=availability.interpreted(),
    )
    record.note(conformance=_conformance(size))
    if not record["conformance"]["passed"]:
        print("The backend gives wrong bits, so nothing was timed.")
        return False
    for name in workloads:
        _time(record, name, epochs, size == "smoke")
    print("Interpreted: these are not a GPU's times." if record["interpreted"] else "")
    print(*(_summary(name, record[name]) for name in workloads), sep="\n")
    return all(record[name]["same_model_as_cpu"] for name in workloads)


def _time(record: Record, name: str, epochs: int, smoke: bool) -> None:
    from .timing import Bench, machine_for  # imports torch

    trial, work = TRIALS[name], WORKLOADS[name]
    work = replace(work, n_clauses=4, T=4) if smoke else work
    if smoke and isinstance(work, Conv):
        work = replace(work, patch_size=2)
    epochs, calls = (2, 1) if smoke else (epochs, 20)
    split, source = data.load(work, smoke)
    shown = asdict(work) | {"batch_size": trial.batch_size, "shape": split.x_train.shape}
    record.note(name, workload=shown, data=source)
    bench = Bench(work, split, "cpu" if record["interpreted"] else "cuda", epochs, calls)
    machine, twin = (machine_for(work, trial.batch_size, each) for each in ("triton", "cpu"))
    record.note(name, tmkit=(own := bench.tmkit(machine)))

    # The conformance cases are small. A race may show only when the card is full.
    twin.fit(split.x_train, split.y_train, epochs=epochs, progress=False)
    found, expected = (m.state_dict() | {"votes": m.votes(split.x_test)} for m in (machine, twin))
    record.note(
        name, same_model_as_cpu=all(np.array_equal(found[k], expected[k]) for k in expected)
    )

    record.note(name, torchtsetlin=(peer := _peer(bench, trial.batch_size)))
    ratios = None
    if "skipped" not in peer:
        keys = {"epoch": "later_epoch_s", "predict": "predict_s"}
        ratios = {what: peer[key] / own[key] for what, key in keys.items()}
    record.note(name, times_torchtsetlin=ratios)
    record.note(name, targets=None if smoke else _targets(trial, record[name]))


def _summary(name: str, found: dict[str, Any]) -> str:
    own, peer, ratios = found["tmkit"], found["torchtsetlin"], found["times_torchtsetlin"]
    line = f"{name}: {own['later_epoch_s']:.3g} s an epoch, accuracy {own['accuracy']:.4f}; "
    if ratios:
        line += (
            f"{ratios['epoch']:.3g} times torchtsetlin's speed (accuracy {peer['accuracy']:.4f})"
        )
    else:
        line += f"no ratio to torchtsetlin, as {peer['skipped']}"
    return line + ("" if found["same_model_as_cpu"] else "; NOT the model that cpu learns")


def _peer(bench: Any, batch_size: int) -> dict[str, Any]:
    if find_spec("torchtsetlin") is None:
        return {"skipped": "it is not installed"}
    try:
        return dict(bench.torchtsetlin(import_module("torchtsetlin"), batch_size))
    except Exception as error:  # another library's failure must not cost the rest of the run
        return {"skipped": f"it failed with {error!r}"}


def _targets(trial: Trial, found: dict[str, Any]) -> dict[str, Any]:
    own = found["tmkit"]
    targets: dict[str, Any] = {
        "epoch": {"at_most_s": trial.epoch_s, "met": max(own["epoch_s"][1:]) <= trial.epoch_s}
    }
    if limit := trial.predict_s:
        targets["predict"] = {"at_most_s": limit, "met": own["predict_s"] <= limit}
    for what, ratio in (found["times_torchtsetlin"] or {}).items():
        accurate = own["accuracy"] >= found["torchtsetlin"]["accuracy"] - ACCURACY_ALLOWANCE
        met = bool(accurate and ratio >= PEER_RATIO)
        targets[f"{what} against torchtsetlin"] = {"at_least": PEER_RATIO, "met": met}
    return targets


def _conformance(size: str) -> dict[str, Any]:
    only = "coalesced, batch, hard*" if size == "smoke" else "*"
    try:
        cases = check_backend("triton", quick=size != "full", only=only)
    except AssertionError as error:
        return {"passed": False, "size": size, "failure": str(error)}
    return {"passed": True, "size": size, "cases": len(cases)}


if __name__ == "__main__":
    record_path, epochs, size, *names = sys.argv[1:]
    try:
        sys.exit(0 if measure(Path(record_path), int(epochs), size, names) else 1)
    except BenchmarkError as error:
        sys.exit(str(error))
