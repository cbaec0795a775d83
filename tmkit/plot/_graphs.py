"""The nodes of a graph that decided its prediction."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from tmkit import ConfigError
from tmkit.analysis.explain import GraphExplanation, as_batch, explain, node_names
from tmkit.analysis.phrases import plain
from tmkit.analysis.subject import Subject
from tmkit.base.arguments import require_whole
from tmkit.base.wording import as_text, counted
from tmkit.descriptions.nodes import NodeLayout
from tmkit.plot._style import AGAINST, AS_TEXT, FOR, NEUTRAL, new_figure, wrapped, wrapped_rule
from tmkit.plugin import Array, Flags, Integers

_WIDTH, _COLUMNS = 3.6, 3  # of a panel, in inches, and of panels
_MOST_NODES, _MOST_LABELLED = 200, 60
_ROUNDS = 300
_HEAT = LinearSegmentedColormap.from_list("votes", [AGAINST, "white", FOR])
_AROUND = 0.35  # the shade of a neighbour, beside 1 for a node at which the rule matched


def deciding_nodes(
    model: Any, graph: Any, *, label: Any = None, top: int = 5, figure: Figure | None = None
) -> Figure:
    """Which nodes of one graph the votes for `label`, by default its prediction, came from.

    Beside the graph with all the votes are the `top` rules that have nodes. Of a large
    graph it draws the 200 nodes that are nearest to those with the most votes.
    """
    require_whole(top, "top", lowest=0)
    subject = Subject(model)
    found = subject.layout.nodes and explain(model, graph, label=label)
    if not (subject.layout.nodes and isinstance(found, GraphExplanation)):
        raise ConfigError("This needs a model of graphs.")
    X = as_batch(subject, graph)
    names, by_name = node_names(X), found.node_votes
    votes = np.array([by_name.get(name, 0.0) for name in names])
    drawing = _Drawing(subject, subject.layout.nodes, subject.encode(X), names, votes)
    reasons = [reason for reason in found.reasons if reason.nodes][:top]
    n_rows, n_columns = math.ceil((1 + len(reasons)) / _COLUMNS), min(_COLUMNS, 1 + len(reasons))
    figure = new_figure(figure, max(6, _WIDTH * n_columns), _WIDTH * n_rows + 0.6)
    axes = figure.subplots(n_rows, n_columns, squeeze=False).ravel()
    drawing.draw(axes[0], votes / (np.abs(votes).max(initial=0) or 1))
    on_nodes = sum(reason.votes for reason in found.reasons if reason.nodes)
    title = f"{found.total:+d} {found.heading}: {on_nodes:+d} from nodes, and "
    title += f"{found.total - on_nodes:+d} from the start and the graph as a whole"
    if len(drawing.shown) < len(names):
        title += f". It shows {len(drawing.shown)} of {len(names):,} nodes"
    axes[0].set_title(wrapped(title, 46, 4), fontsize=9, **AS_TEXT)
    for ax, reason in zip(axes[1:], reasons, strict=False):
        shades = dict.fromkeys(reason.neighbours, _AROUND) | dict.fromkeys(reason.nodes, 1.0)
        drawing.draw(ax, np.sign(reason.votes) * np.array([shades.get(n, 0.0) for n in names]))
        rule = wrapped_rule(reason.text, 46, 4)
        sign = "+" * (reason.votes > 0)
        ax.set_title(f"{sign}{counted(reason.votes, 'vote')}\n{rule}", fontsize=9, **AS_TEXT)
    for ax in axes:
        ax.set_axis_off()
    figure.suptitle(wrapped(found.summary, 70, 2), fontsize=11, **AS_TEXT)
    key = "Blue is for and orange against. A rule's neighbours are paler than its own nodes."
    figure.supxlabel(key, fontsize=8, color=NEUTRAL)
    return figure


class _Drawing:
    def __init__(
        self, subject: Subject, nodes: NodeLayout, x: Any, names: list[Any], votes: Array
    ) -> None:
        graph = nodes.geometry(x)
        ends = graph.edges[:, 0], graph.edges[:, 1]
        linked = sparse.csr_array((np.ones(len(graph.edges)), ends), (len(names), len(names)))
        self.shown = _nearest(linked, votes)
        linked = linked[self.shown][:, self.shown]
        self._places = _placed(linked)
        self._edges = np.column_stack(linked.nonzero())
        self._one_way = np.column_stack(((linked > 0) > (linked.T > 0)).nonzero())
        self._names = [names[node] for node in self.shown.tolist()]
        rows = graph.bits.take(self.shown).unpack()
        self._symbols = [_symbol(subject, nodes, row) for row in rows]

    def draw(self, ax: Axes, shades: Array) -> None:
        """`shades` run from -1 to 1."""
        places, shades = self._places, shades[self.shown]
        width = min(17, 150 / max(1, np.ptp(places, axis=0).max()) * 0.6) if len(places) else 1
        lines = list(places[self._edges])
        ax.add_collection(LineCollection(lines, colors=NEUTRAL, linewidths=0.8, zorder=1))
        for start, end in places[self._one_way]:
            arrow = {"arrowstyle": "-|>", "color": NEUTRAL, "lw": 0, "shrinkB": width / 2}
            ax.annotate("", tuple(end), tuple(start), arrowprops=arrow, zorder=1)
        colours = _HEAT((shades + 1) / 2)
        across, up = places.T
        ax.scatter(across, up, max(4, width) ** 2, colours, edgecolors=NEUTRAL, lw=0.6, zorder=2)
        for node in range(len(places) if len(places) <= _MOST_LABELLED else 0):
            place, symbol = tuple(places[node]), self._symbols[node]
            name, ink = (
                wrapped(self._names[node], 10, 1),
                "white" if abs(shades[node]) > 0.7 else "k",
            )
            style = {"ha": "center", "va": "center_baseline", "color": ink, **AS_TEXT}
            ax.annotate(symbol or name, place, fontsize=min(8, 0.6 * width), **style)
            if symbol:
                aside = {"textcoords": "offset points", "color": NEUTRAL, **AS_TEXT}
                aside |= {"zorder": 1.5, "bbox": {"fc": "white", "lw": 0, "pad": 0.3}}
                ax.annotate(name, place, (0.42 * width, 0.42 * width), fontsize=6, **aside)
        ax.margins(0.1)
        ax.set_aspect("equal", "datalim")


def _symbol(subject: Subject, nodes: NodeLayout, bits: Flags) -> str:
    """The first category that the node has."""
    meanings, own = subject.clause_model.meanings, np.flatnonzero(bits).tolist()
    if nodes.has_symbols:
        return wrapped(",".join(dict.fromkeys(nodes.described()[0][n] for n in own)), 10, 1)
    values = (meanings[n].value for n in own if meanings and meanings[n].kind == "equals")
    value = next((each for each in values if each is not True), None)
    return "" if value is None else wrapped(plain(as_text(value)), 10, 1)


def _nearest(linked: Any, votes: Array) -> Integers:
    if len(votes) <= _MOST_NODES:
        return np.arange(len(votes))
    strongest = np.argsort(-np.abs(votes), kind="stable")[: _MOST_NODES // 40]
    steps = dijkstra(linked, False, strongest, unweighted=True, min_only=True)
    return np.sort(np.argsort(steps, kind="stable")[:_MOST_NODES])


def _placed(linked: Any) -> Array:
    """Stress majorization: distances on the page follow those along edges, near ones the most."""
    if (count := linked.shape[0]) < 2:
        return np.zeros((count, 2))
    steps = dijkstra(linked, False, unweighted=True)
    steps[np.isinf(steps)] = 2 + 0.7 * steps[np.isfinite(steps)].max()
    centring = np.eye(count) - 1 / count
    sizes, axes = np.linalg.eigh(-0.5 * centring @ steps**2 @ centring)
    places = axes[:, :-3:-1] * np.sqrt(sizes[:-3:-1].clip(min=0))
    places += np.random.default_rng(0).normal(0, 0.05, places.shape)  # parts nodes that are alike
    weights = (1 - np.eye(count)) / steps.clip(min=1) ** 2
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    for _ in range(_ROUNDS):
        apart = np.linalg.norm(places[:, None] - places, axis=2).clip(min=1e-9)
        pulls = weights * steps / apart
        places = inverse @ (pulls.sum(axis=1)[:, None] * places - pulls @ places)
    return np.asarray(places)
