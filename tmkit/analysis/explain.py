"""One prediction as the rules that fired, whose votes add up to it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tmkit import ConfigError, DataError, GraphBatch
from tmkit.analysis.merging import Merger
from tmkit.analysis.nodes import Patterns, Witnesses
from tmkit.analysis.phrases import amount, percent, plain, shortened, table
from tmkit.analysis.rules import target_name, votes_as_json
from tmkit.analysis.subject import Subject
from tmkit.base.arguments import require_whole
from tmkit.base.wording import counted, listed
from tmkit.data.names import loose_name
from tmkit.graphs.attributes import raw_graphs, read_attributes
from tmkit.plugin import Array

_OF_NODES = "nodes", "neighbours"
PRINTED = 25  # reasons; on an image, thousands of rules fire


@dataclass(frozen=True)
class Reason:
    """A rule that holds on the explained row.

    Attributes
    ----------
    text : str
        The rule. For a table of sites it names the first site at which the clause matched.
    votes : int
        What it adds to the explanation's total.
    clauses : tuple of int
        The numbers of the clauses behind it.
    """

    text: str
    votes: int
    clauses: tuple[int, ...]

    def _line(self) -> str:
        return shortened(self.text)


@dataclass(frozen=True)
class GraphReason(Reason):
    """A `Reason` that says where in the graph it holds.

    Attributes
    ----------
    nodes : tuple
        The nodes that the rule matched at, or counted.
    neighbours : tuple
        The other nodes that it needed.
    """

    nodes: tuple[Any, ...] = ()
    neighbours: tuple[Any, ...] = ()

    def _line(self) -> str:
        if not self.nodes:
            return super()._line()
        around = f", with {listed(self.neighbours, 8)}" * bool(self.neighbours)
        return f"{super()._line()}  [at {listed(self.nodes, 8)}{around}]"


@dataclass(frozen=True, repr=False)
class Explanation:
    """One prediction as the rules that hold. Their votes add up to `total`.

    Printing shows the 25 strongest.

    Attributes
    ----------
    prediction : object
        What the model predicts. Of several regression targets, that of ``label``.
    label, against : object
        The reasons add up to the votes of ``label``, less those of ``against`` unless that is
        None. A regression has a label only if it has several targets.
    votes : dict
        The votes of every label.
    reasons : tuple of Reason
        The strongest first.
    base, vote_value : float or None
        A regression predicts ``base + total * vote_value + clipped``.
    probability : float or None
        That of ``label``, for a refitted classifier.
    """

    prediction: Any
    label: Any
    against: Any
    votes: dict[Any, int]
    reasons: tuple[Reason, ...]
    base: float | None = None
    vote_value: float | None = None
    probability: float | None = None

    @property
    def clipped(self) -> float:
        """What it takes to bring a regression's sum back into its range."""
        if self.base is None or self.vote_value is None:
            return 0.0
        change = float(self.prediction - (self.base + self.total * self.vote_value))
        noise = max(1e-9 * self.vote_value, 1e-14 * max(abs(self.base), abs(self.prediction)))
        return change if abs(change) > noise else 0.0

    @property
    def total(self) -> int:
        """The sum of the reasons' votes."""
        return sum(reason.votes for reason in self.reasons)

    def top(self, count: int) -> tuple[Reason, ...]:
        """The strongest reasons, and one that stands for the rest, so that the sum stays."""
        require_whole(count, "top", lowest=0)
        rest = [reason for reason in self.reasons[count:] if reason.clauses]
        if len(rest) < 2:
            return self.reasons
        bias = [reason for reason in self.reasons[count:] if not reason.clauses]
        clauses = tuple(clause for reason in rest for clause in reason.clauses)
        others = Reason(counted(len(rest), "other rule"), sum(r.votes for r in rest), clauses)
        return (*self.reasons[:count], *bias, others)

    @property
    def heading(self) -> str:
        """What the votes are for."""
        if self.label is None:
            return "votes"
        rival = "" if self.against is None else f" over {plain(self.against)}"
        return f"votes for {plain(self.label)}{rival}"

    def text(self, top: int | None = None) -> str:
        """As a table, of all the reasons or of the `top` ones."""
        reasons = self.reasons if top is None else self.top(top)
        lines = [(reason.votes, reason._line()) for reason in reasons]
        lines.append((self.total, f"{self.heading} in all"))
        if self.vote_value is None:
            return f"{self.summary}\n" + table([(f"{n:+d}", text) for n, text in lines], "><")
        rows = [(amount(n * self.vote_value, sign="+"), f"{n:+d}", text) for n, text in lines]
        if self.clipped:
            rows.append((amount(self.clipped, sign="+"), "", "to stay within the range"))
        return f"{self.summary}\n" + table(rows, ">><")

    @property
    def summary(self) -> str:
        """The prediction in a line."""
        if self.base is None or self.vote_value is None:
            return f"Prediction: {self._answer}"
        result, base, each = (amount(n, 6) for n in (self.prediction, self.base, self.vote_value))
        start = "Prediction" if self.label is None else f"Prediction of {target_name(self.label)}"
        sum_ = f"{base} + {counted(self.total, 'vote')} of {each}"
        if self.clipped > 0:
            return f"{start}: {result}, the bottom of its range, which {sum_} would fall below"
        if self.clipped < 0:
            return f"{start}: {result}, the top of its range, which {sum_} would exceed"
        return f"{start}: {result} = {sum_}"

    @property
    def _answer(self) -> str:
        has_many = isinstance(self.prediction, list)
        answer = ", ".join(map(plain, self.prediction if has_many else [self.prediction]))
        if self.probability is not None:
            whose = f" of {plain(self.label)}" * (has_many or self.label != self.prediction)
            chance = percent(min(max(self.probability, 1e-9), 1 - 1e-9))  # log-odds are never sure
            return f"{answer or 'no label'} (probability{whose} {chance})"
        if has_many:
            return answer or "no label"
        # The winner's own votes may well be negative, so they say little by themselves.
        others = dict(self.votes)
        own, second = others.pop(self.prediction), max(others, key=others.__getitem__)
        return f"{answer} ({counted(own, 'vote')}, against {others[second]:,} for {plain(second)})"

    def to_frame(self) -> pd.DataFrame:
        """A row for each reason, with ``rule``, ``votes`` and ``clauses``."""
        rows = [(reason.text, reason.votes, reason.clauses) for reason in self.reasons]
        return pd.DataFrame(rows, columns=["rule", "votes", "clauses"])

    def to_dict(self) -> dict[str, Any]:
        """Every field, `total` and `clipped`, ready for `json.dumps`."""
        derived = {"total": self.total, "clipped": self.clipped}
        return asdict(self) | {"votes": votes_as_json(self.votes)} | derived

    def __str__(self) -> str:
        return self.text(top=PRINTED)

    def __repr__(self) -> str:
        return self.text(top=10)


