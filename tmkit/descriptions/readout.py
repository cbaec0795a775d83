"""How votes become predictions and probabilities."""

import math
import numbers
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmkit.abi.records import VoteTable
from tmkit.base.errors import ConfigError
from tmkit.base.types import Array, Integers, Task
from tmkit.descriptions.weights import weighted_sums

NO_READOUT = (
    "This model's output layer turns votes into predictions in a way of its own: neither its "
    "`readout` nor a usual one agrees with its `predict`. Only a Machine with that layer can "
    "predict. Its votes need no predictions, nor do its rules and importance without data."
)
_PROBED_ROWS = 28

Range = tuple[float, float]


@dataclass(frozen=True)
class Readout:
    """How votes become predictions and probabilities.

    Attributes
    ----------
    task, margin
        The task, and T.
    clamp
        Votes past ±T count as ±T, and a regression's below 0 as 0.
    y_range
        What 0 and T votes of a regression stand for, or such a pair for each target.
    gives_probabilities
        False where the output layer has probabilities of its own, which a ``ClauseModel`` lacks.
    log_odds
        T votes are log-odds of 2, as after a refit.
    """

    task: Task
    margin: float
    clamp: bool = False
    y_range: Any = (0.0, 1.0)
    gives_probabilities: bool = True
    log_odds: bool = False

    def __post_init__(self) -> None:
        if not self.margin > 0:
            raise ConfigError(f"A readout's margin must be above 0, not {self.margin!r}.")
        object.__setattr__(self, "margin", max(self.margin, 1e-100))  # votes are divided by it
        object.__setattr__(self, "y_range", as_y_range(self.y_range))

    @property
    def ranges(self) -> Array:
        """``y_range`` as (targets, 2), also for a single target."""
        return np.reshape(self.y_range, (-1, 2))

    @property
    def vote_values(self) -> Array:
        """What one vote adds to the prediction of each target."""
        return np.asarray((self.ranges[:, 1] - self.ranges[:, 0]) / self.margin)

    @property
    def vote_value(self) -> float:
        """What one vote adds to a regression's prediction."""
        if len(self.ranges) > 1:
            raise ConfigError("A vote has another value for each target; use vote_values.")
        return float(self.vote_values[0])

    def predict(self, votes: Integers) -> Array:
        """The class with the most votes, each label with more than 0, or a place in ``y_range``."""
        if self.task == "regression":
            low, high = np.transpose(self.y_range)
            share = np.minimum(votes if np.ndim(low) else votes[:, 0], self.margin) / self.margin
            share = np.maximum(share, 0) if self.clamp else share
            return np.asarray(np.minimum(low + share * (high - low), high))
        if self.task == "multi_label":
            return votes > 0
        ranked = self.support(votes) if self.clamp else votes
        if ranked.shape[1] == 2:  # argmax takes ten times as long on such short rows
            return np.asarray(ranked[:, 1] > ranked[:, 0], np.int64)
        return np.asarray(ranked.argmax(axis=1), np.int64)

    def support(self, votes: Integers) -> Array:
        """Clipped votes on a scale from 0 to 1."""
        return np.asarray((1 + np.clip(votes, -self.margin, self.margin) / self.margin) / 2)

    def scores(self, votes: Integers) -> Array:
        """Votes as a share of T."""
        shares = votes / self.margin
        return np.asarray(shares.clip(-1, 1) if self.clamp else shares)

    def probabilities(self, support: Array, method: str, temperature: float) -> Array:
        """A machine's probabilities, from the result of `support`."""
        if self.task == "regression":
            raise ConfigError("A regression has no probabilities; use predict or votes.")
        if method not in ("linear", "softmax"):
            raise ConfigError(f"method must be 'linear' or 'softmax', not {method!r}.")
        if not (isinstance(temperature, numbers.Real) and 0 < temperature < math.inf):
            raise ConfigError(f"temperature must be a positive number, not {temperature!r}.")
        if self.task == "multi_label":
            return support
        if method == "softmax":
            return _softmax(2 * support, temperature)
        shares = np.where(support.any(axis=1, keepdims=True), support, 1)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def ranking_probabilities(self, votes: Integers) -> Array:
        """An estimator's probabilities: from `scores`, so that rows past T keep their order."""
        doubled = 2 * self.scores(votes)
        if self.task != "multi_label":
            return _softmax(doubled, 1)
        from scipy.special import expit

        return np.asarray(expit(doubled))


