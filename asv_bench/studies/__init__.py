"""Measurements beside the comparison of speed. Run those that take times on an idle computer.

Each keeps its record in asv_bench/records, and `report --write` puts that in the manual. There are
two exceptions: `gpu` checks and times a card, and `busy_cores` only passes or fails.
"""

import argparse
import sys
from importlib import import_module

from .. import PROGRAM

# The module with each one's `main`. Only the chosen one is imported, since their needs differ.
STUDIES = {
    "batch_size": "batch_size",
    "busy_cores": "busy_cores",
    "cluster": "cluster",
    "defaults": "defaults.command",
    "documents": "documents",
    "embeddings": "embeddings.command",
    "export": "export",
    "gpu": "gpu.command",
    "graph_kernel": "graph_kernel.command",
    "graphs": "graphs",
    "images": "images.command",
    "instructions": "instructions",
    "memory": "memory",
    "plugins": "plugins",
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
