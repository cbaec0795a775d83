"""Any container of bits gives the same result, and anything else a clear error."""

import copy
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch

import tmkit
from tests.support.machines import SMALL_OUTPUTS, assert_same_state, small_machine, small_task
from tmkit.data import arrays
from tmkit.plugin import pack_bits


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(b"\0" + x.astype(np.int64).tobytes(), np.int64, offset=1).reshape(x.shape)


def with_stored_zeros(x):
    matrix = scipy.sparse.csr_array(np.ones(x.shape))
    matrix.data[:] = x.ravel()
    return matrix


DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u8", "f2", "f4", "f8", "g", "O", ">i4", ">f8"]
SPARSE = [
    f"{f}_{k}"
    for f in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
    for k in ("array", "matrix")
]
CONTAINERS = {
    **{dtype: lambda x, dtype=dtype: x.astype(dtype) for dtype in DTYPES},
    **{name: getattr(scipy.sparse, name) for name in SPARSE},
    "stored zeros": with_stored_zeros,
    "negative zero": lambda x: np.where(x, 1.0, -0.0),
    "true stored as 255": lambda x: (x * 255).view(bool),
    "lists": lambda x: x.tolist(),
    "tuple of arrays": tuple,
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "read-only": read_only,
    "images": lambda x: x.reshape(-1, 3, 4),
    "nothing masked": np.ma.array,
    "frame": pd.DataFrame,
    "frame with an index": lambda x: pd.DataFrame(x, index=np.arange(len(x))[::-1]),
    "mixed frame": lambda x: pd.DataFrame(x).astype({0: bool, 1: float, 2: "Int64", 3: "boolean"}),
    "categorical frame": lambda x: pd.DataFrame(x).astype("category"),
    "sparse frame": lambda x: pd.DataFrame(x).astype(pd.SparseDtype("uint8", 0)),
    "tensor": torch.tensor,
    "tensor with grad": lambda x: torch.tensor(x, dtype=torch.float32, requires_grad=True),
    "bfloat16 tensor": lambda x: torch.tensor(x).bfloat16(),
    "sparse tensor": lambda x: torch.tensor(x).to_sparse(),
    "sparse image tensor": lambda x: torch.tensor(x).reshape(-1, 3, 4).to_sparse(),
    "half-sparse tensor": lambda x: torch.tensor(x).to_sparse(1),
    "list of tensors": lambda x: list(torch.tensor(x)),
}


@pytest.fixture(params=["whole", "in chunks"])
def _chunking(request, monkeypatch):
    if request.param == "in chunks":
        monkeypatch.setattr(arrays, "_CHUNK_VALUES", 200)


@pytest.mark.usefixtures("_chunking")
@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_model(name):
    expected, x, y = small_machine()
    given = CONTAINERS[name](x)
    before = given.copy() if isinstance(given, np.ndarray) else None
    machine = tmkit.build(small_task()[0])
    machine.fit(given, y)
    assert_same_state(machine, expected)
    np.testing.assert_array_equal(machine.votes(given), expected.votes(x))
    if before is not None:
        np.testing.assert_array_equal(given, before)


def test_memory_mapped_data(tmp_path):
    expected, x, y = small_machine()
    for name, array in ("x", x), ("y", y):
        np.save(tmp_path / name, array)
    machine = tmkit.build(small_task()[0])
    machine.fit(*(np.load(tmp_path / f"{name}.npy", mmap_mode="r") for name in "xy"))
    assert_same_state(machine, expected)


def test_sparse_data_is_left_as_it_was():
    machine, x, y = small_machine()
    matrix = with_stored_zeros(x)
    matrix.indices[:2], matrix.data[:2] = [1, 0], x[0, 1::-1]
    before = copy.deepcopy(matrix)
    machine.fit(matrix, y)
    for part in "data", "indices", "indptr":
        np.testing.assert_array_equal(getattr(matrix, part), getattr(before, part))


@pytest.mark.parametrize("task", SMALL_OUTPUTS)
@pytest.mark.parametrize(
    "name", ["u1", "f2", ">f8", "O", "lists", "read-only", "frame", "tensor", "csr_array"]
)
def test_every_container_of_targets(task, name):
    expected, x, y = small_machine(task)
    machine = tmkit.build(small_task(task)[0])
    machine.fit(x, CONTAINERS[name](y.reshape(len(y), -1)))
    assert_same_state(machine, expected)


@pytest.mark.parametrize(
    "name", ["?", "u1", "f2", ">i4", "fortran", "frame", "lists", "tensor", "csr_array"]
)
def test_data_is_never_copied_whole(name, monkeypatch):
    monkeypatch.setattr(arrays, "_CHUNK_VALUES", 2_000)
    x = np.zeros((1_000, 500), np.uint8)
    x[:, 5] = 1
    given = CONTAINERS[name](x)
    machine, y = tmkit.build({"bank": {"n_clauses": 2}}), np.arange(len(x)) % 2
    machine.fit(given[:2], y[:2])
    tracemalloc.start()
    try:
        machine.fit(given, y)
        machine.predict(given)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.size


