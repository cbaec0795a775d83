"""Names for annotations."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]
State = dict[str, Array]
Task = Literal["multi_class", "multi_label", "regression", "other"]
