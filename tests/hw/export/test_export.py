"""`polaris verilog`, and each file that it writes in the hands of the tool that it is for."""

import dataclasses
import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import polaris
from polaris.isa import CONFIGS, Command, CoreStatus, Header, Register, catalog
from polaris_cli import main
from polaris_sim import toolchain, verilate

NAMES = ["polaris_core.v", "polaris_core.h", "polaris_core.core", "package_ip.tcl"]
CUSTOM = dataclasses.replace(
    CONFIGS["m16"], name="my-core.1", scratchpad_bytes=16 << 10, weight_bytes=2 << 10, accumulator_rows=32
)


def toml(path, **changes):
    """Saved as a Windows editor would."""
    values = dataclasses.asdict(CUSTOM) | changes
    lines = [f"{name} = {json.dumps(value)}" for name, value in values.items() if value is not None]
    path.write_text("\n".join(["# A core of my own", *lines]), encoding="utf-8-sig", newline="\r\n")
    return str(path)


def run(*command, cwd, env=None):
    environment = os.environ | (env or {})
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files of `CUSTOM`."""
    folder = tmp_path_factory.mktemp("export") / "a new" / "folder"
    config = toml(folder.parents[1] / "custom.toml")
    result = CliRunner().invoke(main, ["verilog", "--config", config, "-o", str(folder), "--json"])
    assert json.loads(result.stdout) == {"config": CUSTOM.name, "files": [str(folder / n) for n in NAMES]}
    return folder


def test_another_process_writes_the_same_bytes(folder, tmp_path):
    command = [sys.executable, "-m", "polaris_cli", "verilog", "--config", toml(tmp_path / "same.toml")]
    run(*command, "-o", ".", cwd=tmp_path, env={"PYTHONHASHSEED": "77", "TZ": "Asia/Tokyo"})
    for name in NAMES:
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes(), name


def test_a_configuration_file_of_version_1_means_the_same_core(tmp_path):
    (path := tmp_path / "old.toml").write_text(
        'name = "m64"\nbus_bytes = 8\nscratchpad_bytes = 81920\nweight_bytes = 16384\n'
        "accumulator_rows = 64\nrequantizer_lanes = 8\nvector_lanes = 4\nfloat_lanes = 2\n"
    )
    config = polaris.Config.load(path)
    assert config == CONFIGS["m64"] and (config.macs, config.array_rows, config.line_words) == (64, 8, 0)


def test_no_file_holds_a_path_or_a_placeholder(folder):
    for name in NAMES:
        text = (folder / name).read_text()
        assert not re.search(r"\.py\b|\s/\w+/\w|@\w+@", text), name
        assert str(Path(polaris.__file__).parents[2]) not in text and str(folder.parent) not in text


def test_fusesoc_lints_the_core_with_only_the_named_waivers(folder, tmp_path):
    assert tuple(re.findall(r"-Wno-(\w+)", (folder / "polaris_core.core").read_text())) == verilate.WAIVERS
    (tmp_path / "ip").mkdir()
    for name in NAMES:
        (tmp_path / "ip" / name).write_bytes((folder / name).read_bytes())
    environment = {
        "PATH": os.pathsep.join([os.environ["PATH"], str(toolchain.verilator().program.parent)]),
        **{f"XDG_{kind}_HOME": str(tmp_path) for kind in ("CACHE", "CONFIG", "DATA")},
    }
    fusesoc = [sys.executable, "-m", "fusesoc.main", "--cores-root", "ip"]
    log = run(*fusesoc, "run", "--target", "lint", "polaris:ip:polaris_core", cwd=tmp_path, env=environment)
    assert "verilator" in log
    assert "--lint-only" in next(tmp_path.rglob("*.vc")).read_text()


@pytest.mark.long
@pytest.mark.parametrize("name", CONFIGS)
def test_each_named_configuration_passes_lint(name, tmp_path):
    assert CliRunner().invoke(main, ["verilog", "--config", name, "-o", str(tmp_path)]).exit_code == 0
    waivers = [f"-Wno-{name}" for name in verilate.WAIVERS]
    toolchain.run([toolchain.verilator().program, "--lint-only", *waivers, tmp_path / "polaris_core.v"])


def test_c_builds_the_commands_that_the_driver_does(folder, tmp_path):
    rng, body, expected = random.Random(0), [], []

    def draw(record, prefix):
        values = {field.name: rng.randint(field.low, field.high) for field in record.FIELDS}
        for field in record.FIELDS:
            macro = f"{prefix}POLARIS_{record.__name__.upper()}_{field.name.upper()}"
            if field.width > 64:
                values[field.name] = draw(polaris.isa.vector.Stream, f"{macro} + ").pack()
            else:
                body.append(f"polaris_set(c, {macro}, (uint64_t){values[field.name]}ll);")
        return record(**values)

    for record in (record for record in catalog.RECORDS if issubclass(record, Command)):
        body.append(f"{{ uint8_t c[POLARIS_{record.__name__.upper()}_BYTES] = {{0}};")
        expected.append(draw(record, "").encode(draw(Header, "")).hex())
        body.append('for (unsigned i = 0; i < sizeof c; ++i) printf("%02x", c[i]);\nputs(""); }')
    status = CoreStatus.unpack(0x4591)
    for expression, value in {
        "polaris_get(0x4591, POLARIS_CORE_STATUS_FAULT)": status.fault,
        "polaris_get(0x4591, POLARIS_CORE_STATUS_CULPRIT)": status.culprit,
        "POLARIS_FAULT_SLVERR": polaris.isa.Fault.SLVERR,
        "POLARIS_CONFIG_SCRATCHPAD_BYTES": CUSTOM.scratchpad_bytes,
        **{f"POLARIS_REG_{register.name}": register for register in Register},
    }.items():
        body.append(f'printf("%u\\n", (unsigned){expression});')
        expected.append(str(int(value)))

    page = (Path(__file__).parents[3] / "docs" / "integration.md").read_text()
    includes = [
        "#include <stdio.h>",
        '#include "polaris_core.h"',
        re.search(r"```c\n(.*?)```", page, re.S)[1],
    ]
    body.append("static uint32_t r[64]; r[POLARIS_REG_STATUS / 4] = 0x502;")
    body.append('printf("%d\\n", run_job(r, 16, 32, 1));')
    expected.append(str(int(polaris.isa.Fault.SLVERR)))
    (tmp_path / "main.c").write_text("\n".join([*includes, "int main(void) {", *body, "}", ""]))
    for language, standard in (("c", "c99"), ("c++", "c++11")):
        flags = ["-x", language, f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror"]
        toolchain.run([toolchain.verilator().compiler, *flags, "-I", folder, "main.c"], cwd=tmp_path)
        assert run("./a.out", cwd=tmp_path).split() == expected


@pytest.mark.long  # Not every Python comes with Tcl.
def test_the_packaging_script_is_tcl_that_names_the_right_things(folder):
    """Vivado is not run: its commands are only recorded."""
    tcl, calls = pytest.importorskip("tkinter").Tcl(), []
    tcl.createcommand("unknown", lambda *words: calls.append(words) or words[0])
    tcl.eval("set argc 0; set argv {}")
    tcl.call("source", str(folder / "package_ip.tcl"))
    arguments = {words[0]: words[1:] for words in calls}
    assert tcl.splitlist(arguments["add_files"][0]) == (str(folder / "polaris_core.v"),)
    assert ("set_property", "range", "16384", "ipx::get_address_blocks") in calls
    assert ("set_property", "display_name", "Polaris my-core.1", "ipx::current_core") in calls
    ports = re.search(r"module polaris_core\((.*?)\);", (folder / "polaris_core.v").read_text(), re.S)[1]
    buses = [words[2] for words in calls if words[0] == "ipx::associate_bus_interfaces"]
    assert len(buses) == 2 and all(f"{bus}_awvalid" in ports for bus in buses)


@pytest.mark.parametrize(
    "change",
    [
        {"bus_bytes": 3},
        {"scratchpad_bytes": 1000},
        {"weight_bytes": "8k"},
        {"accumulator_rows": 32.0},
        {"requantizer_lanes": 8},
        {"vector_lanes": None},
        {"float_lanes": True},
        {"arrays": 2},
        {"line_words": 64},
        {"frugal": True},
        {"frugal": 0},
        {"name": 'a"; $finish; //'},
        {"lanes": 2},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_impossible_configuration_is_refused_by_its_field(change, tmp_path):
    config, (field,) = toml(tmp_path / "bad.toml", **change), change
    result = CliRunner().invoke(main, ["verilog", "--config", config, "-o", str(tmp_path / "out")])
    assert result.exit_code == 2 and re.search(f"{field} must|field {field}", result.stderr)
    assert not (tmp_path / "out").exists()
    with pytest.raises(polaris.InvalidError, match=field):
        polaris.create_context(f"sim:{config}")
