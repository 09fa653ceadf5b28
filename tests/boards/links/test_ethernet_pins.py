"""A board's Ethernet pins, with Scapy making and reading the frames."""

import contextlib
import random
import zlib

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.l2 import ARP, Ether
from scapy.packet import Raw

from polaris.isa import Register, link
from polaris.transports.remote import Channel, RemoteTransport
from polaris_cli.commands.simulate import power_up
from tests.support.requests import CORE, MEMORY, WAIT, parse, read, request, sealed, write

BOARD_IP, BOARD_MAC = "192.168.1.50", "02:50:c0:a8:01:32"
HOST_IP, HOST_MAC, HOST_PORT = "10.1.2.255", "0a:11:22:33:44:55", 40000
MAX_SLICES = 20_000


def with_fcs(content):
    return content + zlib.crc32(content).to_bytes(4, "little")


def on_wire(packet):
    return with_fcs(bytes(packet).ljust(60, b"\0"))


def to_board(mac=HOST_MAC, **ip):
    return Ether(src=mac, dst=BOARD_MAC) / IP(**{"src": HOST_IP, "dst": BOARD_IP, **ip})


def datagram(message, *, port=link.UDP_PORT, **ip):
    return to_board(**ip) / UDP(sport=HOST_PORT, dport=port) / Raw(message)


def dissect(frame):
    """Scapy must work the same checksums and lengths out as the board did."""
    assert frame == with_fcs(frame[:-4])
    packet = Ether(frame[:-4])
    assert packet.src == BOARD_MAC
    if IP in packet:
        again = packet[IP].copy()
        for layer, fields in {IP: ("len", "chksum"), UDP: ("len",), ICMP: ("chksum",)}.items():
            for field in fields if layer in again else ():
                delattr(again[layer], field)
        assert bytes(again) == bytes(packet[IP]) and again.src == BOARD_IP
    return packet


class Pins(Channel):
    name, max_message_bytes = "the pins", link.MAX_MESSAGE_BYTES

    def __init__(self, board):
        self.board, self.key, self.outward = board, board.key, []

    def answers(self, *frames):
        """All that the board sends before it falls quiet."""
        received = self.board.exchange(f if isinstance(f, bytes) else on_wire(f) for f in frames)
        for _ in range(MAX_SLICES):
            if self.board.quiet:
                return [dissect(frame) for frame in received]
            received += self.board.exchange()
        raise AssertionError("the board never falls quiet")

    def ask(self, *messages):
        return [parse(packet[UDP].load) for packet in self.answers(*map(datagram, messages))]

    def send(self, message):
        self.outward.append(on_wire(datagram(message)))

    def receive(self, seconds):
        frames, self.outward = self.outward, []
        return [dissect(frame)[UDP].load for frame in self.board.exchange(frames)]

    def explain_silence(self, seconds):
        return "silence"

    def close(self):
        pass


class Owner:
    """Writes requests by hand, in the session that the driver has opened."""

    def __init__(self, pins):
        self.pins, self.driver = pins, RemoteTransport(pins, 600, pins.key)
        pins.answers()
        (hello,) = pins.ask(request(pins.key))
        self.session, self.sequence = hello.session, hello.sequence

    def request(self, *operations, ahead=0, **header):
        header = {"session": self.session, "sequence": (self.sequence + ahead) % (1 << 32), **header}
        return request(header.pop("key", self.pins.key), *operations, **header)

    def peek(self, size_bytes=4):
        (reply,) = self.pins.ask(self.request(read(MEMORY, 0, size_bytes)))
        return reply.data


@pytest.fixture(params=["ulx3s-85f", pytest.param("arty-a7-100t", marks=pytest.mark.long)])
def pins(request):
    """RMII with SDRAM, and MII with block RAM."""
    with contextlib.closing(power_up(request.param, "m16", link="ethernet")) as board:
        yield Pins(board)


@pytest.fixture
def owner(pins):
    return Owner(pins)


def test_it_answers_arp_for_its_own_address_only(pins):
    def who_has(ip, **fields):
        return Ether(src=HOST_MAC, dst="ff:ff:ff:ff:ff:ff") / ARP(
            hwsrc=HOST_MAC, psrc=HOST_IP, pdst=ip, **fields
        )

    (reply,) = pins.answers(who_has("192.168.1.51"), who_has(BOARD_IP, op="is-at"), who_has(BOARD_IP))
    arp = reply[ARP]
    assert (reply.dst, arp.op, arp.hwsrc, arp.psrc, arp.hwdst, arp.pdst) == (
        HOST_MAC,
        2,
        BOARD_MAC,
        BOARD_IP,
        HOST_MAC,
        HOST_IP,
    )


