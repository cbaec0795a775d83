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
    """A member's own `log_odds`, and the `explanation` of the votes behind them."""

    name: str
    share: float
    log_odds: float
    explanation: Explanation

    @property
    def contribution(self) -> float:
        return self.share * self.log_odds


@dataclass(frozen=True, repr=False)
class CompositeExplanation:
    """`bias` and each member's contribution add up to `total`, the log-odds of `label` over
    `against`. `probability` is that of `label`. The largest contribution comes first."""

    prediction: Any
    label: Any
    against: Any
    probability: float
    members: tuple[MemberPart, ...]
    bias: float

    @property
    def total(self) -> float:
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
    """Why the model votes as it does on one row, for `label` or else the one that leads.

    With `against`, the reasons add up to the lead over that label. Segmentation needs a `pixel`.
    Of a regression's several targets, `label` chooses one, by default the first. The result is an
    `Explanation`. A composite's is a `CompositeExplanation`, by default against the runner-up.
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
