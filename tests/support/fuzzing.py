"""Seeded damage to plain data and arrays, and what a machine that survives it must still do.

A case is a function of its number alone. TMKIT_TEST_EXAMPLES says how many each fuzzer runs.
"""

import copy
import math
import os
import random
import resource
import signal
import traceback
import warnings
from collections import Counter
from typing import NamedTuple
from unittest import mock

import numpy as np

import tmkit
from tests.support.machines import assert_same_state
from tests.support.switches import n_examples
from tmkit.base import limits
from tmkit.core.config import parse_config
from tmkit.testing._machine_cases import MACHINE_CASES, MachineCase
from tmkit.testing._machine_run import case_data
from tmkit.testing._probe_policy import PROBE_POLICY

EDGES = [2**bits + step for bits in (7, 8, 15, 16, 28, 30, 31, 32, 62, 63, 64) for step in (-1, 0)]
INTEGERS = [0, 1, 2, 3, 5, 65, -1, -2, -(2**31), -(2**63), 10**400, *EDGES]
FLOATS = [
    0.0,
    -0.0,
    0.5,
    1.0,
    2.5,
    -1.5,
    1 - 1e-16,
    5e-324,
    1e-9,
    1e308,
    -1e308,
    math.inf,
    math.nan,
]
TEXTS = ["", " ", "1", "x", "%", "%Q", "ø\0", "\ud800", "a" * 5000]
CONTAINERS = [[], {}, [[]], [0], [1], [1, 1], [2, 1], [None], ["a"], [[1, 2]], {"a": 1}, [1] * 70]
ANYTHING = [None, None, True, False, *INTEGERS, *FLOATS, *TEXTS, *CONTAINERS]
DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8"]

_FREE_BYTES = 4 << 20  # as the product sees it, so that whatever it accepts is small and quick
_MOST_GROWTH_KIB = 400 << 10
_MOST_CPU_SECONDS = 20


class Hang(BaseException):
    """No `except Exception` swallows it."""


def fuzz(case, n_cases):
    """Run `case(random, steps)`, which notes what it does and returns how it ended."""
    endings, faults = Counter(), {}
    for number in range(n_examples(n_cases)):
        ending = attempt(case, random.Random(number))
        if isinstance(ending, Fault):
            faults.setdefault(ending.kind, f"Case {number}: {ending.report}")
        else:
            endings[ending] += 1
    print(dict(endings))
    assert not faults, "\n".join(["", *faults.values()])
    return endings


class Fault(NamedTuple):
    kind: str  # the same for every input that meets one fault
    report: str


def attempt(case, given):
    """How `case(given, steps)` ended, or a Fault if it raised, hung or took much memory."""

    def stop(*_):
        raise Hang

    steps, peak = [], _peak_kib()
    before = signal.signal(signal.SIGPROF, stop)
    little = mock.patch.multiple(limits, _ALWAYS_FITS=0, _free_memory=lambda: _FREE_BYTES)
    with little, warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # NumPy's, of an overflow for one
        warnings.simplefilter("ignore", UserWarning)  # tmkit's advice
        signal.setitimer(signal.ITIMER_PROF, _MOST_CPU_SECONDS)
        try:
            ending = case(given, steps)
            assert _peak_kib() - peak < _MOST_GROWTH_KIB, "a huge allocation"
        except (Exception, Hang) as error:
            frames = [f for f in traceback.extract_tb(error.__traceback__) if _is_ours(f)]
            where = " < ".join(f"{f.name}:{f.lineno}" for f in frames[:-4:-1])
            report = f"{'; '.join(steps)}\n  {error!r:.250}\n  in {where}"
            ending = Fault(f"{type(error).__name__} in {where}", report)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, before)
    return ending


def _peak_kib():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> 10 if os.uname().sysname == "Darwin" else peak


def _is_ours(frame):
    return "site-packages" not in frame.filename and frame.name != "attempt"


# Damage


