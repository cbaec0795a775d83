"""A file either loads as the machine that was saved, or is refused with the reason."""

import copy
import json
import os
import pickle
import signal
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy

import tmkit
from tests.support.api_snapshot import built_in
from tests.support.machines import SMALL_OUTPUTS, assert_same_state, small_machine, small_task
from tests.support.paths import MODEL_FILES
from tests.support.processes import run_python
from tests.support.sample_models import as_input
from tmkit.base import array_file
from tmkit.core import model_file

KEPT = sorted(MODEL_FILES.glob("format_*/*.safetensors"))


@pytest.fixture
def path(tmp_path):
    """A saved class-owned machine."""
    path = tmp_path / "modèle 1.safetensors"
    small_machine()[0].save(path)
    return path


def test_every_format_version_has_kept_files():
    for version in range(1, model_file.FORMAT_VERSION + 1):
        assert sum(path.parent.name == f"format_{version}" for path in KEPT) >= 4


@pytest.mark.parametrize("slot", ["input", "bank", "output", "feedback"])
def test_every_built_in_layer_has_a_kept_file(slot):
    assert {tmkit.load(kept).config[slot]["type"] for kept in KEPT} == set(built_in(slot))


@pytest.mark.parametrize("kept", KEPT, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_kept_files_vote_and_learn_as_they_did(kept, backend):
    facts, machine = json.loads(kept.with_suffix(".json").read_text()), tmkit.load(kept, backend)
    x = as_input(facts["x"])
    assert np.any(facts["votes"])
    assert machine.votes(x).tolist() == facts["votes"]
    assert machine.predict(x).tolist() == facts["predictions"]
    machine.fit(x, facts["y"], epochs=3)
    assert machine.votes(x).tolist() == facts["votes after 3 more epochs"]


def by_file(machine, folder):
    machine.save(folder / "copy")
    return tmkit.load(str(folder / "copy"))


COPIES = {
    "file": by_file,
    "pickle": lambda machine, _: pickle.loads(pickle.dumps(machine)),
    "deepcopy": lambda machine, _: copy.deepcopy(machine),
}


@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize("task", SMALL_OUTPUTS)
def test_a_copy_is_equal_and_independent(task, how, tmp_path):
    machine, x, y = small_machine(task)
    machine.feature_names = [f"ø {i}" for i in range(12)]
    machine.class_names = ["a", "b", "c"][: machine.votes(x).shape[1]]
    machine.set_options(s=1 + 1 / 3, T=0.1 + 7.2)
    votes, twin = machine.votes(x), COPIES[how](machine, tmp_path)
    assert (twin.config, twin.rules()) == (machine.config, machine.rules())
    np.testing.assert_array_equal(twin.votes(x), votes)
    twin.fit(x, y)
    np.testing.assert_array_equal(machine.votes(x), votes)
    machine.fit(x, y)
    assert_same_state(twin, machine)


@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize("config", [{}, {"input": {"n_features": 12}, "output": {"n_classes": 3}}])
def test_a_copy_of_an_unfitted_machine(config, how, tmp_path):
    machine, (_, x, y) = tmkit.build(config | {"seed": 2**64 - 1}), small_task()
    twin = COPIES[how](machine, tmp_path)
    with pytest.raises(tmkit.NotFittedError):
        twin.predict(x)
    twin.fit(x, y)
    machine.fit(x, y)
    assert_same_state(twin, machine)


@pytest.mark.parametrize("how", COPIES)
def test_metadata_goes_with_every_copy(how, tmp_path):
    machine, notes = small_machine()[0], {"z": [1, 0.1, None, True], "a": {"ø": 2**70}}
    machine.metadata.update(copy.deepcopy(notes))
    twin = COPIES[how](machine, tmp_path)
    machine.metadata["z"].clear()
    assert json.dumps(twin.metadata) == json.dumps(notes)


@pytest.mark.parametrize(
    "metadata", [{1: "a"}, {"a": (1,)}, {"a": float("nan")}, {"a": np.arange(2)}, ["a"], None]
)
def test_metadata_that_would_come_back_changed_is_refused(metadata, path):
    machine, before = tmkit.load(path), path.read_bytes()
    machine.metadata = metadata
    with pytest.raises(tmkit.DataError, match="plain JSON"):
        machine.save(path)
    assert path.read_bytes() == before


def test_the_checksum_covers_metadata(path):
    machine = tmkit.load(path)
    machine.metadata["label"] = "benign"
    machine.save(path)
    path.write_bytes(path.read_bytes().replace(b"benign", b"malign"))
    with pytest.raises(tmkit.ModelFileError, match="checksum"):
        tmkit.load(path)


def test_size_does_not_grow_with_the_data_and_a_new_process_can_load(tmp_path):
    paths, votes = [tmp_path / "few", tmp_path / "many"], []
    for n_rows, path in zip((100, 100_000), paths, strict=True):
        machine, _, _ = small_machine(n_rows=n_rows)
        machine.save(path)
        votes.append(machine.votes(np.eye(12)).tolist())
    assert paths[0].stat().st_size == paths[1].stat().st_size
    code = """
        import sys, numpy, tmkit
        print([tmkit.load(path).votes(numpy.eye(12)).tolist() for path in sys.argv[1:]])
    """
    assert run_python(code, *paths) == str(votes)


def test_the_bytes_do_not_depend_on_the_backend(path):
    small_machine(backend="reference")[0].save(path.with_name("other"))
    assert path.with_name("other").read_bytes() == path.read_bytes()


def test_truncated_and_extended_files(path):
    whole = path.read_bytes()
    for content in [whole[:size] for size in range(0, len(whole), 7)] + [whole[:-1], whole + b"\0"]:
        path.write_bytes(content)
        with pytest.raises(tmkit.ModelFileError, match="truncated"):
            tmkit.load(path)


def test_a_flipped_bit_in_any_byte(path):
    whole = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for position, byte in enumerate(whole):
            os.pwrite(file.fileno(), bytes([byte ^ 1 << position % 8]), position)
            with pytest.raises(tmkit.ModelFileError):
                tmkit.load(path)
            os.pwrite(file.fileno(), bytes([byte]), position)


@pytest.mark.parametrize(
    "content",
    [
        b"{}",
        b"\xff" * 100,
        pickle.dumps({"a": 1}),
        *(
            safetensors.numpy.save({"a": np.zeros(1)}, metadata)
            for metadata in (None, {"tmkit": "[]"}, {"tmkit": "{"}, {"tmkit": "[" * 100_000})
        ),
    ],
    ids=range(7),
)
def test_files_of_other_kinds(path, content):
    path.write_bytes(content)
    with pytest.raises(tmkit.ModelFileError, match="not a tmkit model"):
        tmkit.load(path)


def test_paths_that_are_no_files(tmp_path):
    machine = small_machine()[0]
    with pytest.raises(FileNotFoundError):
        tmkit.load(tmp_path / "absent")
    with pytest.raises(IsADirectoryError):
        tmkit.load(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent/model"):
        machine.save(tmp_path / "absent" / "model")
    with pytest.raises(tmkit.ModelFileError, match="not a regular file"):
        machine.save(tmp_path)


def test_an_integer_is_not_taken_for_a_descriptor_and_closed(path):
    with path.open("rb") as file:
        with pytest.raises(TypeError):
            tmkit.load(file.fileno())
        assert file.read(1)


def put(key, value):
    """An edit of the header, or of the arrays if the key names one. None deletes."""

    def edit(header, arrays):
        *parents, last = key.split(".")
        holder = arrays if key in ("ta_state", "weights", "progress", "extra") else header
        for parent in parents:
            holder = holder[parent]
        if value is None:
            del holder[last]
        else:
            holder[last] = value

    return edit


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (put("format_version", 99), "newer.*format version is 99.*up to.*Upgrade"),
        (put("draw_scheme", 99), "newer.*draw scheme is 99"),
        (put("format_version", "1"), "format_version"),
        (put("config", None), "config"),
        (put("fitted", "yes"), "fitted"),
        (put("feature_names", [1]), "feature_names"),
        (put("config.seed", -1), "seed"),
        (put("config.bank", 5), "bank"),
        (put("config.bank.s", 0), "bank.s"),
        (put("config.bank.novelty", 1), "novelty"),
        (put("config.bank.type", "exotic"), "'exotic'.*pip install"),
        (put("config.bank.n_clauses", 11), "shape"),
        (put("config.bank.n_states", 4), "0 to 7"),
        (put("config.input.n_features", 13), "shape"),
        (put("config.input.n_features", None), "n_features"),
        (put("config.output.weighted", False), "weights"),
        (put("ta_state", None), "ta_state"),
        (put("ta_state", np.zeros((24, 30), np.uint8)), "shape"),
        (put("ta_state", np.zeros((0, 24), np.uint8)), "shape"),
        (put("ta_state", np.full((30, 24), 256, np.int16)), "256"),
        (put("ta_state", np.full((30, 24), -1, np.int8)), "-1"),
        (put("ta_state", np.full((30, 24), np.nan)), "whole"),
        (put("weights", None), "weights"),
        (put("weights", np.zeros(30, np.int32)), "weights"),
        (put("weights", np.full(30, 2**32 + 1)), "weights"),
        (put("progress", np.array([-1, 0, 0, 0, 0])), "progress"),
        (put("progress", np.array([0, 0, 0, 9, 9])), "progress"),
        (put("progress", np.array(3)), "progress"),
        (put("extra", np.zeros(1)), "extra"),
        (lambda header, arrays: arrays.clear(), "ta_state"),
    ],
)
def test_wrong_content_under_a_good_checksum(path, edit, message):
    header, arrays = model_file.read_model(path)
    edit(header, arrays)
    model_file.write_model(path, header, arrays)
    with pytest.raises(tmkit.ModelFileError, match=message) as error:
        tmkit.load(path)
    assert str(path) in str(error.value)


