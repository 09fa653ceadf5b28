"""The methods that make tensors."""

from typing import Any

import numpy as np

from polaris import _check as check
from polaris._errors import InvalidError
from polaris._quant import Quant
from polaris.runtime.runtime import Runtime
from polaris.tensor import Tensor, empty, host_data, upload


class TensorCalls:
    """A tensor holds float32, float16, int32, int16, int8, uint8 or bool, in up to 6 axes."""

    _runtime: Runtime

    def tensor(self, array: Any, quant: Quant | None = None) -> Tensor:
        """Uploads anything that NumPy takes as an array. float64 and int64 are narrowed, if they fit.

        With `quant`, floats are real values and are quantized, and integers are the stored values. A
        quantized tensor means its real values, and keeps its type if no other is given.
        """
        if isinstance(array, Tensor) and quant is None:
            quant = array.quant
        return upload(self._runtime, host_data.stored_array("array", array, _quant(quant)), quant)

    def empty(self, shape: Any, dtype: Any = None, quant: Quant | None = None) -> Tensor:
        """A tensor of whatever its memory held. `dtype` defaults to that of `quant`, or else float32."""
        counts, quant = check.shape("shape", shape), _quant(quant)
        default = quant.dtype if quant else np.float32
        stored = check.dtype("dtype", default if dtype is None else dtype)
        if quant:
            quant._scales_for(counts)
            if stored != quant.dtype:
                raise InvalidError(f"dtype is {stored}, but quant is stored as {quant.dtype}")
        return empty(self._runtime, counts, stored, quant)

    def zeros(self, shape: Any, dtype: Any = None, quant: Quant | None = None) -> Tensor:
        """As `empty`, with every real value zero."""
        result = self.empty(shape, dtype, quant)
        return result._filled(quant.zero_point if quant else 0)


def _quant(quant: object) -> Quant | None:
    if quant is not None and not isinstance(quant, Quant):
        raise check.refuse("quant", "a Quant", quant)
    return quant
