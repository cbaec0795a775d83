"""How rules fare on data: where they fire, and what is true there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tmkit.analysis.merging import Group, first_clauses, vote_table
from tmkit.analysis.subject import Outcomes, Subject
from tmkit.plugin import Array, Integers

_SAMPLE_ROWS = 10_000
_SAMPLE_OUTPUTS = 1 << 25


@dataclass(frozen=True)
class Evidence:
    """Sums over all examples, and a random sample of them. Nothing is kept by rule and output.

    A target is 0 or 1 for each label, or the value to be predicted. One that is not known is left
    out of the sums.
    """

    n_examples: int
    known: Integers  # (outputs,)
    targets: Array  # (outputs,)
    fired: Integers  # (rules,)
    fired_where_known: Array  # (rules,), of the output that each says most about
    targets_where_fired: Array  # likewise
    covariance: Array  # (rules,), of a rule's votes and the targets
    sample_outputs: Any  # (examples, rules) as CSR
    sample_true: Array  # as in `Outcomes`


def units(subject: Subject) -> Array:
    """By output. Several targets are compared as shares of their ranges."""
    if not subject.several_targets:
        return np.ones(1)
    spans = np.diff(subject.readout.ranges)[:, 0]
    return np.where(spans, spans, 1)


def as_targets(subject: Subject, true: Array) -> Any:
    """(examples, outputs), with NaN for what is not known. Classes come as CSR."""
    shape = len(true), len(subject.labels)
    if subject.task != "multi_class":
        return true.reshape(shape).astype(np.float64)
    (rows,) = (true >= 0).nonzero()
    return sparse.csr_array((np.ones(len(rows)), (rows, true[rows])), shape)


def gather(
    subject: Subject,
    groups: Sequence[Group],
    headlines: Sequence[int],
    x: Any,
    outcomes: Outcomes,
    repeats: Integers | None = None,
) -> Evidence:
    """`headlines` has an output for each rule, and `repeats` how often each example counts."""
    true = outcomes.true if repeats is None else outcomes.true.repeat(repeats, axis=0)
    count, votes = len(true), vote_table(subject, groups)
    cells = np.arange(len(groups)), np.array(headlines, np.int64)
    if subject.task == "multi_class":
        totals = np.bincount(true[true >= 0], minlength=len(subject.labels))
        known = np.full(len(totals), count)
    else:
        columns = true.reshape(count, -1)
        totals, known = np.nansum(columns, axis=0), (~np.isnan(columns)).sum(axis=0)
    means = totals / known.clip(min=1)
    fired, (unknown, hits, together) = np.zeros(len(groups), np.int64), np.zeros((3, len(groups)))
    random, samples, read, done = np.random.default_rng(0), [], 0, 0
    width = 0 if subject.asks_only_for_words else len(groups)
    share = np.clip(_SAMPLE_OUTPUTS / (width + 1), 1000, _SAMPLE_ROWS) / count
    for examples, outputs in subject.clause_outputs(x, first_clauses(groups)):
        rows = np.flatnonzero(outcomes.counted[examples])
        if repeats is not None:
            rows, read = rows.repeat(repeats[read : read + len(rows)]), read + len(rows)
        if repeats is not None or len(rows) < outputs.shape[0]:
            outputs = outputs[rows]
        own, done = true[done : done + len(rows)], done + len(rows)
        kept = np.flatnonzero(random.random(len(rows)) < share)
        samples.append((outputs[kept].astype(np.int16), own[kept]))
        if not outputs.nnz:
            continue
        fired += np.bincount(outputs.indices, minlength=len(groups))
        target, fires = as_targets(subject, own), outputs
        if subject.form.full_output > 1:
            fires = outputs.sign()
        if subject.task == "multi_class":
            products = (target.T.tocsr() @ outputs).T
            hits += (products if fires is outputs else fires.T @ target)[cells]
            together += _with_classes(votes, products, outputs.sum(axis=0), means)
            continue
        if (gaps := np.isnan(target)).any():
            unknown += (fires.T @ gaps.astype(np.float64))[cells]
        hits += (fires.T @ np.nan_to_num(target))[cells]
        centred = np.nan_to_num(target - means) / units(subject)
        together += votes.multiply(outputs.T @ centred).sum(axis=1)
    sampled, sampled_true = zip(*samples, strict=True)
    sample = sparse.vstack(sampled, "csr"), np.concatenate(sampled_true)
    return Evidence(count, known, totals, fired, fired - unknown, hits, together / count, *sample)


def _with_classes(votes: Any, products: Any, sums: Array, shares: Array) -> Array:
    """Of votes less their mean over the classes, without taking it from each of the zeros."""
    whole = votes.multiply(products).sum(axis=1) - sums * (votes @ shares)
    of_a_vote_for_all = products.sum(axis=1) - sums * shares.sum()
    return np.asarray(whole - votes.sum(axis=1) / len(shares) * of_a_vote_for_all)
