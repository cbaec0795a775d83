"""Lets several checks of backends share the reference's results on the conformance cases.

The reference takes most of a check's time, and gives the same results to each.
"""

import hashlib
import os
import pickle
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tmkit.testing import _backend, _machine_run
from tmkit.testing._compare import record
from tmkit.testing._machine_cases import MACHINE_CASES
from tmkit.testing._primitive_cases import PRIMITIVE_CASES
from tmkit_reference import ReferenceBackend

_NUMBERS = {id(case): number for number, case in enumerate([*PRIMITIVE_CASES, *MACHINE_CASES])}


@contextmanager
def reference_run_once(folder):
    """Any process may use the same folder. Not for a check of the reference itself."""
    run_machine, run_primitives = _machine_run._run, _backend.run_primitives

    def kept(case, run):
        if id(case) in _NUMBERS:
            key = _NUMBERS[id(case)]
        elif case.make is None:  # its data follows from what it prints
            key = hashlib.sha256(repr(case).encode()).hexdigest()
        else:
            return run
        path = Path(folder, f"reference_{key}.pickle")
        if not path.exists():
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(pickle.dumps(record(run)))
            draft.replace(path)
        return iter(pickle.loads(path.read_bytes()))

    def machine(case, backend, way):
        run = run_machine(case, backend, way)
        return kept(case, run) if backend == "reference" else run

    def primitives(case, backend):
        run = run_primitives(case, backend)
        return kept(case, run) if type(backend) is ReferenceBackend else run

    with (
        mock.patch.object(_machine_run, "_run", machine),
        mock.patch.object(_backend, "run_primitives", primitives),
    ):
        yield
