import json
import os
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from polaris import Config
from polaris.model import edges
from polaris_cli import main
from polaris_cli.bench import compiling, networks, peers
from polaris_cli.bench.figure import Figure
from tests.support.networks import DIGITS
from tests.support.recorded_cycles import CHARTED, PAGE, recorded_cycles

SLOW = "MobileNetV2", "Encoder"
WORST_RISE = 1.02


def bench(*arguments):
    return CliRunner().invoke(
        main, ["bench", *map(str, arguments)], env={"POLARIS_MODELS": None, "POLARIS_CORPUS": None}
    )


@pytest.mark.parametrize("config", ["m64", "m256"])
@pytest.mark.parametrize(
    "network",
    [
        pytest.param(x, id=x.name, marks=[pytest.mark.long] if x.name in SLOW else [])
        for x in networks.NETWORKS
    ],
)
def test_cycles_and_traffic_are_no_worse_than_recorded(context, models, corpus, config, network):
    path = next(path for folder in (models, corpus) for path in folder.rglob(network.file))
    cycles, moved = networks.measure(context(f"sim:{config}"), network, path)
    recorded = {label: row.get(network.name) for label, row in recorded_cycles().items()}
    assert cycles.value <= WORST_RISE * recorded[f"Polaris `{config}`"]
    assert (
        moved.value <= WORST_RISE * (recorded[f"Bytes on `{config}`"] or moved.value) and moved.meets_target
    )
    assert cycles.at_most == recorded[f"Target for `{config}`"]
    assert cycles.meets_target or recorded[f"Polaris `{config}`"] > cycles.at_most, "a target was lost"
    assert cycles.beside.pop("Limit") == recorded[f"Limit for `{config}`"]
    assert cycles.beside == {name: recorded[name] for name in cycles.beside}


def test_the_chart_and_the_readme_show_the_recorded_cycles():
    chart, headline = (
        PAGE.with_suffix(".svg").read_text(encoding="utf-8"),
        recorded_cycles(PAGE.parents[1] / "README.md"),
    )
    for label in ("Polaris `m64`", "Polaris `m256`"):
        recorded = {name: recorded_cycles()[label][name] for name in CHARTED}
        assert headline[label] == recorded, "run make figures"
        assert [count for count in recorded.values() if f">{count:,}<" not in chart] == [], "run make figures"


def test_a_network_stands_beside_its_peers(models):
    result = bench("AD01", "--config", "m64", "--models", models)
    assert result.exit_code == 0
    for text in ("at most 37,000: met", "Andes", "50,623", "Limit", "33,860", "not an MLPerf submission"):
        assert text in result.stdout


def test_compiling_is_measured_in_a_process_of_its_own():
    seconds, peak = compiling.compile_cost(DIGITS, Config.load("m16"))
    assert 0 < seconds.value < 60 and 10 < peak.value < 300


def test_json_is_one_object():
    result = bench("quantized", "float", "--config", "m16", "--json")
    figures = json.loads(result.stdout)["sim:m16"]
    assert [figure["name"] for figure in figures] == ["int8 quantized add", "int8 quantized comparison"]
    assert "float does not apply" in result.stderr


def test_a_missed_target_is_a_failed_check(models):
    result = bench("ad01", "--device", "sim:m64?latency=400", "--models", models)
    assert result.exit_code == 1
    assert "MISSED" in result.stdout and "targets missed: ad01" in result.stderr


def test_a_wrong_result_gives_no_figure(models, monkeypatch):
    real = edges.unpack
    monkeypatch.setattr(edges, "unpack", lambda *arguments: list(map(np.invert, real(*arguments))))
    result = bench("ad01", "--config", "m64", "--models", models)
    assert result.exit_code == 1
    assert "to differ from the golden model" in result.stderr and "cycles" not in result.stdout


def test_a_missing_model_is_named(tmp_path):
    for result in (bench("kws"), bench("kws", "--models", tmp_path)):
        assert result.exit_code == 2 and "kws_ref_model.tflite" in result.stderr


def test_vela_gives_its_published_estimate(models, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    assert (
        peers.vela_cycles(models / "kws_ref_model.tflite", 64)
        == peers.PUBLISHED[64]["KWS"]["Ethos-U55-64, estimated"]
    )


def test_a_missing_vela_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = bench("--vela")
    assert result.exit_code == 2 and "pip install ethos-u-vela" in result.stderr


@pytest.mark.parametrize(
    ("limits", "met"),
    [
        ({}, True),
        ({"at_most": 5}, True),
        ({"at_most": 4}, False),
        ({"at_least": 5}, True),
        ({"at_least": 6}, False),
    ],
)
def test_targets(limits, met):
    assert Figure("work", 5, "cycles", **limits).meets_target == met
