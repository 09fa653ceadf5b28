"""The ECP5's DSP and block RAM against the portable Verilog that stands for them everywhere else."""

import itertools
import random

from amaranth import Module, Signal
from amaranth.back import verilog

from polaris_boards.ecp5 import flow
from polaris_boards.ecp5.multiplier import DspMultipliers
from polaris_hw.lib.multiplier import Multiplier
from polaris_hw.lib.ram import block_ram
from polaris_sim import bench
from tests.support import ecp5_primitives as primitives

MULTIPLIERS = [(18, 18), (9, 9), (17, 10)]
RAMS = [(1, 16384), (2, 8192), (4, 4096), (8, 2048), (18, 1024), (36, 512)]


def design(name, platform):
    """Multipliers of some widths, and RAMs of each shape that one block can take."""
    m = Module()
    inputs = {"a": 36, "b": 18, "write": 1, "read_at": 14, "write_at": 14}
    a, b, write, read_at, write_at = (Signal(width, name=name) for name, width in inputs.items())
    outputs = []
    for widths in MULTIPLIERS:
        m.submodules += (multiplier := Multiplier(*widths))
        m.d.comb += [multiplier.a.eq(a), multiplier.b.eq(b)]
        outputs.append(multiplier.product)
    for width, depth in RAMS:
        reader, writer = block_ram(m, f"ram{width}", width, depth)
        m.d.comb += [
            reader.addr.eq(read_at),
            writer.addr.eq(write_at),
            writer.data.eq(a),
            writer.en.eq(write),
        ]
        outputs.append(reader.data)
    results = [Signal(36, name=f"result{index}") for index in range(len(outputs))]
    m.d.comb += [result.eq(output) for result, output in zip(results, outputs, strict=True)]
    return verilog.convert(
        m, name, platform, ports=[a, b, write, read_at, write_at, *results], emit_src=False
    )


def side_by_side(*names):
    inputs = ".clk(clk), .rst(rst), .a(a), .b(b), .write(write), .read_at(read_at), .write_at(write_at)"
    count = len(MULTIPLIERS) + len(RAMS)
    outputs = {name: [f".result{n}({name}_out[{36 * n}+:36])" for n in range(count)] for name in names}
    instances = [f"{name} {name}({inputs}, {', '.join(outputs[name])});" for name in names]
    return f"""
module top(clk, rst, a, b, write, read_at, write_at, {", ".join(f"{name}_out" for name in names)});
  input clk, rst, write; input [35:0] a; input [17:0] b; input [13:0] read_at, write_at;
  output [{36 * count - 1}:0] {", ".join(f"{name}_out" for name in names)};
  {" ".join(instances)}
endmodule
"""


async def twins_agree(dut):
    corners = [0, 1, 0xFF, 0x100, 0x1FFFF, 0x20000, 0x3FFFF]
    operands = [*itertools.product(corners, repeat=2)]
    operands += [(random.getrandbits(36), random.getrandbits(18)) for _ in range(1000)]
    places = [0x1555, *(0x1555 ^ 1 << bit for bit in range(14)), *random.sample(range(1 << 14), 16)]
    dut.read_at.value, dut.b.value, dut.write.value = places[0], 0, 1
    for place in [*places, places[-1]]:
        dut.write_at.value, dut.a.value = place, random.getrandbits(36)
        await bench.tick()
    dut.write.value = 0
    await bench.tick(2)
    seen = set()
    for a, b in operands:
        read_at, write_at = random.sample(places, 2)
        dut.a.value, dut.b.value, dut.read_at.value, dut.write_at.value = a, b, read_at, write_at
        dut.write.value = (read_at - write_at) % 512 != 0 and random.random() < 0.5
        await bench.tick()
        assert int(dut.vendor_out.value) == int(dut.portable_out.value)
        seen.add(int(dut.vendor_out.value))
    assert len(seen) > 1000


def test_dsps_and_block_rams_match_their_twins(tmp_path):
    flow.synthesize(design("vendor", DspMultipliers()), "vendor", tmp_path)
    netlist = primitives.netlist_verilog(tmp_path / flow.NETLIST, "vendor")
    assert netlist.count("  MULT18X18D #") == len(MULTIPLIERS)
    assert netlist.count("  DP16KD #") == len(RAMS)
    bench.run(netlist + design("portable", None) + side_by_side("vendor", "portable"), twins_agree, "icarus")
