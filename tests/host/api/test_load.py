"""Many threads, many calls, and tensors of growing size."""

import cProfile
import gc
import pstats
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polaris
from polaris import Quant, ops
from polaris.compiler.codegen.program import Program
from polaris.runtime.device import Device
from tests.support.cases import assert_exact, on_device, read_like

MEMORY_BYTES = 1 << 20


def test_eight_threads_share_one_context(m64):
    def client(seed):
        rng = np.random.default_rng(seed)
        for _ in range(10):
            m, n, k = rng.integers(1, 9, 3)
            a, b, c = (rng.integers(-9, 9, shape).astype(np.float32) for shape in ((m, k), (n, k), (m, n)))
            with on_device(m64, a, b, c) as pointers:
                m64.fully_connected(m, n, k, *pointers)
                m64.activation("relu", m * n, 1, pointers[2], 0, pointers[2])
                assert_exact(read_like(m64, pointers[2], c), np.maximum(a @ b.T, 0), signed_zeros=False)
            assert_exact((m64.tensor(a) + seed).max(axis=0), (a + seed).max(axis=0))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(client, range(8), timeout=600))


@pytest.mark.parametrize("rounds", [1000, pytest.param(100_000, marks=pytest.mark.long)])
def test_allocating_running_and_freeing_leaks_nothing(rounds):
    def work(numbers):
        for number in numbers:
            size = 1 + number % 301  # More sizes than the context keeps programs for.
            pointer = ctx.malloc(size)
            ctx.memset(pointer, size, number % 256)
            ctx.free(pointer)
            if number % 10 == 0:
                assert int(-ctx.tensor(number)) == -number
        sys._clear_type_cache()  # CPython holds on to up to 4,096 attribute names there.
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    with polaris.create_context(f"sim:m16?memory={MEMORY_BYTES}&latency=1") as ctx:
        tracemalloc.start()
        try:
            warm, after = work(range(600)), work(range(rounds))
        finally:
            tracemalloc.stop()
        assert after - warm < 64 << 10
        ctx.malloc(MEMORY_BYTES)


def test_a_repeated_call_is_not_planned_again(m16, monkeypatch):
    a, b = np.arange(256, dtype=np.int8).reshape(16, 16), np.eye(16, dtype=np.int8)
    with on_device(m16, a, b, a.astype(np.int32)) as (pa, pb, pc):
        arguments = 0, 0, 16, 16, 16, 1, pa, "int8", 0, pb, "int8", 0, 0, pc, "int32", 0
        m16.gemm(*arguments)
        m16.memcpy("host_to_device", pb, 2 * b, b.nbytes)
        monkeypatch.setattr(Program, "emit", lambda *args, **kwargs: pytest.fail("planned again"))
        m16.gemm(*arguments)
        assert_exact(read_like(m16, pc, a.astype(np.int32)), 2 * a.astype(np.int32))


def test_a_repeated_call_still_sees_what_became_of_its_pointers(new_m16):
    def rectify(pointer):
        new_m16.activation("relu", 40, 1, pointer, 0, pointer, dtype="int8")

    rectify(first := new_m16.malloc(40))
    rectify(first)
    new_m16.free(first)
    with pytest.raises(polaris.InvalidError, match="already freed"):
        rectify(first)
    shorter = new_m16.malloc(39)
    assert int(shorter) == int(first)
    with pytest.raises(polaris.InvalidError, match="outside its allocation"):
        rectify(shorter)


BYTES = Quant(1)
GROWING = {
    "add": lambda new, n: new((n, 2000)) + new((2000,)),
    "transpose": lambda new, n: new((n, 2000)).T.copy(),
    "sum": lambda new, n: ops.sum(new((n, 2000)), 0),
    "softmax": lambda new, n: ops.softmax(new((n * 10, 100))),
    "float matmul": lambda new, n: new((n, 300)) @ new((300, 300)),
    "int8 matmul": lambda new, n: new((n * 4, 300), quant=BYTES) @ new((300, 300), quant=BYTES),
    "conv2d": lambda new, n: ops.conv2d(new((1, n, 64, 32), quant=BYTES), new((32, 3, 3, 32), quant=BYTES)),
}


@pytest.mark.parametrize(
    "name",
    [name if name in ("add", "sum") else pytest.param(name, marks=pytest.mark.long) for name in GROWING],
)
def test_planning_grows_no_faster_than_the_tensor(m64, monkeypatch, name):
    """Counts Python calls in place of time, which would vary from run to run. The commands are not run."""

    def cost(n):
        tracemalloc.start()
        try:
            with cProfile.Profile() as profile:
                GROWING[name](m64.empty, n)
            return np.array([pstats.Stats(profile).total_calls, tracemalloc.get_traced_memory()[1]])
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(Device, "run", lambda *args, **kwargs: None)
    cost(99)
    assert (cost(1000) <= 12 * cost(100)).all()
