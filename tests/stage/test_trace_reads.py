"""The tracer, in a stage that is a plain folder, with a plug-in in place of a back end."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import packing

from cubake.files.tree import EPOCH, File, write_folder
from cubake.stage import trace_reads
from cubake.stage.edited_wheel import hashes_of, with_edits

PYTHON = "import subprocess, sys\nsubprocess.run({})"


def needs_stage(stage, plug_in):
    """Whether an edit of a.py does, after a build that runs `plug_in` and then copies that file."""
    source = {"a.py": File.of(b"a = 1"), "own.py": File.of(b"own = 1")}
    files = {f"src/{path}": file for path, file in source.items()} | {
        "tools/python/sitecustomize.py": File.at(Path(trace_reads.__file__)),
        "tools/python/plug_in.py": File.of(plug_in.encode()),
        "tools/python/empty.py": File.of(b""),
        "tools/bin/tool": File.of(f"#!/bin/sh\nwc a.py\n{sys.executable} -c pass".encode(), 0o755),
    }
    write_folder(files, stage)
    for path in files:
        os.utime(stage / path, (EPOCH, EPOCH))
    (stage / "out").mkdir()
    script = "import plug_in, shutil; shutil.copyfile('a.py', '../copy')"
    environment = {"PYTHONPATH": str(stage / "tools/python"), "PATH": os.defpath}
    subprocess.run([sys.executable, "-c", script], cwd=stage / "src", env=environment, check=True)
    wheel = File.of(packing.zip_of(packing.distribution("demo", "1", {"a.py": "a = 1"})))
    trace = (stage / "out" / trace_reads.TRACE).read_text()
    return not with_edits(wheel, trace, hashes_of(source), source | {"a.py": File.of(b"a = 22")})


HARMLESS = {
    "reads another file": "open('own.py').read()",
    "starts Python": PYTHON.format("[sys.executable, '-c', 'pass']"),
    "starts a script": PYTHON.format("[sys.executable, '../tools/python/empty.py']"),
    "tries an absent program": "import subprocess\ntry: subprocess.run('gone')\nexcept OSError: 0",
}
TELLING = {
    "reads it": "open('a.py').read()",
    "reads it in another Python": PYTHON.format("[sys.executable, '-c', 'open(\"a.py\")']"),
    "starts an untraced Python": PYTHON.format("[sys.executable, '-I', '-c', 'pass']"),
    "starts a program that starts Python": PYTHON.format("'../tools/bin/tool'"),
    "starts a program on its own PATH": PYTHON.format("'tool', env={'PATH': '../tools/bin'}"),
    "runs the project's code": "import own",
    "asks for its size": "import os\nos.path.getsize('a.py')",
    "opens it from another folder": (
        "import os\nfolder = os.open(os.getcwd() + '/..', os.O_RDONLY)\n"
        "os.open('src/a.py', os.O_RDONLY, dir_fd=folder)"
    ),
    "writes it, as a file with the version": "with open('a.py', 'w') as file: file.write('a = 1')",
}


@pytest.mark.parametrize("case", [*HARMLESS, *TELLING])
def test_whether_an_edit_needs_a_stage_after_a_plug_in(tmp_path, case):
    assert needs_stage(tmp_path / "stage", (HARMLESS | TELLING)[case]) == (case in TELLING)