@pytest.mark.parametrize("size", [1, 56, 1472])
def test_it_answers_ping(pins, size):
    data = random.Random(size).randbytes(size)
    (reply,) = pins.answers(to_board() / ICMP(id=7, seq=9) / data)
    assert (reply.dst, reply[IP].dst) == (HOST_MAC, HOST_IP)
    assert (reply[ICMP].type, reply[ICMP].id, reply[ICMP].seq, reply[Raw].load) == (0, 7, 9, data)


def test_each_reply_goes_back_the_way_that_its_request_came(pins):
    senders = [(f"0a:00:00:00:00:{n:02x}", f"10.0.{n}.{255 - n}", 1000 + n) for n in range(6)]
    replies = pins.answers(
        *(
            to_board(mac, src=ip) / UDP(sport=port, dport=link.UDP_PORT) / request(pins.key, tag=port)
            for mac, ip, port in senders
        )
    )
    assert [(reply.dst, reply[IP].dst, reply[UDP].dport) for reply in replies] == senders
    assert [(reply[UDP].sport, parse(reply[UDP].load).tag) for reply in replies] == [
        (link.UDP_PORT, port) for _, _, port in senders
    ]


def test_writes_happen_once_and_in_order(owner):
    first, second = (owner.request(write(MEMORY, 0, n), read(MEMORY, 0, 4), ahead=n) for n in (0, 1))
    replies = owner.pins.ask(second, first, first, second, first)
    assert [reply.sequence - owner.sequence for reply in replies] == [0, 0, 1, 1, 2]
    assert [reply.data[0] for reply in replies[1:]] == [0, 0, 1, 1]


def test_a_request_with_any_bit_of_the_key_wrong_changes_and_shows_nothing(owner):
    owner.pins.ask(owner.request(write(MEMORY, 0, b"mine")))
    key = int.from_bytes(owner.pins.key, "little")
    for bit in range(64):
        wrong = (key ^ 1 << bit).to_bytes(8, "little")
        operations = write(MEMORY, 0, b"evil"), read(MEMORY, 0, 4)
        (reply,) = owner.pins.ask(owner.request(*operations, key=wrong, ahead=1, next_session=link.CLAIMED))
        assert (reply.wrong_key, reply.session, reply.sequence, reply.data) == (1, 0, 0, b"")
    assert owner.peek() == b"mine"


def test_nothing_of_an_earlier_connection_counts_even_after_a_restart(pins):
    recorded, send = [], pins.send
    pins.send = lambda message: (recorded.append(message), send(message))
    earlier = Owner(pins)
    earlier.driver.write_register(Register.SCRATCH, 1)
    earlier.driver.write_register(Register.DOORBELL, 16)
    pins.send = send
    for restart in (False, True):
        if restart:
            pins.board.restart()
            assert not any(reply.session & link.CLAIMED for reply in pins.ask(*recorded))
        later = Owner(pins).driver
        later.write_register(Register.SCRATCH, 2)
        later.write_register(Register.ACKNOWLEDGE, 1)
        assert not any(reply.data for reply in pins.ask(*recorded))
        assert later.read_registers([Register.SCRATCH, Register.STATUS]) == [2, 0]


def test_a_wait_lasts_until_the_bit_clears_or_the_next_request_comes(owner):
    wait = read(CORE, Register.SCRATCH, 4, WAIT)
    owner.pins.send(owner.request(write(CORE, Register.SCRATCH, 3), wait, tag=1))
    deadline = owner.pins.board.cycles + 20_000
    while owner.pins.board.cycles < deadline:
        assert not owner.pins.receive(0)
    replies = owner.pins.ask(owner.request(write(CORE, Register.SCRATCH, 2), wait, tag=2, ahead=1))
    assert [(reply.tag, reply.data[0]) for reply in replies] == [(1, 3), (2, 2)]