@pytest.mark.parametrize("library", ["scipy", "torch"])
def test_sparse_data_is_never_made_dense(library, monkeypatch):
    for kind, method in (scipy.sparse.coo_array, "toarray"), (torch.Tensor, "to_dense"):
        original = getattr(kind, method)

        def only_small(self, original=original):
            assert np.prod(self.shape) < 100
            return original(self)

        monkeypatch.setattr(kind, method, only_small)
    shape, where = (4_000, 100_000), [[0, 3_999], [99_999, 64]]
    if library == "scipy":
        x = scipy.sparse.coo_array(([1.0, 1.0], where), shape)
    else:
        x = torch.sparse_coo_tensor(where, [1.0, 1.0], shape, dtype=float, check_invariants=True)
    ends = pack_bits(x).take(np.array([0, 3_999])).unpack()
    assert np.argwhere(ends).tolist() == [[0, 99_999], [1, 64]]


def assert_refused(machine, message, call):
    before, config = machine.state_dict(), machine.config
    with pytest.raises(tmkit.DataError, match=message):
        call()
    assert_same_state(machine, before)
    assert machine.config == config


@pytest.mark.usefixtures("_chunking")
@pytest.mark.parametrize(
    "name", ["f8", "O", "lists", "frame", "tensor", "sparse tensor", "csc_array"]
)
@pytest.mark.parametrize("value", [0.3, 255, 256, -1, np.nan, np.inf, 1 + 1e-12])
def test_other_values_are_located_and_point_to_encoders(name, value):
    machine, x, y = small_machine()
    x = x.astype(float)
    x[57, 3] = value
    given, message = CONTAINERS[name](x), r"only 0 and 1.*row 57, column 3.*encoder"
    assert_refused(machine, message, lambda: machine.fit(given, y))
    assert_refused(machine, message, lambda: machine.predict(given))


BAD_X = {
    "0 and 255": (lambda x: x * 255, "has 255.*encoder"),
    "-1 and 1": (lambda x: 2 * x.astype(np.int8) - 1, "has -1"),
    "256, which a byte would wrap": (lambda x: x.astype(np.int64) * 256, "has 256"),
    "too few features": (lambda x: x[:, :8], "8 features.*12"),
    "too many features": (lambda x: np.zeros((60, 15)), "15 features.*12"),
    "many rows of two": (lambda x: np.zeros((60_000, 2)), "2 features.*12"),
    "one row": (lambda x: x[0], r"\[x\]"),
    "no features": (lambda x: x[:, :0], "0 features"),
    "ragged": (lambda x: [*x.tolist()[:-1], [1]], "rectangular"),
    "text": (lambda x: x.astype(str), "not a real number"),
    "variable-width text": (lambda x: x.astype(np.dtypes.StringDType()), "not a real number"),
    "complex": (lambda x: x.astype(complex), "not a real number"),
    "durations": (lambda x: x.astype("m8[ns]"), "timedelta.*not a real number"),
    "None inside": (lambda x: np.where(x, 1, None), "None"),
    "huge": (lambda x: x.astype(object) * 10**400, "too large"),
    "missing": (lambda x: pd.DataFrame(x, dtype="Int64").mask(x == 0), "<NA>|nan"),
    "masked": (lambda x: np.ma.masked_equal(x, 0), "masked"),
    "masked rows": (lambda x: list(np.ma.masked_equal(x, 0)), "masked"),
    "a later masked row": (lambda x: [*x[:-1], np.ma.array(x[-1], mask=True)], "masked"),
    "no data": (lambda x: torch.empty(x.shape, device="meta"), "cannot be read"),
    "generator": (lambda x: iter(x), "must be an array"),
    "None": (lambda x: None, "must be an array"),
    "path": (lambda x: "x.npy", "must be an array"),
    "scalar": (lambda x: np.float64(1), "row per example"),
}


@pytest.mark.parametrize("name", BAD_X)
def test_bad_x(name):
    machine, x, y = small_machine()
    spoil, message = BAD_X[name]
    for method in machine.votes, machine.predict, machine.predict_proba, machine.clause_outputs:
        assert_refused(machine, message, lambda method=method: method(spoil(x)))
    assert_refused(machine, message, lambda: machine.update(spoil(x), y))
    assert_refused(
        machine, f"validation.*({message})", lambda: machine.fit(x, y, validation=(spoil(x), y))
    )


