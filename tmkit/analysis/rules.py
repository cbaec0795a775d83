"""A model as a ranked list of rules in the user's units."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, overload

import pandas as pd

from tmkit import ConfigError
from tmkit.analysis.conditions import Condition
from tmkit.analysis.evidence import Evidence, gather
from tmkit.analysis.merging import Group, Merger
from tmkit.analysis.phrases import amount, plain, shortened, table
from tmkit.analysis.ranking import headline, ranking, training_support
from tmkit.analysis.subject import Subject
from tmkit.base.wording import counted

_MEASURES = ("support", "precision", "recall", "mean_target")
_SHOWN_AT_A_PROMPT = 20


@dataclass(frozen=True)
class Rule:
    """Where all its conditions hold, a rule casts its votes. No rule decides alone.

    Attributes
    ----------
    text : str
        When it holds, in words. A name or value that could be misread is quoted as in JSON.
    conditions : tuple of Condition, or None
        The same as data. None for graphs and tables of sites.
    label : object
        The label that it says most about. A regression's labels are its targets, and a single
        target is called None.
    weight : float
        Its votes for that label, less the median of its votes for the other classes. Multi-label:
        its votes for that label. Regression: what it adds to the prediction.
    votes : dict
        Its votes by label, without the zeros.
    clauses : tuple of int
        The numbers of the clauses behind it.
    support : float or None
        The share of the rows of ``X`` on which it holds, or else of a refitted estimator's
        training rows.
    precision : float or None
        Given ``y``: of those rows, the share that have the label, or that lack it if the weight
        is negative.
    recall : float or None
        Given ``y``: of the rows on that side, the share on which it holds.
    mean_target : float or None
        Regression, given ``y``: the mean target where it holds.
    """

    text: str
    conditions: tuple[Condition, ...] | None
    label: Any
    weight: float
    votes: dict[Any, int]
    clauses: tuple[int, ...]
    support: float | None = None
    precision: float | None = None
    recall: float | None = None
    mean_target: float | None = None

    @property
    def verdict(self) -> str:
        """What follows THEN, be it a label, its denial, or what a regression's result gains."""
        if self.label is None:
            return amount(self.weight, sign="+")
        return plain(self.label) if self.weight >= 0 else f"not {plain(self.label)}"

    def __str__(self) -> str:
        return f"IF {self.text} THEN {self.verdict}"


class _TargetRule(Rule):
    """Of a regression with several targets: it adds its `weight` to the one that is its `label`."""

    @property
    def verdict(self) -> str:
        return f"{target_name(self.label)} {amount(self.weight, sign='+')}"


def target_name(label: Any) -> str:
    """A mere number would read as part of the amount beside it."""
    return plain(label) if isinstance(label, str) else f"target {label}"


def _adds(rule: Rule) -> bool:
    return rule.label is None or isinstance(rule, _TargetRule)


