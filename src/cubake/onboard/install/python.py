"""Checks that the wheels of a bundle are for the Python that will import them."""

import re
import subprocess
from collections.abc import Collection
from pathlib import Path

from ..basics import MACHINE, Refusal
from ..home import Install

_TAG = re.compile(r"(cp|py)3(\d*)-(\w+)-")
_ASK_THE_VERSION = "import sys; print('%d.%d' % sys.version_info[:2])"


def tags_fit(tags: Collection[str], python: str) -> bool:
    """Whether pip would install a wheel with these tags into this version, such as 3.12."""
    minor = int(python.split(".")[1].rstrip("t"))
    known = [found.groups() for found in map(_TAG.match, tags) if found]
    return not known or any(
        int(wanted or 0) <= minor if kind == "py" or abi == "abi3" else wanted in ("", str(minor))
        for kind, wanted, abi in known
    )


def check_python(install: Install) -> None:
    """Ask each Python that a service names, or else `python3`, as a service would find it."""
    wheels = {
        path.parent.stem: re.findall(r"^Tag: *(\S+)", path.read_text(errors="replace"), re.M)
        for path in sorted(install.prefix.glob("python/*.dist-info/WHEEL"))
    }
    words = {word for service in install.services.values() for word in service["command"]}
    named = {word for word in words if re.fullmatch(r"(\S*/bin/)?python3(\.\d+)?", word)}
    for program in sorted(named or {"python3"}) if wheels else ():
        version = _version_of(install, program)
        if unfit := [name for name, tags in wheels.items() if not tags_fit(tags, version)]:
            raise Refusal(
                f"{Path(program).name} is Python {version} here, and {len(unfit)} of the release's "
                f"wheels are for another, such as {unfit[0]} ({wheels[unfit[0]][0]}).",
                f"No service was stopped. Make that Python the first {Path(program).name} on the "
                f"services' PATH, or build the release on a base with Python {version}.",
                MACHINE,
            )


def _version_of(install: Install, program: str) -> str:
    try:
        return subprocess.check_output(
            [install.moved(program), "-S", "-c", _ASK_THE_VERSION],
            env=install.environment() | {"PYTHONDONTWRITEBYTECODE": "1"},
            text=True,
            timeout=60,
        ).strip()
    except (OSError, subprocess.SubprocessError):
        raise Refusal(
            f"The release's wheels need {program}, which does not start here.",
            "No service was stopped. Install it, or put its folder on PATH.",
            MACHINE,
        ) from None
