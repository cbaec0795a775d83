"""Bad arguments to a bank written in C raise, and never reach its kernels."""

from dataclasses import replace

import numpy as np
import pytest

import tmkit
from tests.support.machines import bare_bank
from tests.support.native_calls import (
    BITS,
    GOOD_WINDOW,
    PAIR,
    REFUSED,
    STATES,
    arguments,
    call,
    with_window,
)
from tests.support.processes import run_python
from tmkit.plugin import (
    ONE,
    ArraySpec,
    BankSpec,
    Dropout,
    Feedback,
    Margin,
    Method,
    NativeBank,
    PackedBits,
    Sites,
    SparseBits,
    pack_bits,
)
from tmkit_cpu import _kernels
from tmkit_fuzzy.kind import FuzzyKind
from tmkit_sparse.kind import SparseKind


@pytest.mark.parametrize("method", ["apply", "learn_span"])
def test_the_unspoilt_arguments_are_good(method):
    bank = bare_bank("cpu", STATES, 4)
    call(bank, method, arguments())
    assert bank.export_state()["ta_state"].tolist() != STATES


SPOILT = {
    "apply": {
        "sites": {
            "bits": [pack_bits([[1] * 65] * 2), PackedBits(np.zeros((2, 0), np.uint64), 3)],
            "group_starts": [[], [0, 3], [1, 2], [0, 5, 2], [0, -1, 2]],
        },
        "feedback": {
            "clause": [[0, 4], [-1, 0], [1, 0], [0, np.nan], [0]],
            "example": [[0, 2], None],
            "kind": [[0, 3], [0, 256]],
            "site": [[0, 2], [-1, 0]],
            "key": [[1]],
            "repair_key": [-1],
            "dropped_literals": [[True]],
        },
        "rule": {
            "forget": [(), ((2, 0),), ((4, 0),), ((3, -1),), ((3, 0), (3, 0)), ((3, ONE + 1),)],
            "budget": [-1, 2**64],
        },
    },
    "learn_span": {
        "geometry": {"bits": [pack_bits([[1, 1, 1]]), pack_bits([[1], [1]])]},
        "span": {
            "rows": [[0, 2], [-1, 0], [0]],
            "targets": [[[0], [2]], [[-1], [0]], [[0], [2**32]], [0, 1]],
            "takes_part": [[True]],
            "step_size": [0, -1, 2**63],
            "commit_size": [0],
            "dropout": [Dropout(0, False, -1, 0), Dropout(0, False, 0, ONE + 1)],
        },
        "table": {
            "weights": [
                np.ones((2, 3), np.int32),
                np.ones((2, 2), np.int64),
                np.ones((2, 4), np.int32)[:, ::2],
                np.broadcast_to(np.int32(1), (2, 2)),
                np.ones((2, 2), ">i4"),
            ],
            "shared": [True],
            "max_weight": [0, 2**31],
        },
        "teaching": {
            "method": [5, -1, Method.REGRESSION, Method.EVERY_OUTPUT],
            "margin": [Margin(0, 1), Margin(2**40, 2**40)],
            "negative_scale": [-1, 2**33],
        },
    },
}


@pytest.mark.parametrize(
    ("method", "record", "field", "value"),
    [
        (method, record, field, value)
        for method, records in SPOILT.items()
        for record, fields in records.items()
        for field, values in fields.items()
        for value in values
    ],
)
def test_a_spoilt_field(method, record, field, value):
    bank, given = bare_bank("cpu", STATES, 4), arguments()
    given[record] = replace(given[record], **{field: value})
    with pytest.raises(REFUSED):
        call(bank, method, given)
    assert bank.export_state()["ta_state"].tolist() == STATES


def test_a_fractional_size_does_not_become_zero():
    """In a process of its own, because dividing by that zero would end the test run."""
    run_python("""
        from dataclasses import replace
        import pytest
        from tests.support.machines import bare_bank
        from tests.support.native_calls import *
        for field in "commit_size", "step_size":
            given = arguments()
            given["span"] = replace(given["span"], **{field: 0.5})
            with pytest.raises(REFUSED):
                call(bare_bank("cpu", STATES, 4), "learn_span", given)
    """)


