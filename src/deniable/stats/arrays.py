"""The array types that analyses share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]  # each row's place in a list of labels
Mask = NDArray[np.bool_]
