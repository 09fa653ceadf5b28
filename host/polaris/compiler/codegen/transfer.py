"""Moves strided arrays between device memory and the chip."""

import itertools
from typing import Any

from polaris.compiler.codegen.program import Program
from polaris.compiler.view import Region, View, merge_axes
from polaris.isa import Load, Space, Store

_MAX_ROWS = Load.highest("rows")


def transfer(program: Program, source: View, destination: View) -> None:
    """Copies between two views of one shape and element size, one in device memory and one on the chip.

    A command moves rows of adjacent bytes along one axis, the longest; other axes take a command an index.
    """
    if source.size == 0:
        return
    device, chip = (destination, source) if source.on_chip else (source, destination)
    if min(chip.strides, default=0) < 0:  # Only device memory can be walked backwards.
        forwards = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in chip.strides)
        device, chip = device[forwards], chip[forwards]
    device, chip = merge_axes(device.as_bytes(), chip.as_bytes())
    if (device.strides[-1:], chip.strides[-1:]) != ((1,), (1,)):
        device, chip = device.as_bytes(), chip.as_bytes()
    device, chip = device[None], chip[None]
    *outer, along = sorted(range(len(chip.shape) - 1), key=lambda axis: chip.shape[axis])
    device, chip = (view.transpose((*sorted(outer), along, -1)) for view in (device, chip))

    for index in itertools.product(*map(range, chip.shape[:-2]), range(0, chip.shape[-2], _MAX_ROWS)):
        block = (*index[:-1], slice(index[-1], index[-1] + _MAX_ROWS))
        _emit(program, device[block], chip[block], store=source.on_chip)


def _emit(program: Program, device: View, chip: View, *, store: bool) -> None:
    rows, row_bytes = chip.shape
    assert isinstance(device.space, Region) and isinstance(chip.space, Space)
    fields: dict[str, Any] = {
        "base": device.space.base,
        "device_address": device.address,
        "device_stride": device.strides[0] if rows > 1 else 0,
        "chip_address": chip.address,
        "chip_stride": chip.strides[0] if rows > 1 else 0,
        "row_bytes": row_bytes,
        "rows": rows,
    }
    if store:
        program.emit(Store(**fields), reads=[chip.span], writes=[device.span])
    else:
        program.emit(Load(space=chip.space, **fields), reads=[device.span], writes=[chip.span])
