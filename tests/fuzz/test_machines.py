"""A damaged file, pickle or state is refused with a tmkit error, or gives a machine that works."""

import copy
import json
import pickle

import tmkit
from tests.support.fuzzing import (
    assert_arrays_kept,
    assert_it_works,
    assert_options_kept,
    damage_arrays,
    damage_bytes,
    damage_data,
    fuzz,
    pick_case,
)
from tests.support.machines import assert_same_state
from tmkit.core import model_file
from tmkit.testing._machine_run import case_data, new_machine

_TRAINED = {}


def trained(rng, steps):
    """(case, machine). The machine is shared, and must not change."""
    case = pick_case(rng)
    steps.append(case.name)
    if case.name not in _TRAINED:
        machine = _TRAINED[case.name] = new_machine(case, "cpu")
        machine.fit(*case_data(case, case.rows, 0), progress=False)
        layers = machine._model.layers
        machine.feature_names = [f"f{i}" for i in range(layers.input.n_features)]
        machine.class_names = [f"c{i}" for i in range(layers.output.n_outputs)]
        machine.metadata["note"] = [1.5]
    return case, _TRAINED[case.name]


def test_files_and_pickles_with_a_good_checksum(path):
    def case(rng, steps):
        restore, (header, arrays, request) = trained(rng, steps)[1].__reduce__()
        for _ in range(rng.choice([1, 1, 1, 2])):
            if rng.random() < 0.55:
                damage_data(rng, steps, header)
            else:
                damage_arrays(rng, steps, arrays)
        as_file = rng.random() < 0.8
        refusals = (tmkit.ModelFileError, tmkit.TooLargeError) if as_file else tmkit.TmkitError
        try:
            if as_file:
                model_file.write_model(path, header, arrays)
                machine = tmkit.load(path)
            else:
                machine = restore(*pickle.loads(pickle.dumps((header, arrays, request))))
        except refusals:
            return "refused"
        assert_options_kept(header["config"], machine)
        assert_arrays_kept(arrays, machine.state_dict() if arrays else {})
        return assert_it_works(machine, path)

    assert {"refused", "works"} <= fuzz(case, 120).keys()


def test_state_dicts(path):
    def case(rng, steps):
        made_from, source = trained(rng, steps)
        state = source.state_dict()
        damage_arrays(rng, steps, state)
        if rng.random() < 0.2:  # as lists, which can hold anything
            state = {name: array.tolist() for name, array in state.items()}
            damage_data(rng, steps, state)
        shaped = rng.random() < 0.5
        steps.append("into a copy" if shaped else "into a new machine")
        machine = copy.deepcopy(source) if shaped else tmkit.build(made_from.config)
        try:
            machine.load_state_dict(state)
        except tmkit.TmkitError:
            if shaped:
                assert_same_state(machine, source)
            return "refused"
        assert_arrays_kept(state, machine.state_dict())
        return assert_it_works(machine, path)

    assert {"refused", "works"} <= fuzz(case, 50).keys()


def test_bytes_and_the_containers_own_table(path):
    def case(rng, steps):
        source = trained(rng, steps)[1]
        source.save(path)
        content = path.read_bytes()
        if rng.random() < 0.5:
            content = damage_bytes(rng, steps, content)
        else:
            end = 8 + int.from_bytes(content[:8], "little")
            table = json.loads(content[8:end])
            if rng.random() < 0.2:  # among them, types that NumPy lacks
                types = "BOOL", "I8", "F8_E4M3", "F8_E5M2", "F8_E8M0", "BF16", "F32", "C64", "F4"
                table["ta_state"]["dtype"] = rng.choice(types)
                steps.append(f"ta_state marked as {table['ta_state']['dtype']}")
            else:
                damage_data(rng, steps, table)
            text = json.dumps(table).encode()
            content = len(text).to_bytes(8, "little") + text + content[end:]
        path.write_bytes(content)
        try:
            machine = tmkit.load(path)
        except tmkit.ModelFileError:
            return "refused"
        assert machine.config == source.config
        assert_same_state(machine, source)
        return "unchanged"

    assert "refused" in fuzz(case, 80)
