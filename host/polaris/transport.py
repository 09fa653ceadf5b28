"""What the driver needs from a link to a core.

A package adds a kind of device by naming an `Opener` in the entry-point group `polaris.transports`; the
entry's name is the URL's scheme.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from polaris._errors import DeviceError
from polaris.isa import CoreStatus, Register
from polaris.isa.timing import MemoryTiming

__all__ = [
    "MemoryRead",
    "MemoryWrite",
    "Opener",
    "RegisterWrite",
    "SilenceError",
    "Transport",
    "Write",
    "without_key",
]


class SilenceError(DeviceError):
    """The link has waited out its time-out. The driver does not wait for it again just to tidy up."""


class RegisterWrite(NamedTuple):
    address: int
    value: int


class MemoryWrite(NamedTuple):
    address: int
    data: memoryview


class MemoryRead(NamedTuple):
    address: int
    into: memoryview


Write = RegisterWrite | MemoryWrite


class Transport(ABC):
    """Reads and writes one core's registers and memory. Faults of the link raise `DeviceError`.

    The driver makes one call at a time. It makes them through `exchange` and `wait`, which a link with a long
    round trip may override; the abstract methods are all that a link must have.
    """

    memory: range
    """The addresses of device memory, as the core sees them."""

    timeout_seconds: float
    """How long a job may go without progress before the driver gives up on it."""

    clock_hz: int | None = None
    """The core's clock, if the link knows it."""

    memory_timing: MemoryTiming | None = None
    """How fast device memory is, if the link knows. The compiler plans for it."""

    notices_restarts: bool = False
    """Whether the link raises `DeviceError` once the core has restarted. If not, the driver looks."""

    @abstractmethod
    def read_register(self, address: int) -> int: ...

    def read_registers(self, addresses: Sequence[int]) -> list[int]:
        """A link with a long round trip may override this, and read them in any order."""
        return [self.read_register(address) for address in addresses]

    @abstractmethod
    def write_register(self, address: int, value: int) -> None: ...

    @abstractmethod
    def read_memory(self, address: int, into: memoryview) -> None: ...

    @abstractmethod
    def write_memory(self, address: int, data: memoryview) -> None: ...

    @abstractmethod
    def idle(self) -> None:
        """Lets a running job go on between two polls: until the interrupt, or for a fraction of a second."""

    @abstractmethod
    def close(self) -> None: ...

    def exchange(
        self, writes: Sequence[Write] = (), reads: Sequence[MemoryRead] = (), registers: Sequence[int] = ()
    ) -> list[int]:
        """Carries out `writes` in order, then fills `reads`, and returns the values of `registers`."""
        for write in writes:
            if isinstance(write, RegisterWrite):
                self.write_register(*write)
            else:
                self.write_memory(*write)
        for read in reads:
            self.read_memory(*read)
        return self.read_registers(registers) if registers else []

    def wait(self, writes: Sequence[Write] = ()) -> int:
        """Carries out `writes`, gives a busy core a moment to finish, and returns `STATUS`."""
        (status,) = self.exchange(writes, registers=[Register.STATUS])
        if not CoreStatus.unpack(status).busy:
            return status
        self.idle()
        return self.read_register(Register.STATUS)


Opener = Callable[[str, dict[str, str]], Transport]
"""Opens a device, given the part of its URL between `:` and `?`, and the options after the `?`."""


def without_key(text: str) -> str:
    """A device's URL, or a message that may hold some, with `...` in place of each board's secret key."""
    return re.sub(r"""(?i)(?<=key=)[^&\s'",;)]+""", "...", text)
