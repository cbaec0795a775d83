"""The ABI stays as plugins were built against it, and tables of other releases are handled."""

import ast
import ctypes
import inspect
import os
import shlex
import subprocess

import numpy as np
import pytest

import tmkit
from tests.support import abi_snapshot
from tests.support.abi_snapshot import HEADER, SNAPSHOT, breaks, describe_class, describe_header
from tests.support.machines import assert_same_state, xor_data
from tests.support.processes import CC
from tmkit import plugin
from tmkit.core import hooks
from tmkit.plugin import BankSpec, NativeBank, draws
from tmkit_cpu import CpuBackend, _kernels

CXX = shlex.split(os.getenv("CXX", "c++"))
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic-errors", f"-I{tmkit.get_include()}"]


@pytest.fixture(scope="module")
def facts():
    return abi_snapshot.describe()


def test_nothing_that_plugins_rely_on_has_changed(facts):
    assert breaks(abi_snapshot.parse(SNAPSHOT.read_text()), facts) == []


def test_additions_are_recorded(facts):
    recorded = abi_snapshot.parse(SNAPSHOT.read_text())
    assert facts == recorded, "Record additions with: python -m tests.support.abi_snapshot"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("} tmkit_geometry;", "int64_t rows, columns[2]; } tmkit_geometry;", None),
        ("} tmkit_backend;", "void (*later)(tmkit_bank *bank); } tmkit_backend;", None),
        ("TMKIT_FAILED = 3", "TMKIT_FAILED = 3, TMKIT_LATER", None),
        ("int64_t n_groups;", "int64_t early; int64_t n_groups;", "tmkit_sites.n_groups was"),
        ("int32_t boost;", "float boost;", "tmkit_rule.boost was"),
        ("TMKIT_TYPE_II = 2", "TMKIT_TYPE_II = 3", "TMKIT_TYPE_II was 2, and is 3"),
        ("void (*destroy)", "int (*destroy)", "tmkit_backend.destroy was"),
    ],
)
def test_the_snapshot_tells_growth_of_the_header_from_a_break(facts, old, new, complaint):
    before = {key: fact for key, fact in facts.items() if key.startswith("C ")}
    after = describe_header(HEADER.read_text().replace(old, new))
    assert after != before
    assert complaint in "\n".join(breaks(before, after)) if complaint else not breaks(before, after)


@pytest.mark.parametrize(
    ("body", "broken"),
    [
        ("a: int\n b: int = 0\n def f(self, x) -> int: ...", False),
        ("a: int\n def f(self, x) -> int: ...\n def g(self) -> int: return 1", False),
        ("a: int\n def f(self, x) -> int: return 1", False),
        ("a: int\n b: int\n def f(self, x) -> int: ...", True),
        ("b: int = 0\n a: int\n def f(self, x) -> int: ...", True),
        ("a: int\n def f(self, x, y=0) -> int: ...", True),
        ("a: int\n def f(self, x) -> int: ...\n def g(self) -> int: ...", True),
        ("a: int", True),
    ],
)
def test_the_snapshot_tells_growth_of_a_class_from_a_break(body, broken):
    before, after = (
        describe_class(ast.parse(f"class P(Protocol):\n {text}").body[0], is_record=True)
        for text in ("a: int\n def f(self, x) -> int: ...", body)
    )
    assert bool(breaks(before, after)) == broken


@pytest.mark.parametrize("contract", hooks.CONTRACTS.values(), ids=hooks.CONTRACTS)
def test_the_registry_requires_just_the_methods_without_a_body(contract):
    nodes = ast.parse(inspect.getsource(contract.protocol)).body[0].body
    methods = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    empty = {method.name for method in methods if abi_snapshot.has_empty_body(method)}
    assert set(contract.required.split()) == empty - {"__init__"}


def test_c_and_python_agree_on_constants(facts):
    names = "ABI_VERSION", "ONE", "SCALE_BITS", "CHANCE_STEPS", "GATHER_ON", "GATHER_OFF"
    expected = {name: getattr(plugin, name) for name in names} | {"DRAW_SCHEME": draws.DRAW_SCHEME}
    expected |= {member.name: member for member in (*plugin.Kind, *plugin.Method)}
    before_kernels = "INITIAL_STATE INITIAL_WEIGHT SHUFFLE TAKE_PART SHUFFLE_STEP"
    in_python = (
        *before_kernels.split(),
        "MESSAGE_CODE",
        "SYMBOL_CODE",
        "SAMPLE_LITERAL",
        "REFIT_ROW",
        "AUGMENT",
    )
    expected |= {f"CAN_{ability.name}": ability for ability in plugin.Ability}
    expected |= {f"DRAW_{p.name}": p for p in draws.Purpose if p.name not in in_python}
    assert {name: int(facts[f"C TMKIT_{name}"]) for name in expected} == expected


@pytest.mark.parametrize(
    "compiler", [[*CC, "-xc", "-std=c99"], [*CXX, "-xc++", "-std=c++11"]], ids=["C99", "C++"]
)
def test_the_header_stands_alone(compiler):
    source = """
        #include "tmkit_abi.h"
        #include "tmkit_abi.h"
        int has_votes(const tmkit_span *span) { return TMKIT_HAS(tmkit_span, span, votes); }
    """
    subprocess.run([*compiler, *STRICT, "-fsyntax-only", "-"], input=source, text=True, check=True)


