"""One host's session with a board."""

import secrets
import zlib
from collections.abc import Iterable
from typing import NoReturn

from polaris._errors import DeviceError
from polaris.isa import link
from polaris.isa.link import Reply, Request
from polaris.transports.remote.channel import Channel
from polaris.transports.remote.parcels import REPLY_BYTES, REQUEST_BYTES, Parcel
from polaris.transports.remote.window import Window

_IDENTITY = slice(3, 7)
"""Where a reply of any version says which version it is."""
_GONE = "so its tensors and models are gone: open a new context"


class Connection:
    """Takes a board over, and has it carry out parcels. Once it is lost, every call raises `DeviceError`.

    A call that fails or is interrupted may leave requests on their way. So the next call first moves to a new
    session, which makes them all void.
    """

    def __init__(self, channel: Channel, key: bytes, timeout_seconds: float) -> None:
        self._channel, self._key = channel, int.from_bytes(key, "little")
        self.window = Window(channel, timeout_seconds, self._encode, self._decode)
        self._loss: str | None = None
        self._sequence = 0
        self._settled = False

        self._header_sessions: tuple[int, int] | None = None
        """The session that requests name, and the one that replies must. Unknown until the first reply."""
        self._sessions = (self._ask().session, _new_session())
        """The board's session, and the next one of ours."""
        self._settle()

    def carry_out(self, parcels: Iterable[Parcel]) -> None:
        """No parcel that writes may follow one that reads: a read that is sent again would see the write."""
        if self._loss:
            raise DeviceError(self._loss)
        self._settle()
        self._settled = False
        self._sequence, _ = self.window.exchange(parcels, self._sequence)
        self._settled = True

    def _settle(self) -> None:
        if self._settled:
            return
        _, session = self._header_sessions = self._sessions
        self._sequence = self._ask().sequence
        self._sessions = (session, _new_session())
        self._header_sessions = (session, session)
        self._settled = True

    def _ask(self) -> Reply:
        """Sends a header alone."""
        _, reply = self.window.exchange([Parcel()], None)
        assert reply
        return reply

    def _encode(self, tag: int, sequence: int, body: bytes | bytearray) -> bytes:
        session, next_session = self._header_sessions or (0, 0)
        header = Request(
            tag=tag, key=self._key, session=session, next_session=next_session, sequence=sequence
        )
        message = header.pack().to_bytes(REQUEST_BYTES, "little") + body
        return message + zlib.crc32(message).to_bytes(link.CRC_BYTES, "little")

    def _decode(self, message: bytes) -> tuple[Reply, memoryview] | None:
        """The header and data of a sound reply to a request of this call."""
        content, crc = memoryview(message)[: -link.CRC_BYTES], message[-link.CRC_BYTES :]
        if len(content) < _IDENTITY.stop or content[0] != link.ANSWER:
            return None
        if zlib.crc32(content) != int.from_bytes(crc, "little"):
            return None
        magic, version = divmod(int.from_bytes(content[_IDENTITY], "little"), 1 << 16)
        if magic == link.MAGIC and version != link.VERSION:
            self._lose(
                f"the bitstream on {self._channel.name} speaks version {version} of the link protocol, "
                f"and this driver version {link.VERSION}: rebuild it with polaris build --program"
            )
        reply = Reply.unpack(int.from_bytes(content[:REPLY_BYTES], "little"))
        if len(content) < REPLY_BYTES or not self.window.expects(reply.tag):
            return None
        self._check_ownership(reply)
        return reply, content[REPLY_BYTES:]

    def _check_ownership(self, reply: Reply) -> None:
        board = f"the board at {self._channel.name}"
        if self._header_sessions is None:
            if reply.wrong_key:
                self._lose(
                    f"{board} has another key: use the URL that polaris build printed for its bitstream"
                )
        elif reply.wrong_key:
            self._lose(f"{board} restarted with another bitstream, {_GONE}")
        elif not reply.session & link.CLAIMED:
            self._lose(f"{board} restarted, {_GONE}")
        elif reply.session != self._header_sessions[1]:
            self._lose(f"another host took over {board}, {_GONE}")

    def _lose(self, why: str) -> NoReturn:
        self._loss = why
        raise DeviceError(why)


def _new_session() -> int:
    return link.CLAIMED | secrets.randbelow(link.CLAIMED)
