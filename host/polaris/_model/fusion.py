"""Merges operators where that changes no bit of any output."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from polaris._model import tables
from polaris._model.graph import Operator, Tensor
from polaris._model.operators.arrange import paddings
from polaris._model.steps import Layer, Product, Table


def fold_padding(op: Operator, sources: Mapping[Tensor, Operator | None]) -> None:
    """Has a convolution read past a PAD of rows and columns, since its own padding costs nothing."""
    pad = sources.get(op.inputs[0]) if op.name in ("CONV_2D", "DEPTHWISE_CONV_2D") and op.inputs else None
    if pad is None or pad.name != "PAD" or len(pad.inputs) != 2 or len(pad.inputs[0].shape) != 4:
        return
    x, padded, (batch, rows, columns, channels) = pad.inputs[0], op.inputs[0], paddings(pad)
    if batch == channels == (0, 0) and (x.dtype.kind == "f" or x.quant == padded.quant):
        op.inputs[0], op.options["folded_padding"] = x, (rows, columns)


def fuse(layers: Sequence[Layer], outputs: Sequence[Tensor]) -> list[Layer]:
    """The needed layers, with each function of one byte merged into a neighbour where possible."""
    layers = _needed(layers, outputs)
    uses = Counter([*outputs, *(x for layer in layers for x in layer.step.inputs)])
    sources: dict[Tensor, Layer] = {}
    for layer in layers:
        x, step = layer.step.inputs[0], layer.step
        source = sources.get(x)
        if source and uses[x] == 1 and isinstance(step, Table) and _append_table(source, step):
            source.operators, source.outputs = source.operators + layer.operators, layer.outputs
            layer.outputs, layer = [], source
        elif source and isinstance(step, Product) and _only_flips_sign(source):
            (stored,) = source.step.inputs
            zero = step.requantization.input_zero + (128 if stored.dtype == np.uint8 else -128)
            step.inputs, step.requantization = (
                [stored, *step.inputs[1:]],
                replace(step.requantization, input_zero=zero),
            )
            uses[stored] += 1
        sources.update(dict.fromkeys(layer.outputs, layer))
    return _needed(layers, outputs)


def _needed(layers: Sequence[Layer], outputs: Sequence[Tensor]) -> list[Layer]:
    needed, kept = set(outputs), []
    for layer in reversed(layers):
        if not needed.isdisjoint(layer.outputs):
            needed.update(layer.step.inputs)
            kept.append(layer)
    return kept[::-1]


def _append_table(layer: Layer, table: Table) -> bool:
    """Has `layer` apply `table` to its result, if it can."""
    step, entries = layer.step, table.entries
    if isinstance(step, Table):
        step.entries = entries[step.entries.view(np.uint8)]
    elif not isinstance(step, Product):
        return False
    elif step.requantization.table is not None:
        step.requantization = replace(
            step.requantization, table=entries[step.requantization.table.view(np.uint8)]
        )
    else:
        codes, low, high = tables.codes(table.inputs[0].dtype), int(entries.min()), int(entries.max())
        if codes.dtype == entries.dtype and np.array_equal(codes.clip(low, high), entries):
            assert step.requantization.clamp is not None
            least, most = (min(max(bound, low), high) for bound in step.requantization.clamp)
            step.requantization = replace(step.requantization, clamp=(least, most))
        else:
            step.requantization = replace(step.requantization, table=entries)
    return True


def _only_flips_sign(layer: Layer) -> bool:
    """Whether it turns uint8 into int8 or back. The matrix engine reads either, given the zero point."""
    step = layer.step
    return (
        isinstance(step, Table)
        and step.entries.dtype != step.inputs[0].dtype
        and np.array_equal(step.entries.view(np.uint8), np.arange(256) ^ 0x80)
    )
