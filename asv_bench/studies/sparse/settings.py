"""What the sparse machine's paper gives for each data set, and what the table here runs."""

from dataclasses import replace
from typing import NamedTuple

from ...data.corpora import Grams
from ...protocol.workloads import Sparse

EPOCHS = 20


class Entry(NamedTuple):
    title: str
    published: float | None  # the paper's "average" column: the mean of the last 25 of 100 epochs
    grams: Grams | None  # None for a table of bits
    work: Sparse


def _work(data: str, n_clauses: int, a: int, t: int, p: int, margin: int = 16) -> Sparse:
    """`margin` is T for each clause."""
    sizes = {"active_literals": a, "lower_threshold": t, "max_clause_size": p}
    T = margin * n_clauses
    return Sparse(data, "coalesced", n_clauses, T=T, s=1.15, focused=True, dynamic=True, **sizes)


_WORDS = Grams(longest=1, most=5000)

# The numbers of clauses are the paper's, and so are TUNADROMD's a, t and p. The rest was chosen on
# a fifth of the training rows, mostly with 500 clauses. The paper gives no T, s, features or
# splits. It has a from 80 to 200, p from 75 to 150 and t from 30 to 80, with which tmkit underfits
# MR, CR and SST-2. SST-2 and IMDb have their official splits, and the others are split 80/20.
TABLE = {
    "subj": Entry("SUBJ", 0.8940, _WORDS, _work("subj", 1000, 5000, 34, 320)),
    "mr": Entry("MR", 0.7718, _WORDS, _work("mr", 1500, 5000, 40, 448)),
    "cr": Entry(
        "CR", 0.8149, Grams(longest=2, least_count=2), _work("cr", 6500, 8000, 24, 256, margin=8)
    ),
    "mpqa": Entry("MPQA", 0.7425, _WORDS, _work("mpqa", 1000, 5000, 34, 448, margin=8)),
    "sst2": Entry("SST-2", 0.7893, _WORDS, _work("sst2", 3500, 5000, 40, 448)),
    "tunadromd": Entry(
        "TUNADROMD",
        0.9931,
        None,
        replace(_work("tunadromd", 3000, 100, 50, 50, margin=4), s=1.3, dynamic=False),
    ),
    "imdb": Entry(
        "IMDb",
        None,
        Grams(longest=2, least_count=20, least_log_odds=0.5),
        _work("imdb", 1500, 4000, 34, 256),
    ),
}

# Small enough for green-tsetlin. The first has the paper's a, t and p for MR, and the s of the
# authors' example on Amazon reviews. Each of the others changes the one before it.
SMALL_EPOCHS = 6
_PAPERS = replace(_work("mr", 100, 130, 80, 150), s=2.0)
_QUIET = replace(_PAPERS, s=1.0, lower_threshold=20)
_WIDE = replace(_QUIET, active_literals=5000)
SMALL = [_PAPERS, _QUIET, _WIDE, replace(_WIDE, max_clause_size=448)]
