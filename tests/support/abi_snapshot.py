"""Describes the plugin ABI, a fact per line.

`python -m tests.support.abi_snapshot` records additions.
"""

import argparse
import ast
import dataclasses
import enum
import inspect
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import tmkit
import tmkit.plugin
import tmkit.testing
from tests.support.paths import COMPAT
from tests.support.processes import CC
from tmkit.core import hooks

SNAPSHOT = COMPAT / "abi_snapshot.txt"
HEADER = Path(tmkit.get_include(), "tmkit_abi.h")
REQUIRED = " [required]"


def describe_header(text):
    """Names are read from the text; every number comes from the compiler."""
    code = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
    prints = []
    for name, value in re.findall(r"^#define (TMKIT_\w+) +(\S.*)$", code, re.M):
        form, cast = ("%s", "") if value.startswith('"') else ("%lld", "(long long)")
        prints.append(f'printf("C {name} = {form}\\n", {cast}({name}));')
    for body in re.findall(r"\benum\s*\{(.*?)\}", code, re.S):
        for name in re.findall(r"(?:^|,)\s*(\w+)", body):
            prints.append(f'printf("C {name} = %d\\n", {name});')
    for body, struct in re.findall(r"typedef struct\s*\{(.*?)\}\s*(\w+);", code, re.S):
        for declaration in filter(None, (" ".join(part.split()) for part in body.split(";"))):
            for name in _declared_names(declaration):
                prints.append(
                    f'printf("C {struct}.{name} = offset %zu, size %zu, {declaration}\\n", '
                    f"offsetof({struct}, {name}), sizeof((({struct} *)0)->{name}));"
                )
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "layout.c"), Path(folder, "layout")
        main = "\n".join(["#include <stdio.h>", "int main(void) {", *prints, "return 0; }"])
        source.write_text(text + main)
        subprocess.run([*CC, source, "-o", program], check=True)
        facts = parse(subprocess.check_output([program], text=True))
    for returned, name, arguments in re.findall(r"static inline (\w+) (\w+)(\(.*?\))", code, re.S):
        facts[f"C {name}"] = f"{returned} {' '.join(arguments.split())}"
    return facts


def _declared_names(declaration):
    if function := re.search(r"\(\*(\w+)\)", declaration):
        return [function[1]]
    return re.findall(r"(\w+)(?:\[\w+\])*\s*(?:,|$)", declaration)


def describe_python():
    facts = {}
    for module in (tmkit, tmkit.plugin, tmkit.testing):
        facts |= {f"{module.__name__}.{name}": "exported" for name in module.__all__}
    things = {name: getattr(tmkit.plugin, name) for name in tmkit.plugin.__all__}
    things |= {name: getattr(tmkit.testing, name) for name in tmkit.testing.__all__}
    things |= {f"hook {c.hook}": getattr(hooks, c.hook) for c in hooks.CONTRACTS.values()}
    things |= {
        f"draws.{name}": thing
        for name, thing in vars(tmkit.plugin.draws).items()
        if getattr(thing, "__module__", "") == tmkit.plugin.draws.__name__ and name[0] != "_"
    }
    for name, thing in things.items():
        if isinstance(thing, int):
            facts[name] = str(thing)
        elif isinstance(thing, enum.EnumType):
            facts |= {f"{name}.{member.name}": str(member.value) for member in thing}
        elif inspect.isfunction(thing):
            facts[name] = _signature(_tree(thing))
        elif _is_python_class(thing):
            facts |= describe_class(_tree(thing), dataclasses.is_dataclass(thing))
    return facts


def _is_python_class(thing):
    module = sys.modules[thing.__module__] if isinstance(thing, type) else None
    return getattr(module, "__file__", "").endswith(".py")


def _tree(thing):
    """From the source, because the way annotations print changes with Python and NumPy."""
    return ast.parse(inspect.getsource(thing)).body[0]


def describe_class(tree, is_record):
    bases = [ast.unparse(base) for base in tree.bases]
    facts = {tree.name: f"class({', '.join(bases)})"}
    position = 0
    for node in tree.body:
        if isinstance(node, ast.AnnAssign):
            text = ast.unparse(node.annotation)
            text += f", default {_default(node.value)}" if node.value else REQUIRED
            facts[f"{tree.name}.{node.target.id}"] = f"field {position}, " * is_record + text
            position += 1
        elif isinstance(node, ast.FunctionDef) and not re.match("_[^_]", node.name):
            required = "Protocol" in bases and has_empty_body(node)
            facts[f"{tree.name}.{node.name}"] = _signature(node) + REQUIRED * required
    return facts


def _default(value):
    """An option's description is no part of the ABI."""
    if isinstance(value, ast.Call) and ast.unparse(value.func) == "Field":
        value.keywords = [each for each in value.keywords if each.arg != "description"]
        return ast.unparse(value if value.keywords else value.args[0])
    return ast.unparse(value)


def has_empty_body(function):
    return all(isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant) for s in function.body)


def _signature(function):
    decorators = "".join(f"{ast.unparse(d)} " for d in function.decorator_list)
    return f"{decorators}({ast.unparse(function.args)}) -> {ast.unparse(function.returns)}"


def describe():
    return describe_header(HEADER.read_text()) | describe_python()


def parse(text):
    return dict(line.split(" = ", 1) for line in text.splitlines() if not line.startswith("#"))


def breaks(old, new):
    """What would stop a plugin that was written against `old`."""
    found = [
        f"{key} was {fact}, and is {new.get(key, 'gone')}"
        for key, fact in old.items()
        if new.get(key) not in (fact, fact.removesuffix(REQUIRED))
    ]
    for key in sorted(new.keys() - old.keys()):
        owner = key.rpartition(".")[0]
        if new[key].endswith(REQUIRED) and owner in old:
            found.append(f"{key} is new and has no default")
        offsets = [_offset(fact) for k, fact in old.items() if k.startswith(f"{owner}.")]
        if 0 <= _offset(new[key]) <= max(offsets, default=-1):
            found.append(f"{key} is new and not at the end")
    return found


def _offset(fact):
    return int(match[1]) if (match := re.match(r"offset (\d+)", fact)) else -1


def record(snapshot, describe, breaks):
    """The command that writes a snapshot."""
    parser = argparse.ArgumentParser(description=f"Records additions in {snapshot.name}.")
    parser.add_argument("--allow-breaks", action="store_true", help="also record what breaks")
    allow_breaks, current = parser.parse_args().allow_breaks, describe()
    if not allow_breaks and (found := breaks(parse(snapshot.read_text()), current)):
        sys.exit("\n".join(["Nothing was recorded, since these break a promise:", *found]))
    lines = [f"{key} = {fact}\n" for key, fact in current.items()]
    heading = f"# Written by python -m tests.support.{snapshot.stem}\n"
    snapshot.write_text("".join([heading, *lines]))


if __name__ == "__main__":
    record(SNAPSHOT, describe, breaks)
