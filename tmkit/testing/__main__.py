"""`python -m tmkit.testing`: prints the backend x layer table, as Markdown."""

import argparse
import sys
from collections.abc import Sequence

from tmkit.base.options import suggestion
from tmkit.core import get_registry
from tmkit.testing._table import Table


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "python -m tmkit.testing",
        description="Run every installed layer on each backend. Exits with 1 if any fails.",
    )
    parser.add_argument("backends", nargs="*", help="the default is all that are installed")
    parser.add_argument("--quick", action="store_true", help="run only a few tiny cases")
    options, installed = parser.parse_args(arguments), get_registry().components("backend")
    for name in set(options.backends) - installed.keys():
        parser.error(f"Unknown backend {name!r}. {suggestion(name, installed)}")

    table = Table(options.backends or sorted(installed), options.quick)
    for number, row in enumerate(table.rows()):
        print(f"| {' | '.join(row)} |", flush=True)
        if number == 0:
            print("|" + "---|" * len(row))
    if table.notes:
        print("", *(f"- {note}" for note in table.notes), sep="\n")
    return int(table.failed)


if __name__ == "__main__":
    sys.exit(main())
