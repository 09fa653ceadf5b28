"""A UDP port of the loopback address that stands for a board on the network."""

import contextlib
import socket
from ipaddress import IPv4Address

from polaris import DeviceError
from polaris.isa import link
from polaris_sim.board import frames
from polaris_sim.board.server import TIMEOUT_SECONDS, Server
from polaris_sim.board.simulator import BoardOnEthernet

_LOOPBACK = IPv4Address("127.0.0.1")
_QUEUE_BYTES = 64 << 10
"""Like a switch, it drops what comes while this much waits for the wire."""
_BURST_DATAGRAMS = 256


class Network(Server):
    """Each datagram goes onto the board's pins as a frame from its sender's own address and port."""

    def __init__(self, board: BoardOnEthernet, *, damage: float = 0.0, seed: int = 0) -> None:
        super().__init__(damage, seed)
        self.board = self._board = board
        self._mac = self._find_board()
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((str(_LOOPBACK), 0))
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"udp:{_LOOPBACK}:{self.port}?key={board.key.hex()}&timeout={TIMEOUT_SECONDS}"

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def _find_board(self) -> bytes:
        replies = self._board.exchange([frames.arp_request(_LOOPBACK, self._board.ip)])
        while not replies and not self._board.quiet:
            replies = self._board.exchange()
        if not replies or not (mac := frames.mac_in_arp_reply(replies[0])):
            raise DeviceError(f"the simulated board does not answer ARP for {self._board.ip}")
        return mac

    def _relay(self) -> None:
        sent, backlog_bytes = [], self._board.backlog_bytes
        with contextlib.suppress(BlockingIOError):
            for _ in range(_BURST_DATAGRAMS):
                data, sender = self._socket.recvfrom(1 << 16)
                if backlog_bytes < _QUEUE_BYTES:
                    frame = frames.udp_frame(self._mac, sender, (str(self._board.ip), link.UDP_PORT), data)
                    sent.append(self._spoil(frame))
                    backlog_bytes += len(frame)
        for frame in self._board.exchange(sent):
            if datagram := frames.datagram_in(self._spoil(frame)):
                (host, port), data = datagram
                if IPv4Address(host).is_loopback:
                    with contextlib.suppress(BlockingIOError):
                        self._socket.sendto(data, (host, port))
