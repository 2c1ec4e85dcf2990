"""install, rollback, restore, status and prune."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from . import preflight, services
from .basics import BAD_INPUT, Refusal, link, rename, write
from .home import HAND_MADE, Home, Install, Settings
from .manifest import SCRIPT
from .units import Units, systemctl, unit_name
from .unpack import unpack


@dataclass(frozen=True)
class Request:
    release: Path
    settings: Settings
    replace: list[str] = field(default_factory=list)
    compat: Path | None = None
    any_board: bool = False


def install(home: Home, request: Request) -> None:
    manifest = preflight.verified(request.release)
    preflight.check_board(manifest, any_board=request.any_board)
    name = f"{manifest['image']}-{manifest['version']}"
    with home.locked():
        _recover(home)
        prefix = home.versions / name
        preflight.check_disk(home, manifest, unpacked=prefix.exists())
        preflight.check_models(manifest, Path(request.settings.models))
        preflight.check_huge_pages(manifest)
        if not request.replace:
            preflight.check_ports(home, manifest)
        if not prefix.exists():
            unpack(request.release, manifest, prefix, request.compat)
        before = home.settings()
        try:
            home.save(request.settings)
            Units(home).keep_hand_made(request.replace, list(manifest["services"]))
            write(home.root / SCRIPT, (prefix / SCRIPT).read_bytes())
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
            preflight.check_huge_pages(home.require_current().manifest)
            _converge(home)
        print(f"{home.named('current')} is active.")


def prune(home: Home) -> None:
    with home.locked():
        _recover(home)
        needed = {HAND_MADE, home.named("current"), home.named("previous")}
        needed |= services.versions_running(home)
        for path in sorted(home.versions.iterdir()):
            if path.name not in needed:
                # Half removed, it must not pass for a version.
                doomed = path.rename(path.with_name(f".{path.name}.pruned"))
                shutil.rmtree(doomed)
                print(f"Removed {path.name}")


def status(home: Home) -> bool:
    """Whether all is well."""
    for name in _versions(home):
        roles = [one for one in ("current", "previous", "fallback") if home.named(one) == name]
        print(f"{name}  {', '.join(roles)}".rstrip())
    active, problems = home.require_current(), []
    if home.named("fallback"):
        problems.append("An install is under way, or was cut off.")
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


def _switch(home: Home, version: str, settings_before: Settings) -> None:
    old = home.named("current") or HAND_MADE
    if old == version:
        _converge(home, restart=settings_before != home.settings())
        print(f"{version} is active, as it was.")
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
    """Go back from a switch that was never proven, if there is one."""
    if not (old := home.named("fallback")):
        return False
    print(f"Going back to {old}.", flush=True)
    rename(home.root / "fallback", home.root / "current")
    _converge(home)
    return True


def _converge(home: Home, *, restart: bool = False) -> None:
    """Make the units and the running services those of `current`. Safe to repeat."""
    # A run that was killed may have just started a service, which shows only once we have looked.
    try:
        _stop_and_start(home, restart=restart)
    except Refusal:
        if not _has_strays(home):
            raise
    if _has_strays(home):
        _stop_and_start(home, restart=True)


def _has_strays(home: Home) -> bool:
    return bool(services.versions_running(home) - {home.named("current")})


def _stop_and_start(home: Home, *, restart: bool) -> None:
    active, systemd = home.current(), home.settings().systemd
    for name, process in services.running(home).items():
        if restart or not active or process.version != active.prefix.name:
            if systemd:
                systemctl("stop", unit_name(name), check=False)
            services.stop(home, name)
    Units(home).write(active)
    for name, service in active.services.items() if active else ():
        assert active
        services.wait_until_healthy(home, name, service, _start(home, active, name, systemd))
        print(f"{name} is healthy on port {service['port']}.", flush=True)


def _start(home: Home, active: Install, name: str, systemd: bool) -> Callable[[], bool]:
    """The result tells whether the service has ended."""
    if services.process_of(home, name):
        return lambda: not services.process_of(home, name)
    if not systemd:
        return services.start_detached(home, active, name)
    unit = unit_name(name)
    systemctl("reset-failed", unit, check=False)
    systemctl("restart", unit)
    return lambda: systemctl("is-active", unit, check=False) != "active"
