"""`tmkit info`."""

import argparse
import platform
from pathlib import Path
from typing import Any

import numpy as np

import tmkit
from tmkit.base.installed import Plugin
from tmkit.base.wording import counted, listed
from tmkit.cli import flags, models
from tmkit.core import ABI_VERSION, Backend, BankKind, get_registry, model_of, task_of
from tmkit.fitted import is_composite, labels_of, members_of
from tmkit.image_files.forms import form_of

SUMMARY = "Show the version, the plugins and what can run here, or what a saved model holds."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, nargs="?", help="a saved model (default: describe the installation)"
    )
    models.add_member_flag(parser)
    parser.set_defaults(backend=None)


def run(arguments: argparse.Namespace) -> None:
    if arguments.model is None:
        flags.refuse_unused(arguments, ["member"], "no model is given")
        _show_installation()
    else:
        for name, fact in _facts(models.open_saved(arguments)).items():
            print(f"{name}: {fact}")


def _facts(model: Any) -> dict[str, str]:
    facts = {"model": type(model).__name__}
    if isinstance(model, tmkit.ClauseModel):
        return facts | {"predicts with": counted(len(model.clauses), "clause")}
    first = members_of(model)[0]
    machine = getattr(first, "machine_", first)
    task, labels = task_of(machine), labels_of(model)
    facts["task"] = "classification" if task == "multi_class" else task.replace("_", "-")
    if task != "regression" or len(labels) > 1:
        heading = {"multi_class": "classes", "regression": "targets"}.get(task, "labels")
        facts[heading] = listed(labels, 20)
    if kinds := getattr(getattr(first, "encoder_", None), "kinds_", None):
        facts["columns"] = listed(kinds, 20)
    if form := form_of(model):
        colours = "grey" if form.n_channels < 3 else "colour"
        facts["images"] = f"{form.size[1]} x {form.size[0]} pixels, in {colours}"
    if is_composite(model):
        for name, member in model.members_.items():
            rules = _facts(member)["predicts with"]
            facts[f"member {name!r}"] = f"a share of {model.shares_[name]:g}, and {rules}"
        return facts
    if (count := models.count_rules(model)) is None:
        if model is not machine:
            model._predictor()  # which warns if the refit was stopped
        clauses = counted(model_of(machine).layers.output.n_clauses, "clause")
        return facts | {"predicts with": f"the machine's {clauses}, not refitted"}
    facts["predicts with"] = f"{counted(count, 'rule')}, refitted"
    directions = model._wishes.directions if model._wishes else {}
    if directions:
        ways = (f"{name!r} {'up' if way > 0 else 'down'}" for name, way in directions.items())
        facts["monotonic in"] = ", ".join(ways)
    return facts


def _show_installation() -> None:
    print(f"tmkit {tmkit.__version__}, ABI version {ABI_VERSION}")
    print(
        f"Python {platform.python_version()}, NumPy {np.__version__}, "
        f"{platform.system()} {platform.machine()}"
    )
    for plugin in get_registry().plugins:
        print(f"\nplugin {plugin.name} ({_origin(plugin)})")
        if plugin.problem:
            print(f"  cannot run here: {plugin.problem}")
        for (slot, name), component in plugin.components.items():
            status = _backend_status(component) if slot == "backend" else "ready"
            if slot == "kernels":  # whether they can run is their backend's line to say
                status = "installed"
            print(f"  {slot} {name}: {status}")
            if slot == "bank" and component.kernel_spec is not BankKind.kernel_spec:
                for backend in get_registry().components("backend"):
                    code = "kernels" if get_registry().kernels(name, backend) else "portable code"
                    print(f"    on {backend}: {code}")


def _origin(plugin: Plugin) -> str:
    if plugin.distribution is None:
        return "registered in this process"
    return f"from {plugin.distribution} {plugin.version}"


def _backend_status(backend: type[Backend]) -> str:
    try:
        if reason := backend.unavailable():
            return f"cannot run here: {reason}"
        return "ready" + "".join(f"\n    {key}: {fact}" for key, fact in backend.details().items())
    except Exception as error:  # this command is how people find a broken backend
        return f"cannot run here: {type(error).__name__}: {error}"
