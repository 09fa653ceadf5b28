"""`polaris simulate`, as a user runs it: in a process of its own."""

import json
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from polaris_cli import main

BUILD_SECONDS = 900


@pytest.mark.parametrize(
    ("options", "form", "clock_mhz"),
    [
        ("--board ulx3s-25f --clock 25", r"serial:/dev/\S+", 25),
        ("--board ulx3s-85f --config m16 --link ethernet", r"udp:127\.0\.0\.1:\d+\?key=[0-9a-f]{16}&\S+", 90),
    ],
    ids=["serial", "ethernet"],
)
def test_it_prints_a_url_serves_one_driver_after_another_and_stops_cleanly(options, form, clock_mhz):
    command = [sys.executable, "-m", "polaris_cli", "simulate", *options.split()]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        try:
            url = pool.submit(process.stdout.readline).result(BUILD_SECONDS).strip()
            assert re.fullmatch(form, url)
            for _ in range(2):
                result = CliRunner().invoke(main, ["info", "--device", url, "--json"])
                assert result.exit_code == 0, result.output
                facts = json.loads(result.stdout)
                assert (facts["name"], facts["clock_mhz"]) == ("m16", clock_mhz)
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 0
        finally:
            process.kill()


def test_a_board_without_a_bridge_points_to_the_simulated_core():
    result = CliRunner().invoke(main, ["simulate", "--board", "pynq-z2"])
    assert result.exit_code == 2
    assert "--device sim:m64" in result.stderr
