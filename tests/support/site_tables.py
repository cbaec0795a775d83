"""Inputs that gather their sites by a table, for the tests of what reads or exports them."""

import numpy as np

import tmkit
from tests.support.exports import scramble
from tests.support.windows import as_written
from tmkit.plugin import GATHER_OFF, GATHER_ON, GatherInput

ON, OFF = GATHER_ON, GATHER_OFF


def _pairs(shape):
    """A bit, the third after it, bit 4, and whether the site is past the third."""
    first = np.arange(np.prod(shape) - 3)
    return np.stack([first, first + 3, 0 * first + 4, np.where(first > 2, ON, OFF)], axis=1)


def _corners(shape):
    """In the first plane: a pixel, the one to its right and the one two below."""
    cells = np.arange(np.prod(shape[-2:])).reshape(shape[-2:])
    return np.stack([cells[:-2, :-1], cells[:-2, 1:], cells[2:, :-1]], axis=-1).reshape(-1, 3)


def _padded(shape):
    return np.lib.stride_tricks.sliding_window_view(np.r_[OFF, : np.prod(shape), OFF], 3)


def _scattered(shape):
    return np.random.default_rng(1).integers(OFF, np.prod(shape), (6, 5))


TABLES = {"pairs": _pairs, "corners": _corners, "padded": _padded, "scattered": _scattered}


def register_tables():
    for name, table in TABLES.items():
        tmkit.register_plugin(
            type(
                name,
                (GatherInput,),
                {
                    "name": name,
                    "site_table": lambda _, shape, table=table: as_written(table(shape)),
                },
            )
        )


def scrambled(input, shape, bank=None, output="class_owned", literals_a_clause=3):
    """A machine with random short clauses, and its data."""
    random = np.random.default_rng(0)
    x, y = random.random((30, *shape)) < 0.3, np.arange(30) % 2
    machine = tmkit.build(
        {"input": input, "bank": {"n_clauses": 12} | (bank or {}), "output": output}
    )
    machine.update(x[:2], y[:2])
    return scramble(machine, literals_a_clause), x, y
