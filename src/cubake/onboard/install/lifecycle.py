"""Carries out the commands install, rollback, restore, status and prune."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..basics import BAD_INPUT, Refusal, link, rename, write
from ..home import HAND_MADE, LINKS, Home, Install, Settings
from ..manifest import SCRIPT, ReleaseManifest
from . import preflight, services
from .owner_files import FileCopy, changed_files, keep_copy_of, set_aside, unverifiable_files
from .python import check_python
from .units import Units, systemctl, unit_name
from .unpack import unpack


@dataclass(frozen=True)
class InstallRequest:
    release: Path
    settings: Settings
    replace: list[str] = field(default_factory=list)
    compat: Path | None = None
    any_board: bool = False
    staged: ReleaseManifest | None = None
    """The manifest of a folder that `deploy` has filled with only what an install unpacks."""


def install(home: Home, request: InstallRequest) -> None:
    manifest = request.staged or preflight.verified(request.release)
    preflight.check_board(manifest, any_board=request.any_board)
    name = f"{manifest['image']}-{manifest['version']}"
    with home.locked():
        _recover(home)
        prefix = home.versions / name
        if not request.staged:
            preflight.check_archives(request.release, manifest, unpacked=prefix.exists())
        preflight.check_disk(home, manifest, unpacked=prefix.exists())
        preflight.check_models(manifest, Path(request.settings.models))
        preflight.check_huge_pages(manifest)
        if not request.replace:
            preflight.check_ports(home, manifest)
        if not prefix.exists():
            unpack(request.release, manifest, prefix, request.compat)
        # Only now can it be asked, since the bundle may bring a Python of its own.
        check_python(Install(prefix, manifest))
        before = home.settings()
        try:
            home.save(request.settings)
            Units(home).keep_hand_made(request.replace, list(manifest["services"]))
            _copy_script(home, prefix)
        except BaseException:
            home.save(before)
            raise
        _switch(home, name, before)


def rollback(home: Home, version: str | None) -> None:
    with home.locked():
        if _recover(home) and not version:
            return
        version = version or home.named("previous")
        if not version or version not in _versions(home):
            raise Refusal(
                f"There is no {f'version {version}' if version else 'earlier version'} here.",
                f"There is: {', '.join(_versions(home)) or 'nothing'}.",
                BAD_INPUT,
            )
        _switch(home, version, home.settings())


def restore(home: Home) -> None:
    with home.locked():
        if not _recover(home):
            active = home.require_current()
            preflight.check_huge_pages(active.manifest)
            Units(home).prepare(active)
            _converge(home)
        print(f"{home.named('current')} is active.")


def prune(home: Home) -> None:
    with home.locked():
        _recover(home)
        needed = {HAND_MADE, home.named("current"), home.named("previous")}
        needed |= services.versions_running(home)
        for path in home.versions.iterdir():
            if re.fullmatch(r"\..+\.(draft|pruned)", path.name):  # Left by an interrupted run.
                shutil.rmtree(path)
        for version in home.installs():
            if version.prefix.name not in needed and not version.prefix.is_symlink():
                _prune_version(home, version.prefix)


def status(home: Home) -> bool:
    """Print the versions and the services' health, and return whether all is well."""
    for name in _versions(home):
        roles = [role for role in LINKS if home.named(role) == name]
        print(f"{name}  {', '.join(roles)}".rstrip())
    active, problems = home.require_current(), []
    if home.named("fallback"):
        problems.append("An install is running, or was interrupted.")
    units = home.settings().units
    for name, service in active.services.items():
        process = services.process_of(home, name)
        healthy = services.is_healthy(home, name, service)
        state = "healthy" if healthy else "not healthy" if process else "stopped"
        print(f"{name}: {state}, {service['host']}:{service['port']}")
        if not healthy or not process or process.version != active.prefix.name:
            problems.append(f"{name} is not serving the current version.")
        if units and not Path(units, unit_name(name)).exists():
            problems.append(f"The unit of {name} is gone.")
    if problems:
        print(*problems, "Run `restore`.", sep="\n")
    return not problems


