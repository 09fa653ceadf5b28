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
from polaris._errors import (
    DeviceError,
    InvalidError,
    NotSupportedError,
    OutOfMemoryError,
    PolarisError,
    Status,
)
from polaris._pointer import Pointer
from polaris._quant import ComparisonParams, Quant, UniformBinaryOpInfo
from polaris.context import Context, create_context, destroy_context, get_devices, get_driver_version
from polaris.executable import Executable, compile, read_model
from polaris.frontends.interface import TensorInfo
from polaris.frontends.source import Source
from polaris.isa import Config
from polaris.model import LayerReport, Model, Report, map_model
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
    "Executable",
    "InvalidError",
    "LayerReport",
    "MemcpyKind",
    "Model",
    "NotSupportedError",
    "OutOfMemoryError",
    "Pointer",
    "PolarisError",
    "PoolingMode",
    "Quant",
    "Report",
    "Source",
    "Status",
    "Tensor",
    "TensorInfo",
    "TransType",
    "UniformBinaryOpInfo",
    "compile",
    "create_context",
    "destroy_context",
    "get_devices",
    "get_driver_version",
    "map_model",
    "ops",
    "read_model",
]
