"""The LiteX core, and the example that runs models from C on a simulated RISC-V system."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from litex.build.generic_platform import Pins
from litex.build.io import CRG
from litex.build.lattice import LatticeECP5Platform
from litex.soc.integration.builder import Builder
from litex.soc.integration.soc_core import SoCCore

from polaris import InvalidError
from polaris_boards import tools
from polaris_boards.litex import add_polaris

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "litex"
(SNIPPET,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "litex.md").read_text(), re.DOTALL)

needs_compiler = pytest.mark.skipif(
    not shutil.which("riscv64-unknown-elf-gcc"), reason="needs Debian's gcc-riscv64-unknown-elf"
)


def run(model, inputs, folder, *options, example=EXAMPLE, env=None):
    np.save(folder / "x.npy", inputs)
    command = [sys.executable, example / "run.py", model, "--input", "x.npy", "--output", "y.npz", *options]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=3600)


def computed(model, inputs, folder, *options, example=EXAMPLE):
    """The firmware's first output, and for each sample the core's cycles and the CPU's."""
    done = run(model, inputs, folder, *options, example=example)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    cycles = re.findall(r"(\d+) cycles in the core (\d+) in the CPU", done.stdout.replace(",", ""))
    return np.load(folder / "y.npz")["output_0"], np.array(cycles, int)


def cases(model, count):
    """Stored inputs, and TFLite Micro's outputs, which are not all alike."""
    stored = np.load(model.with_suffix(".npz"))
    inputs, outputs = stored["input_0"][:count], stored["output_0"][:count]
    assert np.any(outputs != outputs[0])
    return inputs, outputs


@needs_compiler
def test_kws_is_exact_with_the_cache_hooks_and_wrong_without(models, tmp_path):
    model = models / "kws_ref_model.tflite"
    inputs, expected = cases(model, 2)
    found, cycles = computed(model, inputs, tmp_path, "--config", "m16")
    np.testing.assert_array_equal(found, expected, strict=True)
    assert cycles.shape == (2, 2)
    assert np.all((cycles[:, 1] > 0) & (cycles[:, 1] <= cycles[:, 0] / 10))

    spoiled = shutil.copytree(EXAMPLE, tmp_path / "spoiled")
    hooks = spoiled / "firmware" / "hooks.c"
    text, count = re.subn(r"(static void \w+_cache\(.*\)) \{.*\}", r"\1 {}", hooks.read_text())
    assert count == 2
    hooks.write_text(text)
    found, _ = computed(model, inputs, tmp_path, "--config", "m16", example=spoiled)
    np.testing.assert_array_equal(found[0], expected[0])
    np.testing.assert_array_equal(found[1], expected[0])  # What the cache still held.


@pytest.mark.long
@needs_compiler
@pytest.mark.parametrize(
    ("name", "config", "bus", "width"),
    [
        ("vww_96_int8", "m64", "wishbone", 32),
        ("kws_ref_model", "m64", "axi", 32),
        ("kws_ref_model", "m16", "axi", 32),
        ("kws_ref_model", "m16", "wishbone", 64),
        ("kws_ref_model", "m16", "axi-lite", 32),
        ("kws_ref_model", "m256", "wishbone", 128),
    ],
)
def test_other_cores_and_buses_are_exact(name, config, bus, width, models, tmp_path):
    model = models / f"{name}.tflite"
    inputs, expected = cases(model, 2)
    found, _ = computed(model, inputs, tmp_path, "--config", config, "--bus", bus, "--bus-width", str(width))
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.long
@needs_compiler
def test_a_wake_word_carries_its_state_from_frame_to_frame_or_resets_it(corpus, tmp_path):
    model = corpus / "public" / "okay_nabu_v2.tflite"
    inputs, expected = cases(model, None)
    assert "need --state" in run(model, inputs, tmp_path, "--config", "m16").stderr
    found, _ = computed(model, inputs, tmp_path, "--config", "m16", "--state", "carry")
    np.testing.assert_array_equal(found, expected, strict=True)

    # The frames that fire the detector in a stream do not, each alone.
    found, _ = computed(model, inputs, tmp_path, "--config", "m16", "--state", "reset")
    np.testing.assert_array_equal(found[0], expected[0])
    assert found.max() < expected.max()


@needs_compiler
def test_samples_that_do_not_fit_are_refused(models, tmp_path):
    done = run(models / "vww_96_int8.tflite", np.zeros((2400, 96, 96, 3), np.int8), tmp_path)
    assert (done.returncode, "the system has 66,060,288" in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "y.npz").exists()


def test_a_missing_cross_compiler_is_named_with_its_package(models, tmp_path):
    done = run(models / "kws_ref_model.tflite", [0], tmp_path, env=os.environ | {"PATH": str(tmp_path)})
    assert (done.returncode, "apt install gcc-riscv64-unknown-elf" in done.stderr) == (2, True), done.stderr


def ecp5_soc(**options):
    platform = LatticeECP5Platform("LFE5U-85F-6BG381C", [("clk", 0, Pins("G2"))], toolchain="trellis")
    soc = SoCCore(platform, 25e6, integrated_rom_size=0x1000, with_uart=False, **options)
    soc.crg = CRG(platform.request("clk"))
    return soc


def test_the_pages_lines_give_a_system_registers_a_master_and_an_interrupt():
    exec(SNIPPET, {"soc": (soc := ecp5_soc())})
    region = soc.bus.regions["polaris"]
    assert (region.size, region.cached, region.origin % region.size) == (16 << 10, False, 0)
    assert "polaris" in soc.bus.masters
    assert "polaris" in soc.irq.locs
    with pytest.raises(InvalidError, match="identifier"):
        add_polaris(soc, "m16", name="two words")


def test_the_registers_keep_clear_of_litexs_own():
    soc = ecp5_soc()
    (uncached,) = soc.bus.io_regions.values()
    soc.mem_map = {"csr": uncached.origin}  # As for a Rocket CPU, or for none.
    add_polaris(soc, "m16")
    assert soc.bus.regions["polaris"].origin == uncached.origin + (64 << 10)


@pytest.mark.long
def test_litexs_builder_takes_two_cores_on_an_ecp5(tmp_path):
    soc = ecp5_soc(cpu_type=None)  # With a CPU, the builder would need the C library of LiteX's BIOS.
    add_polaris(soc, "m16")
    add_polaris(soc, "m16", name="second", origin=0x9000_0000)
    Builder(soc, output_dir=str(tmp_path), compile_software=False).build(run=False, build_name="top")

    headers = "".join(path.read_text() for path in tmp_path.glob("software/include/generated/*.h"))
    for name in ("POLARIS_BASE", "SECOND_BASE 0x90000000", "second_ev_enable_write"):
        assert name in headers
    # Yosys finds each module once, and every port that the system connects.
    gateware = tmp_path / "gateware"
    for source, *_ in soc.platform.sources:
        if not (gateware / Path(source).name).exists():
            shutil.copy(source, gateware)
    script = ["read_verilog -lib +/ecp5/cells_bb.v +/ecp5/cells_sim.v"]
    script += [f"read_verilog {path.name}" for path in gateware.glob("*.v")]
    log = tools.yosys([*script, "hierarchy -check -top top", "stat -top top"], gateware, "Checking")
    assert re.search(r"\b48 +MULT18X18D", log)
