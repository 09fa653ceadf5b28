"""Restates convolutions of few channels, so that they fill the array.

A pass multiplies N adjacent bytes by N columns of weights, however few of either there are.

- *Folding* fills the columns. A few adjacent pixels of the result count as one, with that many times the
  channels. Its kernel is wider, and holds a shifted copy of the real one for each of those pixels.
- *Unfolding* fills the rows. The vector engine copies the input into a strip for each column of the result,
  as wide as the kernel, in which a whole window is adjacent. A 3 x 3 kernel over three channels then takes
  two passes of 16 bytes, not three.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from polaris.compiler.schedule import costs
from polaris.compiler.schedule.steps import Buffer, Place, Step, Unfold
from polaris.compiler.target import Target
from polaris.compiler.view import View
from polaris.ir import Window, WindowAxis
from polaris.ir.operators import Convolution

_FOLDS = (2, 4, 8)
_MAX_UNFOLDED_DEPTH = 4
"""Unfolding multiplies a tensor's size, which only a picture's few channels can afford."""
_EXPOSED_SHARE, _START_CYCLES = 0.25, 300
"""How much of the unfolding the array waits for, and what starting it takes. Read off the benchmark."""
_LEAST_GAIN = 0.1


def fill_array(steps: Sequence[Step], target: Target) -> list[Step]:
    """The same work, with each convolution in its quickest form."""
    return [new for step in steps for new in _quickest(step, target)]


def _quickest(step: Step, target: Target) -> Sequence[Step]:
    def cost(form: Sequence[Step]) -> float:
        *before, work = (costs.work_of(step, target.config) for step in form)
        cycles = costs.price(work.cycles, sum(work.constant_bytes), target)
        for copying in before:
            cycles = max(cycles, copying.cycles) + _EXPOSED_SHARE * copying.cycles + _START_CYCLES
        return cycles

    best = min(_forms(step, target.config.array_columns), key=cost, default=None)
    return best if best and cost(best) <= (1 - _LEAST_GAIN) * cost([step]) else [step]


def _forms(step: Step, columns: int) -> Iterator[Sequence[Step]]:
    if not (step.on_array and isinstance(step.operator, Convolution) and step.operator.groups == 1):
        return
    (x, *constants), (down, across) = step.inputs, step.operator.window
    if not isinstance(x, Place) or any(isinstance(other, Place) for other in constants):
        return
    depth, (*_, width, channels) = x.shape[3], step.output.shape
    if not (x.view.size and x.view.strides[2:] == (depth, 1) and across.dilation == 1):
        return
    can_fold = step.output.view[0, 0].is_packed and channels % columns and channels < 4 * columns
    for form in [step, *(_folded(step, n) for n in _FOLDS if can_fold and width % n == 0)]:
        yield [form]
        if depth <= _MAX_UNFOLDED_DEPTH and down.kernel > 1 and down.dilation == 1:
            yield _unfolded(form)


def _folded(step: Step, pixels: int) -> Step:
    operator, (x, w, *bias) = step.operator, step.inputs
    assert isinstance(operator, Convolution) and isinstance(x, Place) and isinstance(w, np.ndarray)
    (down, across), requantization = operator.window, operator.requantization
    wide = across._replace(kernel=across.reach(pixels, across.kernel), stride=pixels * across.stride)

    shifted = np.full((pixels, *w.shape[:2], wide.kernel, w.shape[3]), requantization.weight_zero, w.dtype)
    for pixel in range(pixels):
        shifted[pixel, :, :, pixel * across.stride :][:, :, : across.kernel] = w
    w = shifted.reshape(-1, *shifted.shape[2:])
    if across == WindowAxis(across.size):  # The input folds too, and stays a row of pixels with no window.
        x, w, wide = _fold(x, pixels), w.reshape(*w.shape[:2], 1, -1), WindowAxis(wide.outputs)
    if np.size(ratios := np.asarray(requantization.rescale)) > 1:
        requantization = replace(requantization, rescale=np.tile(ratios.ravel(), pixels))
    return Step(
        replace(operator, window=Window(down, wide), requantization=requantization),
        (x, w, *(np.tile(np.asarray(array), pixels) for array in bias)),
        _fold(step.output, pixels),
        step.layer,
    )


def _fold(image: Place, pixels: int) -> Place:
    *outer, width, channels = image.shape
    view = image.view.reshape((*outer, width // pixels, pixels * channels))
    assert view
    return Place(image.buffer, view)


def _unfolded(step: Step) -> Sequence[Step]:
    operator, (x, w, *bias) = step.operator, step.inputs
    assert isinstance(operator, Convolution) and isinstance(x, Place) and isinstance(w, np.ndarray)
    (down, across), (images, height, _, depth) = operator.window, x.shape
    view = View.packed(None, 0, (images, across.outputs, height, across.kernel * depth), x.dtype)
    strips = Place(Buffer(f"{x.buffer.name}, unfolded", view.size_bytes), view.transpose((0, 2, 1, 3)))
    return (
        Step(Unfold(across, operator.requantization.input_zero), (x,), strips, step.layer),
        Step(
            replace(operator, window=Window(down, WindowAxis(across.outputs))),
            (strips, w.reshape(*w.shape[:2], 1, -1), *bias),
            step.output,
            step.layer,
        ),
    )
