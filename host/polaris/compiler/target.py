"""What a graph is compiled for."""

from typing import NamedTuple

from polaris._errors import OutOfMemoryError
from polaris.isa import Config
from polaris.isa.timing import MemoryTiming


class TooLargeError(OutOfMemoryError):
    """What is being compiled cannot fit in device memory, where it needs `needed_bytes` or more."""

    def __init__(self, needed_bytes: int, free_bytes: int) -> None:
        super().__init__(
            f"the model is too large for the device: it needs at least {needed_bytes:,} bytes of device "
            f"memory, and {free_bytes:,} are free"
        )
        self.needed_bytes, self.free_bytes = needed_bytes, free_bytes

    def __reduce__(self) -> tuple[type, tuple[int, int]]:
        return TooLargeError, (self.needed_bytes, self.free_bytes)


class Target(NamedTuple):
    config: Config
    memory_timing: MemoryTiming
    memory_bytes: int = 1 << 32
    """How much device memory there is. Compiling stops as soon as a graph is seen not to fit."""
    reserved_bytes: int = 0
    """How much of that the graph is already known to take."""

    @staticmethod
    def benchmark(config: Config) -> "Target":
        return Target(config, MemoryTiming.benchmark(config))

    def require_room(self, size_bytes: int) -> None:
        if self.reserved_bytes + size_bytes > self.memory_bytes:
            raise TooLargeError(self.reserved_bytes + size_bytes, self.memory_bytes)
