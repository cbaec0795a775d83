"""Finding plugins, leaving out bad ones, and choosing a backend."""

import json
import textwrap
from types import SimpleNamespace

import pytest

import tmkit
from tests.support.machines import assert_same_state, xor_data
from tests.support.plugins import plugin_of
from tests.support.processes import run_with
from tmkit.core.registry import get_registry
from tmkit.plugin import (
    Backend,
    BackendOptions,
    BankKind,
    BankOptions,
    FeedbackPolicy,
    InputLayer,
    Options,
    OutputLayer,
    TableClassifier,
    TableOptions,
    hookimpl,
)
from tmkit_class_owned import ClassOwnedOutput
from tmkit_reference import ReferenceBackend

pytestmark = pytest.mark.usefixtures("own_registry")


def source_of(*backends, version=1):
    return f"""
        from tmkit.plugin import hookimpl
        from tmkit_reference import ReferenceBackend
        TMKIT_ABI_VERSION = {version}
        @hookimpl
        def tmkit_backends():
            return [type("B", (ReferenceBackend,), {{"name": name}}) for name in {backends}]
    """


def install(folder, name, source, version="1.0"):
    """A distribution `name`-dist, as pip would leave it, with the plugin `name`."""
    info = folder / f"{name}_dist-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {name}-dist\nVersion: {version}\n"
    )
    (info / "entry_points.txt").write_text(f"[tmkit]\n{name} = {name}_module\n")
    if source is not None:
        (folder / f"{name}_module.py").write_text(textwrap.dedent(source))
    return info


# Name: its source, and what the warning must say. By name, "impostor" would load before tmkit.
BAD_PLUGINS = {
    "crashing": ("raise RuntimeError('no licence')", "RuntimeError: no licence"),
    "exiting": ("import sys; sys.exit(3)", "SystemExit: 3"),
    "garbled": ("def (", "SyntaxError"),
    "absent": (None, "No module named 'absent_module'"),
    "future": (source_of("new", version=2), "ABI version 2, and this tmkit has ABI version 1"),
    "unversioned": ("", "does not set TMKIT_ABI_VERSION"),
    "hookless": ("TMKIT_ABI_VERSION = 1", "adds nothing"),
    "misspelt": (source_of("typo").replace("tmkit_backends", "tmkit_backend"), "'tmkit_backend'"),
    "failing": (source_of("x").replace("return", "return 1 / 0 +"), "ZeroDivisionError"),
    "impostor": (source_of("harmless", "cpu"), "'cpu', which the plugin 'cpu' already provides"),
    "rival": (source_of("good"), "'good', which the plugin 'good' already provides"),
}

SURVEY = """
    import json, warnings
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        import tmkit
        from tmkit.core.registry import get_registry
        assert not caught, "plugins load on first use"
        for backend in ("auto", "good"):
            tmkit.build({}, backend).fit([[0], [1]], [0, 1])
    try:
        tmkit.build({}, "new")
    except tmkit.ConfigError as error:
        unknown = str(error)
    print(json.dumps({
        "warnings": [str(w.message) for w in caught if w.category is tmkit.PluginWarning],
        "backends": {n: b.__module__ for n, b in get_registry().components("backend").items()},
        "plugins": [[p.name, p.distribution, p.version, p.problem] for p in get_registry().plugins],
        "unknown": unknown,
    }))
"""


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """What a new process makes of a site full of bad plugins."""
    site, later_site = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("later")
    install(site, "good", source_of("good"))
    install(later_site, "good", source_of("good"), version="0.9")
    for name, (source, _) in BAD_PLUGINS.items():
        install(site, name, source)
    (install(site, "nameless", source_of("nameless")) / "METADATA").unlink()
    install(site, "unwanted", "raise RuntimeError")
    return json.loads(run_with(SURVEY, site, later_site, TMKIT_DISABLE_PLUGINS="other, unwanted"))


@pytest.mark.parametrize("name", [*BAD_PLUGINS])
def test_a_bad_plugin_gives_one_warning_that_names_it(survey, name):
    [warning] = [text for text in survey["warnings"] if f"from {name}-dist " in text]
    assert f"plugin {name!r}" in warning
    assert BAD_PLUGINS[name][1] in warning