@dataclass(frozen=True, repr=False)
class GraphExplanation(Explanation):
    """The `Explanation` of a graph. Nodes go by their names in it, or else by their numbers.

    Attributes
    ----------
    reasons : tuple of GraphReason
        The strongest first.
    """

    reasons: tuple[GraphReason, ...]

    @property
    def node_votes(self) -> dict[Any, float]:
        """The deciding nodes, strongest first. A reason's nodes and neighbours share its votes."""
        votes: dict[Any, float] = {}
        for reason in self.reasons:
            for node in (sharing := reason.nodes + reason.neighbours):
                votes[node] = votes.get(node, 0) + reason.votes / len(sharing)
        return dict(sorted(votes.items(), key=lambda item: -abs(item[1])))

    def to_frame(self) -> pd.DataFrame:
        """A row for each reason, with its ``nodes`` and ``neighbours`` too."""
        nodes, others = ([getattr(each, key) for each in self.reasons] for key in _OF_NODES)
        return super().to_frame().assign(nodes=nodes, neighbours=others)

    def to_dict(self) -> dict[str, Any]:
        """Every field, the sums and `node_votes`, ready for `json.dumps`."""
        found = super().to_dict()
        for reason in found["reasons"]:
            reason |= {key: list(map(_as_json, reason[key])) for key in _OF_NODES}
        shares = [{"node": _as_json(node), "votes": n} for node, n in self.node_votes.items()]
        return found | {"node_votes": shares}


