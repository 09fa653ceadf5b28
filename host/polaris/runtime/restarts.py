"""Notices that a core has restarted, on a link that cannot tell."""

from collections.abc import Sequence

from polaris._errors import DeviceError
from polaris.isa import CoreStatus, Register
from polaris.transport import MemoryRead, RegisterWrite, Transport, Write

_WINDOW = (Register.WINDOW_FIRST, Register.WINDOW_LAST)


class RestartGuard:
    """A transport's `exchange` and `wait`, which raise `DeviceError` from the core's restart on.

    The window gives a restart away: a reset closes it, and whoever opens the core next sets a window of their
    own. It is looked at before each write, which must not disturb that other user, and after each read.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._window: list[int] | None = None
        self._restarted = False

    def exchange(
        self, writes: Sequence[Write] = (), reads: Sequence[MemoryRead] = (), registers: Sequence[int] = ()
    ) -> list[int]:
        if writes:
            self._look()
        if any(isinstance(write, RegisterWrite) and write.address in _WINDOW for write in writes):
            self._window = None
        values = self._transport.exchange(writes, reads, registers)
        self._look()
        return values

    def wait(self, writes: Sequence[Write] = ()) -> CoreStatus:
        if writes:
            self._look()
        status = CoreStatus.unpack(self._transport.wait(writes))
        if not status.busy:
            self._look()
        return status

    def _look(self) -> None:
        if self._transport.notices_restarts:
            return
        if not self._restarted:
            window = self._transport.read_registers(_WINDOW)
            self._restarted = self._window not in (None, window)
            self._window = window
        if self._restarted:
            raise DeviceError(
                "the board restarted, or another program loaded it, so its tensors and models are gone: "
                "open a new context"
            )
