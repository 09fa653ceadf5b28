"""What the serial link and Ethernet have in common."""

from abc import ABC, abstractmethod


class Channel(ABC):
    """Carries messages to a board and back. It may lose, double, delay, reorder and damage them.

    A fault of the port or the socket raises `OSError`.
    """

    name: str
    """For errors. It holds no key."""

    max_message_bytes: int

    why_long_messages_fail: str = "the line damages too many bytes, so check its wiring and its speed"
    """What to tell a user whose board answers only the short ones."""

    @abstractmethod
    def send(self, message: bytes) -> None: ...

    @abstractmethod
    def receive(self, seconds: float) -> list[bytes]:
        """The messages that have come, if any. Waits up to that long for something to."""

    @abstractmethod
    def explain_silence(self, seconds: float) -> str:
        """What to tell a user whose board has not answered once in that long."""

    @abstractmethod
    def close(self) -> None: ...
