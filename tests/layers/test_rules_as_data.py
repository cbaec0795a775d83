"""Tables of chances and of sites, masks, barriers and own events, as plugins state them."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import tmkit
from tests.support.machines import assert_same_state, small_task, trained
from tests.support.oracle import Oracle
from tmkit import ConfigError, plugin
from tmkit.core import component_of, model_of
from tmkit.layers import many_sites
from tmkit.testing import check_layer, check_services
from tmkit_cpu import CpuBackend

pytestmark = pytest.mark.usefixtures("own_registry")


def registered(base, **members):
    """The name of a new subclass."""
    tmkit.register_plugin(type("Mine", (base,), {"name": "mine", **members}))
    return "mine"


def curve(error, turn_on, type_one):
    return 0.125 + error * error * (0.25 + 0.125 * turn_on + 0.5 * type_one)


def hidden_for(counter):
    return {counter % 8, (3 * counter + 1) % 8} if counter % 3 else set()


def masks(_, span, output, n_features):
    pairs = np.stack([span.counters % 8, (3 * span.counters + 1) % 8], axis=1)
    return plugin.Masks(hidden=np.where(span.counters[:, None] % 3, pairs, -1))


X = np.random.default_rng(0).integers(0, 2, (14, 4))
CLASSES, VALUES = X[:, 0] + X[:, 1], np.stack([X[:, 0] + 2.0 * X[:, 1], 5.0 - X[:, 2]], axis=1)
GAPS = np.where(np.arange(28).reshape(14, 2) % 3, 0, np.nan)
PARTLY = {"partly_labelled": True, "weighted": True}
RULES = {
    "a curve": ({"feedback": {"type": "mine"}, "output": {"weighted": True}}, CLASSES),
    "a curve, regression": (
        {"feedback": {"type": "mine"}, "output": {"type": "regression"}},
        CLASSES,
    ),
    "hidden": (
        {"feedback": {"type": "mine", "drop_literal_p": 0.2}, "output": {"type": "coalesced"}},
        CLASSES,
    ),
    "few Type II": ({"feedback": {"type_i_ii_ratio": 3}}, CLASSES),
    "few Type I": ({"feedback": {"type_i_ii_ratio": 0.3}}, CLASSES),
    "frozen": ({"feedback": {"frozen_clauses": [1, 6]}, "output": {"weighted": True}}, CLASSES),
    "barriers": ({"bank": {"absorbing_exclude": 1, "absorbing_include": 6}}, CLASSES),
    "sampling": (
        {"bank": {"absorbing_exclude": 0, "literal_sampling": 0.6, "init": "random"}},
        CLASSES,
    ),
    "no negations": ({"bank": {"negated_literals": False, "init": "random"}}, CLASSES),
    "one team": ({"output": {"one_team": True, "weighted": True}}, X[:, 0]),
    "two targets": ({"output": {"type": "regression", "weighted": True}}, VALUES),
    "unknown targets": ({"output": {"type": "regression", **PARTLY}}, VALUES + GAPS),
    "unknown labels": (
        {"output": {"type": "coalesced", "multi_label": True, "partly_labelled": True}},
        X[:, :2] + GAPS,
    ),
}


def case(name, mode="sequential"):
    """(config, y, what the oracle needs to know of its policy)."""
    slots, y = RULES[name]
    if name == "hidden":
        registered(plugin.StandardPolicy, masks=masks)
    else:
        registered(plugin.StandardPolicy, chance=lambda _, *arguments: curve(*arguments))
    base = {
        "bank": {"n_clauses": 4, "n_states": 4, "s": 2.5},
        "output": {"T": 3.5},
        "feedback": {"mode": mode, "batch_size": 5},
    }
    told = (
        {"hidden": hidden_for} if name == "hidden" else {"curve": curve} if "curve" in name else {}
    )
    return {slot: options | slots.get(slot, {}) for slot, options in base.items()}, y, told


@pytest.mark.parametrize("mode", ["sequential", "batch"])
@pytest.mark.parametrize("name", RULES)
def test_backends_follow_the_written_rules(name, mode, backend):
    config, y, told = case(name, mode)
    machine = trained(config, X, y, epochs=2, backend=backend)
    machine = pickle.loads(pickle.dumps(machine))
    oracle = Oracle(machine.config, **told)
    oracle.fit(X.tolist(), y.tolist(), epochs=2)
    assert (
        machine.update(X, y).tolist()
        == np.clip(oracle.update(X.tolist(), y.tolist()), -3.5, 3.5).tolist()
    )
    state = machine.state_dict()
    assert (state["ta_state"].tolist(), state["weights"].tolist()) == (
        oracle.a,
        oracle.saved_weights(),
    )
    assert bool(machine.execution.learning) == (backend == "cpu")


class FirstRelease:
    """A bank that knows of no abilities, and would be wrong about any that it was asked for."""

    def __init__(self, bank):
        self.bank = bank

    def __getattr__(self, name):
        if name in ("abilities", "learn_shard"):
            raise AttributeError(name)
        return getattr(self.bank, name)

    def learn_span(self, geometry, span, rule, table, teaching, votes):
        span, teaching = replace(span, masks=plugin.Masks()), replace(teaching, chances=None)
        assert teaching.method != plugin.Method.REGRESSION or len(table.weights) == 1
        return self.bank.learn_span(geometry, span, plain(rule), table, teaching, votes)

    def predict_span(self, *arguments):
        return self.bank.predict_span(*arguments)

    def apply(self, sites, feedback, rule):
        self.bank.apply(sites, replace(feedback, hidden=None), plain(rule))


def plain(rule):
    return plugin.BankRule(rule.forget, rule.boost, rule.budget, rule.hard_budget)


@pytest.mark.parametrize("name", RULES)
def test_an_older_backend_is_asked_for_nothing_that_it_lacks(name):
    def create_bank(backend, spec):
        return FirstRelease(CpuBackend.create_bank(backend, spec))

    older = registered(CpuBackend, create_bank=create_bank, priority=classmethod(lambda *_: None))
    config, y, _ = case(name)
    machine = trained(config, X, y, backend=older)
    assert_same_state(machine, trained(config, X, y, backend="reference"))
    assert bool(machine.execution.learning) == (name == "one team")
    if name == "hidden":
        machine.set_options(mode="batch")
        with pytest.raises(ConfigError, match="cannot hide literals"):
            machine.fit(X, y)


# Tables of chances


def test_the_identity_gives_the_standard_bits():
    config, x, y = small_task()
    same = registered(plugin.StandardPolicy, chance=lambda _, error, on, one: error * 1.0)
    assert_same_state(trained(config | {"feedback": same}, x, y), trained(config, x, y))


def test_a_saved_table_outlives_its_code_but_not_other_options():
    def with_scale(scale):
        return registered(plugin.StandardPolicy, chance=lambda _, error, *rest: error * scale)

    config, x, y = small_task()
    saved = pickle.dumps(machine := trained(config | {"feedback": with_scale(0.7)}, x, y))
    with_scale(0.7 + 3e-7)
    assert (
        tmkit.build(machine.config).state_dict()["chances"] != machine.state_dict()["chances"]
    ).any()
    assert_same_state(pickle.loads(saved), machine)
    with_scale(0.1)
    assert_same_state(pickle.loads(saved), machine)
    with_scale(0.7)
    loaded = pickle.loads(saved)
    loaded.set_options(type_i_ii_ratio=2)
    assert loaded.state_dict()["chances"][0, :, -1] / plugin.ONE == pytest.approx(
        [0.35, 0.7], abs=1e-5
    )


@pytest.mark.parametrize("wrong", [lambda e: 2 * e, lambda e: e * np.nan, lambda e: e[0, 0, :5]])
def test_a_chance_that_is_none(wrong):
    policy = registered(plugin.StandardPolicy, chance=lambda _, error, *rest: wrong(error))
    with pytest.raises(ConfigError, match="`chance` of the mine policy"):
        trained({"feedback": policy}, X, CLASSES)


# Tables of sites


def test_a_clause_matches_at_any_site_of_a_table(backend):
    table = [[0, 2, plugin.ALWAYS_ON], [3, 1, plugin.ALWAYS_OFF]]
    layer = {
        "type": registered(plugin.GatherInput, site_table=lambda *_: table),
        "input_shape": [4],
    }
    machine = tmkit.build(
        {"input": layer, "bank": {"n_clauses": 2}, "output": {"type": "coalesced", "n_outputs": 2}},
        backend,
    )
    states = np.zeros((2, 6), np.uint8)
    states[0, [0, 4]] = states[1, [0, 5]] = 255  # the first and not the second, or not the constant
    machine.load_state_dict({"ta_state": states, "weights": np.eye(2, dtype=int)})
    rows = [[1, 0, 0, 0], [1, 0, 1, 0], [0, 0, 0, 1], [0, 1, 0, 1]]
    assert machine.votes(rows).tolist() == [[1, 0], [0, 0], [1, 1], [0, 1]]


def test_dilation_is_a_convolution_of_every_other_cell(backend, monkeypatch):
    x, y = np.random.default_rng(0).integers(0, 2, (20, 9)), np.arange(20) % 2
    window = {"type": "conv", "patch_size": [3], "position_encoding": False}
    dilated = {"input": window | {"dilation": 2, "stride": 2}, "bank": {"n_clauses": 6}}
    expected = trained(dilated | {"input": window}, x[:, ::2], y, epochs=2)
    monkeypatch.setattr(many_sites, "CHUNK_CELLS", 12)
    assert_same_state(trained(dilated, x, y, epochs=2, backend=backend), expected)


def test_a_saved_table_of_sites_stands():
    random = np.random.default_rng(0)
    layer = registered(plugin.GatherInput, site_table=lambda *_: random.integers(0, 4, (3, 2)))
    machine = trained({"input": layer, "bank": {"n_clauses": 6}}, X, CLASSES, epochs=3)
    for copy in pickle.loads(pickle.dumps(machine)), machine.clause_model():
        np.testing.assert_array_equal(copy.clause_outputs(X), machine.clause_outputs(X))


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ([[0.0, 1.0]], "must be integers"),
        ([[0, 4]], "positions 0 to 3"),
        ([[-1, 0]], "from -1"),
        ([0, 1], "sites, features"),
        ([[0], [1, 2]], "rows of one length"),
    ],
)
def test_a_table_of_sites_that_is_none(table, reason):
    layer = registered(plugin.GatherInput, site_table=lambda *_: table)
    with pytest.raises(ConfigError, match=f"table of the mine input.*{reason}"):
        trained({"input": layer}, X, CLASSES)


def test_the_kit_takes_a_table_and_catches_a_mask_that_follows_the_span():
    layer = registered(plugin.GatherInput, site_table=lambda *_: [[0, 1], [2, 4]])
    config = {"input": {"type": layer, "input_shape": [5]}, "bank": {"n_clauses": 4}}
    check_layer(config, backends=["cpu"], quick=True)
    check_services(config)
    by_place = {
        "masks": lambda _, span, *rest: plugin.Masks(hidden=np.arange(len(span.rows))[:, None] % 3)
    }
    with pytest.raises(AssertionError, match="depends on where a span starts"):
        check_layer(
            {"feedback": registered(plugin.StandardPolicy, **by_place)}, quick=True, backends=[]
        )


# Scores, and events of a bank's own


def test_the_best_sites_earn_the_output():
    found = plugin.Matches.of_scores(
        np.array([[1, 3, 3, 0, 2], [0, 0, -1, 5, 5]]), np.array([0, 3, 3, 5])
    )
    assert found.outputs.tolist() == [[3, 0], [0, 0], [2, 5]]
    assert found.per_site.astype(int).tolist() == [[0, 1, 1, 0, 1], [0, 0, 0, 1, 1]]


def test_own_events_reach_the_bank_beside_the_usual_ones_and_move_no_weight():
    seen = []

    class Bank(plugin.StandardAutomata):
        def apply(self, sites, feedback, rule):
            own = feedback.kind == 20
            seen.append(feedback.where(own))
            assert len(set(feedback.key.tolist())) == len(feedback.key)
            super().apply(sites, feedback.where(~own), rule)

    def select(policy, commit):
        clauses = np.arange(commit.output.n_clauses)
        own = plugin.Events(0 * clauses, clauses // 10, clauses, clauses < 0, 20 + 0 * clauses)
        return plugin.StandardPolicy.select(policy, commit).joined(own)

    config, x, y = small_task(n_rows=20)
    expected = trained(config, x, y)
    config["feedback"] = registered(plugin.StandardPolicy, select=select)
    with pytest.raises(ConfigError, match="kind 20, which is not in the bank's `event_kinds`"):
        trained(config, x, y)
    members = {"event_kinds": frozenset({20}), "create": lambda kind, _: Bank(kind.spec)}
    config["bank"]["type"] = registered(plugin.StandardKind, **members)
    assert_same_state(trained(config, x, y), expected)
    assert [each.clause.tolist() for each in seen] == [list(range(30))] * 20
    assert {flag for each in seen for flag in each.fired.tolist()} == {False, True}


# The author's day


def floats_from(method):
    return lambda *arguments: method(*arguments) * 1.0


@pytest.mark.parametrize(
    ("slot", "built_in", "method", "named"),
    [
        ("output", "class_owned", "votes", "votes of the mine output"),
        ("output", "class_owned", "encode_targets", "targets of the mine output"),
    ],
)
def test_floats_from_a_layer_are_refused(slot, built_in, method, named):
    base = component_of(slot, built_in)
    layer = registered(base, **{method: floats_from(getattr(base, method))})
    with pytest.raises(ConfigError, match=f"{named} must be integers, not float64"):
        trained({slot: layer}, X, CLASSES)


@pytest.mark.parametrize(
    "members",
    [
        {"select": lambda _, c: plugin.select_clauses(c, np.full(c.votes.shape, 0.5), c.votes > 0)},
        {"select": lambda _, c: plugin.Events(*np.zeros((3, 1)), np.array([True]))},
        {"select": lambda _, c: plugin.Events(*np.zeros((3, 1), int), np.array([0.3]))},
        {"masks": lambda _, span, *rest: plugin.Masks(hidden=np.zeros((len(span.rows), 1)))},
    ],
)
def test_floats_from_a_policy_are_refused(members):
    with pytest.raises(ConfigError, match=r"(?s)'mine'.*must be integers, not float64"):
        trained({"feedback": registered(plugin.StandardPolicy, **members)}, X, CLASSES)


def test_floats_from_a_bank_are_refused():
    class Bank(plugin.StandardAutomata):
        def evaluate(self, sites, **options):
            found = super().evaluate(sites, **options)
            return replace(found, outputs=found.outputs / 2)

    bank = registered(plugin.StandardKind, create=lambda kind, _: Bank(kind.spec))
    with pytest.raises(ConfigError, match="outputs of the mine bank must be integers"):
        trained({"bank": bank}, X, CLASSES)


def test_a_bare_class_replaces_itself_and_no_built_in():
    for scale in 0.5, 0.25:
        policy = registered(plugin.StandardPolicy, chance=lambda *_, scale=scale: scale)
        assert (
            trained({"feedback": policy}, X, CLASSES).state_dict()["chances"].max()
            == scale * plugin.ONE
        )
    with pytest.raises(ConfigError, match="a `name`"):
        tmkit.register_plugin(type("Nameless", (plugin.StandardPolicy,), {}))
    with pytest.raises(ConfigError, match="already provides"):
        registered(plugin.StandardPolicy, name="standard")
    with pytest.raises(ConfigError, match="extend PolicyOptions"):
        registered(plugin.StandardPolicy, Options=plugin.FeedbackOptions)
    with pytest.raises(ConfigError, match="lacks site_table"):
        registered(plugin.GatherInput)


def test_execution_says_why_and_changes_nothing():
    class Rows(plugin.Examples):
        def __init__(self, bits):
            self.bits = bits

        def __len__(self):
            return len(self.bits)

        def sites(self, rows):
            return plugin.Sites(self.bits.take(rows), np.arange(len(rows) + 1))

    owned, flat = component_of("output", "class_owned"), component_of("input", "flat")
    for slot, base, members, reason in [
        (
            "feedback",
            plugin.StandardPolicy,
            {"select": lambda *a: plugin.StandardPolicy.select(*a)},
            "overrides `select`",
        ),
        ("output", owned, {"votes": lambda *a: owned.votes(*a)}, "mine output has no `table`"),
        (
            "input",
            flat,
            {"prepare": lambda _, x, pack: Rows(pack(x))},
            "mine input has no `geometry`",
        ),
        (
            "bank",
            plugin.StandardKind,
            {"create": lambda kind, _: plugin.StandardAutomata(kind.spec)},
            "no fused kernels",
        ),
    ]:
        execution = trained(
            {slot: registered(base, **members)}, X, CLASSES, backend="cpu"
        ).execution
        assert reason in execution.learning.reason
        assert reason in repr(execution)
        assert execution.prediction.fused == (slot == "feedback")
    graphs = tmkit.GraphBatch.from_symbols(["AB", "BA", "AA"])
    for machine in (
        trained({}, X, CLASSES, backend="cpu"),
        trained({"input": "graph"}, graphs, [0, 1, 0], backend="cpu"),
    ):
        before = machine.state_dict()
        assert repr(machine.execution) == "On cpu\n  learning: fused\n  prediction: fused"
        assert_same_state(machine.state_dict(), before)


@pytest.mark.parametrize(
    ("slots", "reason"),
    [
        ({"bank": {"absorbing_exclude": 127}}, "below 127"),
        ({"bank": {"absorbing_include": 127}}, "128 to 255"),
        ({"bank": {"literal_sampling": 0.5}}, "needs absorbing_exclude"),
        ({"output": {"one_team": True, "n_classes": 3}}, "2 classes, not 3"),
        ({"output": {"type": "coalesced", "partly_labelled": True}}, "needs multi_label"),
        ({"feedback": {"frozen_clauses": [300]}}, "clauses run from 0 to 299"),
    ],
)
def test_options_that_make_no_sense(slots, reason):
    with pytest.raises(ConfigError, match=reason):
        trained(slots, X, CLASSES)


def test_new_options_reach_a_bank_that_took_them_when_it_was_made():
    def create(kind, _):
        bank = plugin.StandardAutomata(kind.spec)
        bank.s = kind.options.s
        return bank

    machine = trained({"bank": registered(plugin.StandardKind, create=create)}, X, CLASSES)
    before = machine.state_dict()
    machine.set_options(s=2.0)
    assert model_of(machine).bank.s == 2.0
    assert_same_state(machine.state_dict(), before)


def test_the_options_of_a_table_of_sites_cannot_change():
    class Shifted(plugin.GatherOptions):
        shift: int = 0

    layer = registered(plugin.GatherInput, Options=Shifted, site_table=lambda *_: [[0, 1]])
    with pytest.raises(ConfigError, match=r"input\.shift defines the state"):
        trained({"input": layer}, X, CLASSES).set_options(shift=1)


def test_either_class_teaches_one_team(backend):
    def own_class(_, span, output, n_features):
        return plugin.Masks(taught=span.targets == np.arange(2))

    config = {"output": {"one_team": True}}
    masked = config | {"feedback": registered(plugin.StandardPolicy, masks=own_class)}
    assert_same_state(trained(masked, X, X[:, 0], backend=backend), trained(config, X, X[:, 0]))
