"""The files that `save_c` writes: they compile anywhere, stay small, and keep users' text as text."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import polaris
from polaris import Config, InvalidError, NotSupportedError
from polaris.isa import CoreStatus, Fault, Register
from polaris.isa.registers import CONFIG_REGISTERS, IDENTITY, VERSION
from polaris_hw.export.c_header import c_header
from tests.support.c_rig import STRICT, Rig, build
from tests.support.networks import DIGITS, identity
from tests.support.tflite_builder import Builder
from tests.support.tflite_cases import CASES, Draw

RV32 = "riscv64-unknown-elf-gcc"
HOSTILE = ['"; } int main; /* \\', "*/ #error\n??/", "%s\x07\t$@`", "größe 模型", "7", "", "int", "x" * 5000]


def run(folder, *command):
    return subprocess.check_output(command, cwd=folder, timeout=300, text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    written = polaris.compile(DIGITS, "m16").save_c(path := tmp_path_factory.mktemp("c") / "new", "digits")
    assert sorted(written) == sorted(path.iterdir())
    return path


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]], ids=["C", "C++"])
def test_the_folder_compiles_by_itself_with_no_warning(folder, compiler):
    run(folder, *compiler, *STRICT, "-O2", "-Wconversion", "-Wshadow", "-c", *folder.glob("*.c"))
    assert {"model_digits", "polaris_run"} <= set(run(folder, "nm", *folder.glob("*.o")).split())


@pytest.mark.skipif(not shutil.which(RV32), reason=f"install {RV32}")
def test_on_rv32_the_runtime_is_small_and_needs_nothing(folder, tmp_path):
    flags = ["-march=rv32i", "-mabi=ilp32", "-Os", "-ffreestanding", "-std=c99", *STRICT]
    run(tmp_path, RV32, *flags, "-c", *folder.glob("*.c"))
    sizes = run(tmp_path, RV32.replace("gcc", "size"), "polaris_runtime.o", "model_digits.o").splitlines()
    (code, *variables), (_, *model_variables) = (map(int, line.split()[:3]) for line in sizes[1:])
    assert code <= 4096
    assert variables == model_variables == [0, 0]
    assert run(tmp_path, RV32.replace("gcc", "nm"), "--undefined-only", "polaris_runtime.o") == ""


def test_the_runtimes_constants_are_those_of_the_isa(folder):
    source, header = ((folder / f"polaris_runtime.{suffix}").read_text() for suffix in "ch")
    written = {name: int(value, 0) for name, value in re.findall(r"^    ([A-Z_]+) = (\w+),?$", source, re.M)}
    isa = {
        "IDENTITY": IDENTITY,
        "REGISTER_MAP": VERSION.register_map,
        **{f"REG_{register.name}": register for register in Register},
        **{f"FAULT_{fault.name}": fault for fault in Fault},
        **{f"STATUS_{x.name.upper()}": ((1 << x.width) - 1) << x.offset for x in CoreStatus.FIELDS},
    }
    assert len(written) > 20
    assert written == {name: isa[name] for name in written}
    assert f"POLARIS_CONFIG_WORDS {len(CONFIG_REGISTERS)}\n" in header


def test_the_runtime_and_the_cores_own_header_go_together(folder, tmp_path):
    (tmp_path / "both.c").write_text(f'{c_header(Config.load("m16"))}\n#include "polaris_runtime.c"\n')
    run(tmp_path, "cc", "-std=c99", *STRICT, "-I", folder, "-c", "both.c")


def test_names_stay_text(tmp_path):
    executables = [polaris.compile(identity([1, 3], name=name), "m16") for name in HOSTILE]
    headers = [exe.save_c(tmp_path, name)[0] for exe, name in zip(executables, HOSTILE, strict=True)]
    assert {path.parent for path in headers} == {tmp_path}
    with Rig(build(tmp_path, [path.stem for path in headers]), executables, Config.load("m16")) as rig:
        for index, name in enumerate(HOSTILE):
            assert rig.call("describe_input", index, 0).split()[4] == f"x{name.encode()[:1024].hex()}"


def with_conversions(*, first):
    b = Builder()
    x = b.input([1, 4], np.float32) if first else b.input([1, 4], np.int8, 0.5)
    x = b.op("QUANTIZE", [x], b.tensor([1, 4], np.int8, 0.5)) if first else x
    y = b.op("ADD", [x, x], b.like(x), "Add")
    b.op("DEQUANTIZE", [y], b.tensor([1, 4], np.float32))
    return b.finish(), y.index


def test_work_for_the_host_is_refused_with_the_cut_that_avoids_it(tmp_path):
    model, end = with_conversions(first=False)
    with pytest.raises(NotSupportedError, match=f"DEQUANTIZE.*--cut {end}$"):
        polaris.compile(model, "m16").save_c(tmp_path, "net")
    with pytest.raises(NotSupportedError, match="integer inputs"):
        polaris.compile(with_conversions(first=True)[0], "m16").save_c(tmp_path, "net")
    assert list(tmp_path.iterdir()) == []
    assert polaris.compile(model, "m16", outputs=[end]).save_c(tmp_path, "net")
    assert polaris.compile(model, "m64").save_c(tmp_path, "net")


def test_a_detector_is_refused_with_a_cut_that_works(tmp_path):
    CASES[case := ("TFLite_Detection_PostProcess", "uint8")](d := Draw(*case, 0))
    with pytest.raises(NotSupportedError, match="TFLite_Detection_PostProcess") as refusal:
        polaris.compile(d.finish(), "m16").save_c(tmp_path, "net")
    cut = [int(tensor) for tensor in re.findall(r"--cut (\d+)", str(refusal.value))]
    assert polaris.compile(d.finish(), "m16", outputs=cut).save_c(tmp_path, "net")


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InvalidError, match=r"cannot make the folder .*file"):
        polaris.compile(DIGITS).save_c(tmp_path / "file", "digits")
