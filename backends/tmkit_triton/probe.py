"""A tiny training run, which must give the reference's bits before `auto` trusts a card."""

from functools import cache

import numpy as np

import tmkit

_CONFIG = {
    "bank": {"n_clauses": 16, "s": 3.0},
    "output": {"weighted": True, "T": 8},
    "feedback": {"mode": "batch", "batch_size": 32},
}


@cache
def fault() -> str | None:
    """What went wrong. Whatever stops the kernels, be it a compiler or a driver, is a fault."""
    try:
        found, expected = (_trained(backend) for backend in ("triton", "reference"))
    except Exception as error:
        return f"a small trial run failed with {type(error).__name__}: {error}"
    if wrong := [name for name in expected if not np.array_equal(found[name], expected[name])]:
        return f"a small trial run gave other {' and '.join(wrong)} than the reference backend."
    return None


def _trained(backend: str) -> dict[str, np.ndarray]:
    x = np.random.default_rng(0).random((64, 20)) < 0.5
    machine = tmkit.build(_CONFIG, backend)
    machine.fit(x, x[:, :2].sum(axis=1), epochs=2, progress=False)
    return machine.state_dict() | {"votes": machine.votes(x)}
