"""One fit, in a process of its own so that its memory is its own. Prints the record."""

import json
import sys
import time
from itertools import accumulate
from typing import Any

import numpy as np

from tmkit.fitted import is_refitted
from tmkit.refit.shares import Shares, fit_shares, rows_to_judge
from tmkit.sklearn import TsetlinClassifier, TsetlinComposite, recipe
from tmkit.sklearn._members import log_odds

from ...protocol import host
from .data import Part, split

THREADS = 2


def measure(model: Any, train: Part, test: Part) -> dict[str, Any]:
    """Only `fit` is timed, and that includes encoding."""
    began, began_on_cpu = time.perf_counter(), time.process_time()
    model.fit(*train)
    record = {
        "rows": [len(train[1]), len(test[1])],
        "seconds": round(time.perf_counter() - began, 1),
        "cpu_seconds": round(time.process_time() - began_on_cpu, 1),
        "peak_mb": (peak := host.peak_rss_mb()) and round(peak),
    }
    truth = np.searchsorted(model.classes_, test[1])
    if isinstance(model, TsetlinComposite):
        return record | _of_composite(model, train, test[0], truth)
    return record | _of_member(model, *_scores(model, test[0]), truth)


def _scores(member: Any, X: Any) -> tuple[Any, Any]:
    """Its own, and those of its machine, on one scale."""
    machine = member.machine_
    return log_odds(member, X), 2 * machine.votes(member.encode(X)) / machine.config["output"]["T"]


def _accuracy(scores: Any, truth: Any) -> float:
    return round(float((scores.argmax(axis=1) == truth).mean()), 5)


def _of_member(member: Any, scores: Any, votes: Any, truth: Any) -> dict[str, Any]:
    return {
        "refitted": is_refitted(member),
        "accuracy": _accuracy(scores, truth),
        "accuracy_without_refit": _accuracy(votes, truth),
    }


def _of_composite(model: TsetlinComposite, train: Part, X: Any, truth: Any) -> dict[str, Any]:
    """The first members, and the machines' votes, get shares as the whole did: on the same rows."""
    members, targets = model.members_, np.searchsorted(model.classes_, train[1])
    scores, votes = zip(*(_scores(member, X) for member in members.values()), strict=True)
    kept = rows_to_judge(targets, None, model.random_state or 0)
    relearned = any(model._relearns(member, len(targets)) for member in members.values())
    whole = Shares(np.array([*model.shares_.values()]), model.bias_)
    counts = range(1, len(members) + 1)
    if relearned or not kept.any():  # no row is new to them all, so no shares can be fitted
        teams, without_refit = [Shares(whole.of_members[:n], whole.bias) for n in counts], None
    else:
        kept_back, rows = train[0][kept], (targets[kept], np.ones(kept.sum()))
        own, plain = zip(*(_scores(each, kept_back) for each in members.values()), strict=True)
        teams = [*(fit_shares(own[:n], *rows) for n in counts[:-1]), whole]
        without_refit = _accuracy(fit_shares(plain, *rows).total(votes), truth)
    clock = accumulate(each["seconds"] for each in model.history_)
    records = [
        {"name": name, "share": model.shares_[name]}
        | _of_member(member, scores[n], votes[n], truth)
        | {"team_accuracy": _accuracy(teams[n].total(scores[: n + 1]), truth)}
        | {"team_seconds": round(seconds, 1)}
        for n, ((name, member), seconds) in enumerate(zip(members.items(), clock, strict=True))
    ]
    return {
        "refitted": any(each["refitted"] for each in records),
        "accuracy": records[-1]["team_accuracy"],
        "accuracy_without_refit": without_refit,
        "members": records,
    }


def model_for(data: str, model: str) -> Any:
    if model == "default":
        return TsetlinClassifier()
    return recipe(data if model == "recipe" else model)


def main(data: str, model: str, scored_on: str) -> None:
    host.pin(THREADS)
    estimator = model_for(data, model).set_params(n_jobs=THREADS, progress=None)
    setting = {"commit": host.commit(), **host.hardware(), "threads": THREADS, "load": host.load()}
    print(json.dumps(setting | measure(estimator, *split(data, scored_on == "validation"))))


if __name__ == "__main__":
    main(*sys.argv[1:])
