"""The lists of tensors by which exporters write `split`, `chunk` and `unbind`."""

from collections.abc import Sequence

from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.limits import MAX_TENSORS
from polaris.frontends.onnx.call import Call, axis_of
from polaris.frontends.onnx.operators.arrange import along, parts_of
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Value, moved


class _Listed(Value):
    def __init__(self, items: Sequence[Value]) -> None:
        super().__init__((), "V0")
        self.items = items


@translates("SplitToSequence", known=["split"], always=True, note="only for `SequenceAt` to read")
def split_to_sequence(
    op: Call, x: Value, split: int | list[int] | None = None, *, axis: int = 0, keepdims: int = 1
) -> Value:
    axis = axis_of(axis, x.ndim)
    count = x.shape[axis]
    if isinstance(split, list):
        return _Listed(parts_of(x, axis, split))
    size = 1 if split is None else split
    if count > size * MAX_TENSORS:
        raise NotSupportedError(f"into over {MAX_TENSORS:,} tensors")
    if split is None and not keepdims:
        return _Listed([moved(lambda node, at=at: node[along(axis, at)], x) for at in range(count)])
    return _Listed(parts_of(x, axis, [min(size, count - start) for start in range(0, count, size)]))


@translates("SequenceAt", known=["position"], always=True)
def sequence_at(op: Call, sequence: Value, position: int) -> Value:
    if not isinstance(sequence, _Listed):
        raise InvalidError("its input is not a sequence")
    return sequence.items[position]