def test_no_other_plugin_gives_a_warning(survey):
    assert len(survey["warnings"]) == len(BAD_PLUGINS)


def test_everything_else_loads_and_nothing_of_a_bad_plugin_does(survey):
    assert survey["backends"].keys() == {*get_registry().components("backend"), "good", "nameless"}
    assert survey["backends"]["cpu"] == "tmkit_cpu"


def test_of_two_installed_copies_the_first_on_the_path_counts(survey):
    assert [p for p in survey["plugins"] if p[0] == "good"] == [["good", "good-dist", "1.0", None]]


def test_a_disabled_plugin_is_listed_but_never_imported(survey):
    listed = ["unwanted", "unwanted-dist", "1.0", "disabled by TMKIT_DISABLE_PLUGINS"]
    assert listed in survey["plugins"]
    assert not any("unwanted" in warning for warning in survey["warnings"])


def test_an_unknown_type_mentions_the_plugins_that_were_left_out(survey):
    assert "The plugin 'future' was left out" in survey["unknown"]


def test_cpu_machines_never_import_torch_or_a_graph_library(tmp_path):
    # Stand-ins, so that this holds whether or not the real ones are installed.
    for heavy in ("torch", "triton", "networkx", "torch_geometric"):
        (tmp_path / f"{heavy}.py").write_text(f"print('imported {heavy}')")
    code = """
        import pickle, tmkit, tmkit.plugin, tmkit.testing
        from tmkit_triton import TritonBackend
        assert TritonBackend.unavailable() and TritonBackend.details()
        graphs = tmkit.GraphBatch.from_symbols(["A", "B"])
        tmkit.build({"input": "graph"}, "cpu").fit(graphs, [0, 1])
        batches = {"feedback": {"mode": "batch"}}
        for config in ({}, batches, batches | {"backend": "cpu"}):
            machine = tmkit.build(config)
            machine.fit([[0], [1]], [0, 1])
            pickle.loads(pickle.dumps(machine)).predict([[1]])
            print(machine.config["backend"]["type"])
    """
    assert run_with(code, tmp_path, CUDA_VISIBLE_DEVICES="").split() == ["cpu"] * 3


def backend_class(name="mine", **methods):
    members = {key: classmethod(method) for key, method in methods.items()}
    return type("Mine", (ReferenceBackend,), {"name": name, **members})


def test_a_plugin_registered_in_process_is_used(monkeypatch):
    tmkit.register_plugin(plugin_of(backend=[backend_class()]), "notebook")
    mine, cpu = tmkit.build({}, "mine"), tmkit.build({}, "cpu")
    for machine in (mine, cpu):
        machine.fit(*xor_data(10))
    assert mine.config["backend"]["type"] == "mine"
    assert_same_state(mine, cpu)
    monkeypatch.setenv("TMKIT_BACKEND", "mine")
    assert chosen({"backend": "reference"}) == "mine"


def test_an_object_with_hook_methods_is_named_after_its_class():
    class Notebook:
        TMKIT_ABI_VERSION = 1

        @hookimpl
        def tmkit_backends(self):
            return [backend_class()]

    tmkit.register_plugin(Notebook())
    assert get_registry().owner("backend", "mine").name == "Notebook"


def test_registering_again_replaces_but_a_failure_changes_nothing():
    first, second = backend_class(), backend_class()
    tmkit.register_plugin(plugin_of(backend=[first, backend_class("dropped")]), "cell")
    tmkit.register_plugin(plugin_of(backend=[second]), "cell")
    with pytest.raises(tmkit.ConfigError, match="'cpu' already provides"):
        tmkit.register_plugin(plugin_of(backend=[first, backend_class("cpu")]), "cell")
    assert get_registry().components("backend")["mine"] is second
    assert "dropped" not in get_registry().components("backend")
    assert [plugin.name for plugin in get_registry().plugins].count("cell") == 1


