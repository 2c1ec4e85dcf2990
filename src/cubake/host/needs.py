"""Looks at the machine, and changes nothing."""

import getpass
import os
import platform
import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from cubake import engine
from cubake.errors import MachineError

DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
DOCKERD_LOG = "/var/log/dockerd.log"
_SOCKET = Path("/var/run/docker.sock")
_BINFMT = Path("/proc/sys/fs/binfmt_misc")
# Without systemd nothing mounts binfmt_misc or reads binfmt.d.
_REGISTER_QEMU = (
    f"[ -e {_BINFMT}/register ] || mount -t binfmt_misc binfmt_misc {_BINFMT}; "
    f"[ ! -e {_BINFMT}/qemu-aarch64 ] || echo -1 > {_BINFMT}/qemu-aarch64; "
    f"grep -h '^:' /usr/lib/binfmt.d/qemu-aarch64*.conf | head -n 1 > {_BINFMT}/register"
)

Command = tuple[str, ...]


@dataclass(frozen=True)
class Need:
    name: str
    met: bool
    state: str
    packages: tuple[str, ...] = ()
    """To install. `a|b` is the first that apt has; a trailing `|` lets it have none."""
    commands: tuple[Command, ...] = ()
    """To run as root afterwards."""
    advice: str = ""
    """What only the user can do."""


def survey(*, for_tests: bool = False) -> list[Need]:
    needs = [_engine(), _buildkit_client(), _emulator(), _source_tools(), _registry_client()]
    return [*needs, _test_registry(), _test_compilers()] if for_tests else needs


def system_note() -> str:
    """What differs here from a plain Debian or Ubuntu machine."""
    if platform.system() != "Linux":
        name = "macOS" if platform.system() == "Darwin" else platform.system()
        return (
            f"This is {name}. audit, sbom and review need nothing more. Building needs Linux: "
            "use a Debian or Ubuntu virtual machine (on Windows, WSL 2)."
        )
    if "microsoft" in platform.release().lower():
        if "wsl2" not in platform.release().lower():
            return "This is WSL 1, where Docker cannot run. Run `wsl --set-version NAME 2`."
        return (
            "This is WSL 2. Keep the project and the cache out of /mnt/c, which is slow. After "
            "WSL restarts, run `cubake setup` again. .wslconfig sets how much memory jobs get."
        )
    if not shutil.which("apt-get"):
        return "This Linux has no apt, so install what is missing with its own package manager."
    return ""


def _engine() -> Need:
    name = "Docker engine"
    try:
        with closing(engine.connect()) as client:
            return Need(name, True, f"{client.version()['Version']}, {engine.architecture(client)}")
    except MachineError as error:
        state = error.what
    if os.environ.get("DOCKER_HOST"):
        return Need(name, False, state, advice="Start the engine of DOCKER_HOST, or unset it.")
    packages: tuple[str, ...] = ()
    commands: list[Command] = []
    if not _SOCKET.exists() or os.access(_SOCKET, os.W_OK):
        if not _program("dockerd"):
            if _program("docker"):
                advice = "Start the engine that your `docker` belongs to, such as Docker Desktop."
                return Need(name, False, state, advice=advice)
            packages = ("docker.io", "docker-cli|", "apparmor|")
        commands.append(_start_engine())
    if os.name == "posix" and os.geteuid():
        user = getpass.getuser()
        # The group counts from the next login on, and the ACL until then.
        packages += ("acl",)
        commands += [("usermod", "-aG", "docker", user)]
        commands += [("setfacl", "-m", f"user:{user}:rw", str(_SOCKET))]
    return Need(name, False, state, packages, tuple(commands))


def _start_engine() -> Command:
    if Path("/run/systemd/system").is_dir():
        return ("systemctl", "enable", "--now", "docker")
    start = f"setsid -f dockerd > {DOCKERD_LOG} 2>&1 < /dev/null"
    wait = "for _ in $(seq 60); do docker info > /dev/null 2>&1 && exit; sleep 1; done"
    return ("sh", "-c", f"{start}; {wait}; tail {DOCKERD_LOG}; exit 1")


def _buildkit_client() -> Need:
    if client := engine.build_client():
        return Need("BuildKit client", True, str(client))
    # Docker's own packages and the distribution's do not mix. Debian 12's client needs no plug-in.
    own = Path("/usr/share/doc/docker-ce-cli").exists()
    return Need(
        "BuildKit client",
        False,
        "No `docker` with buildx is on PATH.",
        ("docker-buildx-plugin|" if own else "docker-buildx|",),
        advice="If apt has no buildx, put one in ~/.docker/cli-plugins/docker-buildx.",
    )


def _emulator() -> Need:
    name = "Arm containers"
    if platform.machine() in ("aarch64", "arm64"):
        return Need(name, True, "native")
    entry = _BINFMT / "qemu-aarch64"
    lines = entry.read_text().splitlines() if entry.exists() else []
    # Only with the flag F does the kernel find the emulator from inside a container.
    if "enabled" in lines and any(line.startswith("flags:") and "F" in line for line in lines):
        return Need(name, True, "through QEMU")
    installed = any(Path("/usr/lib/binfmt.d").glob("qemu-aarch64*.conf"))
    return Need(
        name,
        False,
        "QEMU is not registered with the kernel.",
        () if installed else ("qemu-user-static|qemu-user-binfmt",),
        (("sh", "-c", _REGISTER_QEMU),),
    )


def _source_tools() -> Need:
    present = {
        "mmdebstrap": _program("mmdebstrap"),
        "debian-archive-keyring": DEBIAN_KEYRING.exists(),
    }
    return _packages("Tools that fetch sources", present | {"git": _program("git")})


def _registry_client() -> Need:
    return _packages("Tool that publishes to registries", {"skopeo": _program("skopeo")})


def _test_registry() -> Need:
    present = {name: _program(name) for name in ("docker-registry", "curl")}
    return _packages("Tools for the tests of publishing", present)


def _test_compilers() -> Need:
    present = {
        "g++": _program("g++"),
        "g++-aarch64-linux-gnu": _program("aarch64-linux-gnu-g++"),
        "binutils-mingw-w64-x86-64": _program("x86_64-w64-mingw32-ld"),
    }
    return _packages("Compilers for the tests", present)


def _packages(name: str, present: dict[str, bool]) -> Need:
    absent = tuple(package for package, found in present.items() if not found)
    state = f"Not installed: {', '.join(absent)}." if absent else ", ".join(present)
    return Need(name, not absent, state, absent)


def _program(name: str) -> bool:
    # An ordinary user's PATH lacks sbin, and snap's dockerd is not on it either.
    folders = [*os.get_exec_path(), "/usr/sbin", "/sbin", "/snap/docker/current/bin"]
    return bool(shutil.which(name, path=os.pathsep.join(folders)))