class Rules(Sequence[Rule]):
    """A sequence of `Rule`, best first. It prints as a table, and a slice is `Rules` again."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = tuple(rules)

    def __len__(self) -> int:
        return len(self._rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> "Rules": ...
    def __getitem__(self, index: int | slice) -> "Rule | Rules":
        return Rules(self._rules[index]) if isinstance(index, slice) else self._rules[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self._rules == other._rules

    def to_frame(self) -> pd.DataFrame:
        """A row per rule, with the measures that it has."""
        columns = ["text", "label", "weight", *self._measures(), "votes", "clauses"]
        rows = [[getattr(rule, column) for column in columns] for rule in self]
        return pd.DataFrame(rows, columns=columns).rename(columns={"text": "rule"})

    def to_dicts(self) -> list[dict[str, Any]]:
        """Every field of every rule, ready for `json.dumps`."""
        return [asdict(rule) | {"votes": votes_as_json(rule.votes)} for rule in self]

    def _measures(self) -> list[str]:
        return [name for name in _MEASURES if any(getattr(rule, name) is not None for rule in self)]

    def __str__(self) -> str:
        if not self:
            return "No rules."
        labelled = not _adds(self[0])
        measures = [name for name in self._measures() if name != "recall"]
        rows = [["then", *["weight"] * labelled, *(m.replace("_", " ") for m in measures), "if"]]
        for rule in self:
            numbers = [measure_text(name, getattr(rule, name)) for name in measures]
            weight = [f"{abs(rule.weight):.10g}"] * labelled
            rows.append([rule.verdict, *weight, *numbers, shortened(rule.text)])
        return table(rows, "<" + ">" * (len(rows[0]) - 2) + "<")

    def __repr__(self) -> str:
        more = len(self) - _SHOWN_AT_A_PROMPT
        return str(self[:_SHOWN_AT_A_PROMPT]) + f"\n… and {counted(more, 'more rule')}" * (more > 0)


def votes_as_json(votes: dict[Any, int]) -> list[dict[str, Any]]:
    """As keys of a JSON object, labels would all turn into strings."""
    return [{"label": label, "votes": count} for label, count in votes.items()]


def measure_text(name: str, value: float | None) -> str:
    if value is None:
        return ""
    return amount(value) if name == "mean_target" else f"{value:.1%}"


def rules(model: Any, X: Any = None, y: Any = None, *, new_categories: bool = False) -> Rules:
    """The model's distinct rules, best first. Together they give exactly its votes.

    Conditions that others imply are dropped, equal clauses become one rule, and a clause that can
    never hold is left out. A refitted model's starting points come last, as the rule ``always``.

    Parameters
    ----------
    model : fitted estimator, Machine or ClauseModel
    X : data, optional
        Gives each rule's support, which a refitted estimator otherwise has from training.
    y : array-like, optional
        Gives precision and recall, or the mean target. With ``output.partly_labelled`` it may
        hold NaN, and only the rows where a rule's label is known count.
    new_categories : bool
        If every category has a bit, ``Sex != male`` is merged with ``Sex = female``, and a set may
        be written with ``in``. Where the model does not record that, it is assumed unless ``X``
        shows otherwise. True never assumes it.

    Returns
    -------
    Rules

    Notes
    -----
    After a refit, each next rule is the one that brings the sum closest to that of all the rules,
    on ``X`` or on rows drawn like those of training. Without data, refitted rules on text or bits
    go by weight and support, and a plain machine's go by weight, which favours rare cases. With
    data, a plain machine's rules and those on text go by the covariance of their votes with ``y``,
    or else with the predictions, and a near copy of a better rule moves down.

    A convolution's rule holds if it does at any patch. Its ``x[...]`` and ``pixel[...]`` are
    offsets in the window, and ``row`` and ``column`` say where the window is. Segmentation's
    measures count pixels, without ``ignore_index``. A fuzzy rule casts its votes ``LF`` times, less
    one for each condition that fails, so it keeps every literal and holds wherever it casts any.

    Where a plugin's input lists *sites*, the places at which a clause may match, a rule names
    positions in the row, as in ``x[i] and not x[i+3] for some i in 0..8``. Sites with no such
    order are listed with ``or``, up to 8. A feature that is always on or off at a site narrows
    the list, and in a fuzzy rule reads as ``a false constant``.
    """
    if X is None and y is not None:
        raise ConfigError("y needs the X that it belongs to.")
    subject = Subject(model)
    x = None if X is None else subject.encode(X)
    return ranked(Merger(subject, x, new_categories), x, y)


def ranked(merger: Merger, x: Any = None, y: Any = None) -> Rules:
    subject, groups = merger.subject, merger.groups()
    headlines = [headline(subject, group.votes) for group in groups]
    evidence, support = None, training_support(subject, groups)
    if x is not None:
        outputs = [output for output, _ in headlines]
        evidence = gather(subject, groups, outputs, x, subject.outcomes(x, y))
        support = evidence.fired / evidence.n_examples
    found = []
    for index in ranking(subject, groups, [weight for _, weight in headlines], evidence).tolist():
        measures = {} if support is None else {"support": float(support[index])}
        if evidence is not None and y is not None:
            measures |= _judged(subject, evidence, index, *headlines[index])
        text = merger.text(groups[index])
        found.append(_rule(subject, groups[index], text, headlines[index], measures))
    bias = {k: votes for k, votes in enumerate(subject.clause_model.bias.tolist()) if votes}
    for own in filter(None, [{k: bias[k]} for k in bias] if subject.several_targets else [bias]):
        measures = {} if support is None else {"support": 1.0}
        found.append(_rule(subject, Group((), own, ()), "always", headline(subject, own), measures))
    return Rules(found)


def _rule(
    subject: Subject, group: Group, text: str, says: tuple[int, float], measures: dict[str, float]
) -> Rule:
    output, weight = says
    labels, kind = subject.labels, _TargetRule if subject.several_targets else Rule
    votes = {labels[k]: count for k, count in group.votes.items()}
    return kind(text, group.conditions, labels[output], weight, votes, group.clauses, **measures)


def _judged(
    subject: Subject, evidence: Evidence, index: int, output: int, weight: float
) -> dict[str, float]:
    fired, hits = evidence.fired_where_known.item(index), evidence.targets_where_fired.item(index)
    if subject.task == "regression":
        return {"mean_target": hits / fired} if fired else {}
    wanted = evidence.targets.item(output)
    if weight < 0:
        hits, wanted = fired - hits, evidence.known.item(output) - wanted
    return {"precision": hits / max(fired, 1), "recall": hits / max(wanted, 1)}
