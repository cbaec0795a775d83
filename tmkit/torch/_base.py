"""The options, learning and prediction that every model class shares."""

import copy
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor

import tmkit
from tmkit import ConfigError, DataError, Machine
from tmkit.data.names import Names
from tmkit.plugin import as_array, shape_of
from tmkit.torch._clauses import Clauses
from tmkit.torch._hooks import refuse_hooks, refuse_names
from tmkit.torch._module import Settings

_PREDICTING = ContextVar("predicting", default=False)


class TsetlinMachineBase(Clauses):
    """What every model shares: its options, learning, and reading the clauses back.

    By itself it has ``n_clauses_total`` clauses and no votes. Options are attributes, and
    ``model.s = 5.0`` takes effect at once. Changing one that shapes the model is an error.

    Parameters
    ----------
    n_features : int or None
        With None the model is *lazy*: the first batch or a loaded state settles its sizes. A
        batch that is refused settles nothing.
    n_clauses_total : int
    n_states, s, boost_true_positive, max_included_literals, budget_mode, init
        The options of the standard bank.
    drop_clause_p, drop_literal_p : float
        The chance that a clause or a literal sits out in learning.
    drop_granularity : str
        "batch" draws new masks for each `update`. With "epoch", the trainer or your own call of
        `resample_dropout` does, and the first masks are there from the start.
    feedback_mode : str
        "batch" applies the feedback of all an `update`'s rows at once, and "sequential" row by row.
    state_dtype : torch.dtype, optional
        The type in which ``ta_state`` appears, by default the smallest that fits.
    compute_dtype : torch.dtype
        The type of `include`, and nothing else.
    max_chunk_elements : int
        Accepted, with no effect.
    clamp_prediction_votes : bool, optional
        Clip the votes of `forward` to ±T. By default only a regression does.
    seed : int, optional
        Keys every draw that the model will make. By default it is drawn from PyTorch's generator.

    Attributes
    ----------
    ta_state : Tensor
        The automata, (clauses, 2 * features). Write to this or another buffer in any way, and the
        next call sees it. A value out of range makes each call raise `tmkit.DataError` until it
        is corrected. To silence a clause, set its row to 0.
    feature_names : list of str, or None
        The names that rules use.

    Notes
    -----
    ``state_dict()`` gives copies, or with ``keep_vars=True`` the buffers. Its ``_metadata`` holds
    the seed, the count of examples, the sizes and the names that came from the data. Loading a
    state of another shape is an error. ``parameters()`` is empty.
    """

    ta_state: Tensor
    clamp_prediction_votes = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        refuse_hooks(cls)

    def __setattr__(self, name: str, value: Any) -> None:
        if callable(value):
            refuse_names(type(self), [name])
        super().__setattr__(name, value)

    def __init__(
        self,
        n_features: int | None,
        n_clauses_total: int,
        *,
        n_states: int = 128,
        s: Any = 10.0,
        boost_true_positive: bool = True,
        max_included_literals: int | None = None,
        drop_clause_p: float = 0.0,
        drop_literal_p: float = 0.0,
        drop_granularity: str = "batch",
        init: str = "boundary",
        state_dtype: torch.dtype | None = None,
        compute_dtype: torch.dtype = torch.float32,
        max_chunk_elements: int = 2**27,
        feedback_mode: str = "batch",
        budget_mode: str = "soft",
        clamp_prediction_votes: bool | None = None,
        seed: int | None = None,
    ) -> None:
        refuse_hooks(type(self))  # one may have been patched in since
        super().__init__()
        self.n_features = plain(n_features)
        self.n_clauses_total = plain(n_clauses_total)
        self.n_states = plain(n_states)
        self.s = plain(s)
        self.boost_true_positive = bool(boost_true_positive)
        self.max_included_literals = max_included_literals
        self.drop_clause_p = drop_clause_p
        self.drop_literal_p = drop_literal_p
        self.drop_granularity = drop_granularity
        self.init = init
        self.state_dtype = state_dtype
        self.compute_dtype = compute_dtype
        self.max_chunk_elements = max_chunk_elements
        self.feedback_mode = feedback_mode
        self.budget_mode = budget_mode
        if clamp_prediction_votes is not None:
            self.clamp_prediction_votes = bool(clamp_prediction_votes)
        self.feature_names = None
        self._given_seed = plain(seed)
        self.seed = self._new_seed()
        self._build({}, torch.empty(0).device)
        vars(self)["state_dtype"] = self._tensors.engine.dtypes["ta_state"]

    def _new_seed(self) -> int:
        drawn = self._given_seed is None
        return int(torch.randint(2**63 - 1, (), device="cpu")) if drawn else self._given_seed

    # The config. Subclasses add to the slots that they have a say in.

    def _config(self) -> dict[str, Settings]:
        return {
            "input": self._input_slot(),
            "bank": self._bank_slot(),
            "output": self._output_slot(),
            "feedback": self._feedback_slot(),
        }

    def _input_slot(self) -> Settings:
        return {"n_features": 1 if self.n_features is None else self.n_features}

    def _bank_slot(self) -> Settings:
        return {
            "n_clauses": vars(self).get("n_clauses", self.n_clauses_total),
            "s": self.s,
            "n_states": self.n_states,
            "boost_true_positive": self.boost_true_positive,
            "max_included_literals": self.max_included_literals,
            "budget_mode": self.budget_mode,
            "init": self.init,
        }

    def _output_slot(self) -> Settings:
        # A stand-in, whose votes are never asked for.
        return {"type": "regression", "y_range": (0, 1), "empty_clauses_vote": False}

    def _feedback_slot(self) -> Settings:
        return {
            "mode": self.feedback_mode,
            "drop_clause_p": self.drop_clause_p,
            "drop_literal_p": self.drop_literal_p,
            "drop_granularity": self.drop_granularity,
        }

    def _dtypes(self, state: Mapping[str, Any]) -> dict[str, torch.dtype]:
        own = torch.from_numpy(state["ta_state"]).dtype
        dtype = self.state_dtype or own
        if dtype != own and (dtype not in _STATE_TYPES or _top(dtype) < 2 * self.n_states - 1):
            raise ConfigError(
                f"state_dtype must be an integer type that holds {2 * self.n_states - 1}, and "
                f"{dtype} is not."
            )
        return {"ta_state": dtype} | ({"weights": torch.int32} if self._votes_at_all() else {})

    def _votes_at_all(self) -> bool:
        return type(self)._output_slot is not TsetlinMachineBase._output_slot

    # Data

    def _rows(self, x: Any) -> Any:
        """`x` as the machine takes it. A lazy module takes its sizes from it."""
        x = on_host(x)
        if len(shape := shape_of(x)) < 2:
            x = as_array(x, "x").reshape(1, -1)
            shape = x.shape
        if self.n_features is None:
            self._rebuild({"n_features": math.prod(shape[1:])})
        return x

    def _targets(self, y: Any, n_rows: int) -> Any:
        y = on_host(y)
        return y if np.ndim(y) else as_array(y, "y")[None]

    @contextmanager
    def _evaluating(self, x: Any) -> Iterator[tuple[Machine, Any]]:
        """Data that is refused leaves a lazy module lazy."""
        with self._undone_on_error():
            Names(columns=self._columns or {}).check_columns("x", x)
            rows = self._rows(x)
            yield self._machine(), rows

    # Learning and prediction

    def forward(self, x: Any) -> Tensor:
        """The votes as float32, (examples, outputs).

        In ``train()`` mode a classifier's empty clauses vote, as they do in learning. ``predict``,
        ``predict_proba`` and ``confidence`` leave them out in either mode.
        """
        self._require_votes()
        with self._evaluating(x) as (machine, rows):
            votes = machine.votes(rows, learning=self._empty_clauses_vote())
        if self.clamp_prediction_votes:
            votes = votes.clip(-vars(self)["T"], vars(self)["T"])
        return self._tensor(votes.astype(np.float32))

    def _empty_clauses_vote(self) -> bool:
        return self.training and not _PREDICTING.get()

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        """As `eval()`, but for this thread and call only. A subclass's `forward` still runs."""
        token = _PREDICTING.set(True)
        try:
            yield
        finally:
            _PREDICTING.reset(token)

    def update(self, x: Any, y: Any, sequential: bool | None = None) -> Tensor:
        """Learn a batch. Returns each example's votes from before its feedback, clipped to ±T.

        ``sequential`` overrides ``feedback_mode`` for this call.
        """
        self._require_votes()
        with self._undone_on_error():
            # Kept here too, as a copy or a state dict rebuilds the machine without them.
            known = Names(columns=self._columns or {})
            for what, table in ("x", x), ("y", y if "y" in known.columns else None):
                known.check_columns(what, table)
            if columns := known.with_columns(
                x, y if getattr(self, "multi_label", 0) else None
            ).columns:
                self._columns = columns
            rows = self._rows(x)
            targets = self._targets(y, shape_of(rows)[0])
            machine = self._machine()
            try:
                votes = machine.update(rows, targets, sequential=sequential)
            finally:  # Ctrl-C can come between two commits
                self._tensors.changed()
        return self._tensor(votes.astype(np.float32))

    def _require_votes(self) -> None:
        if not self._votes_at_all():
            raise NotImplementedError(
                "TsetlinMachineBase has no votes. Use a subclass such as TsetlinMachine."
            )

    def evaluate_clauses(self, x: Any) -> Tensor:
        """Each clause's output, (examples, clauses). Empty clauses are off."""
        with self._evaluating(x) as (machine, rows):
            return self._outputs(machine.clause_outputs(rows))

    def clause_outputs(self, literals: Any, empty_value: bool | None = None) -> Tensor:
        """The same for (examples, 2 * features) literals, whose second half negates the first.

        An empty clause gives ``empty_value``, by default True in ``train()`` mode. With (examples,
        patches, literals), a clause is on if it matches any patch.
        """
        array, n_features = as_array(literals, "literals"), self._require_features()
        if array.ndim not in (2, 3) or array.shape[-1] != 2 * n_features:
            raise DataError(f"literals has shape {array.shape}, not (examples, {2 * n_features}).")
        features, negated = np.split(array.reshape(-1, 2 * n_features), 2, axis=1)
        if not np.array_equal(negated, features == 0):
            raise DataError("The second half of each row of literals must negate the first.")
        learning = self.training if empty_value is None else empty_value
        outputs = self._twin({"n_features": n_features}).clause_outputs(features, learning)
        by_patch = len(array), math.prod(array.shape[1:-1]), self.n_clauses_total
        return self._outputs(outputs.reshape(by_patch).max(axis=1))

    def _outputs(self, outputs: Any) -> Tensor:
        return self._tensor(outputs != 0)

    def _twin(self, input_slot: Settings) -> Machine:
        """The same clauses behind another input layer with the same features."""
        machine, derived, key = self._machine(), self._tensors.derived, repr(input_slot)
        if input_slot == self._input_slot():
            return machine
        if key not in derived:
            twin = tmkit.build(machine.config | {"input": input_slot})
            twin.load_state_dict(machine.state_dict())
            derived[key] = twin
        found: Machine = derived[key]
        return found

    def resample_dropout(self) -> None:
        """Draw new clause and literal masks. For `drop_granularity="epoch"`, call it each epoch."""
        self._machine().resample_dropout()
        self._tensors.changed()

    def reset_parameters(self) -> None:
        """Start again with the same sizes, as a model that was just built. Weights reset too."""
        self._rebuild({"seed": self._new_seed()}, {})

    def to_machine(self) -> Machine:
        """A copy as a `tmkit.Machine`, to save, export or interpret."""
        self._require_votes()
        self._require_sizes()
        machine = copy.deepcopy(self._machine())
        if self.feature_names is not None:
            machine.feature_names = self._feature_names(None)
        machine.class_names = vars(self).get("class_names")
        if "clamp_prediction_votes" in machine.config["output"]:
            machine.set_options(clamp_prediction_votes=bool(self.clamp_prediction_votes))
        return machine

    def _require_sizes(self) -> None:
        """The machine has no stand-in left."""
        self._require_features()

    def extra_repr(self) -> str:
        attributes = vars(self)
        shown = [name for name in _ALWAYS_SHOWN if name in attributes]
        shown += [name for name in _SHOWN_IF_SET if attributes.get(name)]
        shown += ["dilation"] * (max(attributes.get("dilation", (1,))) > 1)
        shown += ["feedback_mode"] * (self.feedback_mode != "batch")
        return ", ".join(f"{name}={attributes[name]!r}" for name in shown)


_STATE_TYPES = torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
_NUMPY_TYPES = frozenset({*_STATE_TYPES, torch.bool, torch.float32, torch.float64})
_ALWAYS_SHOWN = (
    *("n_features", "input_shape", "n_classes", "n_outputs", "n_clauses", "T", "s"),
    *("patch_size", "stride", "padding", "depth", "LF", "L"),
)
_SHOWN_IF_SET = (
    *("weighted", "multi_label", "max_included_literals"),
    *("drop_clause_p", "drop_literal_p"),
)


def _top(dtype: torch.dtype) -> int:
    return torch.iinfo(dtype).max


def on_host(data: Any) -> Any:
    """A plain CPU tensor as an array, which the core reads with far fewer calls."""
    ordinary = type(data) is Tensor and data.is_cpu and data.layout is torch.strided
    return data.numpy(force=True) if ordinary and data.dtype in _NUMPY_TYPES else data


def plain(value: Any) -> Any:
    """A NumPy or PyTorch number as Python's, which `torch.load` reads by default."""
    return value.tolist() if hasattr(value, "tolist") else value
