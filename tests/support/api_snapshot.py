"""Describes what users are promised, a fact per line.

`python -m tests.support.api_snapshot` records it. docs/reference/stability.md says what a promise
covers, and
`abi_snapshot` does the same for plugins.
"""

import argparse
import ast
import functools
import importlib
import inspect
import re
import sys
import tomllib
import typing

from tests.support import abi_snapshot
from tests.support.abi_snapshot import REQUIRED
from tests.support.paths import COMPAT, ROOT
from tmkit import cli
from tmkit.core.registry import get_registry
from tmkit.testing._probe_policy import PROBE_POLICY

SNAPSHOT = COMPAT / "api_snapshot.txt"
SUBMODULES = "callbacks dask encoders export interpret plot sklearn testing torch tune"
MODULES = ["tmkit", *(f"tmkit.{name}" for name in SUBMODULES.split()), "tmkit_autoencoder"]
SLOTS = "input", "bank", "output", "feedback", "backend"
# Users get these from a function, so their constructors are no promise.
RESULTS = "AmbiguousColumnError Condition Explanation GraphBatch Machine Pruned Reason Rule Rules"
MADE_BY_TMKIT = {*RESULTS.split(), "ClauseModel", "ColumnError", "EncodingWarning", "SearchResult"}
MADE_BY_TMKIT |= {"ImageFiles", "Scorecard", "Stability"}
MADE_BY_TMKIT |= {"AttributedGraphs", "GraphExplanation", "GraphReason"}
FOR_DEVELOPERS = {"bench", "demo", "dev", "docs", "test"}


def describe_python():
    facts = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            thing, key = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(thing):
                facts |= describe_class(thing, key, module.__all__)
            else:
                facts[key] = _signature(thing) if callable(thing) else "module"
    return facts


def describe_class(cls, key, exported):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("tmkit")]
    foreign = [base for base in cls.__mro__ if base not in ours]
    facts = {key: "class"}
    if issubclass(cls, Exception):
        facts |= {f"{key} is a {base.__name__}": "yes" for base in cls.__bases__}
    if cls.__name__ not in MADE_BY_TMKIT and any("__init__" in vars(base) for base in ours):
        facts[f"{key}.__init__"] = _signature(cls)
    # What it inherits unchanged from a promised class is described once, under that class.
    parents = [base for base in ours[1:] if base.__name__ in exported]
    facts |= {f"{key} is a {parents[0].__name__}": "yes"} if parents else {}
    unchanged = {base for parent in parents for base in parent.__mro__}
    own = [base for base in ours if base not in unchanged]
    for name in sorted(set().union(*map(_names_in_source, own))):
        if name[0] != "_":
            member = getattr(cls, name, None)
            if inspect.isroutine(member) and any(hasattr(base, name) for base in foreign):
                continue  # an override, whose signature is scikit-learn's or PyTorch's to keep
            facts[f"{key}.{name}"] = _signature(member) if callable(member) else "attribute"
    return facts


@functools.cache
def _module_tree(name):
    return ast.parse(inspect.getsource(sys.modules[name]))


@functools.cache
def _names_in_source(cls):
    """From the source, because some attributes exist only after `fit`."""
    body = _module_tree(cls.__module__).body
    tree = next(node for node in body if getattr(node, "name", "") == cls.__name__)
    names = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    statements = [node for node in tree.body if isinstance(node, ast.Assign | ast.AnnAssign)]
    names |= {node.id for statement in statements for node in _stored(statement, ast.Name)}
    attributes = _stored(tree, ast.Attribute)
    return names | {node.attr for node in attributes if getattr(node.value, "id", "") == "self"}


def _stored(tree, kind):
    return [n for n in ast.walk(tree) if isinstance(n, kind) and isinstance(n.ctx, ast.Store)]


def _signature(function):
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(plain))


def describe_config():
    facts = {}
    for slot in SLOTS:
        for name, component in built_in(slot).items():
            options, owner = component.Options, f"config {slot}.{name}"
            facts[owner] = "type"
            for option, field in options.model_fields.items():
                key = f"{owner}.{option}"
                facts[key] = "option" + REQUIRED if field.is_required() else repr(field.default)
                facts |= {f"{key}.{choice}": "choice" for choice in _choices(field.annotation)}
                if option not in options.fixed:
                    facts[f"{key} in set_options"] = "yes"
    return facts


def _choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return typing.get_args(annotation)
    return [choice for part in typing.get_args(annotation) for choice in _choices(part)]


@functools.cache
def _project():
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def built_in(slot):
    """The components of a slot, without those of other plugins that are installed."""
    packages = "tmkit", *_project()["entry-points"]["tmkit"].values()
    components = sorted(get_registry().components(slot).items())
    components = [each for each in components if each[0] != PROBE_POLICY]  # if a check has run
    return {name: c for name, c in components if c.__module__.partition(".")[0] in packages}


def describe_command(parser, owner):
    facts, position = {owner: "command"}, 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                facts |= describe_command(command, f"{owner}.{name}")
        elif not action.option_strings:
            facts[f"{owner} argument {position}"] = action.dest + REQUIRED * action.required
            position += 1
        elif action.dest != "help":
            takes = "switch" if action.nargs == 0 else f"value, default {action.default}"
            for flag in action.option_strings:
                facts[f"{owner}.{flag}"] = takes + REQUIRED * action.required
                facts |= {f"{owner}.{flag}.{choice}": "choice" for choice in action.choices or ()}
    return facts


def describe_installation():
    sources = [ROOT / "setup.py"]
    for folder in "tmkit", "backends", "plugins":
        sources += (ROOT / folder).rglob("*.py")
    code = "".join(path.read_text(encoding="utf-8") for path in sources)
    variables = set(re.findall(r"""(?:getenv\(|environ\.get\(|environ\[)"(TMKIT_\w+)""", code))
    extras = _project()["optional-dependencies"].keys() - FOR_DEVELOPERS
    facts = {f"variable {name}": "read" for name in sorted(variables)}
    return facts | {f"extra {name}": "offered" for name in sorted(extras)}


def describe():
    command = describe_command(cli._parser(), "command tmkit")
    return describe_python() | describe_config() | command | describe_installation()


def by_parameter(facts):
    """A fact for each parameter of a signature, so that a new optional one is no break."""
    spread = {}
    for key, fact in facts.items():
        if not fact.startswith("("):
            spread[key] = fact
            continue
        spread[key], arguments = "function", ast.parse(f"def f{fact}: ...").body[0].args
        missing = [None] * (len(arguments.args) - len(arguments.defaults))
        defaults = *missing, *arguments.defaults, *arguments.kw_defaults
        for place, argument in enumerate(arguments.args):
            spread[f"{key} position {place}"] = argument.arg
        for argument, default in zip(arguments.args + arguments.kwonlyargs, defaults, strict=True):
            spread[f"{key}.{argument.arg}"] = "parameter" + REQUIRED * (default is None)
            if default:
                spread[f"{key}.{argument.arg} default"] = ast.unparse(default)
        if arguments.kwarg:
            spread[f"{key} takes other keywords"] = "yes"
    return spread


def breaks(old, new):
    """What would stop or change a program that was written against `old`."""
    return abi_snapshot.breaks(by_parameter(old), by_parameter(new))


if __name__ == "__main__":
    abi_snapshot.record(SNAPSHOT, describe, breaks)
