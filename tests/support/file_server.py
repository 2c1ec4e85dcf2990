"""A web server on loopback that serves files and a package index, and misbehaves on request."""

import hashlib
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FileServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.faults = defaultdict(list)
        """Per path, what the next requests get: a status, "drop", "stall" or "no-range"."""
        self.tells_sizes = False
        self.requests = []
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, file, content):
        """Add a wheel or sdist to the index at /simple."""
        self.files[f"/files/{file}"] = content
        link = f'<a href="/files/{file}#sha256={hashlib.sha256(content).hexdigest()}">{file}</a>'
        page = f"/simple/{file.split('-')[0]}/"
        self.files[page] = self.files.get(page, b"") + link.encode()

    def stop(self):
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, dict(self.headers)))
        fault = server.faults[self.path].pop(0) if server.faults[self.path] else None
        content = server.files.get(self.path)
        if isinstance(fault, int) or content is None:
            return self.send_error(fault or 404)
        wanted = self.headers.get("Range", "") if self.path.startswith("/blob") else ""
        if server.tells_sizes and self.headers.get("Range") == "bytes=0-0":
            return self._send_first_byte(content)
        start = int(wanted[6:-1]) if wanted.endswith("-") and fault != "no-range" else 0
        if start and start >= len(content):
            return self.send_error(416)
        body = content[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "HEAD":
            return
        self.wfile.write(body[: len(body) // 2] if fault in ("drop", "stall") else body)
        if fault == "stall":
            server.released.wait(30)

    do_HEAD = do_GET

    def _send_first_byte(self, content):
        self.send_response(206)
        self.send_header("Content-Range", f"bytes 0-0/{len(content)}")
        self.send_header("Content-Length", "1")
        self.end_headers()
        self.wfile.write(content[:1])

    def log_message(self, *arguments):
        pass
