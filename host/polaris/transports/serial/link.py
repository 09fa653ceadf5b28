"""Reliable requests over a line that loses, doubles and damages bytes."""

import itertools
import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from polaris._errors import DeviceError
from polaris.isa.link import ANSWER, BoardRegister, Operation, Reply, Request
from polaris.transports.serial.framing import Deframer, frame

WINDOW = 16
"""Requests in flight: enough to cover the 16 ms for which a USB adapter may hold a reply back."""

_PROBES_PER_TIMEOUT = 20
_REPLY_BYTES = Reply.WIDTH // 8


@dataclass(frozen=True, eq=False)
class Call:
    operation: Operation
    address: int = 0
    value: int = 0
    data: bytes = b""


_PROBE = Call(Operation.READ_BOARD, BoardRegister.IDENTITY)


class Link:
    """The bridge answers in order, so a reply proves that all earlier requests still unanswered are lost.

    Only those are sent again. When the line falls silent, a small probe brings that proof. So no copy of a
    request is ever still on its way once `exchange` has returned.
    """

    def __init__(self, port: Any, name: str, timeout_seconds: float) -> None:
        self._port, self._name, self._timeout_seconds = port, name, timeout_seconds
        self._deframer = Deframer()
        # A random start keeps replies meant for an earlier process from matching.
        self._sequences = (n & 0xFFFF for n in itertools.count(secrets.randbits(16)))
        self._port.timeout = timeout_seconds / _PROBES_PER_TIMEOUT
        self._port.write_timeout = timeout_seconds
        self.retries = 0

    def call(self, operation: Operation, address: int = 0, value: int = 0) -> int:
        ((_, result, _),) = self.exchange([Call(operation, address, value)])
        return result

    def exchange(self, calls: Iterable[Call]) -> Iterator[tuple[Call, int, bytes]]:
        """Yields each call with the value and the data of its reply. Retries may change their order."""
        try:
            yield from self._exchange(iter(calls))
        except OSError as error:
            raise DeviceError(f"the link to {self._name} failed: {error}") from error

    def _exchange(self, fresh: Iterator[Call]) -> Iterator[tuple[Call, int, bytes]]:
        lost: deque[Call] = deque()
        in_flight: dict[int, Call] = {}
        progress = heard = time.monotonic()
        noise_bytes = 0
        while True:
            waiting = sum(call is not _PROBE for call in in_flight.values())
            while waiting < WINDOW and (call := lost.popleft() if lost else next(fresh, None)):
                self._send(call, in_flight)
                waiting += 1
            if not waiting:
                return

            received = self._port.read(max(self._port.in_waiting, 1))
            noise_bytes += len(received)
            for message in self._deframer.feed(received):
                heard = time.monotonic()
                reply = Reply.unpack(int.from_bytes(message[:_REPLY_BYTES], "little"))
                call = in_flight.get(reply.sequence)
                if call is None or reply.operation != call.operation | ANSWER:
                    continue
                while (sequence := next(iter(in_flight))) != reply.sequence:
                    if (skipped := in_flight.pop(sequence)) is not _PROBE:
                        lost.append(skipped)
                        self.retries += 1
                del in_flight[sequence]
                if call is not _PROBE:
                    yield call, reply.value, message[_REPLY_BYTES:]
                    progress, noise_bytes = time.monotonic(), 0

            now = time.monotonic()
            if now - progress > self._timeout_seconds:
                raise DeviceError(self._explain_silence(noise_bytes))
            if now - heard >= self._port.timeout:
                self._send(_PROBE, in_flight)
                heard = now

    def _send(self, call: Call, in_flight: dict[int, Call]) -> None:
        sequence = next(self._sequences)
        request = Request(operation=call.operation, sequence=sequence, address=call.address, value=call.value)
        in_flight[sequence] = call
        self._port.write(frame(request.pack().to_bytes(Request.WIDTH // 8, "little") + call.data))

    def _explain_silence(self, noise_bytes: int) -> str:
        advice = f"is a Polaris bitstream loaded (polaris build --program), for {self._port.baudrate} baud?"
        symptom = f"sent {noise_bytes} bytes but no answer in" if noise_bytes else "was silent for"
        return f"{self._name} {symptom} {self._timeout_seconds:g} s: {advice}"
