"""Spreading a data set over devices, and long runs at a terminal."""

import os
import pty
import select
import signal
import subprocess
import sys
import termios
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from distributed import LocalCluster

import polaris
from polaris_cli import main
from polaris_cli.models.runners import _slots
from tests.support.networks import DIGIT_SAMPLES, DIGITS, chain

IMAGES = np.load(DIGIT_SAMPLES)["input_0"]


def test_results_come_in_order_from_every_device():
    samples = ((IMAGES[index % 10],) for index in range(35))
    with ThreadPoolExecutor(2) as executor:
        results = list(polaris.map_model(DIGITS, samples, executor, ["sim:m16", "sim:m64"]))
    assert [outputs[0].argmax() for outputs, _ in results] == [index % 10 for index in range(35)]
    assert {report.config.name for _, report in results} == {"m16", "m64"}


@pytest.mark.parametrize(
    ("samples", "devices", "cause"),
    [([(IMAGES,)], ["sim:m64"], "shape"), (7, ["sim:m64"], "iterable"), ([], "sim:m64", "devices")],
)
def test_errors_reach_the_caller(samples, devices, cause):
    with ThreadPoolExecutor(1) as executor, pytest.raises(polaris.InvalidError, match=cause):
        list(polaris.map_model(DIGITS, samples, executor, devices))


def test_an_executor_that_does_nothing_times_out():
    with ThreadPoolExecutor(1) as executor:
        executor.submit((over := threading.Event()).wait, 60)
        with pytest.raises(polaris.DeviceError, match="no task"):
            list(polaris.map_model(DIGITS, [(IMAGES[0],)], executor, ["sim:m64"], timeout=0.05))
        over.set()


def test_a_board_is_never_opened_twice_at_once():
    assert _slots(["sim:m64", "serial:A", "serial:A"], 3) == ["serial:A", "sim:m64", "sim:m64"]
    assert _slots(["serial:A", "serial:B"], 8) == ["serial:A", "serial:B"]


def run_digits(folder, *options):
    arguments = ["run", DIGITS, "--input", DIGIT_SAMPLES, "--output", folder / "out.npz", "--check", *options]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def assert_reads_digits(folder, *options):
    result = run_digits(folder, *options)
    assert result.exit_code == 0, result.output
    assert np.load(folder / "out.npz")["output_0"].argmax(-1).ravel().tolist() == list(range(10))


def test_jobs(tmp_path):
    assert_reads_digits(tmp_path, "--jobs", 2)


def test_dask(tmp_path):
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        assert_reads_digits(tmp_path, "--dask", cluster.scheduler_address)
        ran = [name for name in cluster.scheduler.task_prefixes if "run" in name]
    assert ran


def test_dask_without_a_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr("polaris_cli.models.runners._CONNECT_SECONDS", 0.2)
    with LocalCluster(n_workers=0, dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        results = {"has no workers": run_digits(tmp_path, "--dask", address)}
    results["no scheduler answers"] = run_digits(tmp_path, "--dask", address)
    for cause, result in results.items():
        assert result.exit_code == 2
        assert cause in result.stderr


def _read_until(terminal, text):
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], 300)[0], seen
        seen += os.read(terminal, 4096)
    return seen


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_progress_shows_and_ctrl_c_stops_it(m64, tmp_path, jobs):
    (tmp_path / "m.tflite").write_bytes(chain(20, side=16, channels=16))
    np.save(tmp_path / "x.npy", np.zeros((2000, 16, 16, 16), np.int8))
    terminal, other_end = pty.openpty()
    termios.tcsetwinsize(other_end, (24, 80))
    command = [
        sys.executable,
        "-m",
        "polaris_cli",
        "run",
        "m.tflite",
        "-i",
        "x.npy",
        "-o",
        "y.npz",
        "--jobs",
        jobs,
    ]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=other_end,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits SIG_IGN.
    ) as process:
        try:
            _read_until(terminal, b"/2000 samples")
            process.send_signal(signal.SIGINT)
            assert b"Traceback" not in _read_until(terminal, b"Aborted")
            process.communicate(timeout=30)  # The workers share the pipe, so this waits for them too.
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        finally:
            os.close(terminal)
            os.close(other_end)
    assert process.returncode == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.tflite", "x.npy"]