def test_a_small_file_that_describes_a_huge_model(path):
    header, arrays = model_file.read_model(path)
    header["config"]["bank"]["n_clauses"] = 10**13
    model_file.write_model(path, header, arrays)
    with pytest.raises(tmkit.TooLargeError):
        tmkit.load(path)


def test_a_kill_halfway_through_a_save_leaves_the_old_file(path):
    """The kernel kills the process as the file that it writes passes 1,000 bytes."""
    old = path.read_bytes()
    code = """
        import resource, signal, sys, tmkit
        machine = tmkit.load(sys.argv[1])
        machine.fit([[1] * 12], [0])
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        machine.save(sys.argv[1])
    """
    run_python(code, path, status=-signal.SIGXFSZ, PYTHONDONTWRITEBYTECODE="1")
    assert [file.stat().st_size for file in path.parent.glob(".*.tmp")] == [1000]
    assert path.read_bytes() == old


def test_saving_follows_a_link_and_keeps_permissions(path):
    link = path.with_name("latest")
    link.symlink_to(path)
    path.chmod(0o600)
    small_machine("regression")[0].save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert tmkit.load(path).config["output"]["type"] == "regression"


@pytest.mark.parametrize("task", SMALL_OUTPUTS)
def test_a_state_dict_shapes_a_new_machine_and_is_not_shared(task, backend):
    machine, x, y = small_machine(task)
    state, twin = machine.state_dict(), tmkit.build(small_task(task)[0], backend)
    twin.load_state_dict(state)
    for array in state.values():
        array[...] = 0
    for each in machine, twin:
        each.fit(x, y)
    assert_same_state(twin, machine)


