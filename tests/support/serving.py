"""What the tests of whole boards share."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from polaris_cli.commands.simulate import power_up
from polaris_sim.board import server_for
from polaris_sim.board.server import TIMEOUT_SECONDS


def small_board(link):
    """The quickest to simulate. A slow clock gives the fewest cycles for each byte on a serial line."""
    if link == "serial":
        return power_up("ulx3s-25f", clock=25)
    return power_up("ulx3s-85f", "m16", link="ethernet")


@contextlib.contextmanager
def serving(board, **options):
    """Gives a running `Server`. What the models of the SDRAM and the PHY object to fails the test."""
    with (
        contextlib.closing(board),
        contextlib.closing(server_for(board, **options)) as server,
        ThreadPoolExecutor(1) as thread,
    ):
        served = thread.submit(server.serve)
        try:
            yield server
        finally:
            server.stop()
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


def copy_on_device(ctx, size_bytes, offset=0):
    data = np.random.default_rng(0).integers(0, 256, size_bytes, np.uint8)
    back = np.empty_like(data)
    source, destination = ctx.malloc(size_bytes), ctx.malloc(size_bytes + offset) + offset
    ctx.memcpy("host_to_device", source, data, size_bytes)
    ctx.memcpy("device_to_device", destination, source, size_bytes)
    ctx.memcpy("device_to_host", back, destination, size_bytes)
    np.testing.assert_array_equal(back, data)


def patient_url(server):
    """The driver looks in on a job after a tenth of its time-out, which only a simulated board outlasts."""
    return server.url.replace(f"timeout={TIMEOUT_SECONDS}", "timeout=36000")


class RoundTrips:
    """Counts, on a sound link, the times that a context sends a message while no reply is due."""

    def __init__(self, ctx):
        with ctx._runtime as device:
            channel = device.transport.channel
        self.count = self._due = 0
        self._send, self._receive = channel.send, channel.receive
        channel.send, channel.receive = self.send, self.receive

    def send(self, message):
        if not self._due:
            self.count += 1
        self._due += 1
        self._send(message)

    def receive(self, seconds):
        messages = self._receive(seconds)
        self._due = max(self._due - len(messages), 0)
        return messages
