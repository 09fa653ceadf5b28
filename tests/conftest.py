"""Fixtures that all tests share."""

import os
from pathlib import Path

import hypothesis
import pytest

import polaris

hypothesis.settings.register_profile(
    "polaris",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[hypothesis.HealthCheck.too_slow, hypothesis.HealthCheck.function_scoped_fixture],
)
hypothesis.settings.load_profile("polaris")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests marked long")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: takes minutes, so it runs only with --long")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


def _forbid_skip(report):
    if os.environ.get("POLARIS_NO_SKIP") and report.skipped:
        report.outcome, report.longrepr = "failed", f"POLARIS_NO_SKIP forbids this skip: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


@pytest.fixture(params=["verilator", "icarus"])
def simulator(request):
    """Runs a cocotb testbench once on each simulator."""
    return request.param


def _folder(variable, contents):
    folder = os.environ.get(variable)
    if not folder:
        pytest.skip(f"set {variable} to a folder of {contents}")
    assert Path(folder).is_dir(), f"{variable} names {folder}, which is not a folder"
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def models():
    """The folder of public `.tflite` models with their stored cases."""
    return _folder("POLARIS_MODELS", "reference models")


@pytest.fixture(scope="session")
def corpus():
    """The folder of models as converters export them and as people publish them."""
    return _folder("POLARIS_CORPUS", "exported and published models")


@pytest.fixture(scope="session")
def context():
    """Gives the context of a device URL, opened once in each process. Tests must not close it."""
    contexts = {}

    def shared(url):
        if url not in contexts:
            contexts[url] = polaris.create_context(url)
        return contexts[url]

    yield shared
    for opened in contexts.values():
        opened.close()


@pytest.fixture(scope="session")
def m16(context):
    return context("sim:m16")


@pytest.fixture
def new_m16():
    """A context that no other test has used, so a freed address is the next to be given out."""
    with polaris.create_context("sim:m16") as ctx:
        yield ctx


@pytest.fixture
def frequent_looks(monkeypatch):
    """Makes the driver look at a simulated job's progress as often as it can."""
    monkeypatch.setattr("polaris.runtime.device._LOOK_SECONDS", 0)
    monkeypatch.setattr("polaris_sim.device.transport._SLICE_SECONDS", 0.0)


@pytest.fixture(scope="session")
def m64(context):
    return context("sim:m64")


@pytest.fixture(scope="session")
def m256(context):
    return context("sim:m256")


@pytest.fixture(scope="session", params=["m16", "m64", "m256"])
def each_ctx(request, context):
    """Runs a test once on each named configuration."""
    return context(f"sim:{request.param}")
