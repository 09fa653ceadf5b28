"""Arrays in device memory that behave as NumPy's do."""

from polaris.tensor.tensor import Tensor, empty, upload

__all__ = ["Tensor", "empty", "upload"]
