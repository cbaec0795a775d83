"""Test accuracies that others have published for Tsetlin machines. None of them has a refit.

The figures come from the authors' repositories, and those with an arXiv number from the notes on
the papers in vlbthambawita/torchtsetlin.
"""

from typing import NamedTuple


class Point(NamedTuple):
    accuracy: float
    credit: str
    seconds: float | None = None  # of training, where that was published


_DROP_CLAUSE = "Drop Clause, arXiv 2105.14506"
_COMPOSITE = "Composite of 4, cair/Plug-and-Play"

# The first of each is the record.
PUBLISHED = {
    "fashion_mnist": (
        Point(0.9468, "Fuzzy, 8,000 clauses, BooBSD/Tsetlin.jl"),
        Point(0.930, _COMPOSITE),
        Point(0.925, _DROP_CLAUSE),
    ),
    "cifar10": (
        Point(0.828, "Composite of 22, cair/An-Optimized-Toolbox"),
        Point(0.751, _COMPOSITE),
        Point(0.7028, "Graph machine, arXiv 2507.14874"),
    ),
    "mnist": (
        Point(0.9945, _DROP_CLAUSE),
        Point(0.9933, "Convolution, arXiv 1905.09688"),
    ),
    "imdb": (
        Point(0.918, "Fuzzy, best test epoch, BooBSD/FuzzyPatternTM"),
        Point(0.9127, _DROP_CLAUSE),
        Point(0.9015, "Fuzzy, 2 clauses, 1 thread, BooBSD/FuzzyPatternTM", 399),
    ),
}
