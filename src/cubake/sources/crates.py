"""Locates Rust's crates in the public registry, or in a mirror of it."""

import json
import os
import shutil
import threading
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from packageurl import PackageURL

from cubake import process
from cubake.errors import MachineError
from cubake.remote.download import Downloader, MissingDownloadError
from cubake.sources.kinds import SourceKind
from cubake.spec.manifest import Input
from cubake.spec.mirrors import Mirrors
from cubake.store import Store
from cubake.terminal import without_credentials

if TYPE_CHECKING:
    from cubake.sources.fetch import Fetcher

_CONFIG = "config.json"
_LARGEST_CONFIG = 100_000
_EMPTY_PACKAGE = '[package]\nname = "cubake"\n[lib]\npath = "lib.rs"\n[workspace]\n'


class Crate(SourceKind):
    purl_type = "cargo"
    purl_in_pedigree = True
    is_dependency = True
    is_offered = True

    def address(self, locked: Input, fetcher: "Fetcher") -> str:
        return fetcher.crates.address(locked)


class CrateRegistry:
    """Downloads from the mirror in mirrors.yaml, or else from where this machine's Cargo would."""

    def __init__(self, mirrors: Mirrors, store: Store) -> None:
        self._index = mirrors.crates.removeprefix("sparse+").rstrip("/")
        self._store = store
        self._template: str | None = None
        self._asking = threading.Lock()

    def address(self, crate: Input) -> str:
        with self._asking:
            if self._template is None:
                self._template = self._of_mirror() if self._index else self._of_cargo(crate)
        if self._template:
            return _filled_in(self._template, crate)
        from packageurl.contrib.purl2url import get_download_url

        purl = PackageURL("cargo", None, crate.name, crate.version).to_string()
        return str(get_download_url(purl))  # type: ignore[no-untyped-call]

    def _of_mirror(self) -> str:
        with self._store.scratch() as scratch, closing(Downloader(self._store)) as downloader:
            config = scratch / _CONFIG
            try:
                downloader.save(f"{self._index}/{_CONFIG}", config, largest=_LARGEST_CONFIG)
                template = str(json.loads(config.read_bytes())["dl"])
            except (MissingDownloadError, ValueError, KeyError, TypeError):
                raise MachineError(
                    f"This is not a sparse index of crates: it has no {_CONFIG} with `dl`.",
                    where=without_credentials(self._index),
                    fix="Correct `crates` in mirrors.yaml. It is the address that Cargo is given.",
                ) from None
        # The login is for the mirror's own host, and for no other.
        mirror = urlsplit(self._index)
        host = f"{mirror.scheme}://{mirror.netloc.rpartition('@')[2]}/"
        if template.startswith(host):
            return f"{mirror.scheme}://{mirror.netloc}/{template.removeprefix(host)}"
        return template

    def _of_cargo(self, crate: Input) -> str:
        """Cargo keeps the registry's settings when it looks a crate up. Gives "" with no Cargo."""
        if not shutil.which("cargo"):
            return ""
        home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        settings = [f"--config={path}" for path in home.glob("config.toml")]
        with self._store.scratch() as scratch:
            (scratch / "Cargo.toml").write_text(_EMPTY_PACKAGE)
            command = ["cargo", *settings, "add", "--dry-run", "--", crate.name]
            process.run(command, env={"CARGO_HOME": str(scratch)}, cwd=scratch)
            configs = scratch.glob(f"registry/index/*/{_CONFIG}")
            return next((str(json.loads(config.read_bytes())["dl"]) for config in configs), "")


def _filled_in(template: str, crate: Input) -> str:
    """Follows Cargo's rules for `dl`."""
    name = crate.name
    prefix = {1: "1", 2: "2", 3: f"3/{name[:1]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
    markers = {
        "{crate}": name,
        "{version}": crate.version,
        "{prefix}": prefix,
        "{lowerprefix}": prefix.lower(),
        "{sha256-checksum}": crate.sha256,
    }
    if not any(marker in template for marker in markers):
        template = template.rstrip("/") + "/{crate}/{version}/download"
    for marker, value in markers.items():
        template = template.replace(marker, value)
    return template