def as_y_range(ranges: Any) -> Any:
    """A pair of floats for one target, and a tuple of such pairs for several."""
    try:
        ends = np.asarray(ranges, np.float64)
    except (TypeError, ValueError, OverflowError):
        ends = np.empty(0)
    if ends.ndim > 2 or ends.shape[-1:] != (2,) or not ends.size or not np.isfinite(ends).all():
        raise ConfigError(
            f"y_range must be (lowest, highest), or such a pair for each target, not {ranges!r}."
        )
    pairs = tuple(map(tuple, ends.reshape(-1, 2).tolist()))
    return pairs if len(pairs) > 1 else pairs[0]


def _softmax(values: Array, temperature: float) -> Array:
    with np.errstate(over="ignore"):  # a tiny temperature gives -inf, and so rightly 0
        shares = np.exp((values - values.max(axis=1, keepdims=True)) / temperature)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def observed_readout(output: Any, task: Task, signed: bool) -> Readout | None:
    """The layer's own, or else a usual one, if it predicts as the layer does on made-up votes."""
    if task == "other":
        return None
    margin, random = float(output.margin), np.random.default_rng(0)
    reach = np.geomspace(1, 3 * margin + 2, _PROBED_ROWS).astype(np.int64)[:, None]
    votes = random.integers(-reach * signed, reach + 1, (_PROBED_ROWS, output.n_outputs))
    votes[:3] = np.array([[0], [1], [-1 * signed]])  # no votes, and ties
    if task != "regression":
        votes[-1] = math.ceil(margin) + np.arange(output.n_outputs)  # a tie only if clamped
    guesses = [Readout(task, margin), Readout(task, margin, clamp=True)]
    if task == "regression":
        ends = np.asarray(output.predict(np.repeat([[0], [math.ceil(margin)]], votes.shape[1], 1)))
        one_each = ends.size == 2 * output.n_outputs
        y_range = as_y_range(ends.reshape(2, -1).T)
        guesses = [Readout(task, margin, y_range=y_range)] * one_each
    expected = np.asarray(output.predict(votes))
    for guess in filter(None, [output.readout(), *guesses]):
        found, slack = guess.predict(votes), 1e-12 * np.abs(guess.ranges).max(axis=1)
        if found.shape == expected.shape and np.allclose(found, expected, 0, slack):
            return replace(
                guess, gives_probabilities=_has_usual_probabilities(output, guess, votes)
            )
    return None


def _has_usual_probabilities(output: Any, readout: Readout, votes: Integers) -> bool:
    usual = FixedOutput.of(np.ones((1, 1), np.int32), True, readout)
    for method, arguments in (
        ("probabilities", ("linear", 1.0)),
        ("probabilities", ("softmax", 1.0)),
        ("confidence", ()),
    ):
        with suppress(ConfigError):  # it has none
            own, expected = (getattr(each, method)(votes, *arguments) for each in (output, usual))
            if np.shape(own) != expected.shape or not np.allclose(own, expected):
                return False
    return True


@dataclass(frozen=True)
class FixedOutput:
    """Weights and a readout in the place of an output layer, for a model that only predicts."""

    weights: VoteTable
    readout: Readout | None

    @classmethod
    def of(cls, weights: Array, shared: bool, readout: Readout | None) -> "FixedOutput":
        """The table's bounds are tight, since some kernels take only weights of 1 and -1."""
        most = max(1, int(np.abs(weights).max()))
        return cls(VoteTable(weights.copy(), shared, bool(weights.all()), most), readout)

    @property
    def n_outputs(self) -> int:
        return len(self.weights.weights)

    @property
    def n_clauses(self) -> int:
        return self.weights.n_clauses

    def table(self) -> VoteTable:
        return self.weights

    def votes(self, clause_outputs: Array) -> Integers:
        return weighted_sums(clause_outputs, self.weights.weights, self.weights.shared)

    def predict(self, votes: Integers) -> Array:
        return self._known().predict(votes)

    def probabilities(self, votes: Integers, method: str, temperature: float) -> Array:
        usual = self._known().probabilities(self._support(votes), method, temperature)
        if not self._known().log_odds:
            return usual
        return self._known().ranking_probabilities(np.asarray(votes / temperature))

    def confidence(self, votes: Integers) -> Array:
        if self._known().task == "regression":
            raise ConfigError("A regression has no confidence; use predict or votes.")
        fitted = self._known().log_odds
        shares = self._known().ranking_probabilities(votes) if fitted else self._support(votes)
        return np.asarray(shares.max(axis=1))

    def _support(self, votes: Integers) -> Array:
        if not self._known().gives_probabilities:
            raise ConfigError(
                "This model's output layer has probabilities of its own, which only a Machine with "
                "that layer can give."
            )
        return self._known().support(votes)

    def _known(self) -> Readout:
        if self.readout is None:
            raise ConfigError(NO_READOUT)
        return self.readout