def places(holder, path=()):
    """(path, container, key) of everything inside. A long list gives only its ends."""
    keys = holder if isinstance(holder, dict) else sorted({0, len(holder) - 1} if holder else ())
    for key in keys:
        yield (*path, key), holder, key
        if isinstance(holder[key], dict | list):
            yield from places(holder[key], (*path, key))


def damage_data(rng, steps, data):
    """One edit in place, somewhere in nested dicts and lists."""
    if not (found := list(places(data))):
        return
    path, holder, key = rng.choice(found)
    name, chance = ".".join(map(str, path)), rng.random()
    if chance < 0.08:
        del holder[key]
        steps.append(f"no {name}")
        return
    if chance < 0.11 and isinstance(holder, dict):
        key, name = "extra", f"beside {name}, extra"
        value = rng.choice(ANYTHING)
    elif chance < 0.2:
        _, other, other_key = rng.choice(found)
        value = other[other_key]
    else:
        value = rng.choice(ANYTHING if chance < 0.45 else similar_to(holder[key]))
    holder[key] = copy.deepcopy(value)
    steps.append(f"{name} = {value!r:.60}")


def similar_to(value):
    """Values of the same type, which get past the first checks."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value - 1, value + 1, 2 * value, -value] * 3 + INTEGERS
    if isinstance(value, float):
        return [value + 1, value / 2, -value, *FLOATS, 2.0**30]
    if isinstance(value, str):
        return [value.upper(), value[:-1], value * 2, *TEXTS]
    if isinstance(value, list):
        return [value[1:], value[::-1], value + value[:1], value[:1] * len(value), [value], []]
    return ANYTHING


def damage_arrays(rng, steps, arrays):
    """One edit in place to a dict of arrays."""
    if not arrays:
        return
    name = rng.choice(sorted(arrays))
    array, numbers = arrays[name], np.random.default_rng(rng.getrandbits(32))

    def with_cell(value, dtype):
        edited = array.astype(dtype)
        edited.flat[rng.randrange(array.size)] = np.array(value).astype(dtype)
        return edited

    edge = rng.choice([n for n in INTEGERS if -(2**63) <= n < 2**63])
    real, dtype = rng.choice(FLOATS), rng.choice(DTYPES)
    edits = {
        f"as {dtype}": lambda: array.astype(dtype),
        "transposed": lambda: array.T.copy(),
        "with another axis": lambda: array[None],
        "flat": array.ravel,
    }
    if array.size and array.ndim and array.dtype.kind != "c":
        edits |= {
            "short of a row": lambda: array[1:],
            "twice as wide": lambda: np.concatenate([array, array], -1),
            "without rows": lambda: array[:0],
            "without columns": lambda: array[..., :0],
            "as one number": lambda: np.array(array.flat[0]),
            "shuffled": lambda: numbers.permuted(array.ravel()).reshape(array.shape),
            "with its rows shuffled": lambda: numbers.permuted(array, axis=-1),
            "all at its highest": lambda: np.full_like(array, array.max()),
            "all at its lowest": lambda: np.full_like(array, array.min()),
            f"all {edge}": lambda: np.full(array.shape, edge),
            f"with a {edge}": lambda: with_cell(edge, np.int64),
            f"with a wrapped {edge}": lambda: with_cell(edge, array.dtype),
            f"with a {real}": lambda: with_cell(real, np.float64),
            "with a cell copied": lambda: with_cell(numbers.choice(array.ravel()), array.dtype),
            "with a cell 256 higher": lambda: array + 256 * _one(array),
        }
    how = rng.choice([*edits, "removed", "copied to extra"])
    steps.append(f"{name} {how}")
    if how == "removed":
        del arrays[name]
    elif how == "copied to extra":
        arrays["extra"] = array
    else:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            arrays[name] = edits[how]()


def _one(array):
    return (np.arange(array.size) == array.size // 2).reshape(array.shape)


def damage_bytes(rng, steps, content):
    start = rng.randrange(len(content) + 1)
    stop = start + rng.choice([0, 1, 1, 2, 8, 100])
    source = rng.randrange(len(content) + 1)
    pieces = [b"", b"0", b"9" * 30, b"-", b"e999", b"\0", b"\xff" * 8, b"\n", b'"', b"[" * 3000]
    new = rng.choice([*pieces, rng.randbytes(stop - start), content[source : source + 12]])
    steps.append(f"bytes {start}:{stop} = {new!r:.40}")
    return content[:start] + new + content[stop:]


# Machines


def pick_case(rng):
    """One of the conformance suite's machines, with each input and bank as likely."""
    return rng.choice(rng.choice(list(_CASES_BY_KIND.values())))


