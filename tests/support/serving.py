"""What the tests of whole boards share."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from polaris_sim.board import Terminal


@contextlib.contextmanager
def serving(board, **options):
    """Gives a running `Terminal`. What the SDRAM model objects to fails the test."""
    with (
        contextlib.closing(board),
        contextlib.closing(Terminal(board, **options)) as terminal,
        ThreadPoolExecutor(1) as thread,
    ):
        served = thread.submit(terminal.serve)
        try:
            yield terminal
        finally:
            terminal.stop()
            served.result(timeout=60)


def check_each_engine(ctx):
    """A GEMM, a convolution and an element-wise job, against NumPy."""
    from polaris import ops

    rng = np.random.default_rng(0)
    a, b, x, w = (
        rng.integers(-128, 128, shape, np.int8) for shape in [(5, 11), (11, 6), (1, 5, 5, 3), (5, 3, 3, 3)]
    )
    product = ops.matmul(ctx.tensor(a), ctx.tensor(b))
    np.testing.assert_array_equal(product, a.astype(np.int32) @ b)

    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.int32), (3, 3), (1, 2))
    convolved = ops.conv2d(ctx.tensor(x), ctx.tensor(w))
    np.testing.assert_array_equal(convolved, np.einsum("nhwcij,oijc->nhwo", windows, w))

    u, v = rng.integers(-(2**14), 2**14, (2, 37), np.int32)
    np.testing.assert_array_equal(ops.multiply(ctx.tensor(u), ctx.tensor(v)), u * v)
