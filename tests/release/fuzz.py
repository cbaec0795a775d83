"""Coverage-guided fuzzing of the model loader and the table reader. It needs `atheris`.

Every input must give a tmkit error or a result that works: never another exception, a crash, a
hang or a huge allocation. The first input to meet each fault is saved, and the status is then 1.
"""

import argparse
import functools
import importlib
import os
import random
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

TARGETS = "models", "tables"
_SCRIPT = 64  # bytes, which are enough for the choices of a few edits to a model
_LONGEST_TABLE = 1 << 14
# These catch what Python cannot: a hang or an allocation inside native code.
_LIMITS = "-timeout=120", "-rss_limit_mb=2500"


class Scripted(random.Random):
    """Takes its draws from the fuzzer's bytes, so that changing one changes one choice."""

    def __init__(self, script):
        super().__init__(0)
        self._script = list(script)

    def getrandbits(self, k):
        if len(self._script) < 2 or k > 16:
            return super().getrandbits(k)
        return (self._script.pop(0) << 8 | self._script.pop(0)) >> (16 - k)

    def random(self):
        return self.getrandbits(16) / (1 << 16)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.release.fuzz", description=__doc__)
    add = parser.add_argument
    add("--seconds", type=int, default=210, help="for each target; they run side by side")
    add("--seed", type=int, default=1, help="at least 1")
    add("--only", choices=TARGETS, help="run one target")
    add("--findings", type=Path, default=Path("build/fuzz"), help="where failing inputs go")
    add("--replay", type=Path, metavar="FILE", help="run a saved input, without atheris")
    add("--work", type=Path, help=argparse.SUPPRESS)  # given to the process of each target
    arguments = parser.parse_args()
    if arguments.replay:
        with tempfile.TemporaryDirectory() as work:
            case = _case(arguments.replay.name.partition("-")[0], Path(work))
            print(case(arguments.replay.read_bytes(), []))
    elif arguments.work:
        _fuzz(arguments.only, arguments)
    elif arguments.seconds < 1 or arguments.seed < 1:  # libFuzzer takes 0 for no limit, or any seed
        parser.error("--seconds and --seed must be at least 1")
    else:
        sys.exit(_supervise(arguments))


def _supervise(arguments):
    """libFuzzer ends its process, as does a crash, so each target has its own."""
    arguments.findings.mkdir(parents=True, exist_ok=True)
    failed, children = False, {}
    with tempfile.TemporaryDirectory() as top:
        for target in [arguments.only] if arguments.only else TARGETS:
            (work := Path(top, target)).mkdir()
            command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--only", target]
            with open(arguments.findings / f"{target}.log", "w") as log:
                children[target] = subprocess.Popen(
                    [*command, "--work", work],
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                    env=os.environ | {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"},
                )
        for target, child in children.items():
            faults = child.communicate()[0]
            log = (arguments.findings / f"{target}.log").read_text(errors="replace").splitlines()
            last = log[-40:] if child.returncode else [line for line in log if "DONE" in line]
            failed |= bool(faults or child.returncode or not last)
            print(f"{target}:", *last, faults or "No exception escaped.", sep="\n")
    return int(failed)


def _case(target, work):
    from tests.support import fuzzed_models, fuzzed_tables

    os.fsync = lambda _: None  # which would take most of the time
    if target == "tables":
        return functools.partial(fuzzed_tables.read_as_a_table, work)
    return lambda given, steps: fuzzed_models.damaged_model(work / "model", Scripted(given), steps)


def _fuzz(target, arguments):
    import atheris

    # Some plugins and modules load only when they are used, so this stays on.
    ours = [path.name for path in Path(__file__).parents[2].glob("plugins/tmkit_*")]
    atheris.instrument_imports(include=["tmkit", *ours]).__enter__()
    for module in "sklearn", "interpret", "cli.training", "cli.table_files":
        importlib.import_module(f"tmkit.{module}")  # or the first input would seem to hang
    from tests.support import fuzzed_tables
    from tests.support.fuzzing import Fault, attempt

    case, known = _case(target, arguments.work), set()

    def run(given):
        if isinstance(fault := attempt(case, given), Fault) and fault.kind not in known:
            known.add(fault.kind)
            saved = arguments.findings / f"{target}-{zlib.crc32(given):08x}"
            saved.write_bytes(given)
            print(f"{saved}: {fault.report}".encode(errors="replace").decode(), flush=True)

    def mutated(given, longest, seed):
        if (rng := random.Random(seed)).random() < 0.4:
            return atheris.Mutate(given, longest)
        if target == "tables":
            return fuzzed_tables.with_other_cells(rng, given)[:longest]
        return given[: rng.choice([0, 4, 8, 12, 16])] + rng.randbytes(_SCRIPT - 16)

    (corpus := arguments.work / "corpus").mkdir()
    seeds = [random.Random(number).randbytes(_SCRIPT) for number in range(50)]
    for number, seed in enumerate(fuzzed_tables.seeds() if target == "tables" else seeds):
        (corpus / str(number)).write_bytes(seed)
    options = [f"-seed={arguments.seed}", f"-max_total_time={arguments.seconds}", *_LIMITS]
    options += [f"-max_len={_LONGEST_TABLE if target == 'tables' else _SCRIPT}", "-mutate_depth=2"]
    options += [f"-artifact_prefix={arguments.findings}/{target}-"]
    atheris.Setup([sys.argv[0], *options, str(corpus)], run, custom_mutator=mutated)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
