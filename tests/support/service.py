#!/usr/bin/env python3
"""Stands in for llama-server. It ends at once if its version is `broken`."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

VERSION = (Path(__file__).resolve().parents[1] / "share/version").read_text()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        facts = {"version": VERSION, "arguments": sys.argv[3:], "word": os.environ.get("WORD")}
        self.wfile.write(json.dumps(facts | {"pid": os.getpid(), "speed": 12.5}).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


if VERSION == "broken":
    sys.exit(1)
server = HTTPServer((sys.argv[1], int(sys.argv[2])), Handler)
server.timeout = 120
server.handle_timeout = sys.exit  # A test that was killed leaves no server for long.
while True:
    server.handle_request()
