"""A model's inputs and outputs as users see them, and the checks on the arrays that they give."""

import numpy as np

from polaris._model.graph import Tensor
from polaris.frontends.interface import TensorInfo


def describe(tensor: Tensor) -> TensorInfo:
    uniform = tensor.is_quantized and tensor.scales.size == 1 and 0 < tensor.scales[0] < np.inf
    return TensorInfo(tensor.name, tensor.shape, tensor.dtype, tensor.quant if uniform else None)
