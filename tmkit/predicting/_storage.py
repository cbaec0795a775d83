"""An estimator's parameters and fitted attributes as plain JSON, for `Machine.metadata`."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tmkit import Machine, ModelFileError
from tmkit.core import ClauseModel
from tmkit.descriptions.readout import Range, as_y_range
from tmkit.encoders._formats import upgraded
from tmkit.fitted.rules import SavedRules
from tmkit.refit import Refit

KEY = "estimator"


class Labels(BaseModel):
    model_config = ConfigDict(defer_build=True, strict=True)

    dtype: Annotated[str, Field(pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64)|str|object)$")]
    values: list[bool] | list[int] | list[float] | list[str]

    @classmethod
    def of(cls, labels: NDArray[Any]) -> "Labels":
        dtype = "str" if labels.dtype.kind in "UT" else labels.dtype.name
        return cls(dtype=dtype, values=as_plain(labels.tolist()))

    def array(self) -> NDArray[Any]:
        with np.errstate(all="ignore"):
            labels = np.array(self.values, self.dtype)
        if labels.tolist() != self.values or len(set(self.values)) < len(self.values):
            raise ModelFileError(f"Its labels are not distinct values of the type {self.dtype}.")
        return labels


class Scale(BaseModel):
    """Votes from 0 to T stand for values from `low` to `high`. Several targets have lists."""

    model_config = ConfigDict(defer_build=True, strict=True, frozen=True)

    low: float | list[float]
    high: float | list[float]
    T: float

    @classmethod
    def of(cls, machine: Machine) -> "Scale":
        output = machine.config["output"]
        return cls.spanning(output["y_range"], output["T"])

    @classmethod
    def spanning(cls, ranges: Sequence[Range], margin: float) -> "Scale":
        low, high = np.transpose(as_y_range(ranges)).tolist()
        return cls(low=low, high=high, T=margin)

    @property
    def ranges(self) -> list[Range]:
        return list(zip(np.ravel(self.low).tolist(), np.ravel(self.high).tolist(), strict=True))


class SavedRefit(SavedRules):
    """With what a later refit needs to know of the rows behind the rules."""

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
        model = self.clause_model(machine)
        if len(self.support) != len(model.clauses):
            raise ModelFileError("Its estimator is damaged at refit.")
        return Refit(model, np.array(self.support), self.n_rows, self.mean_weight)


def checked_counts(counts: list[int], encoder: Any) -> NDArray[np.int64]:
    if len(counts) != len(getattr(encoder, "bits_", ())) + 1 or not 0 < counts[-1] == max(counts):
        raise ModelFileError("Its estimator is damaged at bit_counts.")
    return np.array(counts, np.int64)


class Saved(BaseModel):
    model_config = ConfigDict(defer_build=True, strict=True)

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
    augmentation: dict[str, Any] | None = None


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
            key: as_plain(value)
            for key, value in record.items()
            if key != "seconds" and isinstance(value, int | float) and abs(value) < math.inf
        }
        for record in history
    ]


def as_plain(value: Any) -> Any:
    """NumPy's scalars and arrays, and tuples, as JSON has them."""
    return json.loads(json.dumps(value, default=lambda item: item.tolist(), allow_nan=False))
