"""`TsetlinComposite`."""

import copy
import itertools
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self, cast

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from tmkit import ConfigError, DataError, TmkitError
from tmkit.base.files import PathLike
from tmkit.base.types import Array
from tmkit.core import BackendRequest
from tmkit.fitted import is_refitted, members_of
from tmkit.refit.shares import Shares, equal_shares, fit_shares, rows_to_judge
from tmkit.sklearn import _composite_file, _config, _inputs, _members, _targets
from tmkit.sklearn._checking import check_parameters
from tmkit.sklearn._classifier import TsetlinClassifier
from tmkit.sklearn._composite_file import Team
from tmkit.sklearn._members import Members
from tmkit.sklearn._state import NotFittedError

_ROWS_TO_SPARE = 10_000
_WHERE_IT_RUNS = "backend", "n_jobs"


class TsetlinComposite(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Adds up the scores of several classifiers, each of which has its own view of the data.

    A member's view is its ``encoder``. A class's log-odds are the sum of each member's, times its
    share, plus a bias. It predicts one label a row.

    Parameters
    ----------
    members : list of (str, TsetlinClassifier)
        They are cloned, and trained one after another. `set_params` reaches them by name, as in
        ``edges__n_clauses=500``, and ``edges="drop"`` leaves one out.
    relearn : bool, optional
        Whether the members are trained again, on all the rows, once the shares are known. By
        default the refitted ones are, under 10,000 rows; a plain machine's votes shift from fit to
        fit.
    backend : str or dict, optional
        For every member, in place of its own.
    random_state : int or NumPy generator, optional
        Chooses the rows for the shares. A member without a seed gets this plus its position.
        None means 0.
    n_jobs : int, optional
        The most threads for every member. It never changes the model.
    progress : bool or None
        Show each member's progress. None shows it on a terminal.

    Notes
    -----
    The shares are the non-negative ones with the least log loss, held near an even mix, on rows
    that are kept from all members: a fifth of each class, a tenth from 10,000 rows, and at most
    2,000. Under 100 rows, none are kept back and the shares are equal. Sample weights count, and so
    does the mean of the members' ``class_weight``. The bias keeps the sum from counting the
    classes' frequencies once for each member.
    """

    def __init__(
        self,
        members: Sequence[tuple[str, Any]],
        *,
        relearn: bool | None = None,
        backend: BackendRequest = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        progress: bool | None = False,
    ) -> None:
        self.members = members
        self.relearn = relearn
        self.backend = backend
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    # scikit-learn's protocol

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = TsetlinClassifier().__sklearn_tags__().input_tags
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_team")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With ``deep``, also each member by name, and its parameters as ``name__parameter``."""
        params: dict[str, Any] = super().get_params(deep=False)
        for name, member in self.members if deep and _members.are_pairs(self.members) else ():
            params.setdefault(name, member)
            if isinstance(member, BaseEstimator):
                params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """``backend`` and ``n_jobs`` move fitted members at once. The others wait for `fit`."""
        moves = {key: params[key] for key in _WHERE_IT_RUNS if key in params}
        for member in self.members_.values() if moves and self.__sklearn_is_fitted__() else ():
            member.set_params(**moves)
        self.members = params.pop("members", self.members)
        if _members.are_pairs(self.members) and any(name in params for name, _ in self.members):
            self.members = [(name, params.pop(name, member)) for name, member in self.members]
        super().set_params(**params)
        return self

    # Learning

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train each member, and fit the shares on rows that were kept from them all.

        After Ctrl-C it holds the members that were finished, if any were.
        """
        seed = None if self.random_state is None else _config.seed_of(self.random_state)
        members, seeded = self._unfitted_members(seed or 0)
        X = _inputs.as_rows(X)
        labels, weights = _checked_rows(self, X, y, sample_weight)
        targets = _targets.number_labels(labels, _targets.find_classes(labels))
        kept = rows_to_judge(targets, weights, seed or 0)
        rows = np.flatnonzero(kept)
        scores: list[Array] = []
        seconds: list[float] = []
        try:
            for number, (name, member) in enumerate(members.items()):
                began = time.perf_counter()
                if self.progress or (self.progress is None and sys.stderr and sys.stderr.isatty()):
                    print(f"Member {number + 1} of {len(members)}: {name}", file=sys.stderr)
                with _blaming(name):
                    if kept.any():
                        member.fit(X, labels, ~kept * (1.0 if weights is None else weights))
                        scores.append(_members.log_odds(member, _inputs.take_rows(X, rows)))
                    if not kept.any() or self._relearns(member, len(labels)):
                        member.fit(X, labels, weights)
                seconds.append(time.perf_counter() - began)
        except (ConfigError, DataError):
            seconds.clear()  # a refusal changes nothing
            raise
        finally:
            if done := dict(itertools.islice(members.items(), len(seconds))):
                shares, history = _judged(done, scores[: len(done)], targets, weights, rows)
                history = [one | {"seconds": s} for one, s in zip(history, seconds, strict=True)]
                asked = None if self.relearn is None else bool(self.relearn)
                self._team = Team(done, shares, history, seeded.intersection(done), seed, asked)
        return self

    def _unfitted_members(self, seed: int) -> tuple[Members, frozenset[str]]:
        """With the names of those that got their seed here."""
        if not (self.relearn is None or isinstance(self.relearn, bool | np.bool_)):
            raise ConfigError(f"relearn must be None, True or False, not {self.relearn!r}.")
        shared = {key: value for key in _WHERE_IT_RUNS if (value := getattr(self, key)) is not None}
        if self.progress is not False:
            shared["progress"] = self.progress
        members, seeded = {}, set()
        for position, (name, given) in enumerate(_members.by_name(self.members).items()):
            if isinstance(given, str) and given == _members.DROP:
                continue
            _members.require_classifier(name, given)
            members[name] = member = clone(given).set_params(**shared)
            with _blaming(name):  # now, and not after the members before it have been trained
                check_parameters(member)
            if not _members.has_own_seed(member):
                member.set_params(random_state=(seed + position) % (1 << 64))
                seeded.add(name)
        if not members:
            raise ConfigError("Every member is dropped, and a composite needs at least one.")
        return members, frozenset(seeded)

    def _relearns(self, member: TsetlinClassifier, n_rows: int) -> bool:
        """A plain machine's votes shift from fit to fit, so its share would not suit another."""
        usual = n_rows < _ROWS_TO_SPARE and is_refitted(member)
        return bool(usual if self.relearn is None else self.relearn)

    @classmethod
    def join(
        cls, members: Sequence[tuple[str, Any]], X: Any, y: Any, sample_weight: Any = None
    ) -> Self:
        """A fitted composite of copies of classifiers that were trained apart.

        Parameters
        ----------
        members : list of (str, TsetlinClassifier or path)
            Fitted classifiers or their files. They must have the same classes.
        X, y, sample_weight
            The rows on which the shares are fitted. No member may have learned from them, or the
            one that has learned them by heart gets the largest share.
        """
        fitted = {}
        for name, member in _members.by_name(members).items():
            with _blaming(name):
                is_path = isinstance(member, str | os.PathLike)
                member = TsetlinClassifier.load(member) if is_path else member
            _members.require_classifier(name, member)
            if not member.__sklearn_is_fitted__():
                raise NotFittedError(f"The member {name!r} is not fitted yet. Call its fit first.")
            fitted[name] = member if is_path else copy.deepcopy(member)
        classes = _members.common_classes(fitted)
        composite = cls([(name, clone(member)) for name, member in fitted.items()])
        X = _inputs.as_rows(X)
        labels, weights = _checked_rows(composite, X, y, sample_weight)
        targets = _targets.number_labels(labels, classes)
        if len(np.unique(targets if weights is None else targets[weights > 0])) < 2:
            raise DataError("The rows for the shares are all of one class. Pass a fair sample.")
        scores = _scores(fitted, X)
        composite._team = Team(
            fitted, *_judged(fitted, scores, targets, weights, np.arange(len(targets)))
        )
        return composite

    # What was fitted

    def _fitted_members(self) -> Team:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._team

    @property
    def members_(self) -> Members:
        """The fitted members, by name."""
        return dict(self._fitted_members().members)

    @property
    def shares_(self) -> dict[str, float]:
        """By name, what a member's log-odds are multiplied by. They need not add up to 1."""
        team = self._fitted_members()
        return dict(zip(team.members, team.shares.of_members.tolist(), strict=True))

    @property
    def bias_(self) -> Array:
        """What is added to each class's log-odds."""
        return self._fitted_members().shares.bias

    @property
    def history_(self) -> list[dict[str, Any]]:
        """For each ``member``, its ``accuracy`` on the rows for the shares, and its ``seconds``."""
        return self._fitted_members().history

    @property
    def _first(self) -> TsetlinClassifier:
        return cast(TsetlinClassifier, members_of(self)[0])

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return self._first.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of columns of a table."""
        return self._first.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """Their names, if they are all strings."""
        return self._first.feature_names_in_

    # Prediction

    def _log_odds(self, X: Any) -> Array:
        team = self._fitted_members()
        return team.shares.total(_scores(team.members, _inputs.as_rows(X)))

    def _parts_of_row(self, X: Any) -> tuple[list[Array], Array, Array]:
        """For an explanation: each member's log-odds, their sum, and the probabilities."""
        team = self._fitted_members()
        scores = [each[0] for each in _scores(team.members, X)]
        return scores, (total := team.shares.total(scores)), softmax(total)

    def predict(self, X: Any) -> Array:
        """A label from `classes_` for each row."""
        best = self._log_odds(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def decision_function(self, X: Any) -> Array:
        """Half the log-odds of each class, or of the second of two, as of a classifier."""
        scores = self._log_odds(X) / 2
        return np.asarray(scores[:, 1] - scores[:, 0]) if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> Array:
        """A probability for each class, calibrated on the rows for the shares."""
        return np.asarray(softmax(self._log_odds(X), axis=1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy."""
        y = _targets.plain_array(y) if isinstance(y, np.ndarray) else y
        return float(super().score(X, y, sample_weight))

    # Files

    def save(self, path: PathLike) -> None:
        """Write every member and the shares to one model file."""
        _composite_file.write(path, self._fitted_members())

    @classmethod
    def load(cls, path: PathLike, backend: BackendRequest = None) -> Self:
        """A saved composite, ready to predict."""
        team = _composite_file.read(path, backend)
        members = [
            (name, clone(each).set_params(backend=None)) for name, each in team.members.items()
        ]
        for name, member in members:
            if name in team.seeded:
                member.set_params(random_state=None)
        composite = cls(members, relearn=team.relearn, backend=backend, random_state=team.seed)
        composite._team = team
        return composite


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except TmkitError as error:
        error.add_note(f"This comes from the composite's member {name!r}.")
        raise


def _scores(members: Members, X: Any) -> list[Array]:
    found = []
    for name, member in members.items():
        with _blaming(name):
            found.append(_members.log_odds(member, X))
    return found


def _checked_rows(composite: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array | None]:
    if not (n_rows := _inputs.count_rows(X)):
        raise DataError("X has no rows.")
    labels = _targets.target_array(y, n_rows, composite, {"output": {}})
    weights = _targets.sample_weights(sample_weight, n_rows)
    return _targets.one_column(labels, _members.ONE_LABEL), weights


def _judged(
    members: Members, scores: list[Array], targets: Array, weights: Array | None, rows: Array
) -> tuple[Shares, list[dict[str, Any]]]:
    """The shares and each member's record, from their `scores` on these of the rows."""
    n_classes = len(_members.common_classes(members))
    weights = np.ones(len(targets)) if weights is None else weights / weights.max()
    of_class = _members.class_weights(members, targets, weights, n_classes)
    targets, weights = targets[rows], weights[rows]
    if not (counted := weights * of_class[targets]).any():
        history: list[dict[str, Any]] = [{"member": name, "accuracy": None} for name in members]
        return equal_shares(len(members), n_classes), history
    right = (np.average(each.argmax(axis=1) == targets, weights=weights) for each in scores)
    history = [
        {"member": name, "accuracy": round(float(accuracy), 6)}
        for name, accuracy in zip(members, right, strict=True)
    ]
    return fit_shares(scores, targets, counted), history
