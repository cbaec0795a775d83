"""An odd config is refused with a tmkit error, or gives a machine that works."""

import copy
import json

import tmkit
from tests.support.fuzzing import (
    ANYTHING,
    assert_it_works,
    assert_options_kept,
    damage_bytes,
    damage_data,
    data_for,
    fuzz,
    pick_case,
    similar_to,
)
from tests.support.machines import assert_same_state
from tmkit.base.config_file import read_config
from tmkit.core.config import LAYER_SLOTS, parse_config
from tmkit.testing._machine_run import new_machine

REFUSALS = tmkit.ConfigError, tmkit.TooLargeError


def some_config(rng, steps):
    """With every option written out. Half have their sizes, and the rest take them from data."""
    case, sized = pick_case(rng), rng.random() < 0.5
    steps.append(case.name + ", with its sizes" * sized)
    return new_machine(case, "cpu").config if sized else parse_config(case.config).to_dict()


def build_and_use(config, path):
    given = copy.deepcopy(config)
    try:
        machine = tmkit.build(config)
    except REFUSALS:
        return "refused"
    if machine._model is None and (data := data_for(machine.config)):
        try:
            machine.fit(*data, progress=False)
        except (*REFUSALS, tmkit.DataError):
            return "refused with data"
    assert repr(config) == repr(given)
    assert_options_kept(config, machine)
    return assert_it_works(machine, path)


def test_odd_values(path):
    def case(rng, steps):
        config = some_config(rng, steps)
        for _ in range(rng.choice([1, 1, 2])):
            damage_data(rng, steps, config)
        return build_and_use(config, path)

    assert {"refused", "works"} <= fuzz(case, 70).keys()


def test_layers_and_options_of_different_machines(path):
    def case(rng, steps):
        config = some_config(rng, steps)
        for slot in rng.sample(LAYER_SLOTS, 2):
            other = some_config(rng, steps)[slot]
            if other["type"] == config[slot]["type"]:
                other = {
                    key: rng.choice([value, config[slot][key]]) for key, value in other.items()
                }
            config[slot] = other
            steps.append(f"{slot} = {other}")
        return build_and_use(config, path)

    assert {"refused", "works"} <= fuzz(case, 15).keys()


def test_options_that_are_set_later(path):
    def case(rng, steps):
        made_from = pick_case(rng)
        machine = new_machine(made_from, "cpu")
        config, state = machine.config, machine.state_dict()
        slot = rng.choice([*LAYER_SLOTS, "backend"])
        key = rng.choice(sorted(config[slot]))
        value = rng.choice(rng.choice([ANYTHING, similar_to(config[slot][key])]))
        steps.append(f"{made_from.name}; {key} = {value!r:.60}")
        try:
            machine.set_options(**{key: value})
        except REFUSALS:
            assert machine.config == config
            assert_same_state(machine, state)
            return "refused"
        assert_options_kept({slot: {key: value}, "seed": config["seed"]}, machine)
        return assert_it_works(machine, path)

    assert {"refused", "works"} <= fuzz(case, 30).keys()


def as_toml(config):
    lines = [f"seed = {config['seed']}"]
    for slot in LAYER_SLOTS:
        options = {key: value for key, value in config[slot].items() if value is not None}
        lines += [f"[{slot}]", *(f"{key} = {json.dumps(value)}" for key, value in options.items())]
    return "\n".join(lines)


def test_config_files(path):
    def case(rng, steps):
        config, kind = some_config(rng, steps), rng.choice(["json", "toml"])
        text = json.dumps(config, indent=1) if kind == "json" else as_toml(config)
        encoding = rng.choice(["utf-8"] * 6 + ["utf-8-sig", "utf-16"])
        steps.append(f"{kind} in {encoding}")
        file = path.with_suffix(f".{kind}")
        file.write_bytes(damage_bytes(rng, steps, text.encode(encoding)))
        try:
            config = read_config(file)
        except tmkit.ConfigError as error:
            assert str(file) in str(error)  # noqa: PT017
            return "unreadable"
        return build_and_use(config, path)

    assert {"unreadable", "refused"} <= fuzz(case, 60).keys()
