"""The way of the key and the IP address, from the bits of a bitstream to the link."""

import json
import re

from polaris_boards import tools
from polaris_boards.ecp5 import flow
from polaris_sim import bench
from tests.support import ecp5_primitives as primitives
from tests.support.toy_boards import polaris, use_toys


def ram_parameters(config):
    """Of the one RAM in a Trellis text. A row has 16 pairs of 9-bit words, each with two spare bits."""
    words = [int(word, 16) for word in re.search(r"\.bram_init \d+\n([\da-f\s]+)", config)[1].split()]
    bits = "".join(f"00{high:09b}{low:09b}"[::-1] for low, high in zip(words[::2], words[1::2], strict=True))
    return {f"INITVAL_{row:02X}": bits[320 * row :][:320][::-1] for row in range(64)}


def keep_only_what_drives(top, **outputs):
    """The PLL's clock and lock become the ports `clk` and `locked`."""
    (pll,) = (cell["connections"] for cell in top["cells"].values() if cell["type"] == "EHXPLLL")

    def nets(cell, direction):
        ports = [port for port in cell["connections"] if cell["port_directions"][port] == direction]
        return [net for port in ports for net in cell["connections"][port]]

    drivers = {net: name for name, cell in top["cells"].items() for net in nets(cell, "output")}
    kept, wanted = {}, [net for bits in outputs.values() for net in bits]
    while wanted:
        name = drivers.get(wanted.pop())
        if name and name not in kept and top["cells"][name]["type"] != "EHXPLLL":
            kept[name] = top["cells"][name]
            wanted += nets(kept[name], "input")
    inputs = {"clk": pll["CLKOS"], "locked": pll["LOCK"], "rst": [max(drivers) + 1]}
    top["ports"] = {name: {"direction": "input", "bits": bits} for name, bits in inputs.items()}
    top["ports"] |= {name: {"direction": "output", "bits": bits} for name, bits in outputs.items()}
    top["cells"], top["netnames"] = kept, {}


async def link_leaves_reset_with(dut, key, ip):
    for _ in range(2):
        dut.locked.value = 0
        await bench.tick(40)
        assert dut.in_reset.value == 1
        dut.locked.value = 1
        while dut.in_reset.value == 1:
            await bench.tick()
        for _ in range(200):
            assert (int(dut.key.value), int(dut.ip.value)) == (int.from_bytes(key, "little"), ip)
            await bench.tick()


def test_the_netlist_loads_the_urls_key_and_address_from_the_bitstream_at_each_lock(monkeypatch, tmp_path):
    use_toys(monkeypatch)
    polaris("build", "--board", "ulx3s-25f", "--link", "ethernet", "--ip", "192.168.7.21", "-o", tmp_path)
    key = bytes.fromhex((tmp_path / "polaris.url").read_text().partition("key=")[2])
    tools.run("ecpunpack", ["polaris.bit", "unpacked"], tmp_path, "Unpacking")

    netlist = json.loads((tmp_path / flow.NETLIST).read_text())
    top = netlist["modules"]["top"]
    (rom,) = (cell["parameters"] for cell in top["cells"].values() if cell["type"] == "DP16KD")
    as_routed = ram_parameters((tmp_path / flow.ROUTED).read_text())
    assert as_routed == {row: rom[row].replace("x", "0") for row in as_routed}, "nextpnr orders bits so"
    rom |= ram_parameters((tmp_path / "unpacked").read_text())

    names = {"key": "system.key", "ip": "system.ip", "in_reset": "reset.rst"}
    keep_only_what_drives(top, **{port: top["netnames"][name]["bits"] for port, name in names.items()})
    (tmp_path / flow.NETLIST).write_text(json.dumps(netlist))
    verilog = primitives.netlist_verilog(tmp_path / flow.NETLIST, "top")
    bench.run(verilog, link_leaves_reset_with, "icarus", key=key, ip=0xC0A80715, timeout_cycles=2000)
