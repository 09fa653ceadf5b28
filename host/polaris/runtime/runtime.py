"""What a context shares with its pointers, tensors and models: the device and its compiled programs."""

import gc
import pickle
from collections import deque
from collections.abc import Callable, Hashable
from typing import Concatenate, ParamSpec, TypeVar

from polaris._errors import InvalidError, OutOfMemoryError
from polaris.compiler.codegen.program import Job, Program
from polaris.runtime.device import Device

_MAX_PROGRAMS = 256
_MAX_PROGRAM_BYTES = 64 << 10
"""A program that holds more device memory is not kept: it runs for much longer than it takes to compile."""

_Key = bytes | tuple[Hashable, ...]
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Runtime:
    """Allocates device memory and runs kernels.

    `with runtime as device:` keeps other threads out, and raises `InvalidError` once the context is closed.
    """

    def __init__(self, device: Device) -> None:
        self.config = device.config
        self.closed = False
        self._device = device
        self._programs: dict[_Key, tuple[Program, list[Job]]] = {}
        self._given_key: _Key | None = None
        self._unreferenced: deque[int | Program] = deque()

    def __enter__(self) -> Device:
        self._device.lock.acquire()
        if self.closed:
            self._device.lock.release()
            raise InvalidError("the context is closed")
        return self._device

    def __exit__(self, *exception: object) -> None:
        self._device.lock.release()

    def close(self) -> None:
        with self._device.lock:
            if not self.closed:
                self.closed = True
                self._programs.clear()
                self._device.close()

    def allocate(self, size_bytes: int) -> int:
        with self as device:
            return self._with_room(lambda: device.memory.allocate(size_bytes))

    def free(self, address: int) -> None:
        """Gives a block back before the next allocation. A finalizer may call this at any moment."""
        self._unreferenced.append(address)

    def load(self, emit: Callable[[Program], object]) -> tuple[Program, list[Job]]:
        """Compiles and uploads a program, which holds its device memory until `unload`."""
        with self:
            return self._with_room(lambda: self._compile(emit))

    def unload(self, program: Program) -> None:
        """As `free`, for what `load` gave."""
        self._unreferenced.append(program)

    def trim(self) -> None:
        """Frees all device memory that nothing needs, compiled programs included."""
        with self:
            self._collect()
            while self._programs:
                self._programs.popitem()[1][0].release()

    def launch(
        self,
        kernel: Callable[Concatenate[Program, _Arguments], object],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> None:
        """Runs `kernel(program, ...)` on the device, compiling it unless these arguments were seen lately."""
        with self as device:
            # Unlike a hash, a pickle takes arrays and tells -0.0 from 0.0.
            key = self._given_key or pickle.dumps((kernel, args, kwargs))
            if self._run_again(key):
                return
            program, jobs = self.load(lambda program: kernel(program, *args, **kwargs))
            try:
                device.run(jobs)
            finally:
                self._keep(key, program, jobs)

    def launch_as(self, key: _Key, launch_one: Callable[[], object]) -> None:
        """Runs the program kept as `key`. If there is none, what `launch_one` launches is kept as that."""
        with self:
            if self._run_again(key):
                return
            try:
                self._given_key = key
                launch_one()
            finally:
                self._given_key = None

    def _run_again(self, key: _Key) -> bool:
        if kept := self._programs.get(key):
            self._programs[key] = self._programs.pop(key)
            self._device.run(kept[1])
        return kept is not None

    def _compile(self, emit: Callable[[Program], object]) -> tuple[Program, list[Job]]:
        program = Program(self.config, self._device.memory)
        try:
            emit(program)
            jobs = program.link()
            for address, data in program.uploads:
                self._device.write(address, data)
            program.uploads.clear()
        except BaseException:
            program.release()
            raise
        return program, jobs

    def _keep(self, key: _Key, program: Program, jobs: list[Job]) -> None:
        if program.device_bytes + len(key) > _MAX_PROGRAM_BYTES:
            program.release()
            return
        self._programs[key] = program, jobs
        if len(self._programs) > _MAX_PROGRAMS:
            self._programs.pop(next(iter(self._programs)))[0].release()

    def _collect(self) -> None:
        while self._unreferenced:
            if isinstance(held := self._unreferenced.popleft(), Program):
                held.release()
            else:
                self._device.memory.free(held)

    def _with_room(self, attempt: Callable[[], _Result]) -> _Result:
        """Calls `attempt`, and if device memory runs out, once more after `trim`."""
        self._collect()
        try:
            return attempt()
        except OutOfMemoryError:
            gc.collect()  # A tensor in a reference cycle holds its memory until then.
            self.trim()
            return attempt()
