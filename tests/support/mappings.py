"""Layers that are small enough for a slow simulation, and that still use a core's optional blocks."""

from unittest import mock

import numpy as np

from polaris import Quant, ops
from polaris.compiler.codegen.program import Program
from polaris.isa import Matrix
from polaris_sim import golden


def check_pairs_and_stacks(ctx):
    """The second array with the largest operands that there are, and the line buffers."""
    rng, ends = np.random.default_rng(0), np.uint8([0, 255])
    with mock.patch.object(Program, "emit", autospec=True, side_effect=Program.emit) as emit:
        for x_zero, w_zero, w_shape in [
            (0, 0, (16, 1, 1, 48)),
            (255, 0, (16, 1, 1, 48)),
            (255, 255, (8, 3, 3, 1)),
        ]:
            groups = w_shape[0] if w_shape[3] == 1 else 1
            x, w = rng.choice(ends, (1, 6, 7, groups * w_shape[3])), rng.choice(ends, w_shape)
            x_quant, w_quant = (Quant(1.0, zero, np.uint8) for zero in (x_zero, w_zero))
            found = ops.conv2d(ctx.tensor(x, x_quant), ctx.tensor(w, w_quant), groups=groups)
            geometry = {"stride": (1, 1), "dilation": (1, 1), "padding": "valid", "groups": groups}
            sums = golden.conv_sums(x.astype(int) - x_zero, w.astype(int) - w_zero, None, **geometry)
            np.testing.assert_array_equal(found.numpy(), sums)
    commands = [call.args[1] for call in emit.call_args_list if isinstance(call.args[1], Matrix)]
    assert any(command.paired for command in commands) == (ctx.config.arrays > 1)
    assert any(command.stacked for command in commands) == (ctx.config.line_words > 0)
