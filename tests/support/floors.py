"""Prints the requirements of `make floors`: each minimum in pyproject.toml, as an exact version.

python tests/support/floors.py cpu    every extra but gpu, and what the tests need
python tests/support/floors.py gpu    the gpu extra, whose torch is newer than the torch extra's
"""

import re
import sys
import tomllib
from pathlib import Path

PYPROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
ALWAYS = PYPROJECT["build-system"]["requires"] + PYPROJECT["project"]["dependencies"]


def by_name(requirements):
    """Of two requirements for one library, the later wins."""
    return {re.match(r"[\w-]+", each)[0]: each for each in requirements}


def cpu():
    extras = [each for name in EXTRAS if name not in ("dev", "gpu") for each in EXTRAS[name]]
    requirements = by_name(EXTRAS["dev"] + ALWAYS + extras)
    del requirements["triton"]
    # Old Matplotlib calls names that pyparsing 3.3 deprecates, and a warning fails a test.
    return [*requirements.values(), "pyparsing<3.3"]


def gpu():
    return [*ALWAYS, *EXTRAS["gpu"], "hypothesis", "pytest", "pytest-xdist"]


if __name__ == "__main__":
    for requirement in {"cpu": cpu, "gpu": gpu}[sys.argv[1]]():
        print(requirement.replace(">=", "=="))
