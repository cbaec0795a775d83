"""What an estimator knows of its data, from which a bank suggests where to start."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tmkit.base.types import Task

_CLAUSES_IN_ALL = 12_000  # so many classes or targets get fewer each
_TO_REFIT, _TO_REFIT_BY_CLASS, _TO_REFIT_BY_TARGET = 400, 200, 1600
_FEW_ROWS, _MANY_ROWS = 3_000, 30_000
_MOSTLY_ZEROS = 0.05


@dataclass(frozen=True)
class Problem:
    """What an estimator knows of its data, as `BankKind.starting_options` gets it.

    Attributes
    ----------
    task : str
        What the targets are, such as "multi_class", "multi_label" or "regression".
    n_outputs : int
        The number of classes, labels or targets.
    n_examples : int
        The number of rows; for segmentation, of pixels.
    taking_part : float
        The mean chance that a row takes part in an epoch. Uneven weights bring it below 1.
    density : float
        The share of bits that are set.
    shared : bool
        All outputs read the same clauses.
    given : mapping
        By slot, the options that the user or the estimator has chosen already. They prevail.
    refit : bool
        The clauses will get new weights, so they need only be good rules.
    words : bool
        That refit reads the bits as a bag of words, and drops negated literals.
    words_beside : bool
        Some bits are a text's, and ``density`` is that of the others.
    patches : bool
        The clauses to refit match at many places in a row: the patches of an image, or the nodes
        of a graph. It is False without a refit.
    easy : bool
        A small machine has got nearly all of the pictures right.
    """

    task: Task
    n_outputs: int
    n_examples: int
    taking_part: float
    density: float
    shared: bool
    given: Mapping[str, Mapping[str, Any]]
    refit: bool = False
    words: bool = False
    words_beside: bool = False
    patches: bool = False
    easy: bool = False

    @property
    def mostly_zeros(self) -> bool:
        """Whether under 5% of the bits are set, as in text."""
        return self.density < _MOSTLY_ZEROS

    def by_size(self, few: float, many: float) -> float:
        """Slides from ``few`` at 3,000 rows to ``many`` at 30,000, on a logarithmic scale."""
        position = math.log(self.n_examples / _FEW_ROWS, _MANY_ROWS / _FEW_ROWS)
        return few + (many - few) * min(1.0, max(0.0, position))

    def usual_clauses(self, share: float = 1.0) -> int:
        """A classifier's ``n_clauses`` without a refit, or a share of it. The number is even."""
        each = min(self.by_size(400, 600), max(20, _CLAUSES_IN_ALL / self.n_outputs))
        return 2 * round(each * (2 if self.shared else 1) * share / 2)

    def _clauses_to_refit(self) -> int:
        if self.patches:
            each = min(self.by_size(600, 1400 if self.easy else 4000), 40_000 / self.n_outputs)
            return max(20, round(each * (4 if self.shared else 1)))
        if self.task == "regression":
            each = _TO_REFIT if self.words else _TO_REFIT_BY_TARGET
        elif self.shared:
            by_class = self.task == "multi_class" and not self.words
            return min(_CLAUSES_IN_ALL, max(_TO_REFIT, by_class * self.n_outputs * 100))
        else:
            each = _TO_REFIT_BY_CLASS if self.words or self.n_outputs > 2 else _TO_REFIT
        return min(each, max(20, _CLAUSES_IN_ALL // self.n_outputs))

    def usual_options(self) -> dict[str, dict[str, Any]]:
        """By slot, the options that suit a bank whose clauses are plain ANDs.

        They are weighted clauses, focused negative sampling for the classes of whole rows, and
        these numbers of clauses. Many classes or targets share 12,000.

        ============  ========================================  ================================
        Data          With a refit                              Without
        ============  ========================================  ================================
        Two classes   400 a class                               400 to 600 a class, by `by_size`
        More classes  200 a class                               Likewise
        Labels        400 in all                                Twice a class's, in all
        Regression    1,600 a target                            2,000 a target
        Text alone    200 a class, or 400 in all or a target    As for its targets
        ============  ========================================  ================================

        ``patches`` get 600 to 4,000 a class (1,400 if ``easy``), and share 40,000. Without a refit,
        a classifier's dropout slides from 0.5 to 0.
        """
        if self.refit:
            return {
                "bank": {"n_clauses": self._clauses_to_refit() // 2 * 2},
                "output": {"weighted": True},
                "feedback": {
                    "focused_negative_sampling": self.task == "multi_class" and not self.patches
                },
            }
        if self.task == "regression":
            # No dropout: having learned with some clauses, it would predict high with all of them.
            each = min(2000, max(200, _CLAUSES_IN_ALL // self.n_outputs))
            return {"bank": {"n_clauses": each, "s": 4.0}, "output": {"weighted": True}}
        # Dropout keeps a machine from learning a small table's noise by heart. On a large one it
        # only holds it back.
        return {
            "bank": {"n_clauses": self.usual_clauses()},
            "output": {"weighted": True},
            "feedback": {
                "drop_clause_p": round(self.by_size(0.5, 0), 2),
                "focused_negative_sampling": self.task == "multi_class",
            },
        }
