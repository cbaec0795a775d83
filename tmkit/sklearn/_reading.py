"""The ways to read a fitted estimator."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.base import TransformerMixin

from tmkit import DataError, Machine
from tmkit.analysis.stand_ins import StandIns
from tmkit.base.types import Array
from tmkit.descriptions.bit import Bit
from tmkit.encoders._categories import CategoryCoder
from tmkit.encoders._columns import ColumnEncoder
from tmkit.encoders._text import TextCoder
from tmkit.sklearn._targets import class_weights

if TYPE_CHECKING:
    from tmkit.analysis.scorecard import Scorecard


class Readable(TransformerMixin):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _fitted(self) -> Machine:
        raise NotImplementedError

    def rules(self, X: Any = None, y: Any = None) -> Any:
        """The rules in the data's own units, as `tmkit.interpret.rules` gives them."""
        from tmkit.analysis.rules import rules

        return rules(self, X, y)

    def scorecard(self, X: Any = None) -> "Scorecard":
        """The model as a table of points to add up, with each rule's support in X or training."""
        from tmkit.analysis.scorecard import scorecard

        return scorecard(self, X)

    @property
    def feature_importances_(self) -> Array:
        """How much the rules rest on each input column. The values sum to 1."""
        from tmkit.analysis.importance import importance

        self._fitted()
        return np.asarray(importance(self))

    def transform(self, X: Any) -> Any:
        """A column for each rule, with 1 where it holds. Sparse for text."""
        from tmkit.analysis.activations import activations

        self._fitted()
        found = activations(self, X)
        usual = get_config()["transform_output"]
        container = getattr(self, "_sklearn_output_config", {}).get("transform", usual)
        if sparse.issparse(found) and container == "pandas":  # which scikit-learn would refuse
            index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
            return pd.DataFrame.sparse.from_spmatrix(found, index)
        return found

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Each rule of `transform` as text. ``input_features`` names columns that had no name."""
        from tmkit.analysis.activations import activation_names

        self._fitted()
        given = [] if input_features is None else list(map(str, input_features))
        count = getattr(self, "n_features_in_", len(given))
        if input_features is not None and hasattr(self, "feature_names_in_"):
            if given != list(self.feature_names_in_):
                raise DataError("input_features is not equal to feature_names_in_.")
            given = []
        elif input_features is not None and len(given) != count:
            raise DataError(
                f"input_features should have length equal to the number of features, {count}, "
                f"not {len(given)}."
            )
        renamed = {f"x{n}": name for n, name in enumerate(given) if name != f"x{n}"}
        return np.array(activation_names(self, renamed), object)

    # What `tmkit.analysis` asks of an estimator

    def _stand_ins(self) -> StandIns:
        missing, new_category, with_others = {}, {}, set()
        is_table = isinstance(self.encoder_, ColumnEncoder)
        for coder in self.encoder_._fitted().coders if is_table else ():
            if not coder.missing_bits and not isinstance(coder, TextCoder):
                missing[coder.column] = frozenset(coder.bits_if_missing)
            if isinstance(coder, CategoryCoder) and coder.reading.holds != "truths":
                if not coder.others and coder.typical in coder.categories:
                    new_category[coder.column] = Bit(coder.column, "equals", coder.typical)
                elif coder.typical is not None:
                    with_others.add(coder.column)
        return StandIns(missing, new_category, with_others)

    def _class_weights(self, totals: Array) -> Array | None:
        """Those of `fit`, for data that has so much of each class."""
        asked = getattr(self, "class_weight", None)
        return None if asked is None else class_weights(asked, self.classes_, totals)
