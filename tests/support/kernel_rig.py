"""Runs one kernel on the simulated core, on arrays in device memory or the scratchpad."""

from dataclasses import replace

import numpy as np

from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.transfer import transfer
from polaris.compiler.view import View
from tests.support import hazards
from tests.support.cases import pick


class Rig:
    """Give the kernel `program` and the views that `place` returns, and then call `run`.

    Each array lies in a larger block of noise, which must come back unchanged.
    """

    MARGIN_BYTES = 16

    def __init__(self, ctx, rng=None):
        self._runtime, self._rng = ctx._runtime, rng or np.random.default_rng(0)
        self.program = Program(self._runtime.target)
        self._blocks = {}

    def place(self, array, *, on_chip=False, scatter=False):
        """A view of a copy of `array`. `scatter` gives it gaps, reversed axes and another order in memory."""
        array, rng = np.asarray(array), self._rng
        order = rng.permutation(array.ndim) if scatter and rng.integers(2) else np.arange(array.ndim)
        steps = [int(rng.choice([1, 1, 1, 2, -1])) if scatter else 1 for _ in order]
        shape = [array.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
        view = View.packed(None, self.MARGIN_BYTES, shape, array.dtype)
        image = rng.integers(0, 256, view.size_bytes + 2 * self.MARGIN_BYTES, np.uint8)
        view = view[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order).tolist())
        _within(image, view)[...] = array

        home = block = self.program.temporary(image.shape, np.uint8)
        if on_chip:
            block = self.program.scratchpad.take(image.shape, np.uint8)
            transfer(self.program, home, block)
        placed = replace(view, space=block.space, address=block.address + view.address)
        self._blocks[placed] = image, view, home, block
        return placed

    def run(self, *outputs):
        """The contents of each output, or of the only one."""
        for _, _, home, block in self._blocks.values():
            if block.on_chip:
                transfer(self.program, block, home)
        found = {}
        runtime = self._runtime
        with runtime as device:
            jobs = self.program.link()
            constants, arena = map(runtime.allocate, (len(self.program.constants), self.program.arena_bytes))
            try:
                for image, _, home, _ in self._blocks.values():
                    device.write(arena + home.address, image)
                device.write(constants, self.program.constants)
                device.run(
                    [(constants + job.offset, job.size_bytes) for job in jobs], bases=[constants, arena]
                )
                for placed, (image, view, home, _) in self._blocks.items():
                    after = np.frombuffer(device.read(arena + home.address, image.size), np.uint8)
                    if placed in outputs:
                        found[placed] = _within(image, view)[...] = _within(after, view).copy()
                    np.testing.assert_array_equal(after, image, "bytes outside the outputs changed")
            finally:
                runtime.free(constants)
                runtime.free(arena)
        return found[outputs[0]] if len(outputs) == 1 else [found[output] for output in outputs]


class Crowded(Rig):
    """Puts each array on the chip or not, scattered or not, and leaves the kernel little room."""

    def anywhere(self, array):
        array, scatter = np.asarray(array), bool(self._rng.integers(2))
        fits = (array.nbytes << array.ndim * scatter) + 2048 < self.program.scratchpad.room_bytes
        return self.place(array, on_chip=fits and self._rng.random() < 0.5, scatter=scatter)

    def crowd(self):
        spare_bytes = self.program.scratchpad.room_bytes - pick(self._rng, [1024, 4096, 1 << 20])
        if spare_bytes > 0:
            self.program.scratchpad.take([spare_bytes], np.uint8)

    def run(self, *outputs):
        assert not hazards.find(self.program)
        return super().run(*outputs)


def _within(image, view):
    if view.size == 0:
        return np.empty(view.shape, view.dtype)
    return np.ndarray(view.shape, view.dtype, image, view.address, view.strides)