@pytest.mark.parametrize(
    ("task", "spoil", "message"),
    [
        *[(task, lambda y: y[:-1], "60 rows but y has 59") for task in SMALL_OUTPUTS],
        *[(task, lambda y: y * np.nan, "nan") for task in SMALL_OUTPUTS],
        *[(task, lambda y: y.astype(str), "not a real number") for task in SMALL_OUTPUTS],
        *[(task, lambda y: None, "y ") for task in SMALL_OUTPUTS],
        *[(task, lambda y: y[:0], "y has 0") for task in SMALL_OUTPUTS],
        ("class_owned", lambda y: y + 1, "y is 3.*3 classes"),
        ("coalesced", lambda y: y + 2**32, "3 classes"),
        ("class_owned", lambda y: y - 1, "y is -1.*np.unique"),
        ("class_owned", lambda y: y / 2, "0.5.*regression"),
        ("class_owned", lambda y: np.eye(3)[y], "multi_label"),
        ("multi_label", lambda y: y[:, :2], "2 labels.*3"),
        ("multi_label", lambda y: y[:, 0], "column for each label"),
        ("multi_label", lambda y: y * 2, "only 0 and 1"),
        ("regression", lambda y: np.column_stack([y, y]), "one value per example"),
    ],
)
def test_bad_y(task, spoil, message):
    machine, x, y = small_machine(task)
    assert_refused(machine, message, lambda: machine.fit(x, spoil(y)))


@pytest.mark.parametrize(
    "weights", [[1] * 59, [0] * 60, [-1] + [1] * 59, [np.inf] * 60, 1, "balanced"]
)
def test_bad_sample_weight(weights):
    machine, x, y = small_machine()
    assert_refused(machine, "sample_weight", lambda: machine.fit(x, y, sample_weight=weights))


@pytest.mark.parametrize("task", SMALL_OUTPUTS)
@pytest.mark.parametrize(
    "name", ["?", "O", "lists", "frame", "tensor", "sparse tensor", "csr_array"]
)
def test_zero_rows(backend, task, name):
    machine, x, y = small_machine(task, backend, n_rows=8)
    nothing = CONTAINERS[name](x[:0])
    methods = [machine.predict, machine.votes, machine.clause_outputs]
    for method in methods + [machine.predict_proba, machine.confidence] * (task != "regression"):
        np.testing.assert_array_equal(method(nothing), method(x)[:0], strict=True)
    for learner in machine, tmkit.build(small_task(task)[0]):
        with pytest.raises(tmkit.DataError, match="no rows"):
            learner.fit(nothing, y[:0])


@pytest.mark.parametrize("output", ["class_owned", "coalesced"])
def test_a_refused_first_fit_leaves_no_trace(output):
    _, x, y = small_task()
    machine = tmkit.build({"output": output})
    blank = machine.config
    for data, message in (
        ((x, y * 0), "single class"),
        ((x, y[:-1]), "rows"),
        ((x * 2, y), "0 and 1"),
    ):
        with pytest.raises(tmkit.DataError, match=message):
            machine.fit(*data)
        assert machine.config == blank


@pytest.mark.parametrize("config", [{}, {"input": {"n_features": 2}, "output": {"n_classes": 2}}])
@pytest.mark.parametrize(
    "method", ["predict", "votes", "predict_proba", "confidence", "clause_outputs"]
)
def test_predicting_before_any_fit(config, method):
    with pytest.raises(tmkit.NotFittedError, match="fit"):
        getattr(tmkit.build(config), method)([[0, 1]])


def test_images_with_swapped_axes():
    _, x, y = small_task()
    machine = tmkit.build({})
    machine.fit(x.reshape(-1, 3, 4), y)
    assert_refused(machine, r"\(4, 3\).*\(3, 4\)", lambda: machine.predict(x.reshape(-1, 4, 3)))


def test_columns_are_held_to_their_names():
    _, x, y = small_task()
    frame, machine = pd.DataFrame(x, columns=list("abcdefghijkl")), tmkit.build({})
    machine.fit(frame, y)
    assert machine.feature_names == list("abcdefghijkl")
    assert_refused(machine, "'l'.*'a'", lambda: machine.predict(frame.iloc[:, ::-1]))
    # One-hot encoding the test data apart from the training data does this.
    assert_refused(machine, "'z'.*'c'", lambda: machine.predict(frame.rename(columns={"c": "z"})))
    machine.feature_names = list("ABCDEFGHIJKL")  # names of one's own, for rules
    np.testing.assert_array_equal(machine.votes(frame), machine.votes(x))


def test_targets_outside_the_range_warn_and_count_as_its_ends():
    (first, x, y), (second, _, _) = small_machine("regression"), small_machine("regression")
    with pytest.warns(UserWarning, match="y_range"):
        first.fit(x, y * 10 - 5)
    second.fit(x, np.clip(y * 10 - 5, 0, 2))
    assert_same_state(first, second)


def test_predictions_of_different_lengths_between_updates(backend):
    machine, x, y = small_machine(backend=backend)
    for length in 60, 1, 33, 60, 2:
        machine.update(x[:length], y[:length])
        for rows in x[:length], x[::-1], x[:3]:
            np.testing.assert_array_equal(machine.votes(rows), copy.deepcopy(machine).votes(rows))
