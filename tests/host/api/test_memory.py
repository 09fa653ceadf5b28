"""Allocation, the copy calls, and every misuse of memory."""

import array

import numpy as np
import pytest
from hypothesis import given

import polaris
from polaris import DeviceError, InvalidError, MemcpyKind
from tests.support.cases import assert_exact, on_device, pick, read_like, rngs, tame

DOWN, UP, ACROSS = MemcpyKind


def rows_of(data, start, rows, row_bytes, stride):
    return np.lib.stride_tricks.as_strided(data[start:], (rows, row_bytes), (stride, 1))


@given(rng=rngs)
def test_memcpy_on_the_device_is_memmove(each_ctx, rng):
    size = pick(rng, [0, 1, 7, 64, 257, 4097, 40_000])
    data = tame(rng, size + pick(rng, [3, 100, 2 * size + 1]), np.uint8)
    dest, src = rng.integers(0, data.size - size, 2, endpoint=True)
    with on_device(each_ctx, data) as (pointer,):
        each_ctx.memcpy(ACROSS, pointer + dest, pointer + src, size)
        data[dest : dest + size] = data[src : src + size].copy()
        assert_exact(read_like(each_ctx, pointer, data), data)


@pytest.mark.parametrize("shift", [-9, 9])
def test_memmove_over_many_tiles(m16, shift):
    data = tame(np.random.default_rng(0), 100_020, np.uint8)
    with on_device(m16, data) as (pointer,):
        m16.memcpy(ACROSS, pointer + 10 + shift, pointer + 10, 100_000)
        data[10 + shift :][:100_000] = data[10:100_010].copy()
        assert_exact(read_like(m16, pointer, data), data)


def test_lengths_around_a_burst_at_every_offset_near_a_page_edge(each_ctx):
    rng, bus = np.random.default_rng(1), each_ctx.config.bus_bytes
    source, guard = tame(rng, 5 * 4096, np.uint8), tame(rng, 5 * 4096, np.uint8)
    with on_device(each_ctx, source, guard) as (src, dest):
        for offset in range(-bus - 1, 2):
            for size in (1, 16 * bus - 1, 16 * bus + 1, 256 * bus + 1):
                to, at = -int(dest) % 4096 + 4096 + offset, -int(src) % 4096 + 4095 - bus - offset
                each_ctx.memcpy(ACROSS, dest + to, src + at, size)
                guard[to : to + size] = source[at : at + size]
                assert_exact(read_like(each_ctx, dest, guard), guard)


@given(rng=rngs)
def test_memcpy_2d_in_every_direction(each_ctx, rng):
    rows, row_bytes = pick(rng, [0, 1, 2, 9, 130]), pick(rng, [0, 1, 3, 8, 33, 300])
    to, at, *gaps = rng.integers(0, 9, 4)
    stride_dest, stride_src = row_bytes + np.array(gaps) // 3
    source, target = (tame(rng, 9 + rows * stride, np.uint8) for stride in (stride_src, stride_dest))
    expected = target.copy()
    rows_of(expected, to, rows, row_bytes, stride_dest)[...] = rows_of(
        source, at, rows, row_bytes, stride_src
    )
    with on_device(each_ctx, source, target, target) as (src, across, up):
        each_ctx.memcpy_2d(ACROSS, rows, row_bytes, across + to, stride_dest, src + at, stride_src)
        each_ctx.memcpy_2d(UP, rows, row_bytes, up + to, stride_dest, source[at:], stride_src)
        each_ctx.memcpy_2d(DOWN, rows, row_bytes, target[to:], stride_dest, src + at, stride_src)
        for found in (read_like(each_ctx, across, target), read_like(each_ctx, up, target), target):
            assert_exact(found, expected)


@given(rng=rngs)
def test_blocks_of_one_buffer_are_refused_exactly_when_they_share_a_byte(m16, rng):
    data = tame(rng, 200, np.uint8)
    with on_device(m16, data) as (pointer,):
        for _ in range(8):
            count, length, to, at = rng.integers(1, 6), rng.integers(1, 5), *rng.integers(0, 20, 2)
            dest_step, src_step = length + rng.integers(0, 12), rng.integers(0, 16)
            written, read = (
                start + np.add.outer(np.arange(count) * step, np.arange(length))
                for start, step in ((to, dest_step), (at, src_step))
            )
            arguments = count, length, pointer, dest_step, to, pointer, src_step, at
            if np.intersect1d(written, read).size:
                with pytest.raises(InvalidError, match="dest overlaps src"):
                    m16.batch_memcpy(*arguments)
            else:
                m16.batch_memcpy(*arguments)
                data[written] = data[read]
        assert_exact(read_like(m16, pointer, data), data)


def test_more_rows_than_a_command_holds_and_a_row_wider_than_the_scratchpad(m16):
    for rows, row_bytes in ((65_537, 1), (2, 30_001)):
        source = tame(np.random.default_rng(2), (rows, row_bytes + 1), np.uint8)
        with on_device(m16, source, source[:, 1:] * 0) as (src, dest):
            m16.batch_memcpy(rows, row_bytes, dest, row_bytes, 0, src, row_bytes + 1, 1)
            assert_exact(read_like(m16, dest, source[:, 1:]), source[:, 1:])


