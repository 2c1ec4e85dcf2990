"""Notes which files a build back end reads, and which it only copies towards the wheel.

It runs in the stage, as the `sitecustomize` of each Python there, and changes nothing. A line of
the trace is `read SHA256`, `copied SHA256`, `started` for a program, `ended` for a Python that
was traced, or `unseen CAUSE` for something that could depend on a file without opening it here.
"""

import atexit
import hashlib
import os
import shutil
import sys
import threading
from pathlib import Path
from types import FrameType
from typing import Any

TRACE = "reads.txt"
# By file and name, the functions that do nothing with a file but copy it or pack it.
_COPIERS = (
    "/shutil.py copyfile",
    "/distutils/file_util.py _copy_file_contents",
    "/_distutils/file_util.py _copy_file_contents",
    "/wheel/wheelfile.py write",
    "/flit_core/wheel.py _add_file",
    "/hatchling/builders/wheel.py add_file",
    "/poetry/core/masonry/builders/wheel.py _add_file",
)
_UNSEEN = {"ctypes.dlsym", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.system"}
_PROJECT = ("/stage/src/", "/stage/whole/")
_TOOLS = ("/cubake/", "/stage/tools/", "/usr/", "/opt/conda/")
_lines: list[str] = []
_busy: set[int] = set()


def _hear(event: str, details: tuple[Any, ...]) -> None:
    if event in _UNSEEN:
        _lines.append(f"unseen {event}")
    elif event in _LISTENERS and threading.get_ident() not in _busy:
        _busy.add(threading.get_ident())  # Reading a file here is an event too.
        try:
            _lines.append(_LISTENERS[event](*details))
        except Exception:
            _lines.append(f"unseen {event}")
        finally:
            _busy.discard(threading.get_ident())


def _opened(name: Any, _: object, flags: int) -> str:
    if isinstance(name, int) or flags & os.O_TRUNC:
        return ""
    path = Path(os.fsdecode(name)).resolve()
    if str(path).startswith(_TOOLS) or not path.is_file():
        return ""
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    if _is_copier(sys._getframe(2)):
        return f"copied {sha256}"
    # The first is about to be run, and the second holds the other files.
    is_opaque = path.name == "setup.py" or path.suffix == ".whl"
    return f"unseen {path.name!a}" if is_opaque else f"read {sha256}"


def _is_copier(frame: FrameType) -> bool:
    while frame.f_back and "/pathlib" in frame.f_code.co_filename:
        frame = frame.f_back
    return f"{frame.f_code.co_filename} {frame.f_code.co_name}".endswith(_COPIERS)


def _executed(code: Any) -> str:
    """The project's own code could decide by anything, such as a file's size."""
    file = Path(code.co_filename).resolve()
    return f"unseen {file.name!a}" if str(file).startswith(_PROJECT) and file.is_file() else ""


def _imported(name: str, file: Any, *more: object) -> str:
    """A compiled module opens files behind Python's back, if it opens any."""
    is_tool = file and os.fsdecode(file).startswith("/stage/")
    opens = is_tool and b"open" in Path(os.fsdecode(file)).read_bytes()
    return f"unseen {name!a}" if opens else ""


def _started(program: Any, *_: object) -> str:
    is_there = os.sep in os.fsdecode(program) or shutil.which(program)
    return "started" if is_there else ""


def _write() -> None:
    out = Path("/stage/out")
    if out.is_dir():
        with (out / TRACE).open("a") as trace:
            trace.writelines(f"{line}\n" for line in (*_lines, "ended") if line)


_LISTENERS: dict[str, Any] = {
    "open": _opened,
    "exec": _executed,
    "import": _imported,
    "subprocess.Popen": _started,
}

if __name__ == "sitecustomize":
    atexit.register(_write)
    sys.addaudithook(_hear)
