import gzip
import socket
import threading

import pytest

from bridge.clients.http import TooLargeError, TransportError, UnreachableError, send
from bridge.errors import UsageError
from testbed.server import Response


@pytest.mark.parametrize("fault", ["hangs", "drips"])
def test_the_deadline_covers_the_whole_reply(serve, fault):
    server = serve()
    server.fault = fault
    with pytest.raises(TransportError, match=r"no whole reply within 0\.1 s"):
        send("POST", server.url, timeout=0.1)


def test_the_deadline_covers_dripping_headers():
    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def drip():
            with listener.accept()[0] as connection:
                connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                while not done.wait(0.01):
                    connection.sendall(b"a")

        threading.Thread(target=drip, daemon=True).start()
        with pytest.raises(TransportError, match="no whole reply"):
            send("GET", f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=0.1)
        done.set()


def test_the_cap_counts_bytes_after_unzipping(serve):
    server = serve(lambda request: Response(gzip.compress(b"a" * 2_000_000), headers={"Content-Encoding": "gzip"}))
    with pytest.raises(TooLargeError):
        send("GET", server.url, timeout=30, max_bytes=100_000)


def test_no_redirect_cookie_or_netrc(serve, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password else")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server = serve(lambda request: Response("", 307, {"Location": "/elsewhere", "Set-Cookie": "a=b"}))
    for _ in range(2):
        assert send("POST", server.url, timeout=30, headers={"Authorization": "mine"}).status == 307
    assert [(r.path, r.headers["Cookie"], r.headers["Authorization"]) for r in server.requests] == [
        ("/", None, "mine")
    ] * 2


def test_errors_hold_neither_path_nor_header(serve):
    server = serve()
    with pytest.raises(UsageError) as bad_header:
        send("GET", server.url, timeout=30, headers={"X-Key": "hush\nhush"})
    server.refuse()
    with pytest.raises(UnreachableError) as refused:
        send("GET", f"{server.url}/hush?key=hush", timeout=30)
    assert "hush" not in f"{bad_header.value}{refused.value}"


def test_a_connection_that_was_to_close_is_not_used_again(serve):
    server = serve(lambda request: Response("", headers={"Connection": "keep-alive"}))
    accepted, accept = [], server.get_request
    server.get_request = lambda: accepted.append(1) or accept()
    for _ in range(3):
        send("POST", server.url, timeout=30, headers={"Connection": "close"})
    assert len(accepted) == 3
