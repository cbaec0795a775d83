"""Runs exports as their users would: the C compiled strictly, and the ONNX in onnxruntime."""

import ctypes
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator

from tests.support.processes import CC
from tmkit.export import to_c, to_onnx
from tmkit.sklearn import TsetlinClassifier

# An export must be exact whether or not its model is any good.
QUICKLY_TRAINED = pytest.mark.filterwarnings("ignore::tmkit.sklearn.TuningWarning")

STRICT = shlex.split(
    "-std=c99 -Wall -Wextra -pedantic -Werror -Wconversion -Wshadow -Wcast-qual -Wundef "
    "-Wmissing-prototypes"
)
C_TYPES = {
    "uint8_t": ctypes.c_uint8,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "const char *": ctypes.c_char_p,
    "void": None,
}
A_TYPE = "|".join(map(re.escape, C_TYPES))
ONNX_TYPES = {"uint8": "u1", "int64": "i8", "float": "f4", "double": "f8", "string": "O"}


def compile_c(*arguments, cwd):
    done = subprocess.run([*CC, *STRICT, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def cells(column, dtype):
    """A column of a DataFrame in the form that the guide asks for."""
    if dtype == np.int64:
        moments = pd.DatetimeIndex(column)
        return np.array(moments.tz_convert(None) if moments.tz else moments, "M8[s]").view("i8")
    if dtype == np.object_:
        return np.array(["" if pd.isna(value) else str(value) for value in column], object)
    return column.to_numpy(dtype, na_value=np.nan)


def run_c(source, x):
    """The votes and predictions. A DataFrame has a column for each member of the row, in order."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_text(source, encoding="ascii")
        # Linked against nothing, so that a call of any library would fail here.
        bare = ["-nostdlib", "-fno-stack-protector", "-Wl,--no-undefined"]
        compile_c("-shared", "-fPIC", *bare, "model.c", "-o", "model.so", cwd=folder)
        library = ctypes.CDLL(str(Path(folder, "model.so")))
    if members := re.findall(rf"^    ({A_TYPE}) ?(\w+); /\* \"", source, re.MULTILINE):
        rows = list(_structures(members, x))
    else:
        element = C_TYPES[re.search(r"model_votes\(const (\w+) \*x", source)[1]]
        flat = np.ascontiguousarray(x, element).reshape(len(x), -1)
        assert f"#define MODEL_N_INPUTS {flat.shape[1]}\n" in source
        rows = [np.ctypeslib.as_ctypes(row.copy()) for row in flat]

    n_outputs = int(re.search(r"#define MODEL_N_OUTPUTS (\d+)", source)[1])
    vote = C_TYPES[re.search(r"typedef (\w+) model_vote;", source)[1]]
    result = C_TYPES[re.search(rf"^({A_TYPE}) ?model_predict", source, re.MULTILINE)[1]]
    library.model_predict.restype = result
    filled = ctypes.c_double if ", double *values)" in source else ctypes.c_uint8
    votes, predictions = [], []
    for row in map(ctypes.byref, rows):
        sums, present = (vote * n_outputs)(*[77] * n_outputs), (filled * n_outputs)()
        library.model_votes(row, sums)
        label = library.model_predict(row, present)
        votes.append(list(sums))
        predictions.append(label.decode() if isinstance(label, bytes) else label)
        if result is None:
            predictions[-1] = list(present)
    return votes, predictions


def _structures(members, frame):
    layout = [(name, C_TYPES[kind]) for kind, name in members]
    row = type("Row", (ctypes.Structure,), {"_fields_": layout})
    columns = []
    for (_, kind), (_, column) in zip(layout, frame.items(), strict=True):
        if kind is ctypes.c_char_p:
            columns.append([None if pd.isna(value) else str(value).encode() for value in column])
        else:
            columns.append(cells(column, np.dtype(kind)).tolist())
    return (row(*values) for values in zip(*columns, strict=True))


def session(model):
    onnx.checker.check_model(model, full_check=True)
    assert [opset.domain for opset in model.opset_import] == [""]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run_onnx(model, x):
    running, feed = session(model), {}
    for place, given in enumerate(running.get_inputs()):
        dtype = np.dtype(ONNX_TYPES[given.type.removeprefix("tensor(").removesuffix(")")])
        if len(given.shape) == 1:
            feed[given.name] = cells(x.iloc[:, place], dtype)
        else:
            feed[given.name] = np.asarray(x, dtype).reshape(len(x), *given.shape[1:])
    votes, predictions = running.run(["votes", "prediction"], feed)
    for count in 0, 1:
        fewer = running.run(["votes", "prediction"], {k: v[:count] for k, v in feed.items()})
        for part, whole in zip(fewer, (votes, predictions), strict=True):
            np.testing.assert_array_equal(part, whole[:count], strict=True)
    return votes.tolist(), predictions.tolist()


def assert_exact(model, x, *, to=("c", "onnx"), **options):
    """Both exports give the model's votes and predictions on `x`. Returns the votes."""
    is_bare = not hasattr(model, "machine_")
    machine = model if is_bare else model._predictor()
    votes, predictions = machine.votes(x if is_bare else model.encode(x)), model.predict(x)
    if is_bare and getattr(machine, "class_names", None) and predictions.ndim == 1:
        predictions = np.array(machine.class_names)[predictions]
    if isinstance(x, pd.DataFrame) and not is_bare:
        x = x[list(model.encoder_.kinds_)]
    for export, run in ({"c": (to_c, run_c), "onnx": (to_onnx, run_onnx)}[each] for each in to):
        found_votes, found_predictions = run(export(model, **options), x)
        assert found_votes == votes.tolist(), run.__name__
        assert found_predictions == predictions.tolist(), run.__name__
    return votes


def set_clauses(machine, included, weights=None):
    """Makes a standard or fuzzy machine include just those literals."""
    state, bank = machine.state_dict(), machine.config["bank"]
    boundary = bank.get("include_limit") or bank["n_states"]
    state["ta_state"] = np.where(included, boundary, boundary - 1)
    if weights is not None:
        state["weights"] = np.broadcast_to(weights, state["weights"].shape)
    machine.load_state_dict(state)


def scramble(machine, literals_a_clause=2, seed=0):
    """Random short clauses and weights, which fire in more ways than learned ones."""
    rng, state = np.random.default_rng(seed), machine.state_dict()
    shape, output = state["ta_state"].shape, machine.config["output"]
    lowest, highest = (
        -9 if output["type"] == "coalesced" else 1,
        9 if output.get("weighted", 1) else 1,
    )
    weights = rng.integers(lowest, highest + 1, state["weights"].shape)
    set_clauses(machine, rng.random(shape) < literals_a_clause / shape[1], weights)
    return machine


def showing_bits(encoder, x):
    """An estimator whose votes are the encoder's bits, so that no wrong bit can hide."""
    n_bits = len(encoder.fit(x).bits_)
    settings = {"n_clauses": n_bits, "epochs": 1, "backend": "cpu", "refit": False}
    model = TsetlinClassifier(**settings, encoder=FrozenEstimator(encoder))
    model.fit(x, np.eye(len(x), n_bits, dtype=int))
    set_clauses(model.machine_, np.eye(n_bits, 2 * n_bits), np.eye(n_bits, dtype=int))
    return model
