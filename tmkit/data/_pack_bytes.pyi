from typing import Any

import numpy as np
from numpy.typing import NDArray

def pack_bytes(rows: NDArray[Any], words: NDArray[np.uint64]) -> int: ...