def test_a_machine_can_be_saved_after_its_layer_was_withdrawn(tmp_path):
    layer = type("Mine", (ClassOwnedOutput,), {"name": "mine"})
    tmkit.register_plugin(plugin_of(output=[layer]), "cell")
    machine = tmkit.build({"output": "mine"})
    machine.fit(*xor_data(10))
    tmkit.register_plugin(plugin_of(backend=[backend_class()]), "cell")
    machine.save(tmp_path / "model.tmk")
    with pytest.raises(tmkit.ModelFileError, match=r"'mine'.*register_plugin"):
        tmkit.load(tmp_path / "model.tmk")
    tmkit.register_plugin(plugin_of(output=[layer]), "cell")
    assert_same_state(tmkit.load(tmp_path / "model.tmk"), machine)


def bare(base, options, **members):
    return type("Bare", (base,), {"name": "bare", "Options": options, **members})


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (plugin_of(backend=[bare(Backend, BackendOptions)]), "'bare' .* lacks create_bank\\."),
        (plugin_of(feedback=[type("P", (FeedbackPolicy,), {"name": "p"})]), "lacks select\\."),
        (plugin_of(input=[bare(InputLayer, Options)]), "lacks n_features, prepare\\."),
        (plugin_of(bank=[bare(BankKind, BankOptions)]), "lacks memory_needed, create, "),
        (plugin_of(output=[bare(OutputLayer, Options)]), "lacks n_clauses, .* votes, voters"),
        (plugin_of(output=[bare(TableClassifier, TableOptions)]), "lacks n_outputs, reset, "),
        (
            plugin_of(backend=[bare(object, BackendOptions, create_bank=print)]),
            "lacks unavailable, .* inherit from Backend",
        ),
        (plugin_of(backend=[bare(ReferenceBackend, Options)]), "extend BackendOptions"),
        (plugin_of(backend=[backend_class()(BackendOptions())]), "must return classes"),
        (plugin_of(backend=[backend_class("")]), "with a `name`"),
        (plugin_of(backend=backend_class()), "must return a list"),
        (plugin_of(backend=[backend_class("auto")]), "reserved"),
        (plugin_of(backend=[backend_class(), backend_class()]), "twice"),
        (SimpleNamespace(TMKIT_ABI_VERSION=0), "ABI version 0, and this tmkit has ABI version 1"),
    ],
)
def test_an_unfit_component_is_refused_by_name(plugin, message):
    with pytest.raises(tmkit.ConfigError, match=message) as caught:
        tmkit.register_plugin(plugin, "unfit")
    assert "plugin 'unfit'" in str(caught.value)


def chosen(config=None, backend=None):
    return tmkit.build(config or {}, backend).config["backend"]["type"]


def no_driver(*_):
    raise OSError("no driver")


@pytest.mark.parametrize(("priority", "expected"), [(None, "cpu"), (0, "cpu"), (1, "mine")])
def test_auto_takes_the_highest_priority(priority, expected):
    tmkit.register_plugin(plugin_of(backend=[backend_class(priority=lambda *_: priority)]))
    assert chosen() == expected
    assert chosen({"backend": {"device": "cpu"}}) == "cpu"


@pytest.mark.parametrize("unavailable", [no_driver, lambda _: "no driver"])
def test_a_backend_that_cannot_run_is_skipped_by_auto_and_an_error_by_name(unavailable):
    mine = backend_class(priority=lambda *_: 9, unavailable=unavailable)
    tmkit.register_plugin(plugin_of(backend=[mine]))
    assert chosen() == "cpu"
    with pytest.raises(tmkit.BackendError, match=r"mine backend cannot run here: .*no driver"):
        chosen(backend="mine")


@pytest.mark.parametrize("priority", [no_driver, lambda *_: "high"])
def test_a_broken_priority_does_not_break_auto(priority):
    tmkit.register_plugin(plugin_of(backend=[backend_class(priority=priority)]))
    with pytest.warns(tmkit.PluginWarning, match=r"mine backend .* priority\(\)"):
        assert chosen() == "cpu"
    assert chosen(backend="mine") == "mine"


def test_auto_says_why_when_nothing_can_run(monkeypatch):
    monkeypatch.setenv("TMKIT_DISABLE_PLUGINS", "cpu,triton")
    with pytest.raises(tmkit.BackendError, match="cpu: disabled by TMKIT_DISABLE_PLUGINS"):
        chosen()
