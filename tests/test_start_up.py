"""A command imports only the large libraries that it uses."""

import json
import subprocess
import sys

import pytest
from support import packing

FOR_OTHER_COMMANDS = {
    "docker",
    "hdiffpatch",
    "httpx",
    "huggingface_hub",
    "modelscope_hub",
    "poetry",
    "rattler",
    "testcontainers",
}
COMMAND = """
from cubake.cli import main
try:
    main()
except SystemExit as stop:
    assert not stop.code
"""


def imported_by(code, *arguments):
    listing = "import json, sys; print(json.dumps(list(sys.modules)))"
    command = [sys.executable, "-c", f"{code}\n{listing}", *arguments]
    output = subprocess.check_output(command, text=True, timeout=60)
    return set(json.loads(output.splitlines()[-1]))


@pytest.mark.parametrize("command", ["audit --board thor", "sbom -o out", "review -o out"])
def test_reading_a_wheel(command, project):
    files = packing.distribution("demo", "1", {"demo.py": ""}, metadata="License-Expression: MIT\n")
    wheel = project.root / "demo-1-py3-none-any.whl"
    wheel.write_bytes(packing.zip_of(files))
    assert not imported_by(COMMAND, *command.split(), str(wheel)) & FOR_OTHER_COMMANDS


def test_a_build_until_it_has_something_to_judge_or_download():
    for_judging = {"cubake.audit.rules", "cubake.review", "cubake.sbom", "elftools"}
    modules = imported_by("import cubake.api, cubake.image.build")
    assert not modules & (FOR_OTHER_COMMANDS | for_judging)
