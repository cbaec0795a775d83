"""Pictures of a model, drawn with matplotlib. Each function returns its figure."""

from tmkit.base.extras import require_extra as _require_extra

_require_extra("plot", "A plot or report")

from tmkit.plot._charts import explanation, importance, learning_curves
from tmkit.plot._graphs import deciding_nodes
from tmkit.plot._maps import segmentation
from tmkit.plot._matches import clause_matches
from tmkit.plot._patches import clause_patches

__all__ = [
    "clause_matches",
    "clause_patches",
    "deciding_nodes",
    "explanation",
    "importance",
    "learning_curves",
    "segmentation",
]
