"""Keeps several requests in flight, and sends again those that come to nothing.

The bridge answers in order. So a reply shows that every earlier request that is still unanswered was lost, or
its reply was, or one of them is late. All three are treated alike: to send a request twice does no harm.
The requests behind a lost write reach the bridge too early. Their replies say so, and they go again too:

    sent       write 7   write 8   write 9             write 8   write 9
    bridge     does 7    (lost)    still wants 8       does 8    does 9

When the last request is lost, no later reply shows it. So after a silence, a bare header goes out as a probe.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from time import monotonic

from polaris._errors import DeviceError
from polaris.isa.link import Reply
from polaris.transport import SilenceError
from polaris.transports.remote.channel import Channel
from polaris.transports.remote.parcels import Parcel

MAX_IN_FLIGHT = 16
"""On serial, it covers the 16 ms for which a USB adapter may hold a reply back. On Ethernet, 2 ms."""

_WORD = 1 << 32
_PROBES_PER_TIMEOUT = 10
_WARY_REPLIES = 500
"""For so many replies after a loss, silence is taken for another loss, and no longer for a long job."""
_MIN_PATIENCE_SECONDS = 0.002
_MAYBE = "the board may have restarted, or lost its power or its cable"

Encode = Callable[[int, int, bytes | bytearray], bytes]
"""Makes a request from its tag, its sequence and its operations."""
Decode = Callable[[bytes], tuple[Reply, memoryview] | None]


@dataclass(eq=False)
class _Request:
    parcel: Parcel
    sequence: int | None
    """None if it does not matter."""
    tags: list[int] = field(default_factory=list)
    """One for each time that it was sent."""
    sent_at: float = 0.0


class Window:
    def __init__(self, channel: Channel, timeout_seconds: float, encode: Encode, decode: Decode) -> None:
        self._channel, self._timeout_seconds = channel, timeout_seconds
        self._encode, self._decode = encode, decode
        # A random start keeps replies that were meant for an earlier process from matching.
        self._tag = secrets.randbelow(_WORD)
        self._size = MAX_IN_FLIGHT
        self._pace_seconds = 0.02
        """How long a reply usually takes, from its request or from the reply before it."""
        # The first request may well be lost, while a switch learns where the board is.
        self._wary_replies = 2

        self._unanswered: list[_Request] = []
        self._in_flight: dict[int, _Request | None] = {}
        """By tag, in the order of sending. None is a probe."""
        self._by_tag: dict[int, _Request] = {}
        """Also holds the tags that were given up on, since a late reply is as good as any."""
        self._ever_answered = False
        self.retries = 0

    def expects(self, tag: int) -> bool:
        return tag in self._in_flight or tag in self._by_tag

    def exchange(self, parcels: Iterable[Parcel], sequence: int | None) -> tuple[int, Reply | None]:
        """Has the parcels carried out, from `sequence` on. Returns the next sequence and the last reply."""
        self._unanswered, self._in_flight, self._by_tag = [], {}, {}

        def requests() -> Iterator[_Request]:
            nonlocal sequence
            for parcel in parcels:
                yield _Request(parcel, sequence)
                if parcel.writes and sequence is not None:
                    sequence = (sequence + 1) % _WORD

        try:
            reply = self._run(requests())
        except OSError as error:
            failure = f"the link to {self._channel.name} failed: {error.strerror or error}"
            raise DeviceError(f"{failure}; {_MAYBE}" if self._ever_answered else failure) from error
        return sequence or 0, reply

    def _run(self, fresh: Iterator[_Request]) -> Reply | None:
        answer, probes = None, 0
        progressed = heard = answered = monotonic()
        while self._fill(fresh):
            messages = self._channel.receive(self._patience(probes) / 2)
            for reply, data in filter(None, map(self._decode, messages)):
                if self._take(reply, data, heard):
                    answer, progressed = reply, monotonic()
                heard = answered = monotonic()
                probes = 0
            now = monotonic()
            if now - progressed > self._timeout_seconds:
                raise SilenceError(self._explain_silence(now - answered))
            if now - heard >= self._patience(probes):
                self._send(None)
                heard = now
                probes += 1
        return answer

    def _fill(self, fresh: Iterator[_Request]) -> bool:
        """Sends as much as the window allows, the oldest first. Returns whether anything is unanswered."""
        while len(self._unanswered) < self._size and (request := next(fresh, None)):
            self._unanswered.append(request)
        for request in self._unanswered[: self._size]:
            if not request.tags or request.tags[-1] not in self._in_flight:
                self._send(request)
        return bool(self._unanswered)

    def _send(self, request: _Request | None) -> None:
        tag = self._tag = (self._tag + 1) % _WORD
        self._in_flight[tag] = request
        if request is None:
            self._channel.send(self._encode(tag, 0, b""))
            return
        self.retries += len(request.tags) > 0
        request.tags.append(tag)
        request.sent_at = monotonic()
        self._by_tag[tag] = request
        self._channel.send(self._encode(tag, request.sequence or 0, request.parcel.body))

    def _take(self, reply: Reply, data: memoryview, heard: float) -> bool:
        """Returns whether the reply completes a request."""
        self._wary_replies = max(self._wary_replies - 1, 0)
        if reply.tag in self._in_flight:
            while (oldest := next(iter(self._in_flight))) != reply.tag:
                if self._in_flight.pop(oldest):
                    self._size, self._wary_replies = max(self._size // 2, 1), _WARY_REPLIES
            del self._in_flight[reply.tag]

        request = self._by_tag.get(reply.tag)
        if request is None or len(data) != request.parcel.reply_bytes:
            return False
        if request.sequence is not None and (reply.sequence - request.sequence) % _WORD >= _WORD // 2:
            return False  # It came before an earlier write.
        request.parcel.deliver(data)
        self._ever_answered = True
        self._unanswered.remove(request)
        for tag in request.tags:
            del self._by_tag[tag]
        self._size = min(self._size + 1, MAX_IN_FLIGHT)
        if not request.parcel.waits:
            self._pace_seconds += (monotonic() - max(heard, request.sent_at) - self._pace_seconds) / 4
        return True

    def _patience(self, probes: int) -> float:
        """How long a silence may last before the next probe."""
        longest = self._timeout_seconds / _PROBES_PER_TIMEOUT
        if not self._wary_replies:
            return longest
        return min(max(4 * self._pace_seconds, _MIN_PATIENCE_SECONDS) * 2**probes, longest)

    def _explain_silence(self, silent_seconds: float) -> str:
        name, seconds = self._channel.name, self._timeout_seconds
        if not self._ever_answered:
            return self._channel.explain_silence(seconds)
        if silent_seconds < seconds / 2:
            return (
                f"the board at {name} answers short messages, but for {seconds:g} s no longer one has got "
                f"through: {self._channel.why_long_messages_fail}"
            )
        return f"{name} stopped answering for {seconds:g} s: {_MAYBE}"
