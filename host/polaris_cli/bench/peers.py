"""What accelerators of our size need for the same models. `docs/performance.md` has the sources."""

import csv
import shutil
import subprocess
import tempfile
from pathlib import Path

from polaris import extras
from polaris_cli.frame import CheckError, InputError

_ANDES, _RENESAS = "Andes AnDLA I370, measured", "Ethos-U55 in RA8P1, measured"
_U55_64, _U55_256 = "Ethos-U55-64, estimated", "Ethos-U55-256, estimated"

PUBLISHED = {
    64: {
        "ad01": {_ANDES: 50_623, _U55_64: 41_090},
        "ResNet-8": {_ANDES: 231_927, _U55_64: 356_303},
        "KWS": {_ANDES: 84_083, _U55_64: 137_709},
        "VWW": {_ANDES: 245_386, _U55_64: 355_816},
        "MobileNetV2": {_U55_64: 11_443_121},
    },
    256: {
        "ad01": {_RENESAS: 66_000, _U55_256: 40_929},
        "ResNet-8": {_RENESAS: 169_965, _U55_256: 107_151},
        "KWS": {_RENESAS: 54_500, _U55_256: 56_222},
        "VWW": {_RENESAS: 181_009, _U55_256: 146_940},
        "MobileNetV2": {_U55_256: 3_779_015},
    },
}
"""Cycles, by MACs a cycle and then by network."""

CAVEAT = (
    "Polaris's cycles are those of the core alone, and are not an MLPerf submission. The peers' memories\n"
    "differ from ours, and their measured figures include the host's share."
)

_VELA_OPTIONS = {
    "--config": "Arm/vela.ini",
    "--system-config": "Ethos_U55_High_End_Embedded",
    "--memory-mode": "Sram_Only",
    "--optimise": "Performance",
}
_VELA_SECONDS = 600


def find_vela() -> str:
    if not (program := shutil.which("vela")):
        raise InputError(f"--vela needs Arm's compiler on the PATH: {extras.install_command('ethos-u-vela')}")
    return program


def vela_cycles(model: Path, macs: int) -> int:
    """Arm's compiler's own estimate for an Ethos-U55 of that size, with everything in SRAM."""
    with tempfile.TemporaryDirectory() as folder:
        options = _VELA_OPTIONS | {"--accelerator-config": f"ethos-u55-{macs}", "--output-dir": folder}
        command = [find_vela(), model.resolve(), *(word for pair in options.items() for word in pair)]
        try:
            subprocess.run(command, capture_output=True, text=True, timeout=_VELA_SECONDS, check=True)
        except subprocess.CalledProcessError as error:
            raise CheckError(
                f"vela failed on {model.name}: {(error.stderr or error.stdout).strip()}"
            ) from None
        except subprocess.TimeoutExpired:
            raise CheckError(f"vela took more than {_VELA_SECONDS} s on {model.name}") from None
        (summary,) = Path(folder).glob("*_summary_*.csv")
        (row,) = csv.DictReader(summary.read_text().splitlines())
    return round(float(row["cycles_total"]))
