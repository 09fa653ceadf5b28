"""The Ethernet frames of a host that speaks only ARP (RFC 826) and UDP over IPv4 (RFC 768 and 791)."""

import struct
import zlib
from ipaddress import IPv4Address

HOST_MAC = bytes.fromhex("020000000001")

_BROADCAST = b"\xff" * 6
_IPV4, _ARP, _UDP = 0x0800, 0x0806, 17
_MIN_BYTES, _CHECK_BYTES = 60, 4
_ETHERNET_HEADER = struct.Struct("!6s6sH")
_IP_HEADER = struct.Struct("!BBHHHBBH4s4s")
_UDP_HEADER = struct.Struct("!HHHH")
_ARP_PACKET = struct.Struct("!HHBBH6s4s6s4s")

Address = tuple[str, int]


def arp_request(host: IPv4Address, wanted: IPv4Address) -> bytes:
    return _frame(
        _BROADCAST, _ARP, _ARP_PACKET.pack(1, _IPV4, 6, 4, 1, HOST_MAC, host.packed, bytes(6), wanted.packed)
    )


def mac_in_arp_reply(frame: bytes) -> bytes | None:
    packet = _packet(frame, _ARP)
    return packet and _ARP_PACKET.unpack_from(packet)[5]


def udp_frame(mac: bytes, source: Address, destination: Address, data: bytes) -> bytes:
    """One frame, however long `data` is. The datagram has no checksum, which UDP allows."""
    datagram = _UDP_HEADER.pack(source[1], destination[1], _UDP_HEADER.size + len(data), 0) + data
    ips = [IPv4Address(address[0]).packed for address in (source, destination)]

    def header(checksum: int) -> bytes:
        return _IP_HEADER.pack(0x45, 0, _IP_HEADER.size + len(datagram), 0, 0, 64, _UDP, checksum, *ips)

    return _frame(mac, _IPV4, header(-_sum(header(0)) % 0xFFFF) + datagram)


def datagram_in(frame: bytes) -> tuple[Address, bytes] | None:
    """The destination and the data, if a host would accept the frame."""
    packet = _packet(frame, _IPV4)
    if not packet or _sum(packet[: _IP_HEADER.size]):
        return None
    _, _, total_bytes, _, _, _, protocol, _, _, ip = _IP_HEADER.unpack_from(packet)
    datagram = packet[_IP_HEADER.size : total_bytes]
    if protocol != _UDP:
        return None
    _, port, size_bytes, _ = _UDP_HEADER.unpack_from(datagram)
    return (str(IPv4Address(ip)), port), datagram[_UDP_HEADER.size : size_bytes]


def _frame(mac: bytes, kind: int, packet: bytes) -> bytes:
    content = (_ETHERNET_HEADER.pack(mac, HOST_MAC, kind) + packet).ljust(_MIN_BYTES, b"\0")
    return content + _check_sequence(content)


def _packet(frame: bytes, kind: int) -> bytes | None:
    content = frame[:-_CHECK_BYTES]
    if len(content) < _MIN_BYTES or frame[-_CHECK_BYTES:] != _check_sequence(content):
        return None
    mac, _, its_kind = _ETHERNET_HEADER.unpack_from(content)
    return content[_ETHERNET_HEADER.size :] if (mac, its_kind) == (HOST_MAC, kind) else None


def _check_sequence(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECK_BYTES, "little")


def _sum(header: bytes) -> int:
    """The ones' complement sum of the 16-bit words, which is 0 for a sound header."""
    return int.from_bytes(header, "big") % 0xFFFF
