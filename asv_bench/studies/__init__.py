"""One-off measurements of tmkit."""

import argparse
import sys
from importlib import import_module

from .. import PROGRAM

# The module with each one's `main`. Only the chosen one is imported, since their needs differ.
STUDIES = {
    "busy_cores": "busy_cores",
    "cluster": "cluster",
    "defaults": "defaults.command",
    "embeddings": "embeddings.command",
    "export": "export",
    "gpu": "gpu.command",
    "graph_kernel": "graph_kernel.command",
    "graphs": "graphs",
    "images": "images.command",
    "instructions": "instructions",
    "interpret": "interpret",
    "learning_limit": "learning_limit",
    "memory": "memory",
    "plugins": "plugins",
    "prediction_limit": "prediction_limit",
    "sparse": "sparse.command",
    "streaming": "streaming",
    "threads": "threads",
    "torch_modules": "torch_modules",
}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(f"{PROGRAM} study", description=__doc__)
    parser.add_argument("name", choices=STUDIES, help="its own arguments follow; try --help")
    name = parser.parse_args(arguments[:1]).name
    sys.argv = [f"{parser.prog} {name}", *arguments[1:]]
    return import_module(f".{STUDIES[name]}", __name__).main() or 0
