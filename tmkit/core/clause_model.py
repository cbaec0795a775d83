"""`ClauseModel`: what a machine has learned, as plain arrays."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from tmkit.abi.backends import FusedBank
from tmkit.abi.records import BankSpec, Sites
from tmkit.base.arguments import is_whole
from tmkit.base.errors import ConfigError, DataError, ModelFileError
from tmkit.base.files import PathLike
from tmkit.base.limits import require_memory
from tmkit.base.types import Array, Integers, State
from tmkit.base.wording import counted
from tmkit.core.backend_choice import BackendRequest, merge_requests, start_backend
from tmkit.core.config import parse_slot
from tmkit.core.model import Model, create_bank
from tmkit.core.model_file import checked_header, header_of, read_model, write_model
from tmkit.core.predictor import Predictor
from tmkit.core.voting import Voting, VotingLayers
from tmkit.data.bits import PackedBits
from tmkit.data.names import Names
from tmkit.data.sparse_bits import SparseBits
from tmkit.descriptions.bit import Bit
from tmkit.descriptions.clauses import ClauseForm, Clauses, observed_form, speaks_for_its_bank
from tmkit.descriptions.layout import Layout
from tmkit.descriptions.listing import expression_in
from tmkit.descriptions.readout import FixedOutput, Readout
from tmkit.descriptions.storage import check_meanings, checked_fields, read_parts, stored_parts
from tmkit.descriptions.weights import observed_weights


@dataclass(frozen=True, eq=False, repr=False)
class ClauseModel(Predictor):
    """Clauses, weights and what they mean, with no automata. It predicts, and does not learn.

    Get one from ``clause_model()`` of a machine or an estimator. It is a copy, whose arrays cannot
    be written to. ``dataclasses.replace`` gives the same clauses other weights.

    Attributes
    ----------
    clauses
        `tmkit.plugin.Clauses`: ``clauses[j]`` are the literals of clause j.
    weights, shared
        Signed int32, (outputs, clauses per output), and whether all outputs read the same clauses.
        If not, each owns the next run of them. Fuzzy clauses are fastest with 1 and -1.
    bias, labels
        For each output, an int64 that is added to its votes, and what it is called.
    form, readout
        A `tmkit.plugin.ClauseForm` and a `tmkit.plugin.Readout`. The readout is None if only the
        output layer can turn votes into predictions; the model then refuses `predict`.
    config, input_state, names
        The machine's config, its input layer's arrays, and its names of features and classes.
    matched_by_bank, backend
        Whether it predicts on that config's kind of bank or a standard one, and on which backend.
    meanings
        From an estimator, what each feature of a row, or channel of a window, says of the raw data.
    """

    clauses: Clauses
    weights: Array
    shared: bool
    bias: Integers
    form: ClauseForm
    readout: Readout | None
    config: dict[str, Any]
    input_state: State = field(default_factory=dict)
    matched_by_bank: bool = False
    labels: list[Any] = field(default_factory=list)
    names: Names = field(default_factory=Names)
    meanings: Sequence[Bit] = ()
    backend: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, value in checked_fields(self).items():
            object.__setattr__(self, name, value)
        object.__setattr__(self, "_lock", threading.RLock())

    def __repr__(self) -> str:
        sizes = counted(len(self.clauses), "clause"), counted(len(self.clauses.literals), "literal")
        return f"<tmkit.ClauseModel of {' and '.join(sizes)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return ClauseModel, tuple(getattr(self, each.name) for each in fields(self))

    @property
    def n_outputs(self) -> int:
        """The number of classes, labels or targets."""
        return len(self.weights)

    @property
    def layout(self) -> Layout:
        """A `tmkit.plugin.Layout` of how a row becomes the sites that clauses are matched on."""
        return self._layers.layout

    def weights_by_clause(self) -> Integers:
        """(clauses, outputs), such that the votes are ``clause_outputs(x) @ these + bias``."""
        if self.shared:
            return self.weights.T.astype(np.int64)
        clauses = np.arange(len(self.clauses))
        weights = np.zeros((len(clauses), self.n_outputs), np.int64)
        weights[clauses, clauses // self.weights.shape[1]] = self.weights.ravel()
        return weights

    def clause_expression(self, j: int) -> str:
        """Clause ``j`` as text."""
        return expression_in(self, self._layers, j)

    def keeping(self, clauses: Any) -> "ClauseModel":
        """A model with the votes of those clauses alone.

        The others are dropped, or get a weight of 0 where their numbers matter, as in a graph
        model.
        """
        weights, kept = self.weights_by_clause(), np.zeros(len(self.clauses), np.bool_)
        try:
            kept[clauses if len(clauses) else []] = True
        except (IndexError, TypeError) as error:
            raise ConfigError(f"clauses must be a list of clause numbers: {error}.") from None
        weights[~kept] = 0
        kept[0] |= not kept.any()  # a bank needs a clause
        stay = np.flatnonzero(kept | (self.layout.shape is None))
        return replace(self, clauses=self.clauses.take(stay), weights=weights[stay].T, shared=True)

    def save(self, path: PathLike) -> None:
        """Write the literals, the weights and the names to one file."""
        needed = ["input", "bank"] if self.matched_by_bank else ["input"]
        header = header_of(self.config, needed, True, self.names, {})
        parts, arrays = stored_parts(self)
        write_model(path, header | {"clause_model": parts}, arrays)

    @classmethod
    def load(cls, path: PathLike, backend: BackendRequest = None) -> "ClauseModel":
        """A model that `save` wrote."""
        header, arrays = read_model(path)
        request = start_backend(merge_requests(backend, None), "sequential").request
        try:
            if "clause_model" not in header:
                raise ModelFileError("Use tmkit.load or tmkit.sklearn.load, then clause_model().")
            saved, parts = checked_header(header), read_parts(header["clause_model"], arrays)
            model = cls(**parts, config=saved.config, names=saved.names, backend=request)
            check_meanings(model)
            model._voting()
        except (ConfigError, DataError, ModelFileError) as error:
            raise ModelFileError(f"{path} cannot be loaded. {error}") from None
        return model

    def _voting(self, x: Any = None, learning: bool = False) -> Voting:
        self.names.check_columns("x", x)
        return self._on_backend

    @cached_property
    def _layers(self) -> "_FixedLayers":
        return _FixedLayers(self)

    @cached_property
    def _on_backend(self) -> Voting:
        backend, kind = start_backend(self.backend, "sequential").backend, self._layers.kind
        if kind is not None:
            bank, state = create_bank(kind, self._layers.input, backend), kind.holding(self.clauses)
        else:
            cells = len(self.clauses) * 2 * self.clauses.n_features
            require_memory(2 * cells, "Matching these clauses", "Keep fewer of them.")
            bank = backend.create_bank(BankSpec(len(self.clauses), self.clauses.n_features, 1))
            state = {"ta_state": self.clauses.mask().view(np.uint8)}
        form = (kind.clause_form() if kind else None) or ClauseForm()
        if state is None or form.full_output != self.form.full_output:
            raise ConfigError("The model's bank cannot hold clauses of its form.")
        bank.import_state(state)
        return Voting(self._layers, backend, bank, bank if isinstance(bank, FusedBank) else None)


class _FixedLayers(VotingLayers):
    """Only the input layer, and a bank with kernels of its own, are needed to predict."""

    def __init__(self, model: ClauseModel) -> None:
        n_clauses, n_features = len(model.clauses), model.clauses.n_features
        slot = parse_slot("input", model.config.get("input"), "")
        if slot.missing() or not is_whole(seed := model.config.get("seed")):
            raise ConfigError("The config lacks its seed, or the sizes of its input.")
        self.input, self.kind = slot.component(slot.options), None
        self.input.attach(n_clauses, model.n_outputs, seed)
        self.input.load_state(model.input_state)
        if self.input.n_features != n_features:
            raise DataError(f"The clauses read {n_features} features, of {self.input.n_features}.")
        self.reads_sparse, self.automata_per_clause = False, 2 * n_features
        if model.matched_by_bank:
            slot = parse_slot("bank", model.config.get("bank"), "")
            self.kind = kind = slot.component(slot.options, n_clauses, n_features, model.n_outputs)
            self.reads_sparse = kind.reads_sparse
            self.automata_per_clause = kind.automata_per_clause() or 2 * n_features
        self.output = FixedOutput.of(model.weights, model.shared, model.readout)
        self.empty_clauses_vote = model.form.empty_clauses_vote
        self.bias = model.bias if model.bias.any() else None


def described(model: Model, names: Names, backend: dict[str, Any]) -> ClauseModel:
    """Each layer fills in its part. What a layer does not say is found by trying it."""
    layers, clauses = model.layers, model.clauses()
    kind, output, table = layers.kind, layers.output, layers.output.table()

    def outputs_on(rows: SparseBits) -> Array:
        bits = rows if kind.reads_sparse else PackedBits(rows.words, rows.n_bits)
        return model.bank.evaluate(Sites(bits, np.arange(len(rows) + 1)), learning=False).outputs

    stated = kind.clause_form() if speaks_for_its_bank(kind, "clause_form") else None
    if (form := stated or observed_form(clauses, outputs_on)) is None:
        raise ConfigError(
            f"A clause of the {kind.name} bank is not the AND of its literals, and the bank has "
            "no `clause_form` to say what it is. Machine.rules() lists the clauses."
        )
    found = table and (
        table.by_output(table.weights.T).T.copy(),
        np.zeros(output.n_outputs, np.int64),
    )
    if (found := found or observed_weights(output, form.full_output)) is None:
        raise ConfigError(
            f"The votes of the {output.name} output are not a sum of clauses times 32-bit weights. "
            "Machine.rules() lists the clauses."
        )
    return ClauseModel(
        clauses,
        found[0],
        table is None or table.shared or table.mirrored,
        found[1],
        replace(form, empty_clauses_vote=form.empty_clauses_vote or layers.empty_clauses_vote),
        layers.readout,
        layers.config.to_dict(),
        layers.input.state(),
        matched_by_bank=speaks_for_its_bank(kind, "holding"),
        labels=names.labels(output.n_outputs, numbered=layers.readout is not None),
        names=names,
        backend=backend,
    )
