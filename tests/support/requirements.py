"""What pyproject.toml requires, for installing the libraries without building tmkit.

`python -m tests.support.requirements EXTRA` prints tmkit's own requirements and the extra's.
"""

import re
import sys
import tomllib

from tests.support.paths import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT = PYPROJECT["project"]
EXTRAS = PROJECT["optional-dependencies"]
TO_BUILD = PYPROJECT["build-system"]["requires"]


def of_extras(*extras):
    """An extra may name others, as `tmkit-engine[plot,tune]`. They are replaced by their lists."""
    found = []
    for requirement in (each for extra in extras for each in EXTRAS[extra]):
        others = re.fullmatch(rf"{PROJECT['name']}\[(.*)\]", requirement)
        found += of_extras(*others[1].split(",")) if others else [requirement]
    return list(dict.fromkeys(found))


def to_run(*extras):
    return PROJECT["dependencies"] + of_extras(*extras)


def oldest(requirements):
    return [requirement.replace(">=", "==") for requirement in requirements]


if __name__ == "__main__":
    print(*to_run(*sys.argv[1:]), sep="\n")
