"""This names the array types in signatures."""

from typing import Any

from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Bools = NDArray[Any]