def test_bad_outputs_ranges_and_states():
    bank, given = bare_bank("cpu", STATES, 4), arguments()
    for votes in np.zeros((1, 2), np.int64), np.zeros((2, 2), np.int32), [[0, 0], [0, 0]]:
        with pytest.raises(ValueError, match="votes"):
            call(bank, "learn_span", given | {"votes": votes})
    for start, stop in (0, 3), (-1, 1), (2, 1):
        with pytest.raises(ValueError, match="rows"):
            bank.predict_span(given["geometry"], start, stop, given["table"], False)
        with pytest.raises(ValueError, match="rows"):
            bank.outputs_span(given["geometry"], start, stop, False, np.zeros((2, 4), np.int32))
    for outputs in np.zeros((1, 4), np.int32), np.zeros((2, 4)), np.zeros((4, 2), np.int32).T:
        with pytest.raises(ValueError, match="outputs"):
            bank.outputs_span(given["geometry"], 0, 2, False, outputs)
    for options in {"features": (0, 4)}, {"features": (2, 1)}, {"start": np.ones((2, 4), bool)}:
        with pytest.raises(ValueError, match="A bank was given"):
            bank.evaluate(given["sites"], learning=True, **options)
    for states in np.full((4, 6), 8), np.full((4, 6), -1), np.zeros((4, 5)), None:
        with pytest.raises(ValueError, match="ta_state"):
            bank.import_state({"ta_state": states})


def test_no_examples_and_no_events():
    bank, given, none = bare_bank("cpu", STATES, 4), arguments(), PAIR[:0]
    given["feedback"] = Feedback(none, none, none, none, none, none, 0)
    given["span"] = replace(given["span"], rows=none, targets=none[:, None])
    call(bank, "apply", given)
    call(bank, "learn_span", given | {"votes": None})
    assert bank.evaluate(Sites(BITS.take(none), [0]), learning=True).outputs.shape == (0, 4)
    assert bank.predict_span(given["geometry"], 2, 2, given["table"], False).shape == (0, 2)
    assert bank.export_state()["ta_state"].tolist() == STATES


def kind_bank(kind, spec):
    bank = NativeBank(_kernels.capsule(0, 1 + (spec.kind == "fuzzy")), spec, name="cpu")
    bank.import_state(kind.initial_state(0))
    return bank


@pytest.mark.parametrize("make", [SparseKind, FuzzyKind])
def test_a_kind_checks_its_settings_rule_and_arrays(make):
    kind, refused = make(make.Options(), 4, 3, 2), (*REFUSED, tmkit.BackendError)
    spec, rule = kind.kernel_spec(), kind.rule((3,))

    def spoiled(settings, *values):
        for name in settings:
            yield {key: value for key, value in settings.items() if key != name}
            yield from (settings | {name: value} for value in values)

    for settings in spoiled(spec.settings, -2, 2**40):
        with pytest.raises(refused):
            kind_bank(kind, replace(spec, settings=settings))
    with pytest.raises(ValueError, match="another kind"):
        NativeBank(_kernels.capsule(0), spec, name="cpu")

    bank = kind_bank(kind, spec)
    for bad_rule in spoiled(rule, -2):
        with pytest.raises(refused):
            call(bank, "apply", arguments() | {"rule": bad_rule})
    assert (bank.export_state()["ta_state"] == kind.initial_state(0)["ta_state"]).all()
    call(bank, "apply", arguments() | {"rule": rule})

    short = {**spec.arrays, "ta_state": ArraySpec((1,), np.int8, (0, 1))}
    bank = NativeBank(
        _kernels.capsule(0, 1 + (make is FuzzyKind)), replace(spec, arrays=short), name="cpu"
    )
    with pytest.raises(refused):
        bank.import_state(kind.initial_state(0) | {"ta_state": np.zeros(1, np.int8)})


