"""The variables with which a developer asks for more tests."""

import os

FULL = bool(os.getenv("TMKIT_TEST_FULL"))
ON_GPU = bool(os.getenv("TMKIT_TEST_GPU"))


def n_examples(default):
    """How many random cases a test takes."""
    return int(os.getenv("TMKIT_TEST_EXAMPLES", default))