def test_automata_and_weights_alone_keep_the_counters():
    machine, _, _ = small_machine()
    machine.load_state_dict({"ta_state": np.zeros((30, 24)), "weights": [2] * 30})
    assert machine.state_dict()["progress"].tolist() == [60, 1, 1, 0, 0]
    assert machine.rules() == []


@pytest.mark.parametrize("task", SMALL_OUTPUTS)
def test_a_bad_state_dict_changes_nothing(task):
    machine, _, _ = small_machine(task)
    good = machine.state_dict()
    bad = [None, {}, good | {"y_range": [5, 6, 7]}, good | {"ta_state": good["ta_state"][:, 1:]}]
    bad += [good | {name: value} for name in good for value in (None, 1, [], "text", [[0.5]])]
    for state in bad:
        for target in machine, tmkit.build(small_task(task)[0]):
            with pytest.raises(tmkit.DataError):
                target.load_state_dict(state)
    assert_same_state(machine, good)


def test_saving_takes_one_copy_of_the_automata(tmp_path):
    config = {"input": {"n_features": 5000}, "bank": {"n_clauses": 500}}
    machine = tmkit.build(config | {"output": {"n_classes": 2}})
    tracemalloc.start()
    try:
        machine.save(tmp_path / "model")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 10_000_000 < peak < 11_000_000


def test_names_past_the_limit_of_a_safetensors_header(path):
    machine = tmkit.load(path)
    machine.feature_names = [f'"{i}' * 3_000_000 for i in range(12)]  # over 100 MB as JSON
    machine.save(path)
    assert tmkit.load(path).feature_names == machine.feature_names


def test_long_entries_are_under_the_checksum(path, monkeypatch):
    monkeypatch.setattr(array_file, "_LONGEST_ENTRY", 1000)
    machine = tmkit.load(path)
    machine.metadata["label"] = ["benign"] * 200
    machine.save(path)
    assert tmkit.load(path).metadata == machine.metadata
    path.write_bytes(path.read_bytes().replace(b'"benign"]', b'"malign"]'))
    with pytest.raises(tmkit.ModelFileError, match="checksum"):
        tmkit.load(path)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">i2", "u4", "i8", "f2", "f4", ">f8"])
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 5)], ids=str)
def test_the_safetensors_library_reads_any_array_that_a_layer_may_save(dtype, shape, path):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype).T
    model_file.write_model(path, {}, {"odd": np.ones(3, np.uint8), "array": array})
    found = safetensors.numpy.load_file(path)["array"]
    np.testing.assert_array_equal(found, array.astype(dtype.strip(">")), strict=True)
    np.testing.assert_array_equal(model_file.read_model(path)[1]["array"], found)
