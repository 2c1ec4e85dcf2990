"""Starts and stops the services, and sends them HTTP requests."""

import fcntl
import http.client
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..basics import BAD_INPUT, MACHINE, Refusal
from ..home import Home, Install
from ..manifest import SCRIPT, Service
from .processes import LOCKS, MARKER, lock_holder, marker_of, processes_of, stop_processes

_LOCK_DESCRIPTOR = 100
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class ServiceProcess(NamedTuple):
    pid: int
    version: str


def process_of(home: Home, name: str) -> ServiceProcess | None:
    return running(home, name).get(name)


def running(home: Home, names: str = "*") -> dict[str, ServiceProcess]:
    return dict(_lock_holders(home, names))


def versions_running(home: Home) -> set[str]:
    """Name the versions that have any process left, be it a main process or a child."""
    return {version for version, _ in with_processes(home)}


def with_processes(home: Home) -> set[tuple[str, str]]:
    """Give the version and the name of each service that has any process left."""
    locks = _locks(home, "*")
    unheld = [lock for lock in locks if lock_holder(lock) is None]
    # Reading /proc is slow and orphans are rare, so one search for all of them comes first.
    orphaned = [lock for lock in unheld if processes_of(lock)] if processes_of(*unheld) else []
    in_use = [lock for lock in locks if lock not in unheld or lock in orphaned]
    return {(lock.parents[1].name, lock.name) for lock in in_use}


def _locks(home: Home, names: str) -> list[Path]:
    return [path for path in home.versions.glob(f"*/{LOCKS}/{names}") if path.is_file()]


def _lock_holders(home: Home, names: str) -> Iterator[tuple[str, ServiceProcess]]:
    for lock in _locks(home, names):
        if (pid := lock_holder(lock)) is not None:
            yield lock.name, ServiceProcess(pid, lock.parents[1].name)


def ask(service: Service, route: str, body: bytes | None = None, timeout: float = 5) -> bytes:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(service["host"], service["host"])
    address = f"http://{f'[{host}]' if ':' in host else host}:{service['port']}{route}"
    request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
    try:
        with _DIRECT.open(request, timeout=timeout) as response:
            return bytes(response.read())
    except http.client.HTTPException as error:
        raise OSError(f"the answer is not valid HTTP ({error!r})") from None


def is_healthy(home: Home, name: str, service: Service) -> bool:
    try:
        ask(service, service["health"])
    except OSError:
        return False
    return process_of(home, name) is not None  # Otherwise another program answered.


def wait_until_healthy(home: Home, name: str, service: Service, ended: Callable[[], bool]) -> None:
    deadline = time.monotonic() + service["health_timeout"]
    while not is_healthy(home, name, service):
        late = time.monotonic() > deadline
        if late or ended():
            why = f"is not healthy after {service['health_timeout']} seconds" if late else "ended"
            log = f"journalctl -u cubake-{name}" if home.settings().systemd else _log(home, name)
            raise Refusal(f"The service {name} {why}.", f"See {log}")
        time.sleep(0.05)


def require_free_port(name: str, service: Service) -> None:
    family = socket.AF_INET6 if ":" in service["host"] else socket.AF_INET
    try:
        socket.create_server((service["host"], service["port"]), family=family).close()
    except OSError as error:
        raise Refusal(
            f"{name} cannot have port {service['port']}: {os.strerror(error.errno or 0)}.",
            "Stop what holds it. If that is a unit of your own, install with --replace UNIT.",
            MACHINE,
        ) from None


def run(home: Home, install: Install, name: str) -> None:
    """Replace this process with the service, unless the service is running already."""
    if name not in install.services:
        known = ", ".join(install.services) or "none"
        raise Refusal(f"There is no service '{name}'.", f"This release has: {known}.", BAD_INPUT)
    service, lock = install.services[name], install.prefix / LOCKS / name
    lock.parent.mkdir(exist_ok=True)
    already = process_of(home, name)  # Asked first: it closes the file, which would drop our lock.
    opened = os.open(lock, os.O_RDWR | os.O_CREAT, 0o644)
    # A shell script that redirects a low descriptor, as in `exec 3>log`, would drop the lock too.
    descriptor = fcntl.fcntl(opened, fcntl.F_DUPFD, _LOCK_DESCRIPTOR)
    os.close(opened)
    if already or not _try_to_lock(descriptor):
        print(f"{name} is running already.")
        return
    require_free_port(name, service)
    for earlier in service["after"]:
        wait_until_healthy(home, earlier, install.services[earlier], lambda: False)
    folder = Path(os.environ.get("CUBAKE_MODELS") or home.settings().models)
    models = {word: str(folder / file) for word, file in service["models"].items()}
    command = [models.get(word, word) for word in install.command(service["command"])]
    marker = {MARKER: marker_of(lock)}
    os.set_inheritable(descriptor, True)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvpe(command[0], command, install.environment() | service["env"] | marker)


def start_detached(home: Home, install: Install, name: str) -> Callable[[], bool]:
    """Start a service without systemd. Return a function that tells whether it has ended."""
    _log(home, name).parent.mkdir(exist_ok=True)
    with _log(home, name).open("ab") as log:
        child = subprocess.Popen(
            [sys.executable, str(install.prefix / SCRIPT), "run", name],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            start_new_session=True,
        )
    return lambda: child.poll() is not None and not process_of(home, name)


def stop(home: Home, name: str) -> None:
    """Stop all processes of the service, in whichever version they run."""
    stop_processes(_locks(home, name))


def stop_orphans(home: Home) -> None:
    """Stop the processes that outlived the main process of their service."""
    stop_processes([lock for lock in _locks(home, "*") if lock_holder(lock) is None])


def _try_to_lock(descriptor: int) -> bool:
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _log(home: Home, name: str) -> Path:
    return home.root / "logs" / f"{name}.log"
