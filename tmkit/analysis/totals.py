"""What a scorecard says beside its table: how totals become predictions, and what stands in."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tmkit.analysis.conditions import as_condition, as_literal, simplified
from tmkit.analysis.merging import Merger
from tmkit.analysis.phrases import phrases, plain
from tmkit.analysis.rules import Rule, target_name
from tmkit.analysis.subject import Subject
from tmkit.descriptions.bit import Bit

_LOG_ODDS = -4, -3, -2, -1, -0.5, 0, 0.5, 1, 2, 3, 4  # that the scale shows


class Totals:
    def __init__(self, subject: Subject) -> None:
        self._subject, readout = subject, subject.clause_model.readout
        self._clamps = bool(readout and readout.clamp)
        # Of two classes only the second's lead counts, unless each is clamped by itself.
        self.is_lead = (
            subject.task == "multi_class" and len(subject.labels) == 2 and not self._clamps
        )
        self.labels = subject.labels[self.is_lead :]
        self._per_log_odds = None  # a bare machine's probabilities are no log-odds
        has_odds = subject.has_log_odds or not (subject.is_bare or subject.task == "regression")
        if readout and readout.gives_probabilities and has_odds:
            self._per_log_odds = readout.margin / 2

    def points(self, votes: Mapping[Any, int]) -> dict[Any, int]:
        if not self.is_lead:
            return dict(votes)
        first, second = self._subject.labels
        return {second: lead} if (lead := votes.get(second, 0) - votes.get(first, 0)) else {}

    @property
    def title(self) -> str:
        if self.is_lead:
            return "Points for {1}, against {0}".format(*map(plain, self._subject.labels))
        each = {"multi_class": "class", "multi_label": "label", "regression": "target"}
        whose = "the prediction" if self.labels == [None] else f"each {each[self._subject.task]}"
        return f"Points for {whose}"

    @property
    def steps(self) -> list[str]:
        subject = self._subject
        steps = ["The total is the starting points plus those of every rule that holds."]
        if subject.layout.window and not subject.layout.per_patch:
            steps.append("A rule holds if it does at any patch.")
        if subject.form.full_output > 1:
            steps.append("Its points count as many times as it says, and no fewer than 0.")
        if subject.clause_model.readout is None:
            return [*steps, "The model's output layer has its own way from totals to predictions."]
        return steps + (self._to_values() if subject.task == "regression" else self._to_labels())

    def _to_values(self) -> list[str]:
        readout, steps = self._subject.readout, []
        for label, (low, high), each in zip(
            self.labels, readout.ranges, readout.vote_values, strict=True
        ):
            name = "Prediction" if label is None else target_name(label)
            least = f"at least {_exact(low)} and " * self._clamps
            sum_ = f"{_exact(low)} + {_exact(each)} * total"
            steps.append(f"{name} = {sum_}, but {least}at most {_exact(high)}.")
        return steps

    def _to_labels(self) -> list[str]:
        labels, steps = self._subject.labels, []
        if self._clamps:
            most = _exact(self._subject.readout.margin)
            steps.append(f"A total counts as at least -{most} and at most {most}.")
        unit = _exact(self._per_log_odds or 1)
        odds = f"1 / (1 + exp(-total / {unit}))."
        if self.is_lead:
            first, second = map(plain, labels)
            steps.append(f"The prediction is {second} if the total is above 0, and else {first}.")
            chance = f"Probability of {second} = {odds}"
        elif self._subject.task == "multi_label":
            steps.append("A label is predicted if its total is above 0.")
            chance = f"Its probability = {odds}"
        else:
            steps.append("The class with the highest total is predicted, or the first of equals.")
            chance = f"Its probability = exp(total / {unit}), over the sum of that for all classes."
        if self._per_log_odds:
            steps.append(chance)
            steps += ["It is not calibrated."] * (not self._subject.has_log_odds)
        return steps

    @property
    def scale(self) -> list[list[str]]:
        """Some totals above their probabilities, where one total decides."""
        unit = self._per_log_odds
        if not unit or self._clamps or not (self.is_lead or self._subject.task == "multi_label"):
            return []
        totals = sorted({round(log_odds * unit) for log_odds in _LOG_ODDS})
        return [
            ["total", *(f"{total:+d}" if total else "0" for total in totals)],
            ["probability", *(f"{1 / (1 + math.exp(-total / unit)):.0%}" for total in totals)],
        ]


def _exact(value: float) -> str:
    return f"{value:,.12g}"


def stand_in_notes(merger: Merger, rules: Sequence[Rule]) -> list[str]:
    """How these rules read a value of a kind that training never had."""
    stand_ins, tested = merger.subject.stand_ins, dict[str, dict[Bit, None]]()
    for rule in rules:
        for condition in rule.conditions or ():
            if condition.operator not in ("contains", "lacks"):  # a missing text lacks every word
                tested.setdefault(condition.column, {})[as_literal(condition)[0]] = None
    both, if_missing, if_new = [], [], []
    for column, bits in tested.items():
        new = missing = None
        if bit := stand_ins.new_category.get(column):
            (new,) = phrases([as_condition((bit, True))], frozenset())
        if (on := stand_ins.missing.get(column)) is not None:
            named = [bit for bit in on if bit.kind == "equals" and bit.part is None]
            conditions = simplified(
                [(bit, bit in on) for bit in dict.fromkeys([*bits, *named])], {}
            )
            missing = " and ".join(phrases(conditions or (), frozenset()))
        if new and new == missing:
            both.append(new)
            continue
        if_missing += [missing] if missing else []
        if_new += [new] if new else []
    cases = {
        "a missing value": if_missing,
        "a category that training never had": if_new,
        "a missing value, or a category that training never had": both,
    }
    return [f"For {case}, take: {'; '.join(found)}" for case, found in cases.items() if found]
