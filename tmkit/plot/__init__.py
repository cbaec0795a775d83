"""Pictures of a model, drawn with matplotlib. They need the extra ``plot``.

Each function returns its figure, which is pyplot's unless you pass ``ax`` or an empty ``figure``.
"""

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
