"""The `pynq:` transport, on a stand-in for PYNQ's `Overlay`, `MMIO` and `allocate` that is backed by the RTL.

The stand-in's buffer is a write-back cache that is never coherent: the core sees what the host wrote only
after `flush`, the host sees what the core wrote only after `invalidate`, and both act on whole lines.
"""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import polaris
from polaris import DeviceError, InvalidError, NotSupportedError
from polaris.isa import CONFIGS, Load, Register
from polaris_cli import selftest
from polaris_sim.device import Options, SimTransport
from tests.support.encoding import encode

REGISTERS_AT, BUFFER_AT, LINE_BYTES = 0x43C00000, 0x16840040, 32


class Buffer(np.ndarray):
    def __array_finalize__(self, whole):
        self.zynq = getattr(whole, "zynq", None)

    @property
    def device_address(self):
        return BUFFER_AT + self.ctypes.data - self.zynq.cache.ctypes.data

    def flush(self):
        self.zynq.sim.write_memory(*self._lines())

    def invalidate(self):
        self.zynq.sim.read_memory(*self._lines())

    def freebuffer(self):
        self.zynq.cache = None

    def _lines(self):
        first = self.device_address - BUFFER_AT
        start, stop = first // LINE_BYTES * LINE_BYTES, -(-(first + self.nbytes) // LINE_BYTES) * LINE_BYTES
        return BUFFER_AT + start, self.zynq.cache[start:stop].data


class Zynq:
    """Takes the place of the module `pynq`."""

    def __init__(self, folder):
        self.bitstream, self.ip, self.cache = folder / "my overlay.bit", "polaris", None
        self.bitstream.touch()
        self.bitstream.with_suffix(".hwh").touch()

    def Overlay(self, path):
        assert path == str(self.bitstream)
        self.sim = SimTransport(CONFIGS["m16"], Options(memory=512 << 20, stall=0.1))
        return SimpleNamespace(ip_dict={"ps7": {}, self.ip: {"phys_addr": REGISTERS_AT}})

    def MMIO(self, base_addr, length):
        def read(offset):
            assert base_addr == REGISTERS_AT and offset < length
            self.sim.run(200)
            return self.sim.read_register(offset)

        def write(offset, data):
            assert type(data) is int and offset < length
            self.sim.write_register(offset, data)

        return SimpleNamespace(read=read, write=write)

    def allocate(self, shape, dtype):
        if np.prod(shape) > 128 << 20:
            raise RuntimeError("Allocate failed")
        self.cache = np.zeros(shape, dtype)
        buffer = self.cache.view(Buffer)
        buffer.zynq = self
        return buffer

    def open(self, query=""):
        return polaris.create_context(f"pynq:{self.bitstream}{query}")


@pytest.fixture
def zynq(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynq", zynq := Zynq(tmp_path))
    return zynq


def test_the_self_test_passes_and_closing_frees_the_buffer(zynq):
    with zynq.open() as ctx:
        assert ctx.config.name == "m16"
        assert set(dict(selftest.run(ctx, ctx._runtime._device)).values()) == {None}
    assert zynq.cache is None


def test_host_and_core_take_turns_within_one_cache_line(zynq):
    with zynq.open("?memory=100000") as ctx:
        block, expected = ctx.tensor(np.zeros(64, np.uint8)), np.zeros(64, np.uint8)
        for at in range(0, 60, 6):
            ctx.memset(block.ptr + at, 3, at + 1)
            ctx.memcpy("host_to_device", block.ptr + at + 3, bytes([200, 201]), 2)
            expected[at : at + 5] = [at + 1] * 3 + [200, 201]
        np.testing.assert_array_equal(block.numpy(), expected)


def test_the_core_cannot_reach_the_hosts_own_memory(zynq):
    with zynq.open("?memory=65536") as ctx, ctx._runtime as device:
        first, last = map(ctx.read_register, (Register.WINDOW_FIRST, Register.WINDOW_LAST))
        assert BUFFER_AT <= first < last + 4096 == first + 65536 <= BUFFER_AT + len(zynq.cache)
        job = device.memory.allocate(32)
        for stray in (first - 1, last + 4096):
            device.write(job, encode(Load(device_address=stray, chip_address=0, row_bytes=1)))
            with pytest.raises(DeviceError, match="outside the window"):
                device.run([(job, 32)])
        extent = zynq.sim.take_extent()
        assert first <= extent.start < extent.stop <= first + 65536


@pytest.mark.parametrize("first_use", ["read", "write", "job"])
def test_a_restart_is_an_error_from_then_on(zynq, first_use):
    with zynq.open("?memory=65536") as ctx:
        tensor = ctx.tensor(np.arange(9, dtype=np.int32))
        uses = {
            "read": tensor.numpy,
            "write": lambda: ctx.memcpy("host_to_device", tensor.ptr, bytes(4), 4),
            "job": lambda: ctx.memset(tensor.ptr, 4, 1),
        }
        zynq.Overlay(str(zynq.bitstream))
        for use in (uses[first_use], *uses.values()):
            with pytest.raises(DeviceError, match="the board restarted"):
                use()
        assert zynq.sim.read_register(Register.STATUS) == 0


def test_the_ip_may_have_another_name(zynq):
    zynq.ip = "nn/polaris_0"
    with pytest.raises(InvalidError, match=r"no IP named 'polaris'.* nn/polaris_0"):
        zynq.open()
    with pytest.raises(InvalidError, match="ps7 has no registers"):
        zynq.open("?ip=ps7")
    with zynq.open("?ip=nn/polaris_0") as ctx:
        assert ctx.config.name == "m16"


def test_what_is_missing_is_named(zynq, monkeypatch):
    with pytest.raises(DeviceError, match=r"memory=1073741824.*Allocate failed"):
        zynq.open("?memory=0x40000000")
    with pytest.raises(InvalidError, match="no option latency"):
        zynq.open("?latency=3")
    monkeypatch.setitem(sys.modules, "pynq", None)
    with pytest.raises(NotSupportedError, match="PYNQ image"):
        zynq.open()
    zynq.bitstream.with_suffix(".hwh").unlink()
    with pytest.raises(InvalidError, match=r"overlay\.hwh"):
        zynq.open()
    zynq.bitstream.unlink()
    with pytest.raises(InvalidError, match="no file"):
        zynq.open()
