"""The Python driver of the Polaris neural-network accelerator."""

from polaris import ops
from polaris._enums import (
    ActivationType,
    ComparisonOpType,
    ConvStreamFunctionType,
    DataFormat,
    DataType,
    ElementWiseType,
    MemcpyKind,
    PoolingMode,
    TransType,
)
from polaris._errors import DeviceError, InvalidError, NotSupportedError, PolarisError, Status
from polaris._model import LayerReport, Model, Report, TensorInfo, map_model
from polaris._pointer import Pointer
from polaris._quant import ComparisonParams, Quant, UniformBinaryOpInfo
from polaris.context import Context, create_context, destroy_context, get_devices, get_driver_version
from polaris.isa import Config
from polaris.runtime.counters import Counters
from polaris.tensor import Tensor

__all__ = [
    "ActivationType",
    "ComparisonOpType",
    "ComparisonParams",
    "Config",
    "Context",
    "ConvStreamFunctionType",
    "Counters",
    "DataFormat",
    "DataType",
    "DeviceError",
    "ElementWiseType",
    "InvalidError",
    "LayerReport",
    "MemcpyKind",
    "Model",
    "NotSupportedError",
    "Pointer",
    "PolarisError",
    "PoolingMode",
    "Quant",
    "Report",
    "Status",
    "Tensor",
    "TensorInfo",
    "TransType",
    "UniformBinaryOpInfo",
    "create_context",
    "destroy_context",
    "get_devices",
    "get_driver_version",
    "map_model",
    "ops",
]
