"""A saved estimator of tables or text, opened only to predict.

scikit-learn takes several times as long to load as all else that a prediction needs.
"""

from typing import Any

from tmkit import Machine
from tmkit.core import ClauseModel, task_of
from tmkit.encoders._formats import FORMAT_VERSION
from tmkit.encoders._state import Columns
from tmkit.predicting import _storage
from tmkit.predicting._base import Classifying, Predicting, Regressing
from tmkit.refit import Wishes

_ENCODERS = "TableEncoder", "TextEncoder"  # the ones that an estimator chooses by itself


class _Encoder:
    def __init__(self, saved: dict[str, Any]) -> None:
        self._name, self._state = saved["type"], Columns.model_validate(saved["state"])
        self._is_sparse = self._name == "TextEncoder" or self._state.has_many_words(
            saved["parameters"]["max_words"]
        )

    def read_as(self, **spelling: Any) -> None:
        self._state = self._state.read_as(**spelling)

    def pack(self, X: Any) -> Any:
        pack = self._state.matrix if self._is_sparse else self._state.pack
        return pack(X, owner=self._name)


class TableModel(Predicting):
    def __init__(self, machine: Machine, saved: _storage.Saved, encoder: _Encoder) -> None:
        self.machine_, self.encoder_ = machine, encoder
        self._require_width(len(encoder._state.bits))
        self._wishes = None if saved.all_words is None else Wishes()
        self._restore_refit(saved, machine)

    def _fitted(self) -> Machine:
        return self.machine_

    def _in_own_terms(self, model: ClauseModel) -> ClauseModel:
        return model

    def encode(self, X: Any) -> Any:
        return self.encoder_.pack(X)


class _Classifier(Classifying, TableModel):
    def __init__(self, machine: Machine, saved: _storage.Saved, encoder: _Encoder) -> None:
        super().__init__(machine, saved, encoder)
        self._restore_targets(saved)


class _Regressor(Regressing, TableModel):
    pass


def table_model(machine: Machine) -> TableModel | None:
    """None leaves it to the estimator, which opens any model and says what is wrong with one."""
    try:
        saved = _storage.read(machine.metadata)
        encoder = saved.encoder or {}
        if encoder.get("type") not in _ENCODERS or encoder.get("version") != FORMAT_VERSION:
            return None
        if saved.kind == "classifier":
            return _Classifier(machine, saved, _Encoder(encoder))
        # A checkpoint's machine has yet to be moved to the scale on which it predicts.
        is_ready = task_of(machine) == "regression" and (saved.refit or saved.learning_scale)
        return _Regressor(machine, saved, _Encoder(encoder)) if is_ready else None
    except (KeyError, ValueError, TypeError, OverflowError):
        return None
