"""The commands and the code of `docs/firmware.md` work as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.c_rig import STRICT

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/firmware.md").read_text(encoding="utf-8")

# What the page uses of AMD's headers. The registers read as zero, as where no core is.
STAND_IN = """\
#pragma once
#include <stdint.h>
typedef uint32_t u32;
typedef intptr_t INTPTR;
typedef uint64_t XTime;
#define COUNTS_PER_SECOND (650000000 / 2)
static inline u32 Xil_In32(uintptr_t address) { return 0 * (u32)address; }
static inline void Xil_Out32(uintptr_t address, u32 value) { (void)address, (void)value; }
static inline void Xil_DCacheFlushRange(INTPTR address, u32 size) { (void)address, (void)size; }
static inline void Xil_DCacheInvalidateRange(INTPTR address, u32 size) { (void)address, (void)size; }
static inline void XTime_GetTime(XTime *time) { *time = 0; }
"""
MAIN = """\
#include <stdio.h>
#include "polaris_runtime.h"
polaris_status set_up(void);
int main(void) { return puts(polaris_status_name(set_up())) < 0; }
"""


def test_the_page_builds_a_program(tmp_path):
    def run(*command):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.check_output(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, timeout=900, text=True
        )

    (tmp_path / "host").symlink_to(ROOT / "host")
    run("sh", "-ec", *re.findall(r"```sh\n(.*?)```", PAGE, re.S))
    files = dict(re.findall(r"```c\n/\* (\S+) \*/\n(.*?)```", PAGE, re.S))
    assert len(files) == PAGE.count("```c")
    files |= {f"{name}.h": '#include "stand_in.h"\n' for name in ("xil_cache", "xil_io", "xtime_l")}
    folder = tmp_path / "firmware"
    for name, text in (files | {"stand_in.h": STAND_IN, "main.c": MAIN}).items():
        (folder / name).write_text(text)
    run("cc", "-std=c99", *STRICT, *folder.glob("*.c"), "-o", "program")
    assert run("./program") == "POLARIS_ERROR_NO_CORE\n"


def test_the_page_explains_every_failure():
    names = set(re.findall(r"POLARIS_ERROR_(\w+)", (ROOT / "host/c/polaris_runtime.h").read_text()))
    assert names
    assert [name for name in names if f"`{name}`" not in PAGE] == []
