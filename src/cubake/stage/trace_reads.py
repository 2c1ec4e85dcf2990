"""Notes which files a build back end reads, and which it only copies towards the wheel.

It runs in the stage, as the `sitecustomize` of each Python there, and changes nothing. The trace
has these lines:

    read SHA256      A file was opened, and may have decided anything.
    copied SHA256    A file that came with the stage was copied or packed.
    remade SHA256    A file that the back end has written was copied or packed.
    started, ended   A further Python was started, and a Python that was traced has ended.
    unseen CAUSE     Something could depend on a file without opening it here.
"""

import atexit
import hashlib
import os
import re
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
# These ask for a file's size only to write it into RECORD.
_BACK_ENDS = ("setuptools", "wheel", "flit_core", "hatchling", "poetry")
_ASKS_FOR_SIZES = re.compile(rb"\b(st_size|ST_SIZE|getsize|filecmp)\b")
_UNSEEN = {
    "ctypes.dlsym",
    "os.exec",
    "os.fork",
    "os.forkpty",
    "os.posix_spawn",
    "os.system",
    "sqlite3.connect",
}
_HERE = Path(__file__).resolve()
_TOOLS, _STAGE = _HERE.parent, _HERE.parents[2]
_NOT_THE_PROJECTS = ("/cubake/", f"{_TOOLS}/", "/usr/", "/opt/conda/")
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


def _opened(name: Any, mode: str | None, flags: int) -> str:
    if isinstance(name, int) or flags & os.O_TRUNC:
        return ""
    # There is no caller when Python opens its main script.
    caller, path = sys._getframe(1).f_back, Path(os.fsdecode(name))
    is_tool = caller and caller.f_code.co_filename.startswith(f"{_TOOLS}/")
    if is_tool and mode is None and not path.is_absolute():
        return "unseen os.open"  # The event lacks the folder that `dir_fd` may have given.
    path = path.resolve()
    if str(path).startswith(_NOT_THE_PROJECTS) or not path.is_file():
        return ""
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    if caller and _is_copier(caller):
        # All files that came with the stage have one time, and this script is among them.
        came_with_stage = path.stat().st_mtime == _HERE.stat().st_mtime
        return f"copied {sha256}" if came_with_stage else f"remade {sha256}"
    # A setup.py is about to be run, and a wheel holds the content of other files.
    is_opaque = path.name == "setup.py" or path.suffix == ".whl"
    return f"unseen {path.name!a}" if is_opaque else f"read {sha256}"


def _is_copier(frame: FrameType) -> bool:
    while frame.f_back and "/pathlib" in frame.f_code.co_filename:
        frame = frame.f_back
    return f"{frame.f_code.co_filename} {frame.f_code.co_name}".endswith(_COPIERS)


def _executed(code: Any) -> str:
    """No event tells who asks for a file's size. The project's own code may, or a plug-in."""
    file = Path(code.co_filename).resolve()
    if not file.is_relative_to(_STAGE) or not file.is_file():
        return ""
    if file.is_relative_to(_TOOLS):
        is_back_end = file.relative_to(_TOOLS).parts[0] in _BACK_ENDS
        if is_back_end or not _ASKS_FOR_SIZES.search(file.read_bytes()):
            return ""
    return f"unseen {file.name!a}"


def _imported(name: str, file: Any, *more: object) -> str:
    """A compiled module opens files behind Python's back, if it opens any."""
    is_in_stage = file and Path(os.fsdecode(file)).resolve().is_relative_to(_STAGE)
    opens = is_in_stage and b"open" in Path(os.fsdecode(file)).read_bytes()
    return f"unseen {name!a}" if opens else ""


def _started(program: Any, _arguments: object, _folder: object, environment: Any) -> str:
    name = os.fsdecode(program)
    found = shutil.which(name, path=os.pathsep.join(os.get_exec_path(environment)))
    if found and Path(found).samefile(sys.executable):
        return "started"
    # A back end may try a program that the stage lacks, such as git.
    return f"unseen {name!a}" if found or os.sep in name else ""


def _write() -> None:
    if (_STAGE / "out").is_dir():
        with (_STAGE / "out" / TRACE).open("a") as trace:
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
