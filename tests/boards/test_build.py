"""`polaris build`. The quick tests put a toy in the place of the system, and run the real tools on it."""

import json
import re
import shutil
import stat
import subprocess
from dataclasses import replace

import pytest

from polaris import DeviceError
from polaris_boards import catalog, tools
from polaris_boards.ecp5 import flow
from polaris_boards.ecp5.chips import Ecp5, part_of
from tests.support.toy_boards import fake_loader, polaris, use_toys


def build(*arguments):
    return polaris("build", *arguments)


def test_only_a_build_that_meets_timing_leaves_and_loads_a_bitstream(monkeypatch, tmp_path):
    use_toys(monkeypatch)
    folder, loader = tmp_path / "my build; $HOME", fake_loader(monkeypatch, tmp_path)
    result = build(
        "--board", "ULX3S-12F", "--clock", 26, "--baud", 115200, "-o", folder, "--program", "--json"
    )
    assert result.exit_code == 0, result.output
    report, bitstream = json.loads(result.stdout), folder / "polaris.bit"
    assert 25.9 < report["clock_mhz"] <= 26 < report["fmax_mhz"]
    assert (report["bitstream"], report["dsps"], report["brams"]) == (str(bitstream), 0, 0)
    assert report["url"] == "serial:/dev/ttyUSB0?baud=115200"
    assert report["luts"] > 96
    assert b"LFE5U-12F" in bitstream.read_bytes()
    assert loader.read_text().splitlines() == ["--board", "ulx3s", str(bitstream)]
    assert "End of script" in (folder / "yosys.log").read_text()

    loader.unlink()
    result = build("--board", "ulx3s-12f", "--clock", 133, "-o", folder, "--program")
    assert result.exit_code == 1
    assert re.search(r"reaches [\d.]+ MHz, not 13.*--clock(.|\n)*total\S* -> \S*total", result.stderr)
    assert not bitstream.exists()
    assert not loader.exists()
    assert "Max frequency" in (folder / "nextpnr_ecp5.log").read_text()


@pytest.mark.parametrize(
    ("reached_mhz", "seeds", "status"),
    [([55, 61], [7, 8], 0), ([None, 61], [7, 8], 0), ([55, 59, 52], [7, 8, 9], 1), ([50], [7], 1)],
)
def test_a_near_miss_or_a_stall_is_placed_again(monkeypatch, tmp_path, reached_mhz, seeds, status):
    real_route, netlists = flow.route, {}

    def route(part, folder, *, seed, **options):
        netlists[seed] = (folder / flow.NETLIST).read_bytes()
        area, clocks = real_route(part, folder, seed=seed, **options)
        (folder / flow.NETLIST).write_bytes(netlists[seed] + b" ")  # As a floorplan changes it.
        if reached_mhz[seed - 7] is None:
            raise tools.HopelessError("no headway")
        return area, [replace(clock, fmax_mhz=reached_mhz[seed - 7]) for clock in clocks]

    use_toys(monkeypatch, adders=1)
    monkeypatch.setattr(flow, "route", route)
    result = build("--board", "ulx3s-25f", "--seed", 7, "-o", tmp_path)
    assert (list(netlists), result.exit_code) == (seeds, status)
    assert len(set(netlists.values())) == 1
    assert result.stderr.count("Trying seed") == len(seeds) - 1
    kept = sorted(log.name for log in tmp_path.glob("nextpnr_ecp5.*.log"))
    assert kept == [f"nextpnr_ecp5.seed{seed}.log" for seed in seeds[:-1]]
    assert (tmp_path / "polaris.bit").exists() == (status == 0)


@pytest.mark.parametrize(
    ("options", "seed"), [([], 1), (["--link", "ethernet"], 2), (["--link", "ethernet", "--seed", 1], 1)]
)
def test_each_link_has_its_own_default_seed(monkeypatch, tmp_path, options, seed):
    def stop(family, design, folder, *, seed, rom):
        raise DeviceError(f"placing with seed {seed}.")

    use_toys(monkeypatch)
    monkeypatch.setattr(Ecp5, "build", stop)
    assert f"placing with seed {seed}." in build("--board", "ulx3s-85f", *options, "-o", tmp_path).stderr


def key_of(report, ip="10.0.0.7"):
    return bytes.fromhex(re.fullmatch(rf"udp:{re.escape(ip)}:\d+\?key=([0-9a-f]{{16,}})", report["url"])[1])


def test_each_ethernet_build_has_a_new_key_in_its_bitstream_alone_and_routes_alike(monkeypatch, tmp_path):
    use_toys(monkeypatch)
    keys, routed = [], []
    for ip in ("192.168.7.20", "10.0.0.7"):
        folder = tmp_path / ip
        result = build("--board", "ulx3s-25f", "--link", "ethernet", "--ip", ip, "-o", folder, "--json")
        report = json.loads(result.stdout)
        keys.append(key := key_of(report, ip))
        routed.append((folder / "top.config").read_text())

        clocks = json.loads((folder / "report.json").read_text())["fmax"].values()
        achieved = {round(clock["constraint"]): round(clock["achieved"], 2) for clock in clocks}
        assert achieved.keys() == {50, 60}
        log = (folder / "nextpnr_ecp5.log").read_text()
        assert log.count("IOLOGIC component") == 3, "TX_EN and TX need pad registers"
        assert (report["clock_mhz"], report["fmax_mhz"]) == (60, achieved[60])

        words = " ".join(f"{byte:03x}" for byte in key)
        assert key.hex() not in result.stderr
        for path in folder.iterdir():
            if path.name in ("polaris.bit", "polaris.url"):
                assert stat.S_IMODE(path.stat().st_mode) == 0o600
            else:
                assert not re.search(f"{key.hex()}|{key[::-1].hex()}|{words}", path.read_text())
        assert (folder / "polaris.url").read_text() == report["url"] + "\n"
    tools.run("ecpunpack", ["polaris.bit", "unpacked"], folder, "Unpacking")
    assert re.search(
        rf"\.bram_init \d+\n{words}\n007 000 000 00a (000\s)+", (folder / "unpacked").read_text()
    )
    assert keys[0] != keys[1]
    assert routed[0] == routed[1]