def _as_json(node: Any) -> Any:
    node = node.item() if isinstance(node, np.generic) else node
    return node if isinstance(node, int | str) else str(node)


def explain(
    model: Any,
    row: Any,
    *,
    label: Any = None,
    against: Any = None,
    pixel: Sequence[int] | None = None,
) -> Explanation:
    """`tmkit.interpret.explain`, of a model with one machine."""
    subject = Subject(model)
    X = as_batch(subject, row)
    example = Example(subject, subject.encode(X), pixel)
    found = explanation(subject, example, label, against, empty_columns(subject, X, 0))
    if (patterns := Patterns.of(subject)) is None:
        return found
    witnesses, names, reasons = Witnesses(subject, patterns, example.x), node_names(X), []
    for reason in found.reasons:
        nodes = witnesses.of(reason.clauses[0]) if reason.clauses else ()
        named = (tuple(compress(names, each)) for each in nodes)
        reasons.append(GraphReason(reason.text, reason.votes, reason.clauses, *named))
    parts: dict[str, Any] = vars(found) | {"reasons": tuple(reasons)}
    return GraphExplanation(**parts)


def node_names(X: Any) -> list[Any]:
    """Of a batch of one graph."""
    if isinstance(X, GraphBatch):
        return list(range(X.n_nodes))
    return list(read_attributes(X, (), ()).node_names.tolist())


def require_one_row(x: Any) -> None:
    if x.shape[0] != 1:
        raise DataError(f"This takes one row, not {x.shape[0]:,}. Pick one, as in X[3:4].")


class Example:
    """What the machine makes of one encoded row, or of one pixel of it."""

    def __init__(self, subject: Subject, x: Any, pixel: Sequence[int] | None) -> None:
        require_one_row(x)
        index = _example_index(subject, pixel)
        self.x, self.index = x, index
        self.outputs: Array = subject.clause_model.clause_outputs(x)[index]
        self.votes: Array = subject.sparse_weights.T @ self.outputs + subject.clause_model.bias
        self.predicted = subject.unfolded(subject.clause_model.predict(x))[index]
        # Under clamping, the prediction need not have the most votes.
        self.leader = int(self.predicted if subject.task == "multi_class" else self.votes.argmax())


