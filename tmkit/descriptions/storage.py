"""The parts of a `ClauseModel` as JSON and arrays. docs/reference/model-file.md has the format."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tmkit.base.errors import DataError
from tmkit.base.limits import MAX_FEATURES, MAX_WEIGHT
from tmkit.base.types import State
from tmkit.data.arrays import as_array, starts_of, state_array
from tmkit.data.names import checked_names
from tmkit.descriptions.bit import Bit
from tmkit.descriptions.clauses import ClauseForm, Clauses
from tmkit.descriptions.layout import count_meanings
from tmkit.descriptions.readout import Readout

_OF_INPUT = "input."

Label = bool | int | float | str


class _Parts(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid", defer_build=True)

    n_features: Annotated[int, Field(ge=1, le=MAX_FEATURES)]
    shared: bool
    form: ClauseForm
    readout: Readout | None
    matched_by_bank: bool
    labels: list[Label]
    meanings: list[Bit]


def stored_parts(model: Any) -> tuple[dict[str, Any], State]:
    clauses = model.clauses
    parts = _Parts(
        n_features=clauses.n_features,
        **{name: getattr(model, name) for name in _Parts.model_fields.keys() - {"n_features"}},
    )
    counts = {"sizes": clauses.sizes, "literals": clauses.literals}
    arrays = {name: a.astype(np.min_scalar_type(a.max(initial=0))) for name, a in counts.items()}
    arrays |= {"weights": model.weights, "bias": model.bias}
    arrays |= {_OF_INPUT + name: array for name, array in model.input_state.items()}
    return parts.model_dump(mode="json"), arrays


def read_parts(described: object, arrays: State) -> dict[str, Any]:
    """Fields of a `ClauseModel`, which checks its weights itself."""
    try:
        parts = dict(_Parts.model_validate(described))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise DataError(f"Its description is damaged at {where or 'the top'}.") from None
    own = {name: a for name, a in arrays.items() if not name.startswith(_OF_INPUT)}
    if own.keys() != {"sizes", "literals", "weights", "bias"} or own["weights"].ndim != 2:
        raise DataError(f"It has the arrays {sorted(own)}, which are not those of a ClauseModel.")
    if own["sizes"].dtype.kind != "u" or own["sizes"].ndim != 1:
        raise DataError("sizes must be a count for each clause.")
    clauses = Clauses(starts_of(own["sizes"]), own["literals"], parts.pop("n_features"))
    state = {name.removeprefix(_OF_INPUT): a for name, a in arrays.items() if name not in own}
    return parts | {
        "clauses": clauses,
        "weights": own["weights"],
        "bias": own["bias"],
        "input_state": state,
    }


def check_meanings(model: Any) -> None:
    """Of a `ClauseModel` from a file: its names must fit its arrays."""
    n_features = model.clauses.n_features
    if len(model.meanings) not in (0, count_meanings(model.layout, n_features)):
        raise DataError("Its meanings are not one for each bit.")
    are_text: dict[object, bool] = {}
    for bit in (bit for bit in model.meanings if bit.kind in ("above", "at_least")):
        if bit.value is None:
            raise DataError(f"A threshold of {bit.column!r} has no value.")
        is_text = isinstance(bit.value, str)
        if are_text.setdefault((bit.column, bit.part, bit.kind), is_text) != is_text:
            raise DataError(f"The thresholds of {bit.column!r} mix text and numbers.")
    if model.names.features is not None:
        checked_names(model.names.features, n_features, "feature_names")


def checked_fields(model: Any) -> dict[str, Any]:
    """Of a new `ClauseModel`: those that are replaced, by copies that cannot change."""
    clauses, weights = model.clauses, as_array(model.weights, "weights")
    if not isinstance(clauses, Clauses) or not isinstance(model.readout, Readout | None):
        raise DataError("clauses must be a `Clauses`, and readout a `Readout` or None.")
    clauses, n_outputs = clauses.checked(), max(1, len(model.labels))
    if not model.shared and len(clauses) % n_outputs:
        raise DataError(f"{n_outputs} outputs cannot own equal parts of the clauses.")
    if weights.ndim == 2 and weights.shape[1] == len(clauses) and len(weights) != len(model.labels):
        raise DataError(f"There are {len(model.labels)} labels for {len(weights)} outputs.")
    task, y_range = getattr(model.readout, "task", None), getattr(model.readout, "y_range", ())
    if task == "other" or (task == "regression" and n_outputs != np.size(y_range) / 2):
        raise DataError(f"That readout for the task {task} cannot read {n_outputs} outputs.")
    shape = n_outputs, len(clauses) // (1 if model.shared else n_outputs)
    given, bounds = {"weights": weights, "bias": model.bias}, (-MAX_WEIGHT, MAX_WEIGHT)
    arrays = {
        "weights": state_array(given, "weights", shape, bounds, np.int32).copy(),
        "bias": state_array(given, "bias", (n_outputs,), bounds, np.int64).copy(),
    }
    for array in *arrays.values(), clauses.starts, clauses.literals:
        array.flags.writeable = False
    labels = [label.item() if isinstance(label, np.generic) else label for label in model.labels]
    return arrays | {"clauses": clauses, "labels": labels}
