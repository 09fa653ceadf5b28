"""Measures loading a model in a fresh process: `python -m tools.compile_time MODEL [DEVICE]`."""

import json
import re
import sys
import time
from pathlib import Path

import polaris


def measure(model, device="sim:m64"):
    with polaris.create_context(device) as ctx:
        Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak of building the simulator.
        start = time.process_time()
        ctx.load_model(model)
        seconds = time.process_time() - start
    peak_kib = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return {"cpu_seconds": round(seconds, 2), "peak_mib": peak_kib >> 10}


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
