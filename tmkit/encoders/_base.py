"""What every encoder offers: packed and plain output, names, and saving as plain data."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from sklearn import exceptions
from sklearn.base import BaseEstimator, TransformerMixin

import tmkit
from tmkit import ConfigError
from tmkit.descriptions.bit import Bit
from tmkit.encoders._formats import FORMAT_VERSION
from tmkit.encoders._reading import Record


class NotFittedError(tmkit.NotFittedError, exceptions.NotFittedError):  # type: ignore[misc]
    """Callers of either library catch their own."""


class Encoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    _Parameters: ClassVar[type[Record]]
    _State: ClassVar[type[Record]]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the bits from the training data, and return the encoder."""
        self._adopt(self._learn(X, y, self._checked_parameters()))
        return self

    def pack(self, X: Any) -> Any:
        """The bits of `transform` in an eighth of the memory, for a `~tmkit.Machine`."""
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        """Zeros and ones as uint8, with a row for each row of ``X``."""
        return np.asarray(self.pack(X))

    @property
    def bits_(self) -> tuple[Bit, ...]:
        """The condition behind each output bit, as a `Bit`."""
        raise NotImplementedError

    def _count_bits(self) -> int:
        return len(self.bits_)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Each bit's condition as text, such as ``Age > 30``."""
        return np.array([str(bit) for bit in self.bits_], object)

    def to_dict(self) -> dict[str, Any]:
        """The parameters and what was fitted, as plain JSON data for `from_dict`.

        It holds thresholds, categories and words of the training data, for anyone to read.
        """
        return {
            **self._describe(),
            "state": self._state.model_dump() if self.__sklearn_is_fitted__() else None,
        }

    def _describe(self) -> dict[str, Any]:
        parameters = self._checked_parameters().model_dump(mode="json")
        return {"type": type(self).__name__, "version": FORMAT_VERSION, "parameters": parameters}

    def _learn(self, X: Any, y: Any, parameters: Any) -> Record:
        raise NotImplementedError

    def _adopt(self, state: Any) -> None:
        """Take on a state, from a fit or a file, and derive the fitted attributes."""
        self._state = state

    def _fitted(self) -> Any:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    def _checked_parameters(self) -> Any:
        given = {name: _plain(value) for name, value in self.get_params(deep=False).items()}
        try:
            return self._Parameters.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            what = f"{problem['input']!r} for {problem['loc'][0]}" if problem["loc"] else "that"
            raise ConfigError(
                f"{type(self).__name__} cannot take {what}. "
                f"{problem['msg'].removeprefix('Value error, ')}."
            ) from None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def _plain(value: Any) -> Any:
    """Parameter grids hold NumPy's numbers, and JSON has lists for tuples."""
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist()) if np.ndim(value) else value.item()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value
