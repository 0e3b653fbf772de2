"""Names for the array types that pass between modules."""

import numpy as np
from numpy.typing import NDArray

type Bools = NDArray[np.bool_]
type Bytes = NDArray[np.uint8]
type Ints = NDArray[np.int64]
type Hashes = NDArray[np.uint64]
type Floats = NDArray[np.float32]
type Doubles = NDArray[np.float64]
