"""How rules fare on data: where they fire, and what is true there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmkit.analysis.merging import Group
from tmkit.analysis.subject import Outcomes, Subject
from tmkit.plugin import Array, Integers

_SAMPLE_ROWS = 10_000
_SAMPLE_OUTPUTS = 1 << 25


@dataclass(frozen=True)
class Evidence:
    """Sums over all examples, and a random sample of them.

    A target is 0 or 1 for each label, or the value to be predicted. One that is not known is left
    out of the sums, and is NaN in the sample.
    """

    n_examples: int
    fired: Integers  # (rules,)
    known: Integers  # (outputs,)
    fired_where_known: Array  # (rules, outputs)
    targets: Array  # (outputs,)
    targets_where_fired: Array  # (rules, outputs)
    covariance: Array  # (rules, outputs), of a rule's output and the target
    sample_outputs: Array  # (examples, rules)
    sample_targets: Array  # (examples, outputs)


def gather(subject: Subject, groups: Sequence[Group], x: Any, outcomes: Outcomes) -> Evidence:
    shape, count = (len(groups), len(subject.labels)), len(outcomes.true)
    fired, output_sums = np.zeros(len(groups), np.int64), np.zeros(len(groups))
    targets, where_fired, products = np.zeros(shape[1]), np.zeros(shape), np.zeros(shape)
    known, fired_unknown = np.full(shape[1], count), np.zeros((len(groups), 1))
    sums_unknown = fired_unknown  # both widen only if a target is not known
    random, samples = np.random.default_rng(0), []
    share = np.clip(_SAMPLE_OUTPUTS / (len(groups) + 1), 1000, _SAMPLE_ROWS) / count
    for outputs, target in _paired(subject, groups, x, outcomes):
        fired += np.count_nonzero(outputs, axis=0)
        output_sums += outputs.sum(axis=0)
        kept = random.random(len(outputs)) < share
        samples.append((outputs[kept].astype(np.int16), target[kept]))
        if (unknown := np.isnan(target)).any():
            known -= unknown.sum(axis=0)
            fired_unknown = fired_unknown + (outputs > 0).T @ unknown.astype(np.float64)
            sums_unknown = sums_unknown + outputs.T @ unknown.astype(np.float64)
            target = np.where(unknown, 0, target)
        targets += target.sum(axis=0)
        product = outputs.T.astype(np.float64) @ target
        products += product
        where_fired += product if subject.form.full_output == 1 else (outputs > 0).T @ target
    means = targets / known.clip(min=1)
    covariance = (products - (output_sums[:, None] - sums_unknown) * means) / count
    fired_known = np.broadcast_to(fired[:, None] - fired_unknown, shape)
    sample = map(np.concatenate, zip(*samples, strict=True))
    return Evidence(count, fired, known, fired_known, targets, where_fired, covariance, *sample)


def _paired(
    subject: Subject, groups: Sequence[Group], x: Any, outcomes: Outcomes
) -> Iterator[tuple[Array, Array]]:
    """Chunks of the rules' outputs, (examples, rules), and the targets, (examples, outputs)."""
    clauses = np.array([group.clauses[0] for group in groups], np.int64)
    done = 0
    for examples, outputs in subject.clause_outputs(x):
        outputs = outputs.take(clauses, axis=1)[outcomes.counted[examples]]
        true = outcomes.true[done : done + len(outputs)]
        done += len(outputs)
        if subject.task == "multi_class":
            true = true[:, None] == np.arange(len(subject.labels))
        yield outputs, true.reshape(len(true), len(subject.labels)).astype(np.float64)
