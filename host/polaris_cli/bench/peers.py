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
_U65, _U85, _U85_512 = "Ethos-U65-256, estimated", "Ethos-U85-256, estimated", "Ethos-U85-512, estimated"

PUBLISHED = {
    64: {
        "ad01": {_ANDES: 50_623, _U55_64: 41_090},
        "ResNet-8": {_ANDES: 231_927, _U55_64: 356_303},
        "KWS": {_ANDES: 84_083, _U55_64: 137_709},
        "VWW": {_ANDES: 245_386, _U55_64: 355_816},
        "MobileNetV2": {_U55_64: 11_443_121},
    },
    256: {
        "ad01": {_RENESAS: 66_000, _U55_256: 40_929, _U65: 40_825, _U85: 21_358, _U85_512: 11_113},
        "ResNet-8": {_RENESAS: 169_965, _U55_256: 107_151, _U65: 101_316, _U85: 84_465, _U85_512: 48_786},
        "KWS": {_RENESAS: 54_500, _U55_256: 56_222, _U65: 53_266, _U85: 39_720, _U85_512: 26_446},
        "VWW": {_RENESAS: 181_009, _U55_256: 146_940, _U65: 120_971, _U85: 116_540, _U85_512: 68_727},
        "MobileNetV2": {_U55_256: 3_779_015, _U65: 3_240_477, _U85: 3_342_327, _U85_512: 1_734_116},
        "YOLO": {_U65: 2_748_239, _U85: 2_538_362, _U85_512: 1_408_602},
        "Encoder": {_U85: 2_091_198},
        "LSTM": {_U65: 80_744, _U85: 188_681},
        "Wake-word": {_U85: 27_574},
    },
}
"""Cycles, by our MACs a cycle and then by network. The U85-512 has twice as many."""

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
