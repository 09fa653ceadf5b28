"""Compiles the firmware for the system's CPU."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

from system import System

from polaris import DeviceError, Executable, InvalidError

FIRMWARE = Path(__file__).with_name("firmware")

_PREFIX = "riscv64-unknown-elf-"
_TIMEOUT_SECONDS = 1800
# Later versions of the ISA need `_zicsr` in -march, and GCC then finds no libgcc to match.
_TARGET = ("-misa-spec=2.2", "-march=rv32im", "-mabi=ilp32")
_FLAGS = (*_TARGET, "-O2", "-flto", "-ffreestanding", "-nostdlib", "-Wall")


def require_compiler() -> None:
    if not shutil.which(f"{_PREFIX}gcc"):
        raise InvalidError(
            f"the cross compiler {_PREFIX}gcc is not on PATH. On Debian or Ubuntu: "
            "sudo apt install gcc-riscv64-unknown-elf"
        )


def build_firmware(model: Executable, samples: bytes, defines: Mapping[str, int], system: System) -> bytes:
    """The RAM's first contents."""
    litex = Path(str(resources.files("litex.soc")))
    cpu = litex / "cores" / "cpu" / "vexriscv"
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        written = model.save_c(work, "net")  # As `polaris compile net.tflite --c` does.
        (work / "samples.bin").write_bytes(samples)
        (work / "generated").symlink_to(system.folder)
        sources = [cpu / "crt0.S", *FIRMWARE.glob("*.c"), *(path for path in written if path.suffix == ".c")]
        options = [f"-I{folder}" for folder in (work, cpu, litex / "software" / "include")]
        options += [f"-D{name}={value}u" for name, value in defines.items()]
        options += ['-DPOLARIS_CONSTANTS_SECTION=__attribute__((section(".constants")))']
        _run("gcc", [*_FLAGS, *options, "-T", FIRMWARE / "link.ld", *sources, "-lgcc", "-o", "net.elf"], work)
        _run("objcopy", ["-O", "binary", "net.elf", "net.bin"], work)
        return (work / "net.bin").read_bytes()


def _run(tool: str, arguments: list[str | Path], folder: Path) -> None:
    command = [_PREFIX + tool, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=_TIMEOUT_SECONDS)
    if done.returncode:
        raise DeviceError(f"{_PREFIX}{tool} failed:\n{done.stderr[-2000:]}")
