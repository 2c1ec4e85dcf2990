"""A folder that stands for the board."""

import json
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from support import mounts, releases

from cubake.onboard.home import Home
from cubake.onboard.install import services

maker, mount = releases.maker, mounts.mount


class Board:
    def __init__(self, root, ports):
        self.home, self.units, self.ports = root / "home 100%", root / "units", ports
        self.flags = ["--no-systemd", "--units", self.units]
        (self.home / "models").mkdir(parents=True)
        (self.home / "models/m.gguf").write_text("weights")

    def command(self, release, *words):
        # -I and -S: nothing but the standard library is there.
        words = [*words, "--home", self.home, *(self.flags if words[0] == "install" else ())]
        return [sys.executable, "-IS", release / "board.pyz", *words]

    def run(self, release, *words):
        return subprocess.run(
            self.command(release, *words), capture_output=True, text=True, timeout=100
        )

    def ok(self, release, *words):
        done = self.run(release, *words)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def ask(self, service="chat"):
        with urllib.request.urlopen(
            f"http://127.0.0.1:{self.ports[service]}", timeout=10
        ) as answer:
            return json.load(answer)

    def serving(self):
        return {self.ask(service)["version"] for service in self.ports}

    def holds(self, text):
        """Whether any file in the home has exactly this text."""
        files = filter(Path.is_file, self.home.rglob("*"))
        return any(path.read_bytes() == text.encode() for path in files)

    def cut_the_power(self):
        for name in services.running(Home(self.home)):
            services.stop(Home(self.home), name)
        shutil.rmtree(self.units, ignore_errors=True)


@pytest.fixture
def board(tmp_path, maker):
    board = Board(tmp_path, maker.ports)
    yield board
    board.cut_the_power()


@pytest.fixture
def second_board(tmp_path, board):
    """Another home on the same machine, with the same folder of units."""
    second = Board(tmp_path / "second", board.ports)
    second.units, second.flags = board.units, board.flags
    yield second
    second.cut_the_power()
