"""The settings that an estimator derives from its data. docs/estimators.md states the rule."""

import math
from dataclasses import dataclass

from tmkit.sklearn._config import Config, completed

_BITS_PER_ROW = 4096  # a wide table gets fewer bits for each column
_CLAUSES_IN_ALL = 12_000  # and many classes fewer clauses each
_FEW_ROWS, _MANY_ROWS = 3_000, 30_000
_MOSTLY_ZEROS = 0.05


@dataclass(frozen=True)
class Problem:
    """What the defaults depend on."""

    task: str  # multi_class, multi_label or regression
    n_outputs: int
    n_examples: int  # rows; for segmentation, pixels
    taking_part: float  # the mean chance that a row takes part in an epoch
    density: float  # the share of bits that are set

    def by_size(self, few: float, many: float) -> float:
        """Slides from one value to the other, on a logarithmic scale of the number of rows."""
        position = math.log(self.n_examples / _FEW_ROWS, _MANY_ROWS / _FEW_ROWS)
        return few + (many - few) * min(1.0, max(0.0, position))


def bits_per_column(n_columns: int, regression: bool) -> int:
    """A regression's steps are no finer than its thresholds, so it gets twice as many."""
    return min(32 if regression else 16, max(2, _BITS_PER_ROW // max(1, n_columns)))


def with_defaults(requested: Config, problem: Problem) -> Config:
    """`requested`, with the options that it leaves open filled in where its layers have them."""
    known = completed(requested)
    if known["bank"]["type"] not in ("standard", "sparse", "fuzzy"):
        return requested  # another's bank knows its own defaults best
    defaults = _regression() if problem.task == "regression" else _classification(known, problem)
    for slot, options in defaults.items():
        options |= requested[slot]
    if margin := _margin(known, defaults, problem):
        defaults["output"].setdefault("T", margin)
    return requested | {
        slot: {name: value for name, value in options.items() if name in known[slot]}
        for slot, options in defaults.items()
    }


def _regression() -> Config:
    # No dropout: a machine that learned with some clauses would predict high with all of them.
    return {"bank": {"n_clauses": 2000, "s": 4.0}, "output": {"weighted": True}}


def _classification(known: Config, problem: Problem) -> Config:
    n_clauses = min(problem.by_size(400, 600), max(20, _CLAUSES_IN_ALL / problem.n_outputs))
    if known["output"]["type"] == "coalesced":
        n_clauses *= 2
    if known["bank"]["type"] == "fuzzy":
        return {"bank": {"n_clauses": 2 * round(n_clauses / 8)}, "output": {}}
    # Dropout and short clauses keep a machine from learning a small table's noise by heart.
    # On a large one they only hold it back.
    bank: Config = {"n_clauses": 2 * round(n_clauses / 2)}
    dropout = round(problem.by_size(0.5, 0), 2)
    if known["bank"]["type"] == "standard" and problem.density < _MOSTLY_ZEROS:
        # Nearly every negated literal is true: they would use up a budget, and must fade fast.
        bank, dropout = {"n_clauses": 2 * round(n_clauses / 4), "s": 1.5}, 0.5
    elif known["bank"]["type"] == "standard":
        bank["s"] = round(problem.by_size(4, 6), 1)
        bank["max_included_literals"] = round(problem.by_size(8, 32))
    feedback = {
        "drop_clause_p": dropout,
        "focused_negative_sampling": problem.task == "multi_class",
    }
    return {"bank": bank, "output": {"weighted": True}, "feedback": feedback}


def _margin(known: Config, chosen: Config, problem: Problem) -> float | None:
    """T follows the number of clauses. A machine that learns weights derives its own."""
    n_clauses, output = chosen["bank"]["n_clauses"], chosen["output"]
    if known["bank"]["type"] == "fuzzy":
        return float(round(math.sqrt(n_clauses / 2 * known["bank"]["LF"])))
    if output["weighted"] and output.get("max_weight") != 1:
        return None
    return n_clauses / 2 if problem.task == "regression" else float(max(1, round(n_clauses / 10)))


def default_epochs(problem: Problem) -> int:
    """Small data gets a number of examples, and larger data a slowly falling number of passes."""
    n = problem.n_examples
    passes = min(20.0, max(3.0, 20 * math.sqrt(10_000 / n)))
    if problem.task == "regression":
        # The chance of feedback is the squared error as a share of the range: small but cheap.
        epochs = min(500, max(3 * passes, 400_000 / n))
    elif problem.task == "multi_label":
        epochs = min(200, max(passes / 2, 15_000 / n))
    else:
        epochs = min(200, max(passes, 12_000 * min(problem.n_outputs, 20) / n))
    if problem.density < _MOSTLY_ZEROS and problem.task != "regression":
        epochs /= 2
    # Rows that sit out cost little, and are made up for, within reason.
    return math.ceil(epochs * min(30, 1 / problem.taking_part))