@pytest.mark.parametrize(
    ("starts", "features"),
    [([0, 2], [1, 3]), ([0, 2], [-1, 1]), ([0, 2], [1, 1]), ([0, 2], [2, 1]), ([0, 3], [0, 1])],
)
def test_bad_lists_of_features(starts, features):
    kind = SparseKind(SparseKind.Options(), 4, 3, 2)
    sites = Sites(SparseBits(np.int64(starts), np.int32(features), 3), PAIR)
    with pytest.raises(ValueError, match="A bank was given"):
        kind_bank(kind, kind.kernel_spec()).evaluate(sites, learning=True)


def test_bad_construction():
    capsule = _kernels.capsule(0)
    for spec in (0, 1, 1), (1, 0, 1), (1, 1, 0), (2**31, 1, 1), (1, 2**29, 1), (1, 1, 1, -1):
        with pytest.raises(ValueError, match="out of range"):
            NativeBank(capsule, BankSpec(*spec), name="cpu")
    with pytest.raises(tmkit.BackendError, match="capsule"):
        NativeBank(None, BankSpec(1, 1, 1), name="cpu")
    with pytest.raises(TypeError):
        NativeBank.__new__(NativeBank)
    blank = NativeBank(capsule, BankSpec(4, 3, 4), name="cpu")
    for use in blank.export_state, lambda: call(blank, "apply", arguments()):
        with pytest.raises(ValueError, match="no state yet"):
            use()


@pytest.mark.parametrize("dense", [False, True])
def test_a_native_bank_refuses_a_bad_window(dense):
    spoilt = {
        "channels": [0, 2, -1, 1.5],
        "shape": [(5,), (0,), (), (2, 2), (1, 1, 1, 4), (2**31,), (4.0,)],
        "size": [(3,), (0,), (1, 2)],
        "stride": [(0,), (-1,), (2**31,), (0.5,), ()],
        "padding": [(-1,), (2**31,), (0, 0)],
        "grid": [(0,), (1,), (2**31,), (-3,)],
        "position_bits": [(0,), (2,), (-1,)],
    }
    bank = bare_bank("cpu", STATES, 4)
    for field, values in spoilt.items():
        for value in values:
            given = with_window(replace(GOOD_WINDOW, **{field: value}), dense)
            with pytest.raises(REFUSED):
                call(bank, "learn_span", given)
            with pytest.raises(REFUSED):
                bank.predict_span(given["geometry"], 0, 2, given["table"], False)
    assert bank.export_state()["ta_state"].tolist() == STATES
    assert call(bank, "learn_span", with_window(GOOD_WINDOW, dense))


def test_a_grid_past_the_input_reads_zeros():
    """No option gives these windows, but a plugin can. A stray read would end the process."""
    run_python("""
        from dataclasses import replace
        import numpy as np
        from tests.support.machines import bare_bank
        from tests.support.native_calls import *
        answered = 0
        for changes in (
            {"grid": (5000,)}, {"padding": (2**31 - 1,)}, {"stride": (2**31 - 1,)},
            {"grid": (5000,), "stride": (2**31 - 1,), "padding": (2**31 - 1,)},
        ):
            window = replace(GOOD_WINDOW, **changes)
            for dense in False, True:
                given, bank = with_window(window, dense), bare_bank("cpu", STATES, 4)
                geometry, cells = given["geometry"], np.arange(window.n_patches)
                fires = window.patches(geometry.bits, 0 * cells, cells).unpack()[:, 1]
                table = replace(given["table"], weights=np.ones((2, 2), np.int32))
                expected = fires if dense else [fires.any()]
                votes = bank.predict_span(geometry, 0, len(expected), table, False)
                if votes is not None:  # a kernel may decline
                    assert (votes[:, 0] == 2 * np.array(expected)).all(), (changes, dense)
                    answered += 1
                call(bank, "learn_span", given)
        assert answered >= 4
    """)
