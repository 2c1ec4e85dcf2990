"""Sdists on a small package index, and a stand-in for their compile that gives real wheels."""

import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from support import packing
from support.project import tar_of, wheel_of, zip_of
from uv import find_uv_bin

from cubake.errors import FailedError
from cubake.inventory.read import read_path
from cubake.lock import ImageLock
from cubake.sources import Platform
from cubake.spec.manifest import Input
from cubake.wheel import build as pipeline
from cubake.wheel.inspection import MadeWheel


def sdist_of(name, version, requires=(), builds_with=(), files=None):
    """The sdist's file name and its bytes."""
    metadata = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"
    content = {
        "PKG-INFO": metadata + "".join(f"Requires-Dist: {one}\n" for one in requires),
        "pyproject.toml": f"[build-system]\nrequires = {list(builds_with)}\n",
    }
    inside = {f"{name}-{version}/{path}": text for path, text in (content | (files or {})).items()}
    return f"{name}-{version}.tar.gz", tar_of(
        {path: text.encode() for path, text in inside.items()}, "gz"
    )


class Sets:
    """Only the stage and the import are stood in for. A wheel says what it was built for."""

    def __init__(self, cubake, project, server, monkeypatch, folder):
        self._cubake, self._project, self._server, self._folder = cubake, project, server, folder
        self.built, self.broken, self.licenses = [], set(), {}
        self.before_build = lambda build: None
        project.write("mirrors.yaml", f"pypi: {server.url}/simple")
        for version in ("2.14.0", "2.16.0"):
            toolkit = wheel_of("torch", version, ["cuda-toolkit"])
            server.publish(*toolkit)
        name, content = wheel_of("cuda_toolkit", "13")
        server.publish(name, content)
        server.files["/simple/cuda-toolkit/"] = server.files["/simple/cuda_toolkit/"]
        self.sdist("plain", "1.0")
        self.sdist("kernels", "2.0", ["torch", "plain"], builds_with=["torch==2.8.0"])
        monkeypatch.setattr(pipeline.WheelBuild, "_make", lambda *given: self._make(*given))
        monkeypatch.setattr(pipeline, "wheels_of", self._wheels_of)
        monkeypatch.setattr(pipeline, "sbom_of", lambda *_: b'{"name": "cubake"}')

    def sdist(self, *arguments, **options):
        self._server.publish(*sdist_of(*arguments, **options))

    def build(self, text, *flags, board="thor", output="index"):
        self._project.write("set.txt", text)
        self.built.clear()
        words = ("-r", "set.txt", "--board", board, "-o", output, "--no-import", *flags)
        return self._cubake("wheel", *words)

    def _make(self, build, stack):
        self.before_build(build)
        [layer], source = stack.recipes, build.sdist
        self.built.append(source.name)
        if source.name in self.broken:
            raise FailedError(f"{source.name} does not compile.")
        pins = [text.split("==") for text in layer.recipe.build.python.requires if "==" in text]
        tools = [
            Input(kind="wheel", name=name, version=version, file="", size=0, sha256="0" * 64)
            for name, version in pins
        ]
        locks = SimpleNamespace(image=ImageLock(spec=""), of=lambda *_: tools)
        return SimpleNamespace(steps=[(source, pins)], locks=locks), [None]

    @contextmanager
    def _wheels_of(self, step, _, stack, store):
        (source, pins), [layer] = step, stack.recipes
        python = layer.python.system.python
        tag = "cp{0}-cp{0}-linux_aarch64".format(python.replace(".", ""))
        metadata = f"License-Expression: {self.licenses.get(source.name, 'MIT')}\n"
        content = {f"{source.name}/built-for": " ".join([stack.board.name, *map("==".join, pins)])}
        content[f"{source.name}/source"] = source.sha256
        files = packing.distribution(
            source.name, source.version, content, tag=tag, metadata=metadata
        )
        file = self._folder / f"{source.name}-{source.version}-{tag}.whl"
        file.write_bytes(zip_of(files))
        yield [MadeWheel(file, read_path(file, store, target=file.name), layer, python)]


def install(line, target, usual_index, *, python="3.13", tool="pip"):
    """Runs a `pip install` line as the board would. Gives what the tool said, if it failed."""
    _, _, *words = shlex.split(line)
    words += ["--target", target, "--index-url", f"{usual_index}/simple", "--no-cache-dir"]
    if tool == "pip":
        command = [sys.executable, "-m", "pip", "--isolated", "install", "--no-compile"]
        command += ["--platform", "linux_aarch64", "--only-binary", ":all:"]
        command += ["--python-version", python, "--disable-pip-version-check"]
    else:
        command = [find_uv_bin(), "pip", "install", "--no-config", "--python", sys.executable]
        command += Platform("aarch64", python, "2.39").flags
    env = {name: value for name, value in os.environ.items() if not name.startswith(("UV", "PIP"))}
    done = subprocess.run([*command, *words], capture_output=True, text=True, timeout=100, env=env)
    return done.stderr if done.returncode else ""


def installed(target):
    """Each package as NAME-VERSION."""
    return sorted(path.name.removesuffix(".dist-info") for path in Path(target).glob("*.dist-info"))
