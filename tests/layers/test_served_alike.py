"""A layer gets its defaults, rules, pruning and export by what it does, and never by its name."""

import numpy as np
import pandas as pd
import pytest

import tmkit
from tests.support.exports import QUICKLY_TRAINED, assert_exact
from tests.support.machines import assert_same_state, small_task, trained
from tests.support.plugins import plugin_of
from tests.support.rule_models import KINDS, machine_of
from tmkit import export, interpret, plugin
from tmkit.core import component_of, get_registry, model_of
from tmkit.sklearn import TsetlinClassifier, TsetlinRegressor
from tmkit.testing import check_layer, check_services

pytestmark = [pytest.mark.usefixtures("own_registry"), QUICKLY_TRAINED]

SLOTS = "input", "bank", "output", "feedback"


def register_copies():
    """Of every built-in layer, each with its name written backwards."""
    copies = {
        slot: [
            type("Copy", (layer,), {"name": name[::-1]})
            for name, layer in get_registry().components(slot).items()
        ]
        for slot in SLOTS
    }
    tmkit.register_plugin(plugin_of(**copies), "copies")


def renamed(config):
    return config | {slot: config[slot] | {"type": config[slot]["type"][::-1]} for slot in SLOTS}


def outcome(function, *arguments, **options):
    try:
        return function(*arguments, **options)
    except tmkit.ConfigError:
        return "refused"


def served(machine, x, y):
    def pruned():
        return interpret.prune(machine, 3, x, y).model.votes(x).tolist()

    return {
        "rules": list(interpret.rules(machine, x, y)),
        "listing": machine.rules(),
        "explanation": outcome(lambda: str(interpret.explain(machine, x[:1]))),
        "importance": outcome(lambda: np.asarray(interpret.importance(machine)).tolist()),
        "pruning": outcome(pruned),
        "export": outcome(export.to_c, machine),
        "bank": type(model_of(machine).bank),
    }


@pytest.mark.parametrize("kind", KINDS, ids=" ".join)
def test_copies_under_other_names(kind):
    known, x, y = machine_of(*kind)
    register_copies()
    copy = tmkit.build(renamed(known.config))
    copy.load_state_dict(known.state_dict())
    assert served(copy, x, y) == served(known, x, y)


@pytest.mark.parametrize(
    ("estimator", "layers"),
    [
        (TsetlinClassifier, "flat standard class_owned"),
        (TsetlinClassifier, "flat standard coalesced"),
        (TsetlinClassifier, "flat sparse coalesced"),
        (TsetlinClassifier, "flat fuzzy class_owned"),
        (TsetlinClassifier, "conv standard class_owned"),
        (TsetlinRegressor, "flat standard regression"),
        (TsetlinRegressor, "flat sparse regression"),
    ],
)
def test_copies_get_the_same_defaults(estimator, layers):
    register_copies()
    _, x, y = small_task()
    config = {s: {"type": t} for s, t in zip(SLOTS, [*layers.split(), "standard"], strict=True)}
    if "conv" in layers:
        x, config["input"]["patch_size"] = x.reshape(-1, 3, 4), 2
    known, copy = (estimator(config=c, epochs=1).fit(x, y) for c in (config, renamed(config)))
    assert copy.machine_.config == renamed(known.machine_.config)
    assert_same_state(copy.machine_, known.machine_)


@pytest.mark.parametrize("bank", ["standard", "sparse", "fuzzy"])
def test_the_kit_finds_the_built_in_banks_served(bank):
    check_services({"bank": {"type": bank, "n_clauses": 4}})


# Layers that describe less of themselves, or behave in ways of their own


def variant(slot, built_in, **members):
    """A small machine's config, with a subclass of a built-in layer in one slot."""
    layer = type("Variant", (component_of(slot, built_in),), {"name": "variant", **members})
    tmkit.register_plugin(plugin_of(**{slot: [layer]}), "variant")
    config, x, y = small_task("coalesced")
    return config | {slot: config.get(slot, {}) | {"type": "variant"}}, x, y


def bank_that(change):
    """A `create` whose bank changes the clause outputs of a standard one."""

    def create(kind, backend):
        inner = backend.create_bank(kind.spec)

        class Bank(plugin.ClauseBank):
            import_state, export_state, apply = inner.import_state, inner.export_state, inner.apply

            def evaluate(self, sites, **options):
                found = inner.evaluate(sites, **options)
                return plugin.Matches(found.per_site, change(found.outputs))

        return Bank()

    return create


def test_layers_that_say_nothing_are_tried():
    for slot, built_in, members in [
        ("output", "coalesced", {"table": lambda _: None}),
        ("bank", "standard", {"create": bank_that(lambda outputs: outputs)}),
    ]:
        config, x, y = variant(slot, built_in, **members)
        machine = trained(config, x, y)
        known = trained(config | {slot: config[slot] | {"type": built_in}}, x, y)
        assert list(interpret.rules(machine)) == list(interpret.rules(known))
        assert_exact(machine, x)