def _by_kind():
    groups = {}
    for case in (c for c in MACHINE_CASES if c.config["feedback"].get("type") != PROBE_POLICY):
        kind = tuple(case.config[slot].get("type") for slot in ("input", "bank"))
        if case.make is None and case.config["bank"]["n_clauses"] <= 12:
            groups.setdefault(kind, []).append(case)
    return groups


_CASES_BY_KIND = _by_kind()


def data_for(config, n_rows=4):
    """(x, y) that suit a checked config, or None if even a few rows would be large."""
    layer = config["input"]
    sizes = [
        layer.get(key) or 1 for key in ("n_features", "n_unread", "n_edge_types", "n_node_types")
    ]
    sizes += [config["output"].get(key) or 1 for key in ("n_classes", "n_outputs")]
    sizes += [math.prod(layer.get("input_shape") or np.ravel(layer.get("patch_size", 1)).tolist())]
    if max(sizes) > 1 << 16:
        return None
    case = MachineCase("", {slot: config[slot] for slot in config.keys() - {"backend"}})
    with np.errstate(all="ignore"):
        x, y = case_data(case, n_rows, 0)
    if y.dtype.kind == "f":
        y = np.nan_to_num(y)  # the maker overflows on the widest ranges
    if layer["type"] == "segmentation":  # its maker knows no other padding or stride
        y = _maps_for(config, y)
    return x, y


def _maps_for(config, y):
    options = parse_config(config).input.options
    if options.input_shape is None or math.prod(grid := options.window().grid) > 1 << 16:
        return y
    return np.resize(y, (*y.shape[: y.ndim - len(grid)], *grid))


def assert_it_works(machine, path):
    """It saves, reads back as rules, predicts and learns, all as it does on `reference`."""
    machine.save(path)
    twin = tmkit.load(path, "reference")
    assert twin.config | {"backend": None} == machine.config | {"backend": None}
    if machine._model is None:
        return "shapeless"
    assert_same_state(twin, machine)
    if (data := data_for(machine.config)) is None:
        return "too wide for data"
    try:
        seen = [_use(each, *data) for each in (machine, twin)]
    except tmkit.TooLargeError:
        return "too large to use"
    assert_same_state(*seen)
    try:
        machine.clause_info(0)
    except tmkit.DataError as error:
        # Names can be set before the sizes are known, so a wrong count must not cost the model.
        if "_names must be a list of" not in str(error):
            raise
    if machine.state_dict()["progress"].max() > 1 << 62:
        return "counted past the limit"  # from a counter that was set to it; learning never is
    machine.save(path)
    assert_same_state(tmkit.load(path), machine)
    return "works"


def _use(machine, x, y):
    seen = {"votes": machine.votes(x, learning=True)}
    machine.fit(x, y, progress=False)
    seen["predictions"] = machine.predict(x)
    assert np.isfinite(seen["predictions"]).all()
    return seen | machine.state_dict()


def assert_options_kept(given, machine):
    """Every option that was given is what the machine has."""
    for slot, options in machine.config.items():
        if slot == "seed":
            assert given.get(slot, 0) == options
        elif slot != "backend" and isinstance(given.get(slot), dict):
            for key, value in given[slot].items():
                as_float = isinstance(value, int) and isinstance(options[key], float)
                assert value is None or options[key] == (float(value) if as_float else value), key
                assert value is None or isinstance(value, bool) == isinstance(options[key], bool)


def assert_arrays_kept(given, state):
    for name, array in given.items():
        assert np.asarray(array).tolist() == state[name].tolist(), f"{name} was misread"
