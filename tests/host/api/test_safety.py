"""Copies, forks, callbacks and interrupts neither hang a context nor corrupt its memory."""

import copy
import gc
import pickle
import random
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

from polaris import InvalidError
from polaris.compiler.allocator import Allocator
from tests.support.networks import chain, difference

ROWS = [5, 6, 7, 8], [1, 1, 2, 2]
DIFFERENCE = [[4, 5, 5, 6]]


def test_a_model_is_neither_copied_nor_pickled(m16):
    net = m16.load_model(difference())
    for clone in (copy.copy, copy.deepcopy, pickle.dumps):
        with pytest.raises(InvalidError, match="executable"):
            clone(net)
    assert m16.load_model(pickle.loads(pickle.dumps(net.executable)))(*ROWS)[0].tolist() == DIFFERENCE


def test_device_memory_is_not_pickled(new_m16):
    x = new_m16.tensor([1, 2])
    for held in (new_m16, x, x.ptr, new_m16.malloc(8)):
        with pytest.raises(InvalidError, match="cannot be pickled"):
            pickle.dumps(held)
    for held in (new_m16, x.ptr):
        with pytest.raises(InvalidError, match="cannot be pickled"):
            copy.deepcopy(held)
    new_m16.tensor([8, 9])
    assert x.tolist() == [1, 2]


def test_copies_outlive_their_originals(new_m16):
    x = new_m16.tensor([1, 2])
    copies, pointer, ctx = [copy.copy(x), copy.deepcopy(x)], copy.copy(x.ptr), copy.copy(new_m16)
    del x
    others = [ctx.tensor([7, 7]) for _ in range(4)]
    ctx.memcpy("device_to_host", seen := np.zeros(2, np.int32), pointer, 8)
    assert [x.tolist() for x in (*copies, seen, *others)] == [[1, 2]] * 3 + [[7, 7]] * 4


def test_a_progress_callback_may_look_but_gives_no_work(m16, frequent_looks):
    net, other, x = m16.load_model(chain(70)), m16.load_model(difference()), m16.tensor([3])
    image = np.arange(64).reshape(4, 4, 4)
    expected, told = net(image), []

    def progress(fraction):
        assert x.tolist() == m16.tensor([3]).tolist() == [3]
        for work in (lambda: x + 1, lambda: net(image), lambda: other(*ROWS), net.reset_state):
            with pytest.raises(InvalidError, match="progress callback"):
                work()
        told.append(fraction)

    np.testing.assert_array_equal(net(image, progress=progress), expected)
    assert len(told) > 1
    assert other(*ROWS)[0].tolist() == DIFFERENCE


def test_a_progress_callback_may_close_the_context(new_m16, frequent_looks):
    net = new_m16.load_model(chain(70))
    with pytest.raises(InvalidError, match="closed"):
        net(np.zeros((4, 4, 4)), progress=lambda _: new_m16.close())


def is_free(ctx):
    thread = threading.Thread(target=ctx.synchronize, daemon=True)
    thread.start()
    thread.join(30)
    return not thread.is_alive()


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("rounds", [1500, pytest.param(30_000, marks=pytest.mark.long)])
def test_an_interrupt_at_any_instant_comes_out_and_leaves_the_context_working(new_m16, rounds, request):
    callbacks = gc.callbacks.copy()  # Hypothesis leaves one behind, which would swallow an interrupt.
    gc.callbacks.clear()
    gc.collect()  # So would the finalizers of what other tests have left.
    request.addfinalizer(lambda: gc.callbacks.extend(callbacks))
    ctx, chance = new_m16, random.Random(0)
    net, kept = ctx.load_model(difference()), ctx.tensor(np.arange(100))
    works = [
        (ctx.synchronize, None),
        (lambda: ctx.free(ctx.malloc(100)), None),
        (lambda: ctx.tensor([1, 2]).tolist(), [1, 2]),
        (lambda: (kept[:2] + 1).tolist(), [1, 2]),
        (lambda: net(*ROWS)[0].tolist(), DIFFERENCE),
    ]
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for number in range(rounds):
            work, expected = works[number % len(works)]
            assert work() == expected
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-5, 2e-3))
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    work()
                threading.Event().wait(5)
            assert is_free(ctx)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert kept.tolist() == list(range(100))


def test_a_forked_child_is_refused_and_its_exit_disturbs_nothing(m16, tmp_path):
    """Its transport notes each use, and its own end, with the process that they happen in."""
    script = """
        import os, sys, threading
        import polaris
        from polaris_sim.device.transport import SimTransport
        from tests.support.networks import difference

        class Watched(SimTransport):
            def exchange(self, *args, **kwargs):
                assert os.getpid() == parent
                return super().exchange(*args, **kwargs)

            def close(self, write=os.write):
                write(1, b"closed ")

            __del__ = close

        parent = os.getpid()
        with polaris.Context(Watched(polaris.Config.load("m16"))) as ctx:
            x, net = ctx.tensor([1, 2]), ctx.load_model(difference())
            holding, forked = threading.Event(), threading.Event()
            hold = lambda _: (holding.set(), forked.wait(60))
            (thread := threading.Thread(target=lambda: net([0] * 4, [0] * 4, progress=hold))).start()
            holding.wait(60)
            if not os.fork():
                for use in (x.numpy, lambda: ctx.tensor([9, 9]), lambda: net([0] * 4, [0] * 4)):
                    try:
                        use()
                    except polaris.InvalidError as error:
                        os.write(1, b"refused " * ("forked" in str(error)))
                with polaris.create_context("sim:m16") as own:
                    assert (own.tensor([1]) + 1).item() == 2
                sys.exit()
            forked.set()
            thread.join()
            assert os.wait()[1] == 0
            os.write(1, f"{(x + 1).tolist()} ".encode())
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    printed = subprocess.check_output(command, cwd=__file__.rpartition("tests")[0], timeout=600, text=True)
    assert printed.startswith("refused refused refused [2, 3] closed ")


def lines_run(work):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(previous)
    return count


def test_malloc_takes_no_longer_among_many_holes(new_m16):
    costs = []
    for holes in (10, 2000):
        for pointer in [new_m16.malloc(64) for _ in range(2 * holes)][::2]:
            new_m16.free(pointer)
        new_m16.malloc(128)
        costs.append(lines_run(lambda: new_m16.malloc(128)))
    assert costs[1] <= costs[0]


def test_the_allocator_gives_no_byte_twice_wherever_it_is_interrupted():
    chance, memory, blocks, countdown = random.Random(0), Allocator(range(1 << 20), 64), {}, 0

    def trace(frame, event, argument):
        nonlocal countdown
        if (countdown := countdown - 1) == 0:
            raise KeyboardInterrupt
        return trace

    previous, interrupts = sys.gettrace(), 0
    for _ in range(3000):
        size, countdown = chance.randint(1, 300), chance.randint(1, 100)
        freed = chance.choice(list(blocks)) if chance.random() < len(blocks) / 60 else None
        blocks.pop(freed, None)
        sys.settrace(trace)
        try:
            address = memory.allocate(size) if freed is None else memory.free(freed)
        except KeyboardInterrupt:
            interrupts, address = interrupts + 1, None
        finally:
            sys.settrace(previous)
        if address is not None:
            assert all(address + size <= start or start + n <= address for start, n in blocks.items())
            blocks[address] = size
    assert interrupts > 300