def explanation(
    subject: Subject, example: Example, label: Any, against: Any, empty: frozenset[str]
) -> Explanation:
    merger, labels = Merger(subject, example.x), subject.labels
    if subject.several_targets and against is not None:
        raise ConfigError("A regression's targets are no rivals, so `against` does not apply.")
    usual = 0 if subject.several_targets else example.leader
    output = usual if label is None else subject.output_of(label)
    rival = None if against is None else subject.output_of(against)
    if rival == output:
        raise ConfigError(
            f"{labels[output]!r} is the label being explained, and has no lead over itself. Set it "
            "against another."
        )
    if (
        rival is None
        and subject.has_log_odds
        and subject.task == "multi_class"
        and len(labels) == 2
    ):
        rival = 1 - output  # the first class has no votes of its own
    reasons = []
    for group in merger.groups(np.flatnonzero(example.outputs)):
        weight = group.votes.get(output, 0) - (0 if rival is None else group.votes.get(rival, 0))
        if votes := int(weight) * int(example.outputs[group.clauses[0]]):
            reasons.append(Reason(merger.text(group, empty, example.x), votes, group.clauses))
    bias = subject.clause_model.bias
    if votes := int(bias[output] - (0 if rival is None else bias[rival])):
        reasons.append(Reason("always", votes, ()))
    reasons.sort(key=lambda reason: (-abs(reason.votes), -reason.votes, len(reason.text)))
    votes_by_label = dict(zip(labels, example.votes.tolist(), strict=True))
    if subject.task == "regression":
        scale = subject.readout.ranges[output, 0].item(), subject.readout.vote_values[output].item()
        predicted = float(np.ravel(example.predicted)[output])
        return Explanation(predicted, labels[output], None, votes_by_label, tuple(reasons), *scale)
    prediction = labels[example.leader]
    if subject.task == "multi_label":
        prediction = [labels[k] for k in np.flatnonzero(example.predicted)]
    against = None if rival is None else labels[rival]
    chance = None
    if subject.has_log_odds:
        chance = float(subject.readout.ranking_probabilities(example.votes[None])[0, output])
    return Explanation(
        prediction, labels[output], against, votes_by_label, tuple(reasons), probability=chance
    )


def as_batch(subject: Subject, row: Any) -> Any:
    """A row in any of its usual forms as a table, or batch, of that one row."""
    if (graphs := raw_graphs(row)) is not None:
        return graphs
    columns = getattr(subject.encoder, "columns_", ())
    if isinstance(row, pd.Series) and [loose_name(row.name)] == list(map(loose_name, columns)):
        return row  # a slice of the only column, such as a Series of texts
    if isinstance(row, pd.Series | Mapping):
        return pd.DataFrame([dict(row)])
    if isinstance(row, str):
        return [row]
    if sparse.issparse(row):
        return row.reshape(1, -1) if row.ndim == 1 else row
    if isinstance(row, pd.DataFrame | GraphBatch):
        return row
    # A list of numbers and words must not become all words.
    mixed = isinstance(row, list | tuple) and bool(columns)
    array = np.asarray(row, object if mixed else None)
    if not array.ndim:
        raise DataError(f"The row is {row!r}. Pass the row's values, as in X[3] or X.iloc[3].")
    is_batch = array.ndim > 1 and (bool(columns) or _is_accepted(subject, array[:1]))
    return array if is_batch else array[None]


def _is_accepted(subject: Subject, images: Array) -> bool:
    """The first axis may be the batch, a channel or the height, and only the model knows which."""
    try:
        subject.clause_model.predict(subject.encode(images))
    except DataError:
        return False
    return True


def _example_index(subject: Subject, pixel: Sequence[int] | None) -> int:
    if not (subject.layout.window and subject.layout.per_patch):
        if pixel is not None:
            raise ConfigError(f"pixel needs a segmentation input, not {subject.input_name}.")
        return 0
    grid = subject.layout.window.grid
    try:
        return int(np.ravel_multi_index(tuple(pixel), grid))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise ConfigError(
            f"Segmentation predicts each pixel by itself, so pixel must be a place in the output "
            f"grid of {grid}, such as {(0,) * len(grid)}, not {pixel!r}."
        ) from None


def empty_columns(subject: Subject, X: Any, row: int) -> frozenset[str]:
    """So that no reason reads "Fare <= 8" of a row without a fare, even if training had none."""
    columns = getattr(subject.encoder, "columns_", ())
    if isinstance(X, pd.DataFrame) and hasattr(subject.encoder, "feature_names_in_"):
        empty = {loose_name(name) for name in X.columns[X.iloc[row].isna().to_numpy()]}
        return frozenset(column for column in columns if loose_name(column) in empty)
    if columns and isinstance(X, pd.DataFrame | np.ndarray | list):
        values = np.asarray(X[row : row + 1], object).ravel()
        return frozenset(compress(columns, pd.isna(values)))
    return frozenset()
