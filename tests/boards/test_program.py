"""`polaris program`, and the rates of the boards' USB adapters."""

import ctypes
import ctypes.util
import json
import re
import shutil
import subprocess

import pytest

from polaris import InvalidError
from polaris_boards import catalog
from polaris_boards.ftdi import FT231X, FT2232H
from tests.support.toy_boards import fake_loader, polaris

# How ecppack's and Vivado's files begin.
ULX3S_25F = b"\xff\x00Part: LFE5U-25F-6CABGA381\x00\xff\xff\xff\xbd\xb3"
ARTY = b"\x00\x01a\x00\x04top\x00b\x00\x0e7a100ticsg324\x00c\x00\x0b2025/01/01\x00"


@pytest.mark.parametrize(
    ("board", "contents", "flags", "passed"),
    [
        ("ulx3s-25f", ULX3S_25F, [], ["--board", "ulx3s"]),
        ("ulx3s-25f", ULX3S_25F, ["--flash"], ["--board", "ulx3s", "--write-flash", "--verify"]),
        ("arty-a7-100t", ARTY, [], ["--board", "arty_a7_100t"]),
    ],
)
def test_only_flash_writes_the_flash(board, contents, flags, passed, monkeypatch, tmp_path):
    loader, bitstream = fake_loader(monkeypatch, tmp_path), tmp_path / "-f $HOME.bit"
    bitstream.write_bytes(contents)
    monkeypatch.chdir(tmp_path)
    result = polaris("program", "--board", board, "--json", *flags, "--", bitstream.name)
    assert json.loads(result.stdout)["flash"] == bool(flags)
    assert loader.read_text().splitlines() == [*passed, str(bitstream)]


@pytest.mark.parametrize(
    ("board", "contents", "message"),
    [
        ("ulx3s-85f", ULX3S_25F, "built for an LFE5U-25F-6CABGA381"),
        ("icepi-zero", ULX3S_25F, "built for an LFE5U-25F-6CABGA381"),
        ("arty-a7-100t", ARTY.replace(b"100t", b"35t"), "built for an xc7a35tcsg324"),
        ("ulx3s-25f", b"", "is empty"),
        ("pynq-z2", ARTY, "--device pynq:"),
    ],
)
def test_the_wrong_file_never_reaches_the_loader(board, contents, message, monkeypatch, tmp_path):
    loader = fake_loader(monkeypatch, tmp_path)
    (tmp_path / "a.bit").write_bytes(contents)
    result = polaris("program", "--board", board, tmp_path / "a.bit", "--flash")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not loader.exists()


def test_a_failing_loader_points_to_the_udev_rule(monkeypatch, tmp_path):
    fake_loader(monkeypatch, tmp_path, status=1)
    (tmp_path / "a.bit").write_bytes(ULX3S_25F)
    result = polaris("program", "--board", "ulx3s-25f", tmp_path / "a.bit")
    assert result.exit_code == 1
    assert "udev rule" in result.stderr


@pytest.mark.skipif(not shutil.which("openFPGALoader"), reason="openFPGALoader is not installed")
def test_openfpgaloader_knows_our_options_and_boards():
    def ask(option):
        return subprocess.run(["openFPGALoader", option], capture_output=True, text=True, timeout=60).stdout

    assert {"--board", "--write-flash", "--verify"} <= set(re.findall(r"--[\w-]+", ask("--help")))
    # Debian's release is older than the Icepi Zero.
    names = {board.loader for board in catalog.boards().values()} - {None, "icepi-zero"}
    assert names <= set(ask("--list-boards").split())


@pytest.mark.skipif(not ctypes.util.find_library("ftdi1"), reason="libftdi1 is not installed")
@pytest.mark.parametrize(("adapter", "chip_type"), [(FT231X, 7), (FT2232H, 4)])
def test_the_rates_that_pass_are_those_that_libftdi_comes_near(adapter, chip_type):
    class Context(ctypes.Structure):
        """The start of `struct ftdi_context`. No device is opened."""

        _fields_ = [
            ("usb", ctypes.c_void_p * 2),
            ("timeouts", ctypes.c_int * 2),
            ("type", ctypes.c_int),
            ("rest", ctypes.c_char * 256),
        ]

    convert = ctypes.CDLL(ctypes.util.find_library("ftdi1")).convert_baudrate_UT_export

    def made(baud):
        value, index = ctypes.c_ushort(), ctypes.c_ushort()
        return convert(baud, ctypes.byref(Context(type=chip_type)), ctypes.byref(value), ctypes.byref(index))

    assert all(abs(made(rate) - rate) <= 1 for rate in adapter.rates())
    refused = 0
    for baud in [115_200, 921_600, *range(120_000, 3_000_001, 20_000)]:
        try:
            adapter.check(baud)
        except InvalidError as error:
            refused += 1
            assert abs(made(baud) - baud) > 0.02 * baud
            assert all(abs(made(int(rate)) - int(rate)) <= 1 for rate in str(error).split()[-3::2])
        else:
            assert abs(made(baud) - baud) <= 0.02 * baud, baud
    assert bool(refused) == (adapter is FT231X)