@pytest.mark.long
def test_a_build_fails_if_only_the_phys_clock_misses_timing(monkeypatch, tmp_path):
    use_toys(monkeypatch, ethernet_adders=12)
    result = build("--board", "ulx3s-25f", "--link", "ethernet", "--clock", 25, "-o", tmp_path)
    assert result.exit_code == 1
    assert re.search(r"Ethernet reaches [\d.]+ MHz, not 50(.|\n)*(line__rx|total)\S* -> ", result.stderr)
    assert not {"polaris.bit", "polaris.url"} & {path.name for path in tmp_path.iterdir()}


# Vivado's commands, as procedures that print their calls. The design meets timing, and has the key's ROM.
VIVADO = """
proc unknown {args} { puts $args }
proc get_timing_paths {args} {}
proc get_property {args} { return 0.1 }
proc get_cells {args} { return key/key_rom }
source build.tcl
"""


def test_the_arty_gets_verilog_constraints_and_a_script_that_puts_the_key_in_last(monkeypatch, tmp_path):
    use_toys(monkeypatch)
    arguments = [
        "--board",
        "arty-a7-100t",
        "--link",
        "ethernet",
        "--ip",
        "10.0.0.7",
        "-o",
        tmp_path,
        "--json",
    ]
    report = json.loads(build(*arguments).stdout)
    assert (report["bitstream"], report["fmax_mhz"], report["clock_mhz"]) == (None, None, 100)
    assert report["luts"] > 0
    assert report["brams"] == 1
    constraints = (tmp_path / "top.xdc").read_text()
    clocks = dict(re.findall(r"create_clock -name (\S+) -period (\S+)", constraints))
    assert sorted(map(float, clocks.values())) == [10, 40, 40]
    assert re.findall(r"-group \[get_clocks -include_generated_clocks (\S+)\]", constraints) == list(clocks)

    if not shutil.which("tclsh"):
        pytest.skip("tclsh is not installed")
    (tmp_path / "vivado.tcl").write_text(VIVADO)
    calls = subprocess.check_output(["tclsh", "vivado.tcl"], cwd=tmp_path, text=True, timeout=60).splitlines()
    assert "synth_design -top top -part xc7a100ticsg324-1L" in calls
    key = int.from_bytes(key_of(report), "little")
    assert calls[-2:] == [
        f"set_property INIT_00 256'h{0x0A000007:048x}{key:016x} key/key_rom",
        "write_bitstream -force polaris.bit",
    ]


@pytest.mark.long
def test_the_pynq_gets_the_core_and_a_script(tmp_path):
    result = build("--board", "pynq-z2", "--config", "m16", "--clock", 80, "-o", tmp_path, "--json")
    assert 16 <= json.loads(result.stdout)["dsps"] <= 28
    assert "PCW_FPGA0_PERIPHERAL_FREQMHZ 80.0\n" in (tmp_path / "build.tcl").read_text()
    assert "module polaris_core(" in (tmp_path / "polaris_core.v").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--board icebreaker", "the boards are .*ulx3s-85f"),
        ("--board ulx3s-25f --clock 500", "from 25 to 133 MHz"),
        ("--board ulx3s-25f --clock nan", "from 25 to 133 MHz"),
        ("--board ulx3s-25f --config m32", "config must be"),
        ("--board ulx3s-25f --config m64", "has 28 DSPs.* needs at least 64"),
        ("--board ulx3s-45f --config m128", "has 72 DSPs.* needs at least 108"),
        ("--board ulx3s-45f --config m256f", "has 72 DSPs.* needs at least 128"),
        ("--board ulx3s-25f --program", "apt install openfpgaloader"),
        ("--board arty-a7-100t --program", "vendor's tool"),
        ("--board pynq-z2 --baud 115200", "no serial bridge"),
        ("--board pynq-z2 --link ethernet", "leave out --link"),
        ("--board ulx3s-25f --baud 2500000", "nearest rates that work are 2000000 and 3000000$"),
        ("--board icepi-zero --link ethernet", "icepi-zero: it has no Ethernet PHY"),
        ("--board ulx3s-85f --ip 10.0.0.7", "--ip needs --link ethernet"),
        ("--board ulx3s-85f --link ethernet --baud 115200", "--baud is for --link serial"),
        ("--board ulx3s-85f --link ethernet --ip 10.0.0", "not an IPv4 address"),
        ("--board ulx3s-85f --link ethernet --ip 255.255.255.255", "cannot be a board's address"),
    ],
)
def test_bad_input_is_refused_before_any_tool_runs(arguments, message, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = build(*arguments.split(), "-o", tmp_path, "--json")
    assert result.exit_code == 2
    assert re.search(message, json.loads(result.stdout)["error"])
    assert not list(tmp_path.iterdir())


def test_every_size_of_the_ulx3s_has_a_name():
    boards = {name: board for name, board in catalog.boards().items() if name.startswith("ulx3s")}
    sizes = {name: part_of(board.platform).size for name, board in boards.items()}
    assert sizes == {f"ulx3s-{size}f": f"{size}k" for size in (12, 25, 45, 85)}