@given(rng=rngs)
def test_memset(each_ctx, rng):
    start, size, value = rng.integers(17), pick(rng, [0, 1, 15, 4096, 9001]), rng.integers(-128, 256)
    data = tame(rng, start + size + 17, np.uint8)
    with on_device(each_ctx, data) as (pointer,):
        each_ctx.memset(pointer + start, size, value)
        data[start : start + size] = value & 0xFF
        assert_exact(read_like(each_ctx, pointer, data), data)


def test_host_memory_is_any_contiguous_buffer(m16):
    data, pinned = bytes(range(24)), m16.malloc_host(24)
    with on_device(m16, np.zeros(24, np.uint8)) as (pointer,):
        m16.memcpy("Host_To_Device", pointer, data, 24)
        for buffer in (
            bytearray(24),
            array.array("f", [0] * 6),
            np.zeros((2, 3), ">i4"),
            pinned.view(np.float16),
        ):
            m16.memcpy(0, buffer, pointer, 24)
            assert bytes(buffer) == data
        fortran = np.zeros((4, 6), np.uint8, order="F")
        m16.memcpy(DOWN, fortran, pointer, 24)
        assert fortran.tobytes("F") == data
    m16.free_host(pinned)
    with pytest.raises(InvalidError, match="already freed"):
        m16.free_host(pinned)


def test_pointers_do_arithmetic(m16):
    with on_device(m16, np.zeros(8)) as (pointer,):
        assert int(pointer + 5) == int(np.int64(5) + pointer) == int(pointer) + 5
        assert (pointer + 9) - 4 == pointer + 5 and (pointer + 9) - pointer == 9


MISUSES = {
    "size must be at least 0": lambda ctx, p: ctx.malloc(-1),
    "size must be an integer": lambda ctx, p: ctx.memset(p, 4.0),
    "size must be at most": lambda ctx, p: ctx.memcpy(ACROSS, p, p, 1 << 70),
    "value must be at most 255": lambda ctx, p: ctx.memset(p, 4, 256),
    "kind must be one of": lambda ctx, p: ctx.memcpy(3, p, p, 4),
    "ptr would be accessed from byte 1 up to 65": lambda ctx, p: ctx.memset(p + 1, 64),
    "src would be accessed from byte -1": lambda ctx, p: ctx.memcpy(ACROSS, p, p - 1, 4),
    "dest would be accessed": lambda ctx, p: ctx.memcpy_2d(UP, 3, 4, p, 31, bytes(12), 4),
    "stride_dest must be at least 4": lambda ctx, p: ctx.memcpy_2d(UP, 3, 4, p, 3, bytes(12), 4),
    "src has 3 bytes": lambda ctx, p: ctx.memcpy(UP, p, b"abc", 4),
    "src must be a contiguous": lambda ctx, p: ctx.memcpy(UP, p, np.zeros(8)[::2], 4),
    "src must be a buffer in host memory": lambda ctx, p: ctx.memcpy(UP, p, p, 4),
    "dest must be a device pointer": lambda ctx, p: ctx.memcpy(ACROSS, int(p), p, 4),
    "dest is read-only": lambda ctx, p: ctx.memcpy(DOWN, b"abcd", p, 4),
    "ptr is 4 bytes from what malloc returned": lambda ctx, p: ctx.free(p + 4),
    "ptr belongs to a tensor": lambda ctx, p: ctx.free(ctx.empty(4, np.int8).ptr),
    "offset must be an integer": lambda ctx, p: p + 0.5,
}


@pytest.mark.parametrize("message", MISUSES)
def test_a_misuse_names_its_cause_and_changes_nothing(m16, message):
    data = np.arange(64, dtype=np.uint8)
    with on_device(m16, data) as (pointer,):
        with pytest.raises(InvalidError, match=message) as caught:
            MISUSES[message](m16, pointer)
        assert caught.value.status == polaris.Status.ERR_INVALID
        assert_exact(read_like(m16, pointer, data), data)


def test_a_freed_pointer_stays_dead_when_its_address_is_used_again(new_m16):
    m16 = new_m16
    stale = m16.malloc(64)
    m16.free(stale)
    with on_device(m16, np.ones(64, np.uint8)) as (fresh,):
        assert int(fresh) == int(stale)
        for misuse in (m16.free, lambda pointer: m16.memset(pointer + 1, 1)):
            with pytest.raises(InvalidError, match="already freed"):
                misuse(stale)
        assert read_like(m16, fresh, np.ones(64, np.uint8)).all()


def test_another_contexts_memory_is_refused(m16):
    with polaris.create_context("sim:m16?memory=65536") as other:
        pointer, tensor = other.malloc(8), other.tensor(np.int8([1]))
        for misuse in (
            lambda: m16.free(pointer),
            lambda: m16.memset(pointer, 8),
            lambda: m16.tensor([1]) + tensor,
        ):
            with pytest.raises(InvalidError, match="another context"):
                misuse()


def test_running_out_of_memory_loses_nothing_and_all_of_it_comes_back():
    with polaris.create_context("sim:m16?memory=65536") as ctx:
        kept = ctx.tensor(np.arange(100))
        for size in range(1, 40):
            ctx.zeros(size, np.int8)
        for size in (65536, 1 << 50):
            with pytest.raises(DeviceError, match="out of device memory"):
                ctx.malloc(size)
        assert_exact(kept.copy(), np.arange(100, dtype=np.int32))
        cycle = [kept]
        cycle.append(cycle)
        del kept, cycle
        ctx.malloc(65536)
