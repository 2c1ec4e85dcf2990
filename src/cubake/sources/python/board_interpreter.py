"""Shows uv an interpreter that claims to run on the board, and that builds nothing.

uv's --python-platform leaves `platform_release` empty, and no option sets it. So uv is given an
environment whose Python puts the board's facts into its answer to uv's query, which is JSON.
uv's settings and a remote requirements file can lift --no-build, so it refuses all other work.
Check this module when uv's upper bound is raised.
"""

import atexit
import functools
import venv
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

_HOOK = """\
import json, os, sys
if not sys.flags.isolated:  # uv's query is, and a build is not.
    os.write(2, b"cubake runs no package's code on this machine. Remove the no-binary or -e ")
    os.write(2, b"that asks for it from uv's settings, or from the remote requirements file.")
    os._exit(1)
facts, dumps = {facts!r}, json.dumps
json.dumps = lambda own: dumps(own | facts | {{"markers": own["markers"] | facts["markers"]}})
"""


@functools.cache
def board_interpreter(arch: str, glibc: str, kernel: str) -> Path:
    major, minor = map(int, glibc.split(".")[:2])
    facts = {
        "arch": arch,
        "os": {"name": "manylinux", "major": major, "minor": minor},
        "manylinux_compatible": True,
        "gil_disabled": False,
        "markers": {"platform_machine": arch, "platform_release": kernel, "platform_version": ""},
    }
    return _interpreter(facts)


@functools.cache
def builders_interpreter() -> Path:
    """For a question that --python-platform states well enough."""
    return _interpreter({"markers": {}})


def _interpreter(facts: Mapping[str, object]) -> Path:
    folder = TemporaryDirectory(prefix="cubake-")
    atexit.register(folder.cleanup)
    venv.create(folder.name, symlinks=True)
    site = next(Path(folder.name).glob("lib/*/site-packages"))
    (site / "as_board.py").write_text(_HOOK.format(facts=facts))
    (site / "as_board.pth").write_text("import as_board\n")
    return Path(folder.name, "bin/python")
