"""Weights for a vocabulary, in which thousands of rare words each say a little.

Choosing among them would lose most of that. So each word gets a weight, held near what its own
rows say, as in naive Bayes, and the more loosely the more they say. Rows that are held out decide
between that and holding all words alike, and how far the result is trusted.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tmkit.base.types import Array
from tmkit.data.sparse_bits import SparseBits, as_matrix
from tmkit.refit import _kernels
from tmkit.refit.examples import lots
from tmkit.refit.losses import Loss, Squared, log
from tmkit.refit.planes import Rule, flattened

_SENTENCE = 32  # words and pairs; in a longer text they repeat each other, and each counts less
_ROUNDS, _SWEEPS = 5, 2
_FOLDS, _FEW_ROWS = 4, 4000  # more rows are judged by one fold
_CLEAR_EVIDENCE = 3.0  # standard errors
_TRUST = 0.25, 2.0


class _Prior(NamedTuple):
    """A weight's centre and variance, in terms of the word's naive weight n."""

    share: float  # the centre is this times n
    spread: float  # the variance is this, plus `growth` times n squared
    growth: float


_TELLING_WORDS, _EVEN_WORDS = _Prior(0.25, 0.09, 0.3), _Prior(0.0, 2.0, 0.0)


class _Trial(NamedTuple):
    prior: _Prior
    evidence: float
    trust: float
    costs: Array  # the loss on each row that was held out


def rows_of(rules: Sequence[Rule], bits: SparseBits) -> Any:
    """A sparse (rules, rows) of ones, for rules that have no negated literal."""
    from scipy import sparse  # which a saved model of a table does without

    starts, words = flattened(rules)
    asked = sparse.csr_array((np.ones(len(words), "i4"), words, starts), (len(rules), bits.n_bits))
    found = sparse.csr_array(asked @ as_matrix(bits).T)
    found.data = (found.data == np.repeat(np.diff(starts), np.diff(found.indptr))) * 1.0
    found.eliminate_zeros()
    found.sort_indices()
    return found


def fit_words(fired: Any, loss: Loss, seed: int, optional: bool) -> Array:
    """(outputs, rules), which are added to the scores. `optional` words must prove their worth."""
    n_rows = len(loss.weights)
    folds = (lots(seed, n_rows + np.arange(n_rows)) * _FOLDS).astype(np.int64)
    best, other = (_tried(fired, loss, folds, prior) for prior in (_TELLING_WORDS, _EVEN_WORDS))
    saved = best.costs - other.costs
    if saved.sum() > math.sqrt((saved * saved).sum()):
        best = other
    trust = best.trust
    if best.evidence < _CLEAR_EVIDENCE:
        trust = 0.0 if optional else max(trust, _TRUST[0])
    if not trust:
        return np.zeros((loss.n_outputs, fired.shape[0]))
    weights = trust * _descended(fired, whole := loss.twin(), best.prior)
    for output in range(loss.n_outputs):
        loss.add(output, fired.T @ weights[output])
        loss.move_bias(output, trust * (whole.bias[output] - loss.bias[output]))
    return weights


def _tried(fired: Any, loss: Loss, folds: Array, prior: _Prior) -> _Trial:
    unseen, judged = np.zeros_like(loss.scores), np.zeros(len(folds), np.bool_)
    for fold in range(_FOLDS if len(folds) < _FEW_ROWS else 1):
        if (held := folds == fold).any() and not held.all():
            _descended(fired, trial := loss.twin(~held), prior)
            unseen[:, held] = (trial.scores - loss.scores)[:, held]
            judged |= held
    evidence, trust = _judged(judge := loss.twin(judged), unseen)
    return _Trial(prior, evidence, trust, judge.costs(judged) * loss.weights[judged])


def _judged(loss: Loss, unseen: Array) -> tuple[float, float]:
    """How clearly these changes help the scores, and the multiple of them that helps most."""
    evidence, trust = None, 0.0
    for _ in range(12):
        slope = curve = 0.0
        for output, change in enumerate(unseen):
            (slopes, curves), noise = loss.slopes(output), loss.noise(output)
            slope += float((slopes * change).sum()) / noise
            curve += float((curves * change * change).sum()) / noise
        if not curve:
            break
        evidence = slope / math.sqrt(curve) if evidence is None else evidence
        step = min(_TRUST[1], max(0.0, trust + slope / curve)) - trust
        trust += step
        for output, change in enumerate(unseen):
            loss.add(output, step * change)
    return evidence or 0.0, round(trust, 2)


def _descended(fired: Any, loss: Loss, prior: _Prior) -> Array:
    lengths = np.bincount(fired.indices, minlength=fired.shape[1])
    damping = min(1.0, _SENTENCE / max(1.0, float(lengths.mean())))
    naive = np.array([_naive(fired, lengths, loss, output) for output in range(loss.n_outputs)])
    weights = prior.share * damping * naive
    for output in range(loss.n_outputs):
        loss.add(output, fired.T @ weights[output])
    loss.settle_bias()
    lists = fired.indptr.astype(np.int64), fired.indices.astype(np.int32, copy=False)
    for _ in range(_ROUNDS):
        for output, own in enumerate(naive):
            slopes, curves = loss.slopes(output)
            if not curves.any():
                continue
            centres, new, left = prior.share * damping * own, weights[output].copy(), slopes.copy()
            stiffness = 1 / (math.sqrt(damping) * (prior.spread + prior.growth * own * own))
            for _ in range(_SWEEPS):
                bias = _kernels.descend_lists(*lists, left, curves, new, centres, stiffness)
            change = new - weights[output]
            pull = float((stiffness * change * (weights[output] + change / 2 - centres)).sum())
            share = loss.step(output, fired.T @ change + bias, slopes, pull)
            weights[output] += share * change
            loss.bias[output] += share * bias
    return np.asarray(weights)


def _naive(fired: Any, lengths: Array, loss: Loss, output: int) -> Array:
    """Each word's weight if it were alone, drawn towards 0 as by two rows that say nothing."""
    errors, weights = loss.errors(output)[0], loss.row_weights(output)
    if not (all_words := float((weights * lengths).sum())):
        return np.zeros(fired.shape[0])
    # What one class has more of merely because its texts are longer says nothing of a word.
    usual = float((errors * weights * lengths).sum()) / all_words
    rows, prior = fired @ weights, 2 * loss.usual_weight
    surplus = (fired @ (errors * weights) - usual * rows) / (rows + prior)
    if isinstance(loss, Squared):
        return np.asarray(4 * surplus)
    hits = (errors > 0) * weights
    share = (fired @ hits + prior * (hits * lengths).sum() / all_words) / (rows + prior)
    found, expected = (np.clip(each, 1e-6, 1 - 1e-6) for each in (share, share - surplus))
    return log(found / (1 - found) * (1 - expected) / expected)
