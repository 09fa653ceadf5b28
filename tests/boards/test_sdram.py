"""The SDRAM's controller at its pins, against our model of the chip and against LiteDRAM's."""

import random
import re
from typing import NamedTuple

import migen
import pytest
from amaranth.sim import Simulator
from litedram.phy import model
from migen.fhdl import verilog

from polaris.isa.link import SDRAM_CAS_LATENCY
from polaris_boards.memories.sdram import Sdram
from polaris_boards.memories.sdram_chip import SIZE_BYTES, Pauses
from polaris_boards.simulation import SimulatedPlatform
from polaris_sim import bench
from tests.support.sdram import (
    ACTIVE,
    NOP,
    PARTS,
    PRECHARGE,
    READ,
    REFRESH,
    UNDRIVEN,
    WRITE,
    Chip,
    build_model,
    cycles_of,
)

ROW_BYTES, BANKS = 1024, 4


class Cycle(NamedTuple):
    command: int
    bank: int
    address: int
    dqm: int
    driven: int
    answered: int


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_model(tmp_path_factory.mktemp("sdram"))


def serve(library, requests, clock_hz=90e6, bus_bytes=4):
    """Returns the responses, and the pins in each cycle. A request of None is a cycle without one."""
    platform, chip = SimulatedPlatform(), Chip(library, clock_hz).start()
    memory = Sdram().controller(platform, bus_bytes=bus_bytes, clock_hz=int(clock_hz))
    pins, port, responses, cycles = platform.request("sdram", "-"), memory.port, [], []

    async def tick(ctx):
        command = ctx.get(pins.ras.o) << 2 | ctx.get(pins.cas.o) << 1 | ctx.get(pins.we.o)
        bank, address, dqm = (ctx.get(pin.o) for pin in (pins.ba, pins.a, pins.dqm))
        driven = ctx.get(pins.dq.o) if ctx.get(pins.dq.oe) else UNDRIVEN
        answered = chip.do(command, bank=bank, address=address, dqm=dqm, dq=driven)
        cycles.append(Cycle(command, bank, address, dqm, driven, answered))
        ctx.set(pins.dq.i, answered)
        if ctx.get(port.response.valid):
            responses.append((ctx.get(port.response.p.word), ctx.get(port.response.p.tag.as_value())))
        taken = ctx.get(port.request.ready)
        await ctx.tick()
        return taken

    async def client(ctx):
        ctx.set(memory.control.command.valid, 1)
        ctx.set(memory.control.command.p.start, 1)
        await ctx.tick().repeat(2)
        for request in [*requests, *[None] * 40]:
            ctx.set(port.request.valid, request is not None)
            ctx.set(port.request.p, request or {"write": len(cycles) % 2, "address": len(cycles)})
            while not await tick(ctx) and request:
                assert len(cycles) < 100_000

    simulator = Simulator(memory)
    simulator.add_clock(1 / clock_hz)
    simulator.add_testbench(client)
    simulator.run()
    return responses, cycles


