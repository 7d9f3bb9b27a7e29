"""Clients that stall, against a server with a low file limit."""

import resource
import socket
import time
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from tests.support.lists import publish_lists
from tests.support.serving import serving

FILE_LIMIT, TIMEOUT_SECONDS = 200, 5
GET = b"GET /users/ann/recommendations?k=200 HTTP/1.1\r\nHost: localhost\r\n"
POST = b"POST /sessions/cart HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n{"
# What each sends at first, and what it then keeps sending.
STALLS = {
    "never speaks": (b"", b""),
    "blank lines": (b"", b"\r\n"),
    "half a head": (GET, b""),
    "trickled head": (GET + b"X-Slow: ", b"x"),
    "half a body": (POST, b""),
    "trickled body": (POST, b" "),
    "trickled body of a refused request": (POST.replace(b"localhost", b"shop.example"), b" "),
    "half a second request": (GET + b"\r\n" + GET, b""),
}
UNREAD = {"unread answers": ((GET + b"\r\n") * 90, b""), "a flood of requests": ((GET + b"\r\n") * 900, b"")}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "stderr"


@pytest.fixture(scope="module")
def api(shop, log):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (FILE_LIMIT, FILE_LIMIT))

    # Ids so long that a few answers fill the kernel's buffers.
    publish_lists(shop, {"ann": ["tea"]}, items={f"{number}{'🛒' * 250}": None for number in range(200)})
    with log.open("w") as stderr, serving(shop, preexec_fn=limit_files, stderr=stderr) as client:
        client.get("/health").raise_for_status()
        yield client


@pytest.fixture
def connect(api):
    with ExitStack() as opened:

        def connect(sent):
            client = opened.enter_context(socket.create_connection((api.base_url.host, api.base_url.port), 3))
            client.sendall(sent)
            return client

        yield connect


def held_ports(api):
    """The clients' ports for which the server has a socket open. Asking a client would read its answers."""
    sockets = [each for child in psutil.Process().children() for each in child.net_connections("tcp4")]
    return {each.raddr.port for each in sockets if each.raddr and each.laddr.port == api.base_url.port}


def test_every_stalled_client_is_dropped_and_a_busy_one_is_kept(api, connect, log):
    kinds = STALLS | UNREAD
    clients = {kind: connect(first) for kind, (first, _) in kinds.items()}
    ports = {client.getsockname()[1]: kind for kind, client in clients.items()}
    began, busy_ports, held_for = time.monotonic(), set(), {}
    while len(held_for) < len(kinds) and time.monotonic() < began + 2 * TIMEOUT_SECONDS:
        answer = api.get("/health").raise_for_status()
        busy_ports.add(answer.extensions["network_stream"].get_extra_info("client_addr"))
        time.sleep(0.2)
        for kind, client in clients.items():
            with suppress(ConnectionError):
                client.send(kinds[kind][1])
        for port in ports.keys() - held_ports(api):
            held_for.setdefault(ports[port], time.monotonic() - began)
    assert held_for.keys() == kinds.keys()
    assert min(held_for[kind] for kind in STALLS) > TIMEOUT_SECONDS - 1
    assert len(busy_ports) == 1
    assert "Traceback" not in log.read_text()


@pytest.mark.parametrize("kind", ["never speaks", "half a head", "half a body"])
def test_more_stalled_clients_than_the_file_limit_keep_nobody_waiting(api, connect, log, kind):
    for _ in range(FILE_LIMIT + 50):
        connect(STALLS[kind][0])
    for path in ["/users/ann/recommendations", "/metrics"]:  # the second needs files of its own
        assert httpx.get(api.base_url.join(path), timeout=2, trust_env=False).status_code == 200
    assert "Traceback" not in log.read_text()
