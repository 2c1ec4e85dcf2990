"""Shows uv an interpreter that claims to run on the board.

uv's --python-platform leaves `platform_release` empty, and no option sets it. So uv is given an
environment whose Python puts the board's facts into its answer to uv's query, which is JSON.
Check this module when uv's upper bound is raised.
"""

import atexit
import functools
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

_HOOK = """\
import json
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
    folder = TemporaryDirectory(prefix="cubake-")
    atexit.register(folder.cleanup)
    venv.create(folder.name, symlinks=True)
    site = next(Path(folder.name).glob("lib/*/site-packages"))
    (site / "as_board.py").write_text(_HOOK.format(facts=facts))
    (site / "as_board.pth").write_text("import as_board\n")
    return Path(folder.name, "bin/python")
