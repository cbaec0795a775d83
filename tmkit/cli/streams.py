"""Results go to stdout, and everything else to stderr."""

import json
import os
import sys
from contextlib import suppress
from typing import Any


def note(message: str) -> None:
    """A closed stderr is no reason to stop."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(message, file=sys.stderr, flush=True)


def print_json(results: dict[str, Any]) -> None:
    print(json.dumps(results, allow_nan=False))


def drop_unwritable_output() -> None:
    """Python would try to flush it again on its way out, and complain."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())