def test_unsound_frames_are_ignored(owner):
    owner.pins.ask(owner.request(write(MEMORY, 0, b"mine")))
    message = owner.request(write(MEMORY, 0, b"evil" * 4), ahead=1)
    good = bytes(datagram(message))
    ping = bytes(to_board() / ICMP() / bytes(30))
    unsound = [
        *(good[:size] for size in range(8)),
        *(
            with_fcs(whole[:size])
            for whole in (good, ping)
            for size in (0, 1, 13, 14, 15, 33, 34, 41, 42, 59)
        ),
        with_fcs(good[:-5]),
        *(whole + bytes(4) for whole in (good, ping)),
        *(with_fcs(good.ljust(size, b"\0")) for size in (1515, 2200, 9000)),
        datagram(message[:-1]),
        datagram(message.replace(b"evil", b"evim", 1)),
        datagram(sealed(b"\x80" + message[1:-4])),
        datagram(b""),
        datagram(message, port=link.UDP_PORT + 1),
        datagram(message, dst="192.168.1.51"),
        datagram(message, chksum=1),
        datagram(message, proto=6),
    ]
    for index, frame in enumerate(unsound):
        assert owner.pins.answers(frame) == [], index
        if isinstance(frame, bytes) and len(frame) < 5:
            owner.pins.answers(bytes(64))  # LiteEth misses the end of so short a frame, and loses the next.
        assert owner.peek() == b"mine"


def test_malformed_requests_with_the_right_key_do_not_hang_it(owner):
    whole = owner.request(write(MEMORY, 8, bytes(9)), read(MEMORY, 0, 9))[:-4]
    cut = [sealed(whole[:size]) for size in range(len(whole))]
    for at in range(0, len(cut), 16):
        assert len(owner.pins.ask(*cut[at : at + 16])) == len(cut[at : at + 16])
    owner = Owner(owner.pins)  # A header that ended inside `next_session` moved the board to another.
    (too_long,) = owner.pins.answers(datagram(owner.request(read(MEMORY, 0, 5000))))
    assert len(too_long[UDP].load) == link.MAX_MESSAGE_BYTES
    rng = random.Random(0)
    for _ in range(8):
        odd = bytes([rng.randrange(256), rng.randrange(40), 0]) + rng.randbytes(4)
        assert len(owner.pins.answers(datagram(owner.request(odd, bytes(40), ahead=-1)))) == 1
    assert len(owner.peek()) == 4


def test_a_flood_of_other_traffic_does_not_hang_it(owner):
    rng = random.Random(0)
    kinds = [
        lambda size: to_board() / ICMP() / bytes(size),
        lambda size: to_board(len=40) / ICMP() / bytes(size),
        lambda size: to_board(len=9000) / ICMP() / bytes(size),
        lambda size: to_board() / TCP() / bytes(size // 2),
        lambda size: to_board() / UDP(dport=link.UDP_PORT, len=size // 9) / bytes(size),
        lambda size: datagram(request(rng.randbytes(8), bytes(size // 2))),
        lambda size: datagram(sealed(b"")),
        lambda size: datagram(owner.request(read(MEMORY, 0, 1400))),
        lambda size: Ether(src=HOST_MAC) / ARP(hwsrc=HOST_MAC, psrc=HOST_IP, pdst=BOARD_IP),
        lambda size: Raw(rng.randbytes(size)),
    ]
    mixed = [rng.choice(kinds)(rng.choice([0, 20, 200, 1400])) for _ in range(100)]
    board = owner.pins.board
    board.exchange(map(on_wire, [*mixed, *[kinds[6](0)] * 60, *[kinds[1](1400)] * 4]))
    for _ in range(MAX_SLICES):
        if not board.quiet:
            board.exchange()
    (reply,) = owner.pins.answers(datagram(owner.request(write(MEMORY, 0, b"well"), read(MEMORY, 0, 4))))
    assert (reply.dst, reply[UDP].dport, parse(reply[UDP].load).data) == (HOST_MAC, HOST_PORT, b"well")
    assert len(owner.pins.answers(to_board() / ICMP())) == 1


def test_large_copies_move_9_megabytes_a_second(owner):
    board, data, back = owner.pins.board, random.Random(0).randbytes(40_000), bytearray(40_000)
    for copy, buffer in [(owner.driver.write_memory, data), (owner.driver.read_memory, back)]:
        started = board.cycles
        copy(3, memoryview(buffer))
        assert len(data) * board.clock_hz / (board.cycles - started) >= 9e6
    assert back == data and owner.driver.connection.window.retries == 0