def random_traffic(bus_bytes, count):
    """Requests that hit and miss rows, with and without gaps, and the responses that they call for."""
    rng, row_words = random.Random(bus_bytes), ROW_BYTES // bus_bytes
    rows = [0, SIZE_BYTES // ROW_BYTES // BANKS - 1, *(1 << bit for bit in range(13))]
    requests, responses, words, row = [], [], {}, 0
    for number in range(count):
        if rng.random() < 0.5:
            row = rng.choice([0, rng.choice(rows)]) * BANKS + rng.randrange(BANKS)
        address = row * row_words + rng.choice([0, 1, row_words - 1])
        if address in words and rng.random() < 0.6:
            tag = rng.getrandbits(3)
            fields = {"last": tag & 1, "outside": tag >> 1 & 1, "urgent": tag >> 2}
            requests.append({"address": address, "tag": fields})
            responses.append((int.from_bytes(words[address], "little"), tag))
        else:
            new, mask = rng.randbytes(bus_bytes), rng.getrandbits(bus_bytes)
            if address not in words:
                words[address], mask = new, (1 << bus_bytes) - 1
            words[address] = bytes((new if mask >> n & 1 else words[address])[n] for n in range(bus_bytes))
            requests.append(
                {"write": 1, "address": address, "word": int.from_bytes(new, "little"), "mask": mask}
            )
        if number > count // 2:
            requests += [None] * rng.choice([0, 0, 1, 2, 3, 9])
    return requests, responses


@pytest.mark.parametrize(("mhz", "bus_bytes"), [(25, 16), (50, 4), (60, 4), (90, 16), (100, 8), (133, 4)])
def test_random_traffic_keeps_its_data_and_the_chips_rules(library, mhz, bus_bytes):
    requests, expected = random_traffic(bus_bytes, 600)
    responses, cycles = serve(library, requests, mhz * 1e6, bus_bytes)
    assert responses == expected
    assert sum(cycle.command == REFRESH for cycle in cycles) >= 3


def spelled(cycles):
    letters = {NOP: ".", PRECHARGE: "P", ACTIVE: "A", READ: "R", WRITE: "W", REFRESH: "F"}
    return "".join(letters[cycle.command] for cycle in cycles).strip(".")


def test_no_cycle_is_lost_but_to_the_chip(library):
    other_bank, other_row = {"address": ROW_BYTES // 4}, {"address": BANKS * ROW_BYTES // 4}
    first, write = {"address": 0}, {"address": 0, "write": 1}
    requests = [first, first, other_bank, first, other_row, first, write, first]
    assert spelled(serve(library, requests)[1]) == "A.RRRRA.RRRRP.A.RRP.A.RR....WW.RR"
    assert re.fullmatch(r"A\.R+P\.F\.{6}A\.R+", spelled(serve(library, [first] * 640)[1]))


def test_a_refresh_takes_a_gap_if_one_comes_in_time(library):
    burst = [{"address": 0}] * 400
    assert spelled(serve(library, [*burst, *[None] * 20, *burst[:100]])[1]).count("R" * 800) == 1


@pytest.mark.parametrize("part", PARTS)
def test_each_pause_is_as_long_as_litedram_has_it_for_each_part(part):
    for clock_hz in range(25_000_000, 133_000_001, 1_000_000):
        pauses, theirs = Pauses.at(clock_hz), part(clock_hz, "1:1")
        ours = {
            "tRP": pauses.after_precharge,
            "tRCD": pauses.activate_to_access,
            "tRRD": pauses.activate_to_access + 1,
            "tRAS": pauses.activate_to_precharge,
            "tRC": pauses.activate_to_precharge + pauses.after_precharge,
            "tWR": pauses.write_to_precharge,
            "tRFC": pauses.after_refresh,
        }
        for rule, cycles in ours.items():
            assert cycles >= cycles_of(theirs, rule), (rule, clock_hz)
        assert pauses.refresh_interval <= cycles_of(theirs, "tREFI")


def litedrams_models(clock_hz):
    """Verilog with one chip of each part on the same pins. They print each breach of their timing."""
    top, settings = migen.Module(), model.get_sdram_phy_settings("SDR", 16, clock_hz)
    settings.read_latency = SDRAM_CAS_LATENCY
    top.clock_domains.cd_sys = domain = migen.ClockDomain()
    domain.clk.name_override, domain.rst.name_override = "clk", "rst"
    widths = {"command": 3, "bank": 2, "address": 13, "dqm": 2, "driven": 16, "answered": 16}
    ports = {name: migen.Signal(width, name_override=name) for name, width in widths.items()}
    for part in PARTS:
        chip = model.SDRAMPHYModel(part(clock_hz, "1:1"), settings, clk_freq=clock_hz, verbosity=1)
        pins = chip.dfi.p0
        top.submodules += chip
        top.comb += [
            pins.cs_n.eq(domain.rst),
            migen.Cat(pins.we_n, pins.cas_n, pins.ras_n).eq(ports["command"]),
            pins.bank.eq(ports["bank"]),
            pins.address.eq(ports["address"]),
            pins.wrdata_mask.eq(ports["dqm"]),
            pins.wrdata.eq(ports["driven"]),
        ]
    top.comb += ports["answered"].eq(pins.rddata)
    return verilog.convert(top, {domain.clk, domain.rst, *ports.values()}, name="top").main_source


async def replay(dut, cycles):
    for number, cycle in enumerate([Cycle(NOP, 0, 0, 0, 0, 0)] * 20 + cycles, -20):
        for name in ("command", "bank", "address", "dqm", "driven"):
            getattr(dut, name).value = getattr(cycle, name) & 0xFFFF
        await bench.tick()
        if number >= SDRAM_CAS_LATENCY and cycles[number - SDRAM_CAS_LATENCY].command == READ:
            assert int(dut.answered.value) == cycle.answered


def test_litedrams_model_gives_the_same_data_and_finds_no_breach(library, capsys):
    def breaches(cycles):
        bench.run(source, replay, "verilator", cycles=cycles)
        # It also reports a refresh that comes sooner than tREFI, which is no breach.
        return set(re.findall(r"(\S+) violation", capsys.readouterr().out)) - {"tREFI"}

    source, (_, cycles) = litedrams_models(90e6), serve(library, random_traffic(4, 600)[0])
    assert breaches(cycles) == set()
    hasty = [Cycle(ACTIVE, 0, 0, 0, 0, 0), Cycle(WRITE, 0, 0, 0, 0, 0)]
    assert breaches(hasty) == {"ACT->WR"}
