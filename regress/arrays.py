"""The name that the whole package uses for a NumPy array of any type and shape."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
