"""How much of a model's voting rests on each column."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from tmkit import ConfigError
from tmkit.analysis.conditions import as_condition
from tmkit.analysis.effects import effects, imagined_rows, rows_from_clauses, sampled_rows
from tmkit.analysis.explain import Example, as_batch
from tmkit.analysis.features import features_of
from tmkit.analysis.phrases import phrases
from tmkit.analysis.ranking import spread
from tmkit.analysis.sites import position_shares, true_at_best_site, words_of
from tmkit.analysis.subject import Subject
from tmkit.descriptions.bit import Bit
from tmkit.plugin import Array, Integers

Method = Literal["effect", "literals"]


def importance(
    model: Any,
    X: Any = None,
    *,
    row: Any = None,
    label: Any = None,
    by: Literal["column", "bit"] = "column",
    method: Method | None = None,
    pixel: Sequence[int] | None = None,
) -> "pd.Series[float]":
    """How much of the model's voting rests on each input column.

    Parameters
    ----------
    model : fitted estimator, Machine or ClauseModel
    X : data, optional
        The rows on which to measure. They give the most faithful result.
    row : optional
        One example. Only the clauses that hold on it count, by default for its predicted label.
    label : optional
        Count only this label's votes.
    by : "column" or "bit"
        With "bit", each bit has its own share, such as each word of a text.
    method : "effect" or "literals", optional
        "effect" is the mean squared change in the votes when a row takes the column's value from
        another row. "literals" counts the column's included literals, each by its clause's
        positive weight, or after a refit by its points and support. That favours columns of many
        bits and bits that are seldom on, so it is the default only where there are no rows to
        measure on: for a ``row``, images and tables of sites, and without ``X`` for a lone text,
        refitted rules on bits, and clauses with no negated literal.
    pixel : (row, column), optional
        Which pixel of ``row``, for a segmentation model.

    Returns
    -------
    pandas.Series
        Shares in the columns' order. They sum to 1, or are all 0 if no rule counts.

    Notes
    -----
    Without ``X``, "effect" draws rows whose columns are independent. An estimator spreads each as
    it was in training; where that is not on record, each interval and category is equally likely.
    A plain machine on bits estimates from its clauses how often each bit is on.

    In a table of sites, a literal is divided equally among the sites of its clause, or with
    ``row`` among those that matched. Graphs have no importance.
    """
    if by not in ("column", "bit"):
        raise ConfigError(f"by must be 'column' or 'bit', not {by!r}.")
    if row is None and pixel is not None:
        raise ConfigError("pixel needs the row that it lies in.")
    subject = Subject(model)
    features = features_of(subject)
    if words := words_of(subject):
        features = [words.bit(position) for position in range(math.prod(words.shape))]
    if features is None:
        raise ConfigError(
            f"The bits of the {subject.input_name} input are not columns of the data, so they "
            "have no importance. Use rules or explain."
        )
    method = chosen_method(subject, method, X is not None, row is not None)
    output = None if label is None else subject.output_of(label)
    column_of, names = _columns(subject, features)
    group_of = column_of
    if by == "bit":
        group_of = np.arange(len(features))
        names = [phrases([as_condition((bit, True))], frozenset())[0] for bit in features]
    if method == "literals":
        shares = np.bincount(group_of, _literal_shares(subject, output, row, pixel))
    elif X is None:
        rows = (
            imagined_rows(subject, features) if _is_table(subject) else rows_from_clauses(subject)
        )
        shares = effects(subject, group_of, rows, output)
    else:
        shares = effects(subject, group_of, sampled_rows(subject, subject.encode(X)), output)
    shares = np.pad(shares, (0, len(names) - len(shares)))
    return pd.Series(shares / (shares.sum() or 1), names, name="importance")


def chosen_method(subject: Subject, asked: Method | None, has_X: bool, has_row: bool) -> Method:
    if asked not in (None, "effect", "literals"):
        raise ConfigError(f"method must be 'effect' or 'literals', not {asked!r}.")
    needs_no_X = _is_table(subject) or _clauses_show_the_data(subject)
    method = asked or ("effect" if has_X or (needs_no_X and not has_row) else "literals")
    if method == "literals" and has_X:
        raise ConfigError("The method 'literals' reads no X. For one example, pass row=.")
    if method == "effect":
        if has_row:
            raise ConfigError("The method 'effect' works on many rows: pass X or row, not both.")
        if not subject.layout.is_row:
            raise ConfigError(
                f"The {subject.input_name} input has no columns whose effect X could show. "
                "Leave X and method out, to count its literals."
            )
        if not (has_X or needs_no_X):
            raise ConfigError("The method 'effect' needs X for this model.")
    return method


def _is_table(subject: Subject) -> bool:
    """A text alone is not worth imagining."""
    if not subject.layout.is_row:
        return False
    if subject.encoder is None:
        return any(bit.kind not in ("contains", "missing") for bit in subject.clause_model.meanings)
    return any(kind != "text" for kind in getattr(subject.encoder, "kinds_", {}).values())


def _clauses_show_the_data(subject: Subject) -> bool:
    """Only if feedback made them, and chose between each bit and its negation."""
    return (
        subject.layout.is_row
        and subject.encoder is None
        and not subject.is_refitted
        and bool((subject.clauses.literals >= subject.n_features).any())
    )


def _columns(subject: Subject, features: Sequence[Bit]) -> tuple[Integers, list[str]]:
    """Each feature's column, and all the columns: one that the encoder left out has no feature."""
    of_the_row = subject.layout.window is None
    if of_the_row and features[0].kind == "flag":  # even if their names repeat
        return np.arange(len(features)), [feature.column for feature in features]
    known = getattr(subject.encoder, "columns_", ()) if of_the_row else ()
    numbers = {name: number for number, name in enumerate(known)}
    column_of = [numbers.setdefault(feature.column, len(numbers)) for feature in features]
    return np.array(column_of, np.int64), list(numbers)


def _literal_shares(
    subject: Subject, output: int | None, row: Any, pixel: Sequence[int] | None
) -> Array:
    """By feature or position: the positive weights of its clauses. Labels count alike."""
    clause, literal = subject.clauses.owners, subject.clauses.literals
    feature, counts = literal % subject.n_features, np.ones(len(literal))
    support = subject.weights.astype(np.float64)
    if subject.is_refitted and subject.task == "multi_class":  # against one is for the others
        support -= support.mean(axis=1, keepdims=True)
    elif subject.is_refitted:  # beside a bias, either sign says as much
        support = np.abs(support)
    support = support.clip(min=0)
    if row is None and subject.training_support is not None:
        support = (support * spread(subject.training_support)[:, None]) ** 2  # like an effect
    x, words = None, words_of(subject)
    if row is not None:
        x = subject.encode(as_batch(subject, row))
        example = Example(subject, x, pixel)
        output = example.leader if output is None and not subject.several_targets else output
        support *= example.outputs[:, None]
        if subject.form.full_output > 1 and not words:  # it fires in spite of false literals
            counts *= true_at_best_site(subject, x, example.index, np.flatnonzero(example.outputs))
    if output is not None:
        support = support[:, [output]]
    if words:
        return position_shares(subject, words, support, x)
    totals = np.bincount(clause, counts, len(support)) @ support
    worth = (support / np.where(totals, totals, 1)).sum(axis=1)
    return np.bincount(feature, counts * worth[clause], subject.n_features)
