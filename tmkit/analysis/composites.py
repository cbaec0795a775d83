"""A composite's prediction as each member's part in it, and `explain` for every kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tmkit import ConfigError
from tmkit.analysis import explain as of_one
from tmkit.analysis.explain import Explanation
from tmkit.analysis.phrases import percent, plain
from tmkit.analysis.subject import Subject
from tmkit.fitted import is_composite, members_of


@dataclass(frozen=True)
class MemberPart:
    """One member's part in a composite's prediction.

    Attributes
    ----------
    name : str
        The member's name.
    share : float
        Its weight in the composite.
    log_odds : float
        Its own log-odds of the label over its rival.
    explanation : Explanation
        The votes behind them.
    """

    name: str
    share: float
    log_odds: float
    explanation: Explanation

    @property
    def contribution(self) -> float:
        """Its share times its log-odds."""
        return self.share * self.log_odds


@dataclass(frozen=True, repr=False)
class CompositeExplanation:
    """A composite's prediction as the part that each member has in it.

    Attributes
    ----------
    prediction : object
        What the composite predicts.
    label, against : object
        `total` is the log-odds of the first over the second.
    probability : float
        That of ``label``.
    members : tuple of MemberPart
        The largest contribution first.
    bias : float
        What is added to every row's log-odds.
    """

    prediction: Any
    label: Any
    against: Any
    probability: float
    members: tuple[MemberPart, ...]
    bias: float

    @property
    def total(self) -> float:
        """The bias plus every member's contribution."""
        return self.bias + sum(member.contribution for member in self.members)

    @property
    def summary(self) -> str:
        """The prediction in a line."""
        whose = f" of {plain(self.label)}" * (self.label != self.prediction)
        chance = percent(min(max(self.probability, 1e-9), 1 - 1e-9))
        return f"Prediction: {plain(self.prediction)} (probability{whose} {chance})"

    def text(self, top: int | None = None) -> str:
        """Each member with all its reasons, or with the `top` ones."""
        lines = [self.summary]
        for each in self.members:
            product = f"a share of {each.share:g} times {each.log_odds:+.2f}"
            lines.append(f"{each.contribution:+6.2f}  {each.name}: {product}")
            lines += [f"{'':8}{line}" for line in each.explanation.text(top).splitlines()[1:]]
        lines += [f"{self.bias:+6.2f}  always"] * bool(self.bias)
        lines.append(
            f"{self.total:+6.2f}  log-odds of {plain(self.label)} over {plain(self.against)} in all"
        )
        return "\n".join(lines)

    def to_frame(self) -> pd.DataFrame:
        """Every member's reasons, with its name and share."""
        frames = [
            each.explanation.to_frame().assign(member=each.name, share=each.share)
            for each in self.members
        ]
        return pd.concat([each for each in frames if len(each)] or frames, ignore_index=True)

    def to_dict(self) -> dict[str, Any]:
        """Every field, and the sums, ready for `json.dumps`."""
        members = [
            vars(m) | {"contribution": m.contribution, "explanation": m.explanation.to_dict()}
            for m in self.members
        ]
        return vars(self) | {"members": members, "total": self.total}

    def __str__(self) -> str:
        return self.text(top=of_one.PRINTED)

    def __repr__(self) -> str:
        return self.text(top=5)


def explain(
    model: Any,
    row: Any,
    *,
    label: Any = None,
    against: Any = None,
    pixel: Sequence[int] | None = None,
) -> Any:
    """Why the model votes as it does on one row.

    Parameters
    ----------
    model : fitted estimator, composite, Machine or ClauseModel
    row : dict, Series, table of one row, array, text, image or graph
    label : optional
        Whose votes to explain. By default that is the predicted class, the label with the most
        votes, or the first regression target.
    against : optional
        Explain the lead over this label. A refitted model's two classes are set against each
        other by default, and a composite's label against the runner-up.
    pixel : (row, column), optional
        Which pixel, for a segmentation model.

    Returns
    -------
    Explanation, GraphExplanation or CompositeExplanation
    """
    if not is_composite(model):
        return of_one.explain(model, row, label=label, against=against, pixel=pixel)
    if pixel is not None:
        raise ConfigError("pixel needs a segmentation input, and a composite labels whole rows.")
    members = model.members_
    first = Subject(members_of(model)[0])
    X = of_one.as_batch(first, row)
    of_one.require_one_row(first.encode(X))
    scores, totals, chances = model._parts_of_row(X)
    ranked = (-totals).argsort(kind="stable").tolist()
    output = ranked[0] if label is None else first.output_of(label)
    rival = next(k for k in ranked if k != output) if against is None else first.output_of(against)
    sides = {"label": first.labels[output], "against": first.labels[rival]}
    parts = [
        MemberPart(
            name,
            model.shares_[name],
            float(own[output] - own[rival]),
            of_one.explain(member, row, **sides),
        )
        for (name, member), own in zip(members.items(), scores, strict=True)
    ]
    return CompositeExplanation(
        first.labels[ranked[0]],
        probability=float(chances[output]),
        members=tuple(sorted(parts, key=lambda part: -abs(part.contribution))),
        bias=float(model.bias_[output] - model.bias_[rival]),
        **sides,
    )
