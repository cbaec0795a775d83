"""The settings that an estimator derives from its data, apart from those that its bank suggests.

With a refit:

=========================  ===========  =============  =======  ==========  ==========
Setting                    Two classes  More classes   Labels   Regression  Text alone
=========================  ===========  =============  =======  ==========  ==========
T, in `n_clauses`          2            2              1        3           Likewise
Rows, over all the epochs  150,000      Up to 750,000  150,000  600,000     30,000
Most epochs                40           40             40       120         20
=========================  ===========  =============  =======  ==========  ==========

`Problem.usual_options` has the number of clauses, and each bank's `starting_options` its `s` and
budget of literals. `_text`, `_images` and `_graphs` have what is particular to that data.
"""

import math

from tmkit.core import parse_config
from tmkit.descriptions.problem import Problem
from tmkit.sklearn._config import Config

_BITS_PER_ROW = 4096  # a wide table gets fewer bits for each column
_BITS_IN_ALL = 1 << 29  # past which a long table gets no more for its refit


def bits_per_column(n_columns: int, n_rows: int, regression: bool, refit: bool) -> int:
    """A regression's steps are no finer than its thresholds, and a refit can choose among many."""
    usual, room = 32 if regression else 16, _BITS_IN_ALL // max(1, n_rows * n_columns)
    return min(
        min(48, max(usual, room)) if refit else usual, max(2, _BITS_PER_ROW // max(1, n_columns))
    )


def words_in_all(n_outputs: int) -> int:
    """Of a text that is refitted, whose every word has a weight for each output."""
    return min(100_000, max(5_000, 1_000_000 // n_outputs))


def with_defaults(requested: Config, problem: Problem) -> Config:
    """`requested`, with what its bank suggests for the options that are open and that exist."""
    known = parse_config(requested)
    suggested = known.bank.component.starting_options(known.bank.options, problem)
    chosen = {slot: {**options, **requested[slot]} for slot, options in suggested.items()}
    output = chosen.get("output", {})
    if "weighted" in output:
        n_clauses = chosen.get("bank", {}).get("n_clauses", known.bank.options.n_clauses)
        output.setdefault("T", _margin(n_clauses, output, problem))
    has = known.to_dict()
    return requested | {
        slot: {name: value for name, value in options.items() if name in has[slot]}
        for slot, options in chosen.items()
    }


def _margin(n_clauses: int, output: Config, problem: Problem) -> float:
    """T follows the number of clauses, also where the user chose that."""
    weighted = output["weighted"] and output.get("max_weight") != 1
    if problem.task == "regression":
        return float(n_clauses * ((3 if problem.refit else 6) if weighted else 0.5))
    return float(
        n_clauses * (1 if problem.shared else 2) if weighted else max(1, round(n_clauses / 10))
    )


def default_epochs(problem: Problem) -> int:
    """Small data gets a number of examples, and larger data a slowly falling number of passes."""
    n = problem.n_examples
    if problem.refit:
        return math.ceil(_epochs_to_refit(problem) * min(10, 1 / problem.taking_part))
    passes = min(20.0, max(3.0, 20 * math.sqrt(10_000 / n)))
    if problem.task == "regression":
        # The chance of feedback is the squared error as a share of the range: small but cheap.
        epochs = min(500, max(3 * passes, 400_000 / n))
    elif problem.task == "multi_label":
        epochs = min(200, max(passes / 2, 15_000 / n))
    else:
        epochs = min(200, max(passes, 12_000 * min(problem.n_outputs, 20) / n))
    if problem.mostly_zeros and problem.task != "regression":
        epochs /= 2
    # Rows that sit out cost little, and are made up for, within reason.
    return math.ceil(epochs * min(30, 1 / problem.taking_part))


def _epochs_to_refit(problem: Problem) -> float:
    """The clauses have to take shape, but their weights need not settle."""
    n = problem.n_examples
    if problem.patches:
        return min(30, max(1, (110_000 if problem.easy else 290_000) / n))
    if problem.words:
        return min(20, max(1, 30_000 / n))
    if problem.task == "regression":
        return min(120, max(1, 600_000 / n))
    classes = problem.n_outputs if problem.task == "multi_class" else 1
    return min(40, max(1, 150_000 * max(1, min(classes, 30) / 6) / n))