def test_a_bank_with_clauses_of_its_own_is_never_read_as_ands():
    machine = trained(*variant("bank", "standard", create=bank_that(lambda outputs: 2 * outputs)))
    for service in interpret.rules, export.to_c:
        with pytest.raises(tmkit.ConfigError, match="not the AND of its literals"):
            service(machine)


def test_votes_that_are_no_sum_are_refused():
    def votes(layer, outputs):
        return np.minimum(plugin.TableOutput.votes(layer, outputs), 2)

    machine = trained(*variant("output", "coalesced", table=lambda _: None, votes=votes))
    with pytest.raises(tmkit.ConfigError, match="not a sum of clauses"):
        machine.clause_model()


def test_an_output_that_predicts_in_its_own_way_has_rules_and_no_export():
    config, x, y = variant("output", "coalesced", predict=lambda _, votes: votes.argmin(axis=1))
    machine = trained(config, x, y)
    np.testing.assert_array_equal(machine.clause_model().votes(x), machine.votes(x))
    with pytest.raises(tmkit.ConfigError, match="a way of its own"):
        machine.clause_model().predict(x)
    with pytest.raises(AssertionError, match=r"(?s)No pruning: .*No export: "):
        check_services(config, x, y)
    check_services(config, x, y, without=["pruning", "export"])


def test_an_input_that_changes_the_bits_is_not_exported_as_a_row():
    def prepare(layer, x, pack):
        return component_of("input", "flat").prepare(layer, np.asarray(x)[:, ::-1], pack)

    machine = trained(*(task := variant("input", "flat", prepare=prepare)))
    np.testing.assert_array_equal(machine.clause_model().votes(task[1]), machine.votes(task[1]))
    with pytest.raises(tmkit.ConfigError, match="variant input cannot be exported"):
        export.to_c(machine)


def test_the_kit_names_missing_defaults_and_catches_wrong_descriptions():
    config, x, y = variant("bank", "standard", starting_options=classmethod(lambda *_: {}))
    with pytest.raises(AssertionError, match=r"No defaults: .*starting_options"):
        check_services(config, x, y)
    with pytest.raises(tmkit.ConfigError, match="Did you mean 'defaults'"):
        check_services(config, without="default")
    doubling = bank_that(lambda outputs: 2 * outputs)
    for members, complaint in [
        (
            {"clause_form": lambda _: plugin.ClauseForm(), "create": doubling},
            "votes of its saved ClauseModel",
        ),
        ({"silenced": lambda _, state, dropped: {}}, "left by pruning"),
    ]:
        config = variant("bank", "standard", **members)[0] | {"output": "class_owned"}
        with pytest.raises(AssertionError, match=complaint):
            check_layer(config, backends=[], quick=True)


def test_an_input_sees_every_row_however_few():
    def prepare(layer, x, pack):  # a blank row reads as a full one
        blank = ~np.asarray(x).any(axis=1, keepdims=True)
        return component_of("input", "flat").prepare(layer, x | blank if blank.any() else x, pack)

    machine = trained(*variant("input", "flat", prepare=prepare))
    rows = np.array([[0] * 12, [1] * 12], np.uint8)
    assert machine.confidence(rows[:1]) == machine.confidence(rows[1:])
    assert not machine.clause_model().layout.is_row


def test_a_default_class_and_probabilities_of_its_own_are_never_replaced():
    def predict(_, votes):
        return np.where(votes.any(axis=1), votes.argmax(axis=1), 2)

    assert trained(*variant("output", "coalesced", predict=predict)).clause_model().readout is None
    sharp = {"probabilities": lambda _, votes, *rest: np.eye(3)[votes.argmax(axis=1)]}
    config, x, y = variant("output", "coalesced", **sharp)
    machine = trained(config, x, y)
    np.testing.assert_array_equal(machine.clause_model().predict(x), machine.predict(x))
    with pytest.raises(tmkit.ConfigError, match="probabilities of its own"):
        machine.clause_model().predict_proba(x)
    estimator = TsetlinClassifier(config=config, epochs=1).fit(x, y)
    assert set(estimator.predict_proba(x).ravel()) == {0, 1}


def test_columns_never_name_the_features_of_an_input_that_moves_them():
    def prepare(layer, x, pack):
        return component_of("input", "flat").prepare(layer, np.asarray(x)[:, ::-1], pack)

    config, x, y = variant("input", "flat", prepare=prepare)
    table = pd.DataFrame(x).add_prefix("column ")
    rules = TsetlinClassifier(config=config, epochs=3).fit(table, y).rules()
    assert len(rules) > 0
    assert "column" not in " ".join(rule.text for rule in rules)


@pytest.mark.parametrize(("output", "margin"), [("class_owned", 8), ("coalesced", 4)])
def test_an_estimators_margin_follows_even_a_few_clauses(output, margin):
    estimator = TsetlinClassifier(n_clauses=4, epochs=1, config={"output": output})
    assert estimator.fit(*small_task()[1:]).machine_.config["output"]["T"] == margin
