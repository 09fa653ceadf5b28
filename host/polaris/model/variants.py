"""A model's executables: one, or with free axes one for each shape that it is called with."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from polaris._errors import OutOfMemoryError
from polaris.compiler.target import TooLargeError
from polaris.executable import Executable, compile
from polaris.frontends.source import Source
from polaris.model.resident import Resident
from polaris.runtime.runtime import Runtime

_MAX_COMPILED_BYTES = 256 << 20
"""Of images on the host. Past it, the shape that was used longest ago is forgotten."""
_MAX_RESIDENT = 4
_QUICK_BYTES = 1 << 20

_Shapes = tuple[tuple[int, ...], ...]


class Variants:
    """Both caches have the least recently used first. Once threads share it, hold the runtime's lock."""

    def __init__(self, runtime: Runtime, source: Source, ready: Executable | None) -> None:
        self._runtime, self._source = runtime, source
        self._compiled: dict[_Shapes, Executable] = {_shapes_of(ready): ready} if ready else {}
        self._resident: dict[_Shapes, Resident] = {}

    def executable(self, shapes: Sequence[tuple[int, ...]]) -> Executable:
        """For inputs of those shapes."""
        key = tuple(shapes)
        found = self._compiled.get(key) or self._compile(key)
        self._compiled = {**{k: x for k, x in self._compiled.items() if k != key}, key: found}
        while sum(len(x.image.constants) for x in list(self._compiled.values())[:-1]) > _MAX_COMPILED_BYTES:
            del self._compiled[next(iter(self._compiled))]
        return found

    def resident(self, executable: Executable) -> Resident:
        key = _shapes_of(executable)
        found = self._resident.get(key) or self._load(executable)
        others = [item for item in self._resident.items() if item[0] != key]
        self._resident = dict([*others, (key, found)][-_MAX_RESIDENT:])
        return found

    @contextmanager
    def making_room(self, executable: Executable) -> Iterator[None]:
        """Says what the whole of `executable` needs, if memory runs out for a part of it."""
        try:
            yield
        except OutOfMemoryError:
            raise self._too_large(executable.device_bytes) from None

    def _compile(self, shapes: _Shapes) -> Executable:
        pairs = zip(self._source.inputs, shapes, strict=True)
        with self._runtime as device:
            memory_bytes = len(device.transport.memory)
        # What is quick to compile is compiled even if too large, so its refusal says all that it needs.
        memory_bytes = max(memory_bytes, _QUICK_BYTES + 2 * len(self._source.contents))
        try:
            return compile(
                self._source,
                self._runtime.config,
                shapes={info.name: shape for info, shape in pairs if shape != info.shape},
                memory_timing=self._runtime.target.memory_timing,
                memory_bytes=memory_bytes,
            )
        except TooLargeError as error:
            raise self._too_large(error.needed_bytes) from None

    def _load(self, executable: Executable) -> Resident:
        with self.making_room(executable):
            try:
                return Resident(self._runtime, executable)
            except OutOfMemoryError:
                self._resident.clear()
                return Resident(self._runtime, executable)

    def _too_large(self, needed_bytes: int) -> TooLargeError:
        with self._runtime as device:
            self._runtime.trim()
            return TooLargeError(needed_bytes, device.memory.largest_free_bytes)


def _shapes_of(executable: Executable) -> _Shapes:
    return tuple(info.shape for info in executable.inputs)
