"""An estimator's parameters and fitted attributes as plain JSON, for `Machine.metadata`."""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from sklearn.frozen import FrozenEstimator

from tmkit import ConfigError, ModelFileError, encoders
from tmkit.base.limits import MAX_WEIGHT
from tmkit.core import ClauseModel
from tmkit.data.arrays import starts_of
from tmkit.descriptions.clauses import Clauses
from tmkit.descriptions.readout import Readout
from tmkit.encoders._formats import upgraded
from tmkit.refit import Refit
from tmkit.refit.points import as_clause_model
from tmkit.sklearn._scale import Scale

KEY = "estimator"

# These say where and how a fit runs. Like the backend of a machine, they are no part of a model.
_NOT_SAVED = ("backend", "n_jobs", "progress")


class Labels(BaseModel):
    model_config = ConfigDict(strict=True)

    dtype: Annotated[str, Field(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64)|str|object)$")]
    values: list[bool] | list[int] | list[float] | list[str]

    @classmethod
    def of(cls, labels: NDArray[Any]) -> "Labels":
        dtype = "str" if labels.dtype.kind in "UT" else labels.dtype.name
        return cls(dtype=dtype, values=_plain(labels.tolist()))

    def array(self) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            labels = np.array(self.values, self.dtype)
        if labels.tolist() != self.values or len(set(self.values)) < len(self.values):
            raise ModelFileError(f"Its labels are not distinct values of the type {self.dtype}.")
        return labels


_Whole = Annotated[int, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]


class SavedRefit(BaseModel):
    """The rest of its `ClauseModel` follows from the machine and the encoder."""

    model_config = ConfigDict(allow_inf_nan=False)

    sizes: list[Annotated[int, Field(ge=0, le=MAX_WEIGHT)]]
    literals: list[_Whole]
    weights: list[list[_Whole]]
    bias: list[_Whole]
    readout: Readout
    support: list[Annotated[float, Field(ge=0, le=1)]]
    n_rows: Annotated[int, Field(ge=1, lt=1 << 63)]
    mean_weight: Annotated[float, Field(gt=0)]

    @classmethod
    def of(cls, refit: Refit) -> "SavedRefit":
        model = refit.model
        return cls.model_construct(
            sizes=model.clauses.sizes.tolist(),
            literals=model.clauses.literals.tolist(),
            weights=model.weights.tolist(),
            bias=model.bias.tolist(),
            readout=model.readout,
            support=refit.support.tolist(),
            n_rows=refit.n_rows,
            mean_weight=refit.mean_weight,
        )

    def restored(self, machine: ClauseModel) -> Refit:
        starts, literals = starts_of(np.array(self.sizes, np.int64)), np.array(self.literals, "i8")
        clauses = Clauses(starts, literals, machine.clauses.n_features).checked()
        if len(self.support) != len(clauses) or self.readout.task != getattr(
            machine.readout, "task", None
        ):
            raise ModelFileError("Its estimator is damaged at refit.")
        model = as_clause_model(
            machine, clauses, np.array(self.weights), np.array(self.bias), self.readout
        )
        return Refit(model, np.array(self.support), self.n_rows, self.mean_weight)


def checked_counts(counts: list[int], encoder: Any) -> NDArray[np.int64]:
    if len(counts) != len(getattr(encoder, "bits_", ())) + 1 or not 0 < counts[-1] == max(counts):
        raise ModelFileError("Its estimator is damaged at bit_counts.")
    return np.array(counts, np.int64)


class Saved(BaseModel):
    model_config = ConfigDict(strict=True)

    format: Literal[1, 2] = 2
    kind: Literal["classifier", "regressor"]
    parameters: dict[str, Any]
    encoder: dict[str, Any] | None
    n_features_in: int | None
    feature_names_in: list[str] | None
    history: list[dict[str, Any]]
    largest_weight: Annotated[float, Field(ge=0)]
    rows_streamed: Annotated[int, Field(ge=0)]
    classes: Labels | None = None
    ignored_label: int | None = None
    learning_scale: Scale | None = None
    correction: Annotated[list[float], Field(min_length=2)] | None = None
    bit_counts: list[Annotated[int, Field(ge=0)]] | None = None
    all_words: bool | None = None  # None if there is to be no refit
    refit: SavedRefit | None = None


def read(metadata: Mapping[str, Any]) -> Saved:
    if KEY not in metadata:
        raise ModelFileError("It holds a bare Machine and no estimator; open it with tmkit.load.")
    try:
        saved = Saved.model_validate(metadata[KEY])
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        if where == "format":
            raise ModelFileError("Its estimator is from a newer release. Upgrade tmkit.") from None
        raise ModelFileError(f"Its estimator is damaged at {where or 'the top'}.") from None
    if saved.format == 1:  # there was no refit, and it goes on learning without one
        saved.parameters["refit"] = False
    saved.encoder = upgraded(saved.encoder, metadata.get("command_line"))
    return saved


def history_to_json(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without timings, so that one seed gives one file."""
    return [
        {
            key: _plain(value)
            for key, value in record.items()
            if key != "seconds" and isinstance(value, int | float) and abs(value) < math.inf
        }
        for record in history
    ]


def parameters_to_json(parameters: Mapping[str, Any], seed: int) -> dict[str, Any]:
    plain = {name: value for name, value in parameters.items() if name not in _NOT_SAVED}
    if isinstance(plain["random_state"], np.random.RandomState | np.random.Generator):
        plain["random_state"] = seed
    if isinstance(plain["config"], Mapping):
        plain["config"] = {k: v for k, v in plain["config"].items() if k != "backend"}
    if isinstance(plain.get("class_weight"), Mapping):  # JSON would turn its labels into strings
        plain["class_weight"] = list(plain["class_weight"].items())
    if isinstance(constraints := plain["monotonic_cst"], Mapping):
        plain["monotonic_cst"] = {str(name): direction for name, direction in constraints.items()}
    if isinstance(plain["encoder"], FrozenEstimator):
        plain["encoder"] = "frozen"
    elif hasattr(plain["encoder"], "to_dict"):
        plain["encoder"] = plain["encoder"].to_dict()
    try:
        return dict(_plain(plain))
    except (AttributeError, TypeError, ValueError) as error:
        raise ConfigError(f"The estimator's parameters must be plain data: {error}.") from None


def parameters_from_json(plain: Mapping[str, Any], fitted_encoder: Any) -> dict[str, Any]:
    parameters = dict(plain)
    if isinstance(plain.get("class_weight"), list):
        parameters["class_weight"] = dict(plain["class_weight"])
    if plain.get("y_range") is not None:
        parameters["y_range"] = tuple(
            tuple(each) if isinstance(each, list) else each for each in plain["y_range"]
        )
    if plain.get("encoder") == "frozen":
        parameters["encoder"] = FrozenEstimator(fitted_encoder)
    elif isinstance(plain.get("encoder"), dict):
        parameters["encoder"] = encoders.from_dict(plain["encoder"])
    return parameters


def _plain(value: Any) -> Any:
    """NumPy's scalars and arrays, and tuples, as JSON has them."""
    return json.loads(json.dumps(value, default=lambda item: item.tolist(), allow_nan=False))