def _versions(home: Home) -> list[str]:
    return sorted(path.name for path in home.versions.glob("[!.]*"))


def _copy_script(home: Home, prefix: Path) -> None:
    script = home.root / SCRIPT
    ours = [FileCopy.of(version.prefix / SCRIPT) for version in home.installs()]
    if FileCopy.of(script) not in ours:
        keep_copy_of(home, script)
    write(script, (prefix / SCRIPT).read_bytes())


def _prune_version(home: Home, prefix: Path) -> None:
    if changed := changed_files(prefix):
        others = f" and {len(changed) - 1} more" if changed[1:] else ""
        print(
            f"Kept {prefix.name}, because it has files that were added or edited after the "
            f"install: {changed[0]}{others}. Delete {prefix} yourself if you do not need them."
        )
        return
    names = unverifiable_files(prefix)
    copies = {f"{prefix.name}/{name}": FileCopy.of(prefix / name) for name in names}
    set_aside(home, {name: copy for name, copy in copies.items() if copy})
    # It is renamed first, so that a half-removed folder cannot be taken for a version.
    shutil.rmtree(prefix.rename(prefix.with_name(f".{prefix.name}.pruned")))
    print(f"Removed {prefix.name}")


def _switch(home: Home, version: str, settings_before: Settings) -> None:
    old = home.named("current") or HAND_MADE
    try:
        Units(home).prepare(None if version == HAND_MADE else Install.at(home.versions / version))
    except BaseException:
        home.save(settings_before)
        raise
    if old == version:
        _converge(home, restart=settings_before != home.settings())
        print(f"{version} is already active.")
        return
    link(home.root / "fallback", f"versions/{old}")
    try:
        link(home.root / "current", f"versions/{version}")
        _converge(home)
    except (Refusal, OSError, KeyboardInterrupt):
        if old != HAND_MADE:
            home.save(settings_before)
        _recover(home)
        raise
    rename(home.root / "fallback", home.root / "previous")
    print(f"{version} is active. `rollback` returns to {old}.")


def _recover(home: Home) -> bool:
    """Undo a switch whose services never became healthy. Return whether there was one."""
    if not (old := home.named("fallback")):
        return False
    print(f"Going back to {old}.", flush=True)
    rename(home.root / "fallback", home.root / "current")
    _converge(home)
    return True


def _converge(home: Home, *, restart: bool = False) -> None:
    """Make the units and the running services match `current`. This is safe to repeat."""
    # A killed run may have just started a service that takes its lock only after our first look.
    try:
        _stop_and_start(home, restart=restart)
    except Refusal:
        if not _other_version_runs(home):
            raise
    if _other_version_runs(home):
        _stop_and_start(home, restart=True)


def _other_version_runs(home: Home) -> bool:
    return bool(services.versions_running(home) - {home.named("current")})


def _stop_and_start(home: Home, *, restart: bool) -> None:
    active, systemd = home.current(), home.settings().systemd
    for name, process in services.running(home).items():
        if restart or not active or process.version != active.prefix.name:
            if systemd:
                systemctl("stop", unit_name(name), check=False)
            services.stop(home, name)
    services.stop_orphans(home)
    Units(home).write(active)
    for name, service in active.services.items() if active else ():
        assert active
        services.wait_until_healthy(home, name, service, _start(home, active, name, systemd))
        print(f"{name} is healthy on port {service['port']}.", flush=True)


def _start(home: Home, active: Install, name: str, systemd: bool) -> Callable[[], bool]:
    """Start a service if need be. Return a function that tells whether it has ended."""
    if services.process_of(home, name):
        return lambda: not services.process_of(home, name)
    try:
        # Otherwise whatever holds the port could answer the health check in the service's place.
        services.require_free_port(name, active.services[name])
    except Refusal:
        if not services.process_of(home, name):  # systemd may have started it just now.
            raise
    if not systemd:
        return services.start_detached(home, active, name)
    unit = unit_name(name)
    systemctl("reset-failed", unit, check=False)
    systemctl("restart", unit)
    return lambda: systemctl("is-active", unit, check=False) != "active"
