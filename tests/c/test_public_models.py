"""On public models, the C runtime gives Python's results in Python's cycles."""

import numpy as np
import pytest

import polaris
from tests.support.c_rig import Rig, build
from tests.support.tflite_builder import assert_matches


def compare(ctx, folder, paths, calls):
    executables = [polaris.compile(path, ctx.config) for path in paths]
    symbols = [exe.save_c(folder, path.stem)[0].stem for exe, path in zip(executables, paths, strict=True)]
    random = np.random.default_rng(0)
    with Rig(build(folder, symbols), executables, ctx.config) as rig:
        assert rig.status("open") == "OK"
        for index, executable in enumerate(executables):
            net = ctx.load_model(executable)
            rig.bind(0, index)
            for _ in range(calls if executable.state_bytes else 1):
                inputs = [
                    random.random(x.shape) if x.dtype.kind == "f" else random.integers(128, size=x.shape)
                    for x in net.inputs
                ]
                assert_matches(rig.infer(0, *inputs), net(*inputs), exactly=True)
                assert rig.call("cycles", 0) == net.report.cycles, paths[index]


def test_small_models(m64, models, tmp_path):
    names = "kws_ref_model", "hello_world_float", "micro_speech"
    compare(m64, tmp_path, [models / f"{name}.tflite" for name in names], 1)


@pytest.mark.long
def test_every_model(m64, models, corpus, tmp_path):
    compare(m64, tmp_path, [*sorted(models.glob("*.tflite")), corpus / "public/okay_nabu_v2.tflite"], 4)
