"""Graphs on the device: a window's nodes and edges, and the layers of matching and messages."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tmkit.plugin import Array, GraphGeometry, Integers
from tmkit_triton.automata import Automata
from tmkit_triton.bits import on_device
from tmkit_triton.device import ALL_REGISTERS, Device, block_size, blocks
from tmkit_triton.kernels.messages import (
    deliver_messages,
    gather_edges,
    gather_nodes,
    send_messages,
)
from tmkit_triton.kernels.nodes import match_nodes, pick_nodes
from tmkit_triton.rows import ShownLiterals, StoredRows, literal_words, shown_arguments

EDGE_BYTES = 24
_LEAST_ROOM = 256  # for a commit's nodes or edges, so that small commits share their launches
_WORDS, _EVENTS = 4, 8  # of a tile


@dataclass(frozen=True)
class GraphForm:
    """All of a geometry but its graphs, and the room that one commit of them needs."""

    n_own_features: int
    depth: int
    message_size: int
    n_node_types: int
    shared_node_draw: bool
    n_clauses: int
    codes: bytes  # int32, (clauses, bits)
    n_nodes: int
    n_edges: int

    @classmethod
    def of(cls, graphs: GraphGeometry, n_nodes: int, n_edges: int) -> "GraphForm":
        return cls(
            graphs.bits.n_bits,
            graphs.depth,
            graphs.message_size,
            graphs.n_node_types,
            bool(graphs.shared_node_draw),
            len(graphs.codes),
            np.asarray(graphs.codes, np.int32).tobytes(),
            _room(n_nodes),
            _room(n_edges) if graphs.depth > 1 else 0,
        )

    @property
    def n_features(self) -> int:
        return self.end_feature(self.depth - 1)

    def end_feature(self, layer: int) -> int:
        return self.n_own_features + layer * self.message_size

    def first_feature(self, layer: int) -> int:
        return self.end_feature(layer - 1) if layer else 0

    @property
    def node_bytes(self) -> int:
        """Of its row and its type."""
        return 4 * literal_words(self.n_features) + 4

    def senders(self) -> tuple[Integers, Array]:
        """For each bit of a message's words, the clauses that send it: (starts, clauses)."""
        positions = np.frombuffer(self.codes, np.int32)
        counts = np.bincount(positions, minlength=32 * blocks(self.message_size, 32))
        clauses = np.argsort(positions) // (len(positions) // self.n_clauses)
        return np.append(0, counts.cumsum()), clauses.astype(np.int32)


def _room(count: int) -> int:
    return 1 << (max(count, _LEAST_ROOM) - 1).bit_length()


class DeviceGraphs:
    """A run of a data set's graphs, as `GraphGeometry` has them."""

    def __init__(self, device: Device, graphs: GraphGeometry, part: range) -> None:
        def upload(array: Array) -> torch.Tensor:
            # An empty tensor has no address to give to a kernel.
            return device.upload(array.astype(np.int32)) if array.size else device.zeros(1)

        bounds = slice(part.start, part.stop + 1)
        starts = np.stack([graphs.node_starts[bounds], graphs.edge_starts[bounds]]).astype(np.int64)
        nodes, edges = map(slice, starts[:, 0], starts[:, -1])
        self.most_nodes, self.most_edges = np.diff(starts).max(axis=1).tolist()
        self.node_starts, self.edge_starts = map(device.upload, starts - starts[:, :1])
        self.bits = on_device(device, graphs.bits, nodes).contiguous()
        self.types = upload(graphs.node_types[nodes])
        self.edges = upload(graphs.edges[edges]) if graphs.depth > 1 else None


