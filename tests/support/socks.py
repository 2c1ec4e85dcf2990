"""A SOCKS 5 proxy on loopback, which connects only to loopback."""

import select
import socket
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer


class SocksProxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.sent = bytearray()
        """All that clients have sent through it."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up."""


class _Handler(BaseRequestHandler):
    def read(self, count):
        return self.request.recv(count, socket.MSG_WAITALL)

    def handle(self):
        version, methods = self.read(2)
        assert version == 5
        self.read(methods)
        self.request.sendall(b"\5\0")
        kind = self.read(4)[3]
        self.read({1: 4, 4: 16}.get(kind) or self.read(1)[0])
        with socket.create_connection(("127.0.0.1", int.from_bytes(self.read(2)))) as server:
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            while True:
                for source in select.select([self.request, server], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is self.request:
                        self.server.sent += data
                    (self.request if source is server else server).sendall(data)


def use_proxy(monkeypatch, url, no_proxy=""):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("all_proxy", url)
    monkeypatch.setenv("no_proxy", no_proxy)
