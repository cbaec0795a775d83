"""How much each of several models' scores counts in their sum, and the rows that decide it."""

from dataclasses import dataclass

import numpy as np

from tmkit.base.types import Array, Flags
from tmkit.refit.examples import capped, lots
from tmkit.refit.losses import exp, log

_FEWEST_ROWS, _MOST_KEPT = 100, 2000
_DRAWS = 3 << 61  # apart from those by which a member keeps rows from its own machine
_HEAVIEST = 16  # times a usual row's weight
_LOOSE, _FIRM = 0.25, 4.0  # one over the variance of a share, in its own unit
_STEPS, _SWEEPS, _SETTLED = 40, 200, 1e-3


@dataclass(frozen=True)
class Shares:
    of_members: Array
    bias: Array  # by class

    def total(self, scores: list[Array]) -> Array:
        """Log-odds, (rows, classes), from those of the members."""
        return np.asarray(self.bias + _mixed(self.of_members, scores))


def rows_to_judge(targets: Array, weights: Array | None, seed: int) -> Flags:
    """A fifth of each class, falling to a tenth from 10,000 rows. None of very few rows."""
    rows = np.arange(len(targets)) if weights is None else np.flatnonzero(weights)
    kept = np.zeros(len(targets), np.bool_)
    if len(rows) >= _FEWEST_ROWS:
        rows = rows[np.lexsort((lots(seed, np.arange(len(rows)) + _DRAWS), targets[rows]))]
        every = max(5, min(10, len(rows) // 1000), -(-len(rows) // _MOST_KEPT))
        kept[rows[every - 1 :: every]] = True
        kept[rows[np.append(True, np.diff(targets[rows]) != 0)]] = False  # no class may go missing
    return kept


def equal_shares(n_members: int, n_classes: int) -> Shares:
    return Shares(_rounded(np.full(n_members, 1 / n_members)), np.zeros(n_classes))


def fit_shares(scores: list[Array], targets: Array, weights: Array) -> Shares:
    """The least log loss, with no share below 0. A member's scores are (rows, classes).

    Each member is first calibrated alone. Their mean is then the starting point, which rows must
    give a reason to leave. The bias is a multiple of the classes' own log-odds, because each member
    has counted those already, and their sum would count them several times.
    """
    weights = capped(weights, targets, _HEAVIEST)
    weights = weights * (weights.sum() / (weights * weights).sum())
    n_members, n_classes = len(scores), scores[0].shape[1]
    usual = log((np.bincount(targets, weights, n_classes) + 1) / (weights.sum() + n_classes))
    usual -= usual.mean()
    base = np.broadcast_to(usual, scores[0].shape)
    scores = [each - each.mean(axis=1, keepdims=True) for each in scores]
    alone = np.empty(n_members)
    for member, own in enumerate(scores):
        spread = min(1.0, float((own * own).mean())) + 1e-12  # faint scores may need a large share
        centres, stiffness = np.array([1.0, 0.0]), _LOOSE * np.array([spread, 1.0])
        alone[member] = _descended([own, base], targets, weights, centres, stiffness)[0]
    centres = np.append(alone / n_members, 0.0)
    stiffness = np.append(_FIRM / (alone * alone + 1e-12), _LOOSE)
    found = _descended([*scores, base], targets, weights, centres, stiffness)
    return Shares(_rounded(found[:-1]), (found[-1] * usual).round(3) + 0.0)


def _descended(
    scores: list[Array], targets: Array, weights: Array, centres: Array, stiffness: Array
) -> Array:
    """Newton's method, for shares that are held near `centres`. Only the last may be negative."""
    rows = np.arange(len(targets))

    def slopes_at(shares: Array) -> tuple[Array, Array, list[Array]]:
        total = _mixed(shares, scores)
        odds = exp(total - total.max(axis=1, keepdims=True))
        chances = odds / odds.sum(axis=1, keepdims=True)
        off = [each - (chances * each).sum(axis=1, keepdims=True) for each in scores]
        slopes = np.array([(each[rows, targets] * weights).sum() for each in off])
        return slopes - stiffness * (shares - centres), chances * weights[:, None], off

    shares = np.zeros(len(scores))  # where the curvature is largest, and so steps are cautious
    slopes, masses, off = slopes_at(shares)
    for _ in range(_STEPS):
        curves = np.diag(stiffness)
        for i, own in enumerate(off):
            weighed = masses * own
            curves[i, : i + 1] += [(weighed * other).sum() for other in off[: i + 1]]
            curves[:i, i] = curves[i, :i]
        step = _best_step(shares, slopes, curves)
        if (gain := float((slopes * step).sum())) < _SETTLED:
            break
        for _ in range(20):
            slopes, masses, off = slopes_at(shares + step)
            if (slopes * step).sum() > -gain / 2:
                break
            step, gain = step / 2, gain / 2
        shares = np.append(np.maximum(shares + step, 0)[:-1], shares[-1] + step[-1])
    return shares


def _best_step(shares: Array, slopes: Array, curves: Array) -> Array:
    """One share at a time, which respects their bounds and needs no LAPACK."""
    step, left, lowest = np.zeros(len(shares)), slopes.copy(), np.append(-shares[:-1], -np.inf)
    for _ in range(_SWEEPS):
        gain = 0.0
        for i, curve in enumerate(curves):
            change = max(lowest[i], step[i] + left[i] / curve[i]) - step[i]
            step[i] += change
            left -= change * curve
            gain += change * change * curve[i]
        if gain < _SETTLED * 1e-4:
            break
    return step


def _mixed(shares: Array, scores: list[Array]) -> Array:
    return np.asarray(sum(share * each for share, each in zip(shares, scores, strict=True)))


def _rounded(shares: Array) -> Array:
    return np.array([float(f"{round(share, 9):.3g}") for share in shares.tolist()])
