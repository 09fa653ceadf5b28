"""The `udp:` device, on sockets of the loopback address."""

import socket
import traceback

import pytest

import polaris

KEY = "0123456789abcdef"


@pytest.fixture
def listener():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listening:
        listening.bind(("127.0.0.1", 0))
        yield listening


def refusal(url, error, message):
    with pytest.raises(error, match=message) as raised:
        polaris.create_context(url)
    assert KEY[:12] not in "".join(traceback.format_exception(raised.value)).lower()


def test_a_silent_address_times_out(listener):
    url = f"udp:127.0.0.1:{listener.getsockname()[1]}?key={KEY}&timeout=0.2"
    refusal(url, polaris.DeviceError, r"silent for 0\.2 s.*--link ethernet")


def test_a_port_that_has_closed_is_a_device_error(listener):
    url = f"udp:127.0.0.1:{listener.getsockname()[1]}?key={KEY}&timeout=0.2"
    listener.close()
    refusal(url, polaris.DeviceError, "Connection refused")


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("udp:", "needs a host and a port"),
        ("udp:127.0.0.1?key={key}", "needs a host and a port"),
        ("udp:127.0.0.1:65536?key={key}", "needs a host and a port"),
        ("udp:127.0.0.1:{port}&key={key}", "needs a host and a port"),
        ("udp:127.0.0.1:{port}", "needs the board's key"),
        ("udp:127.0.0.1:{port}?key={key}0", "needs the board's key"),
        ("udp:127.0.0.1:{port}?key={key}?timeout=1", "needs the board's key"),
        ("udp:127.0.0.1:{port}?{key}", "only the options key and timeout"),
        ("udp:127.0.0.1:{port}?key={key}&key={key}", "given twice"),
        ("udp:127.0.0.1:{port}?key={key}&timeout=0", "timeout must be"),
        ("udp:127.0.0.1:{port}?timeout=1?key={key}", "needs the board's key"),
        ("upd:127.0.0.1:{port}?key={key}", "starts with one of"),
        ("127.0.0.1:{port}?KEY={key}", "starts with one of"),
    ],
)
def test_a_bad_url_names_the_cause_and_not_the_key(listener, url, message):
    refusal(url.format(port=listener.getsockname()[1], key=KEY), polaris.InvalidError, message)
