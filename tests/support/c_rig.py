"""Runs the C runtime under the sanitizers, in a process of its own, against the simulated core.

The process's memory stands for a cache that holds everything and writes nothing back by itself. Only the
cache hooks move bytes between it and the core's memory, so leaving one out gives wrong results.
"""

import os
import subprocess
import threading
from pathlib import Path

import numpy as np

from polaris.isa import CoreStatus, Register
from polaris_sim.device.options import Options
from polaris_sim.device.transport import SimTransport

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
LONG_US = 1 << 31
_POLL_CYCLES = 2000
_TIMEOUT_SECONDS = 3600


def build(folder, symbols):
    """A program of all the C in `folder`, whose table of models has those symbols."""
    includes = "".join(f'#include "{symbol}.h"\n' for symbol in symbols)
    table = ", ".join(f"&{symbol}" for symbol in symbols)
    (folder / "table.c").write_text(f"{includes}const polaris_model *const models[] = {{{table}}};\n")
    sources = [*folder.glob("*.c"), Path(__file__).with_name("c_puppet.c")]
    flags = ["-std=c99", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", *STRICT]
    subprocess.run(["cc", *flags, "-I", folder, *sources, "-o", folder / "puppet"], check=True, timeout=900)
    return folder / "puppet"


class Rig:
    """`executables` are the program's models. Its nets are 0 to 3, and any other is a null pointer."""

    def __init__(self, program, executables, config):
        self.executables, self.core = executables, SimTransport(config, Options())
        self.lies = {}
        """Registers that read otherwise than the core has them."""
        self.clock_offset = 0
        self._regions, self._free, self._bound = {}, 1 << 20, {}
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        self._process = subprocess.Popen(
            program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )
        self._watchdog = threading.Timer(_TIMEOUT_SECONDS, self._process.kill)
        self._watchdog.start()
        for index, executable in enumerate(executables):
            self._map(self.call("constants", index), executable.constant_bytes)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._watchdog.cancel()
        self.core.close()
        if failure:
            self._process.kill()
        self._process.communicate(timeout=60)
        assert failure or self._process.returncode == 0

    def call(self, name, *numbers):
        """The result of one of the calls in `c_puppet.c`: a number, or its text or bytes."""
        self._send(f"{name} {' '.join(map(str, [*numbers, 0, 0, 0, 0][:4]))}\n".encode())
        result = None
        while True:
            line = self._process.stdout.readline().decode()
            assert line, "the program has ended, and a sanitizer says why above"
            match line.split():
                case ["=", number]:
                    return int(number) if result is None else result
                case ["text", *words]:
                    result = " ".join(words)
                case [hook, first, second]:
                    result = self._serve(hook, int(first), int(second))

    def status(self, name, *numbers):
        return self.call("status_name", self.call(name, *numbers)).removeprefix("POLARIS_")

    def allocate(self, size_bytes):
        self._map(pointer := self.call("allocate", size_bytes), size_bytes)
        return pointer

    def bus_address(self, pointer):
        (start,) = [start for start, (size, _) in self._regions.items() if start <= pointer < start + size]
        return self._regions[start][1] + pointer - start

    def bind(self, net, model, *, copy=False):
        """With just as much memory as it needs, to which it returns the pointer."""
        executable = self._bound[net] = self.executables[model]
        memory = self.allocate(size_bytes := executable.arena_bytes + copy * executable.constant_bytes)
        assert self.status("bind_copy" if copy else "bind", net, model, memory, size_bytes) == "OK"
        return memory

    def feed(self, net, *arrays):
        for index, (slot, array) in enumerate(zip(self._bound[net].image.inputs, arrays, strict=True)):
            self._poked = np.asarray(array, slot.dtype).tobytes()
            self.call("poke", self.call("input", net, index), len(self._poked))

    def outputs(self, net):
        arrays = []
        for index, slot in enumerate(self._bound[net].image.outputs):
            size_bytes = np.empty(slot.shape, slot.dtype).nbytes
            data = self.call("peek", self.call("output", net, index), size_bytes)
            arrays.append(np.frombuffer(data, slot.dtype).reshape(slot.shape))
        return arrays

    def infer(self, net, *arrays):
        self.feed(net, *arrays)
        assert self.status("run", net, LONG_US) == "OK"
        return self.outputs(net)

    def interrupt_is_high(self):
        """The simulator stops at the pin, so it then runs only one cycle."""
        before = self.core.cycles
        self.core.idle()
        return self.core.cycles == before + 1

    def _map(self, pointer, size_bytes):
        """Two pages after the last, so that a window that is too wide shows."""
        self._regions[pointer] = size_bytes, self._free
        self._free += size_bytes + -size_bytes % 4096 + 8192

    def _send(self, data):
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def _serve(self, hook, first, second):
        if hook == "read_register":
            if first == Register.STATUS and CoreStatus.unpack(self.core.read_register(first)).busy:
                self.core.run(_POLL_CYCLES)
            answer = self.lies.get(first, self.core.read_register(first))
        elif hook == "write_register":
            answer = self.core.write_register(first, second)
        elif hook == "bus_address":
            answer = self.bus_address(first)
        else:
            answer = (self.core.cycles + self.clock_offset) % (1 << 32)  # At 1 MHz, time-outs are soon over.
        self._send(b"%d\n" % (answer or 0))

        if hook == "peek":
            return self._process.stdout.read(second)
        if hook == "poke":
            self._send(self._poked)
        elif hook == "clean_cache":
            self.core.write_memory(self.bus_address(first), memoryview(self._process.stdout.read(second)))
        elif hook == "invalidate_cache":
            self.core.read_memory(self.bus_address(first), memoryview(data := bytearray(second)))
            self._send(data)
        return None