class Nodes:
    """Room for `n_commits` commits of up to `capacity` graphs, which the rows of `plan` name."""

    def __init__(
        self,
        automata: Automata,
        form: GraphForm,
        plan: torch.Tensor,
        n_commits: int,
        capacity: int,
        live: torch.Tensor | None = None,
        shown: ShownLiterals | None = None,
    ) -> None:
        self._automata, self._form, device = automata, form, automata.device
        self._plan, self._capacity = plan, capacity
        self._masks = {"live_ptr": live, **shown_arguments(shown)}
        self.rows = StoredRows(device, form.n_features, n_commits * form.n_nodes)
        self._types = device.zeros(n_commits * form.n_nodes)
        self._node_starts = device.zeros(n_commits * capacity + 1, dtype=torch.int64)
        self._alive = device.zeros(blocks(form.n_clauses, 32), form.n_nodes)
        if form.depth > 1:
            self._edge_starts = device.zeros(n_commits * capacity + 1, dtype=torch.int64)
            self._edges = device.zeros(n_commits * form.n_edges, 3, dtype=torch.int64)
            self._sent = device.zeros(blocks(form.message_size, 32), form.n_nodes)
            self._sender_starts, self._senders = map(device.upload, form.senders())

    def load(self, data: DeviceGraphs, picks: torch.Tensor, first: int) -> None:
        """Hold the graphs that `picks[first:]` names, with every inbox empty."""
        device, form, n_graphs = self._automata.device, self._form, len(picks) - first
        tile = device.limits.node_cells // _WORDS
        common = {
            "picks_ptr": picks,
            "node_starts_ptr": self._node_starts,
            "first_pick": first,
            "n_graphs": n_graphs,
        }
        _lay_out(data.node_starts, picks[first:], self._node_starts)
        if n_nodes := min(len(self._types), n_graphs * data.most_nodes):
            device.launch(
                gather_nodes,
                blocks(n_nodes, tile),
                **common,
                **self.rows.arguments(),
                source_starts_ptr=data.node_starts,
                source_bits_ptr=data.bits,
                source_types_ptr=data.types,
                types_ptr=self._types,
                n_packed=data.bits.shape[1],
                n_features=form.n_features,
                NODES=tile,
                WORDS=_WORDS,
            )
        if form.depth == 1:
            return
        _lay_out(data.edge_starts, picks[first:], self._edge_starts)
        if n_edges := min(len(self._edges), n_graphs * data.most_edges):
            device.launch(
                gather_edges,
                blocks(n_edges, tile),
                **common,
                source_starts_ptr=data.edge_starts,
                source_edges_ptr=data.edges,
                edge_starts_ptr=self._edge_starts,
                edges_ptr=self._edges,
                message_size=form.message_size,
                EDGES=tile,
            )

    def pass_messages(self, slot: int, outputs: torch.Tensor) -> None:
        """Fill a commit's inboxes, once after each `load`. `outputs` is left as it is."""
        device, form = self._automata.device, self._form
        nodes, edges = device.limits.node_cells // 32, device.limits.node_cells // _WORDS
        for layer in range(form.depth - 1):
            self._match(slot, layer, range(form.n_clauses), outputs, n_recorded=0)
            device.launch(
                send_messages,
                len(self._sent) * blocks(form.n_nodes, nodes),
                **self._commit(slot),
                sender_starts_ptr=self._sender_starts,
                senders_ptr=self._senders,
                alive_ptr=self._alive,
                sent_ptr=self._sent,
                n_words=len(self._sent),
                NODES=nodes,
            )
            device.launch(
                deliver_messages,
                blocks(form.n_edges, edges),
                **self._commit(slot),
                **self.rows.arguments(),
                edge_starts_ptr=self._edge_starts,
                edges_ptr=self._edges,
                sent_ptr=self._sent,
                n_features=form.n_features,
                first_feature=form.first_feature(layer + 1),
                message_size=form.message_size,
                EDGES=edges,
                WORDS=_WORDS,
            )

    def match(self, slot: int, clauses: range, outputs: torch.Tensor) -> None:
        """The last layer. It fills `outputs`, (clauses, capacity), and may be repeated."""
        self._match(slot, self._form.depth - 1, clauses, outputs, n_recorded=len(clauses))

    def _match(
        self, slot: int, layer: int, clauses: range, outputs: torch.Tensor, n_recorded: int
    ) -> None:
        automata, form, limits = self._automata, self._form, self._automata.device.limits
        graphs, includes = min(self._capacity, limits.graphs), automata.includes()
        automata.device.launch(
            match_nodes,
            (blocks(clauses.stop, 32) - clauses.start // 32) * (self._capacity // graphs),
            **self._commit(slot),
            **self.rows.arguments(),
            **self._masks,
            **ALL_REGISTERS,
            included_ptr=includes["included_ptr"],
            included_stride=includes["included_stride"],
            types_ptr=self._types,
            alive_ptr=self._alive,
            outputs_ptr=outputs,
            capacity=self._capacity,
            first_clause=clauses.start,
            n_recorded=n_recorded,
            n_clauses=form.n_clauses,
            n_types=form.n_node_types,
            n_features=form.n_features,
            first_feature=form.first_feature(layer),
            end_feature=form.end_feature(layer),
            WORTH=automata.clause_worth,
            GRAPHS=graphs,
            NODES=limits.nodes,
        )

    def pick(self, slot: int, clauses: range, **arguments: Any) -> None:
        """Give the events of some clauses their nodes. `arguments` are `pick_nodes`'s buffers."""
        device = self._automata.device
        fitting = max(1, device.limits.node_cells // (2 * _EVENTS * device.limits.nodes))
        per_program = block_size(self._form.n_clauses, fitting)
        device.launch(
            pick_nodes,
            blocks(len(clauses), per_program),
            **self._commit(slot),
            **arguments,
            **ALL_REGISTERS,
            alive_ptr=self._alive,
            capacity=self._capacity,
            first_clause=clauses.start,
            n_clauses=len(clauses),
            by_output=int(not self._form.shared_node_draw),
            CLAUSES=per_program,
            EVENTS=_EVENTS,
            NODES=device.limits.nodes,
        )

    def _commit(self, slot: int) -> dict[str, Any]:
        return {
            "plan_ptr": self._plan,
            "slot": slot,
            "node_starts_ptr": self._node_starts,
            "node_stride": self._form.n_nodes,
        }


def _lay_out(source_starts: torch.Tensor, picks: torch.Tensor, starts: torch.Tensor) -> None:
    """Where the picked graphs' nodes or edges begin when they are put end to end."""
    sizes = source_starts.index_select(0, picks + 1) - source_starts.index_select(0, picks)
    torch.cumsum(sizes, 0, out=starts[1 : len(picks) + 1])
