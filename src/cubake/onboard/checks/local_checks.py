"""Runs an image's checks with no engine: in its container, or where its layers are unpacked."""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any, cast

from .. import machine
from ..basics import BAD_INPUT, FAILED, MACHINE, Refusal, sha256_of
from ..home import Install
from ..manifest import PREFIX, ReleaseManifest
from . import receipts
from .carried import FOLDER, INDEX, WORKING_FOLDER, CarriedCheck, label_of, parse_carried
from .checking import NO_SUCH_PROGRAM, TIMED_OUT, gpu_obstacle
from .receipts import CheckEntry, Receipt, Results, gpu_result, judged, not_run, result_of

_MANIFESTS = "share/cubake"


def main(prefix: Path) -> None:
    about = "Runs this image's checks with no engine, and writes a receipt."
    parser = argparse.ArgumentParser(prog=f"python3 {prefix / FOLDER}", description=about)
    parser.add_argument("-o", "--output", type=Path, help="the receipt's file (default: stdout)")
    parser.add_argument(
        "--digest", default="", help="the image's ID, which the receipt repeats unverified"
    )
    parser.add_argument("--allow-no-gpu", action="store_true", help=receipts.ALLOW_NO_GPU_HELP)
    arguments = parser.parse_args()
    digest, output = arguments.digest.removeprefix("sha256:"), arguments.output
    if not re.fullmatch(r"([0-9a-f]{64})?", digest):
        parser.error("--digest takes the 64 hexadecimal digits of the image's ID")
    if output and receipts.holds_something_else(output):
        parser.error(f"{output} exists, and is not a receipt")
    try:
        with redirect_stdout(sys.stderr):
            receipt = check_files(prefix, digest)
            print(f"Checks: {receipt['verdict']}")
        if output:
            receipts.save(receipt, output)
        else:
            print(receipts.as_text(receipt), end="")
        is_good = receipts.judge_for_exit(receipt, allow_no_gpu=arguments.allow_no_gpu)
    except (Refusal, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.code if isinstance(error, Refusal) else MACHINE)
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0 if is_good else FAILED)


def check_files(prefix: Path, digest: str = "") -> Receipt:
    """`prefix` is the image's /opt/cubake, wherever it lies."""
    carried = parse_carried((prefix / FOLDER / INDEX).read_bytes(), str(prefix))
    arch, own_arch = carried["boards"][0]["cpu"]["arch"], os.uname().machine
    if arch != own_arch:
        raise Refusal(
            f"These files are for {arch}, and this machine is {own_arch}.",
            "Run this on the board, or `cubake check` the image, which uses QEMU.",
            MACHINE,
        )
    # An Install needs only `env` and `wrappers` to start a program.
    install = Install(prefix, cast(ReleaseManifest, carried))
    manifests = {path.stem: path for path in sorted((prefix / _MANIFESTS).glob("*.json"))}
    in_image = prefix == Path("/", PREFIX) and carried["base"] in manifests
    results = Results(gpu_result(machine.gpu_facts(install), carried["boards"]))
    results.note("files", _verify(prefix, list(manifests.values())))
    for check in carried["checks"]:
        no_gpu = gpu_obstacle(check, results.board)
        if check["needs_image"] and not in_image:
            outcome = not_run("it needs a container of the image")
        elif check["recipe"] not in manifests:
            outcome = not_run("its layer is not unpacked here")
        elif check["as_root"] and check["needs_image"] and os.geteuid():
            outcome = not_run("it needs root")
        elif check["gpu"] and no_gpu:
            outcome = not_run(no_gpu)
        else:
            outcome = _run(install, check, in_image=in_image)
        results.note(label_of(check), outcome)
    receipt = results.receipt(carried["image"], digest, "files")
    receipt["manifests"] = {recipe: sha256_of(path) for recipe, path in manifests.items()}
    receipt["checks"] = carried["hashes"]
    return receipt


def _verify(prefix: Path, manifests: list[Path]) -> CheckEntry:
    """Compares the files with the layers' manifests. A later layer may have replaced a file."""
    hashes: dict[str, set[str]] = {}
    for manifest in manifests:
        try:
            for name, sha256 in json.loads(manifest.read_bytes())["files"].items():
                hashes.setdefault(os.path.normpath(prefix / name), set()).add(sha256)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Refusal(f"{manifest} is damaged.", "Unpack it again.", BAD_INPUT) from None
    changed = [
        path
        for path, known in hashes.items()
        if not (Path(path).is_file() and sha256_of(Path(path)) in known)
    ]
    if changed or not hashes:
        detail = f"{len(changed)} of {len(hashes)} files differ from the layers' manifests"
        return result_of(False, "\n".join([detail, *changed[:10]]))
    return result_of(True, f"{len(hashes)} files are as the layers' manifests list them")


def _run(install: Install, check: CarriedCheck, *, in_image: bool) -> CheckEntry:
    """The check runs in a new folder, so that its files replace nothing of the app's."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            for path in check["files"]:
                shutil.copy(install.prefix / FOLDER / path, folder)
        except OSError as error:
            return result_of(False, f"A file of this check cannot be copied: {error}")
        for entry in Path(check["folder"]).glob("*") if check["folder"] != WORKING_FOLDER else ():
            if not (folder / entry.name).exists():
                (folder / entry.name).symlink_to(entry)
        env = os.environ if in_image else install.environment()
        code, output = run_without_engine(install, check, folder, env)
    # `expect` knows the files by their paths in the image.
    return judged(check, code, output.replace(str(install.prefix), f"/{PREFIX}"))


def run_without_engine(
    install: Install, check: Mapping[str, Any], folder: Path, env: Mapping[str, str]
) -> tuple[int, str]:
    """Gives the exit code and the output. Whatever the check started ends with it."""
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                install.command(check["run"]),
                cwd=folder,
                env={**env, "PYTHONDONTWRITEBYTECODE": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            return NO_SUCH_PROGRAM, str(error)
        try:
            code = process.wait(check["timeout"])
        except subprocess.TimeoutExpired:
            code = TIMED_OUT
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return 128 - code if code < 0 else code, output.read().decode(errors="replace")