def test_the_headers_draws_equal_pythons(tmp_path):
    source = r"""
        #include <inttypes.h>
        #include <stdio.h>
        #include "tmkit_abi.h"
        int main(void) {
            uint64_t key;
            uint32_t index;
            int64_t chance;
            while (scanf("%" SCNu64 "%" SCNu32 "%" SCNd64, &key, &index, &chance) == 3)
                printf("%" PRIu64 " %" PRIu64 " %" PRIu32 " %" PRIu32 " %d %d %" PRId64 "\n",
                       tmkit_derive(key, index), tmkit_stream(key, index), tmkit_salt(index),
                       tmkit_word(key, index), tmkit_happens(key, index, chance),
                       tmkit_literal_hit(key, index, chance), tmkit_below(key, chance + 1));
            return 0;
        }
    """
    program = tmp_path / "draws"
    subprocess.run([*CC, *STRICT, "-xc", "-", "-o", program], input=source, text=True, check=True)
    random, n = np.random.default_rng(0), 4000
    keys = random.integers(1 << 64, size=n, dtype=np.uint64)
    indices = random.integers(1 << 32, size=n) >> random.integers(32, size=n)
    chances = random.integers(plugin.ONE, size=n)
    keys[:2], indices[1:3] = (0, 2**64 - 1), (2**32 - 1, 0)
    chances[::10], chances[1::10] = 0, plugin.ONE
    rows = list(zip(keys.tolist(), indices.tolist(), chances.tolist(), strict=True))
    lines = "\n".join(" ".join(map(str, row)) for row in rows)
    printed = subprocess.check_output([program], input=lines, text=True).split()
    expected = [
        draws.derive(keys, indices),
        np.array([draws.stream(key, index) for key, index, _ in rows]),
        draws.salt(indices),
        draws.words(keys, indices),
        draws.happens(keys, indices, chances),
        draws.literal_hits(keys, indices, chances),
        draws.below(keys, chances + 1),
    ]
    for column, values in enumerate(expected):
        assert list(map(int, printed[column :: len(expected)])) == values.tolist(), column


class Table(ctypes.Structure):
    """The cpu backend's table, with room for the functions of a later release."""

    _fields_ = (
        ("size", ctypes.c_uint64),
        ("abi_version", ctypes.c_uint32),
        ("draw_scheme", ctypes.c_uint32),
        ("functions", ctypes.c_void_p * 64),
    )


def _api(name, returns, *takes):
    return ctypes.PYFUNCTYPE(returns, *takes)((name, ctypes.pythonapi))


_pointer_of = _api("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
_capsule_of = _api(
    "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)
NAME = b"tmkit.backend"
N_PRIMITIVES = 6


def altered_table(n_functions=None, **changes):
    """Whatever lies past the functions that are kept is a wild pointer, so a call would crash."""
    table, original = Table(), _pointer_of(_kernels.capsule(0), NAME)
    ctypes.memset(ctypes.byref(table), 0xA5, ctypes.sizeof(table))
    size = ctypes.c_uint64.from_address(original).value
    wanted = size if n_functions is None else Table.functions.offset + 8 * n_functions
    ctypes.memmove(ctypes.byref(table), original, min(size, wanted))
    for name, value in {"size": wanted, **changes}.items():
        setattr(table, name, value)
    return table


def bank_of(table, spec=None, name=NAME):
    capsule = _capsule_of(ctypes.addressof(table), name, None)
    return NativeBank(capsule, spec or BankSpec(2, 3, 128), name="altered")


@pytest.mark.parametrize("n_functions", [N_PRIMITIVES, N_PRIMITIVES + 1, 64])
def test_a_shorter_or_longer_table_trains_the_same_model(monkeypatch, n_functions):
    table = altered_table(n_functions)
    monkeypatch.setattr(CpuBackend, "create_bank", lambda self, spec: bank_of(table, spec))
    x, y = xor_data(30)
    altered, reference = (tmkit.build({"bank": {"n_clauses": 6}}, b) for b in ("cpu", "reference"))
    for machine in (altered, reference):
        machine.fit(x, y)
    assert_same_state(altered, reference)
    np.testing.assert_array_equal(altered.votes(x), reference.votes(x))
    np.testing.assert_array_equal(altered.clause_outputs(x), reference.clause_outputs(x))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"abi_version": 7}, "altered backend .* ABI version 7, and this tmkit has ABI version 1"),
        ({"draw_scheme": 9}, "altered backend .* draw scheme 9, and this tmkit has draw scheme 1"),
        ({"n_functions": N_PRIMITIVES - 1}, "altered backend .* lacks a primitive"),
        ({"n_functions": 0}, "altered backend .* lacks a primitive"),
        ({"size": 0}, "altered backend cannot run here"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(changes, message):
    table = altered_table(**changes)
    with pytest.raises(tmkit.BackendError, match=message) as refusal:
        bank_of(table)
    reason = NativeBank.mismatch(_capsule_of(ctypes.addressof(table), NAME, None))
    assert str(refusal.value).endswith(f"cannot run here: {reason}")
    assert NativeBank.mismatch(_kernels.capsule(0)) is None


def test_a_capsule_of_another_name_is_refused():
    with pytest.raises(tmkit.BackendError, match=r"altered backend .* gave no capsule"):
        bank_of(altered_table(), name=b"something.else")


@pytest.mark.parametrize(("status", "error"), [(2, MemoryError), (3, tmkit.BackendError)])
def test_a_failing_status_becomes_an_exception(status, error):
    create = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p)(lambda *_: status)
    table = altered_table()
    table.functions[0] = ctypes.cast(create, ctypes.c_void_p)
    with pytest.raises(error, match=r"altered backend .* create"):
        bank_of(table)
