"""The Python driver of the Polaris neural-network accelerator.

Its names are imported when first used, so that `polaris.isa` and the gateware do not load the compiler.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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

_SUBMODULES = "isa", "ops", "transport"
_HOMES = (
    "_errors",
    "_enums",
    "_quant",
    "isa",
    "runtime.counters",
    "frontends.source",
    "executable",
    "_pointer",
    "tensor",
    "model",
    "context",
)
"""Where the names are looked for, from the quickest to import."""


def _load(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"polaris.{name}")
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := importlib.import_module(f"polaris.{home}"), name):
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'polaris' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "isa", "transport"]


if not TYPE_CHECKING:  # A type checker would take any name for valid.
    __getattr__ = _load
