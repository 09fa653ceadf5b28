"""A network that loses, doubles and delays packets."""

import random
from collections import Counter

from polaris.transports import udp
from polaris.transports.remote import Channel


class Lane:
    """One direction. A late packet comes after up to 200 others, so often during a later call."""

    def __init__(self, share, rng):
        self.share, self.rng, self.late, self.counts = share, rng, [], Counter()

    def carry(self, packet):
        """What arrives when `packet` is sent."""
        shares = {"lost": self.share, "doubled": self.share, "late": self.share, "well": 1 - 3 * self.share}
        (fate,) = self.rng.choices([*shares], [*shares.values()])
        self.counts[fate] += 1
        now = self.counts.total()
        if fate in ("doubled", "late"):
            self.late.append((now + self.rng.choice([0, 1, 2, 5, 30, 200]) + (fate == "late"), packet))
        due = [held for when, held in self.late if when <= now]
        self.late = [(when, held) for when, held in self.late if when > now]
        return [packet, *due] if fate in ("doubled", "well") else due


class Mischief(Channel):
    """Wraps a channel. Each way, `share` of the packets are lost, as many doubled, and as many late."""

    def __init__(self, channel, share, seed):
        self.channel, self.name, self.max_message_bytes = channel, channel.name, channel.max_message_bytes
        self.outward, self.inward = (Lane(share, random.Random(2 * seed + way)) for way in range(2))

    def did_everything(self):
        return all(len(lane.counts) == 4 for lane in (self.outward, self.inward))

    def send(self, message):
        for packet in self.outward.carry(message):
            self.channel.send(packet)

    def receive(self, seconds):
        return [packet for message in self.channel.receive(seconds) for packet in self.inward.carry(message)]

    def explain_silence(self, seconds):
        return self.channel.explain_silence(seconds)

    def close(self):
        self.channel.close()


def spoil_udp(monkeypatch, share, seed):
    """Puts mischief under each `udp:` device that is opened. Returns the list to which they are added."""
    opened, channel = [], udp.UdpChannel

    def open_channel(host, port):
        opened.append(Mischief(channel(host, port), share, seed))
        return opened[-1]

    monkeypatch.setattr(udp, "UdpChannel", open_channel)
    return opened
