"""The IR's operators: frozen data, each of which infers its result and says how it may be cut into bands."""

from polaris.ir.operators.base import Operator, Reach, TensorType
from polaris.ir.operators.maps import Convert, Elementwise, Table
from polaris.ir.operators.movement import Concatenation, Copy, Gather, Padding
from polaris.ir.operators.products import Convolution, Product, Weighted
from polaris.ir.operators.reductions import Combine, Pooling, Reduction, Softmax
from polaris.ir.operators.sources import Constant, Input, ReadState, State, WriteState
from polaris.ir.operators.views import Bitcast, Broadcast, Reshape, Slice, Transpose, Viewing

__all__ = [
    "Bitcast",
    "Broadcast",
    "Combine",
    "Concatenation",
    "Constant",
    "Convert",
    "Convolution",
    "Copy",
    "Elementwise",
    "Gather",
    "Input",
    "Operator",
    "Padding",
    "Pooling",
    "Product",
    "Reach",
    "ReadState",
    "Reduction",
    "Reshape",
    "Slice",
    "Softmax",
    "State",
    "Table",
    "TensorType",
    "Transpose",
    "Viewing",
    "Weighted",
    "WriteState",
]
