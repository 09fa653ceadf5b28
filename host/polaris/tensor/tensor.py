"""The tensor: a strided view of device memory, with a type."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import polaris
from polaris import _check as check
from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris._pointer import Pointer, Storage
from polaris._quant import Quant
from polaris.compiler.view import View
from polaris.ir.library import plain
from polaris.runtime.runtime import Runtime
from polaris.tensor import host_data, layout
from polaris.tensor.operators import Operators

_MAX_SHOWN = 200
"""A larger tensor's `repr` leaves out the values, so that it costs no download."""

_MAX_WASTED_BYTES = 1 << 16
"""A view with more than this in its gaps is packed on the device before it comes down."""


class Tensor(Operators):
    """An array in device memory. `ctx.tensor`, `ctx.empty` and `ctx.zeros` make one.

    Slices, `reshape` and `transpose` give views where NumPy's would. The memory is freed when the last view
    of it, and the last pointer into it, have gone.
    """

    def __init__(self, storage: Storage, view: View, quant: Quant | None) -> None:
        self._storage, self._view, self._quant = storage, view, quant
        self._runtime = storage.runtime

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """Bytes from one index of each axis to the next."""
        return self._view.strides

    @property
    def dtype(self) -> np.dtype:
        """The type of the stored values."""
        return self._view.dtype

    @property
    def quant(self) -> Quant | None:
        """What the stored values mean, or None if they are plain."""
        return self._quant

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._view.size

    @property
    def nbytes(self) -> int:
        return self._view.size_bytes

    @property
    def ptr(self) -> Pointer:
        """The first element, for the Polaris calls."""
        return Pointer(self._storage, self._view.address - self._storage.address)

    def numpy(self) -> NDArray[Any]:
        """Downloads the stored values into a new array."""
        _, start, stop = self._view.span
        if stop - start > self.nbytes + _MAX_WASTED_BYTES:
            return self.copy().numpy()
        with self._runtime as device:
            if self.size == 0:
                return np.empty(self.shape, self.dtype)
            data = device.read(start, stop - start)
        return np.ndarray(self.shape, self.dtype, data, self._view.address - start, self.strides).copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InvalidError("copy cannot be False: a tensor is in device memory")
        return np.asarray(self.numpy(), dtype)

    def item(self) -> Any:
        """The stored value of a tensor of one element, as a Python number."""
        if self.size != 1:
            raise InvalidError(
                f"a tensor of shape {self.shape} is not one value; reduce it, as with any or all"
            )
        return self.numpy().item()

    def tolist(self) -> Any:
        """The stored values, as nested lists of Python numbers."""
        return self.numpy().tolist()

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else repr(self)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[at] for at in range(len(self)))

    def __repr__(self) -> str:
        facts = f"shape={self.shape}, dtype={self.dtype}" + (f", quant={self.quant}" if self.quant else "")
        if self._runtime.closed:
            return f"Tensor({facts}, closed)"
        if self.size > _MAX_SHOWN:
            return f"Tensor({facts})"
        return f"Tensor({np.array2string(self.numpy(), separator=', ', prefix='Tensor(')}, {facts})"

    def __getitem__(self, index: Any) -> "Tensor":
        """A view, unless the index has a list, an array or a tensor of integers, as `ops.take` takes."""
        if picking := layout.Picking.of(index, self.shape):
            picked = polaris.ops.take(self[picking.basic], picking.indices, picking.axis)
            return picked.transpose(picking.order(picked.ndim))
        basic = layout.plain_index(index, self.shape)
        view = self._view[basic]
        check.shape("the indexed tensor", view.shape)
        return Tensor(self._storage, view, layout.indexed_quant(self.quant, self.ndim, basic))

    def reshape(self, *shape: Any) -> "Tensor":
        """The same elements in another shape: a view if the strides allow, else a copy."""
        counts = layout.full_shape(shape[0] if len(shape) == 1 else shape, self.size)
        quant = layout.reshaped_quant(self.quant, self.shape, counts)
        view = self._view.reshape(counts)
        return self.copy().reshape(counts) if view is None else Tensor(self._storage, view, quant)

    def ravel(self) -> "Tensor":
        """The same as `reshape(-1)`."""
        return self.reshape(-1)

    def flatten(self) -> "Tensor":
        """A copy with one axis."""
        return self.copy().ravel()

    def squeeze(self, axis: int | Sequence[int] | None = None) -> "Tensor":
        """A view without the given axes of one element, or by default without any."""
        ones = [at for at, count in enumerate(self.shape) if count == 1]
        dropped = ones if axis is None else check.axes("axis", axis, self.ndim)
        if not set(dropped) <= set(ones):
            raise InvalidError(f"axis {axis} of shape {self.shape} must have one element")
        return self[tuple(0 if at in dropped else slice(None) for at in range(self.ndim))]

    def transpose(self, *axes: Any) -> "Tensor":
        """A view with the axes in the given order, or by default reversed."""
        given = axes[0] if len(axes) == 1 else axes or None
        order = check.axes("axes", range(self.ndim)[::-1] if given is None else given, self.ndim)
        if len(order) != self.ndim:
            raise InvalidError(f"axes {given} must name each of the tensor's {self.ndim} axes")
        return Tensor(self._storage, self._view.transpose(order), layout.transposed_quant(self.quant, order))

    @property
    def T(self) -> "Tensor":
        return self.transpose()

    def copy(self) -> "Tensor":
        """A packed copy."""
        result = empty(self._runtime, self.shape, self.dtype, self.quant)
        return result._computed(plain.unchanged, self._view)

    def __copy__(self) -> "Tensor":
        return self.copy()

    def __deepcopy__(self, memo: object) -> "Tensor":
        return self.copy()

    def astype(self, dtype: Any) -> "Tensor":
        """The stored values as a new, plain tensor of `dtype`. For real values, see `ops.dequantize`."""
        result = empty(self._runtime, self.shape, check.dtype("dtype", dtype))
        return result._computed(plain.astype, self._view, result.dtype)

    def __setitem__(self, index: Any, value: Any) -> None:
        """Assigns a tensor, an array or numbers, which are broadcast and converted to this tensor's type.

        In a quantized tensor, an array of integers gives the stored values. All else is real values.
        """
        if layout.Picking.of(index, self.shape):
            raise NotSupportedError(
                "an index that is assigned to cannot hold a list or an array; see ops.where"
            )
        target = self[index]
        source = target._conformed(value)
        target._computed(plain.unchanged, source._view.broadcast_to(target.shape))

    def _computed(self, build: Callable[..., ir.Node], *args: Any, **kwargs: Any) -> "Tensor":
        """Fills this tensor with the node that `build` gives. See `Runtime.compute`."""
        self._runtime.compute(build, [self._view], *args, **kwargs)
        return self

    def _filled(self, stored: float) -> "Tensor":
        return self._computed(ir.full, self.shape, stored, self.dtype)

    def _conformed(self, value: Any) -> "Tensor":
        """`value` as a tensor of this one's type and rank, which broadcasts to its shape."""
        has_channels = self.quant is not None and self.quant.axis is not None
        if not isinstance(value, Tensor):
            data = host_data.host_array("value", value, self.quant, numbers_are_real=True)
            data = data[layout.aligning(data.shape, self.shape)]
            data = np.broadcast_to(data, self.shape) if has_channels else data
            return upload(
                self._runtime, host_data.stored_array("value", data, self.quant, self.dtype), self.quant
            )
        if value._runtime is not self._runtime:
            raise InvalidError("value belongs to another context")
        source = value[layout.aligning(value.shape, self.shape)]
        if (source.dtype, source.quant) == (self.dtype, self.quant):
            return source
        if not self.quant:
            return (polaris.ops.dequantize(source) if source.quant else source).astype(self.dtype)
        if has_channels:
            source = Tensor(source._storage, source._view.broadcast_to(self.shape), source.quant)
        return polaris.ops.requantize(source, self.quant)


def empty(runtime: Runtime, shape: Sequence[int], dtype: DTypeLike, quant: Quant | None = None) -> Tensor:
    """A packed tensor in new memory."""
    shape = check.shape("the result's shape", shape)
    storage = Storage(runtime, math.prod(shape) * np.dtype(dtype).itemsize)
    return Tensor(storage, View.packed(None, storage.address, shape, dtype), quant)


def upload(runtime: Runtime, stored: NDArray[Any], quant: Quant | None = None) -> Tensor:
    """A tensor that holds `stored`, whose type is one of the device's."""
    with runtime as device:
        tensor = empty(runtime, stored.shape, stored.dtype, quant)
        if stored.size:
            device.write(tensor._view.address, stored.ravel().view(np.uint8).data)
    return tensor
