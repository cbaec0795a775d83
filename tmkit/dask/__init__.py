"""Training and prediction on a Dask cluster, to the same bits as on one computer."""

from tmkit.base.extras import require_extra as _require_extra

_require_extra("dask", "tmkit.dask")

from tmkit.dask._fit import fit
from tmkit.dask._predict import predict

__all__ = ["fit", "predict"]
