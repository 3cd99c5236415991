"""Growing arrays, ragged lists, id tables, kernels, and saving them."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
