"""Chooses among a machine's clauses, and fits small integer weights and a bias to them.

docs/internals/refit.md explains the method. One seed must give one model on every processor, so
nothing here calls a BLAS, `exp` or `log`: sums over rules are integers, and floats are added in a
fixed order.
"""

from tmkit.refit.examples import Examples, Sample, held_out, typical_top
from tmkit.refit.fit import can_refit, is_usual, refit, suits_refit
from tmkit.refit.patches import Passes
from tmkit.refit.results import Refit
from tmkit.refit.solver import Wishes

__all__ = [
    "Examples",
    "Passes",
    "Refit",
    "Sample",
    "Wishes",
    "can_refit",
    "held_out",
    "is_usual",
    "refit",
    "suits_refit",
    "typical_top",
]
