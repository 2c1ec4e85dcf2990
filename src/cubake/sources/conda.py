"""Resolves and locates conda-forge packages with rattler, which is imported only when needed."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Literal

from cubake.errors import InputError, MachineError
from cubake.files.archives import compression
from cubake.files.archives.content import Window
from cubake.proxies import proxy_for
from cubake.remote.download import Downloader, MissingDownloadError
from cubake.sources.kinds import SourceKind
from cubake.spec.manifest import Input
from cubake.spec.mirrors import Mirrors
from cubake.spec.reading.model import Arch
from cubake.spec.source import Source
from cubake.store import Store
from cubake.terminal import without_credentials

if TYPE_CHECKING:
    from rattler import Gateway, RepoDataRecord

    from cubake.sources.fetch import Fetcher


class Conda(SourceKind):
    purl_type = "conda"
    purl_in_pedigree = True
    is_public = True
    is_offered = True

    def resolve(self, source: Source, arch: Arch, fetcher: "Fetcher") -> Input:
        return resolve_all([str(source.conda)], arch, fetcher.mirrors, fetcher.store)[0]

    def satisfies(self, locked: Input, source: Source) -> bool:
        return (locked.kind, f"{locked.name}=={locked.version}") == ("conda", source.conda)

    def fits_cpu(self, locked: Input, arch: Arch) -> bool:
        return locked.file.startswith(_folders(arch))

    def address(self, locked: Input, fetcher: "Fetcher") -> str:
        return f"{_channel(fetcher.mirrors)}/{locked.file}"


def _folders(arch: Arch) -> tuple[Literal["linux-64", "linux-aarch64", "noarch"], ...]:
    return "linux-64" if arch == "x86_64" else "linux-aarch64", "noarch"


def resolve_all(pins: Sequence[str], arch: Arch, mirrors: Mirrors, store: Store) -> list[Input]:
    """Reads the channel's index once, which takes far longer than finding a package in it."""
    import asyncio

    from rattler import MatchSpec

    with _reading(arch, mirrors, store) as (gateway, channel):
        specs = [MatchSpec(pin) for pin in pins]
        found = asyncio.run(gateway.query([channel], _folders(arch), specs, recursive=False))
    records = [record for subdir_records in found for record in subdir_records if record.sha256]
    return [
        _newest(pin, arch, [record for record in records if spec.matches(record)])
        for pin, spec in zip(pins, specs, strict=True)
    ]


def solve(
    specs: Sequence[str],
    arch: Arch,
    glibc: str,
    mirrors: Mirrors,
    store: Store,
    avoided: Sequence[str] = (),
) -> list[Input]:
    """Gives the newest packages that meet `specs`, with all that they depend on.

    No build is taken that depends on an `avoided` package.
    """
    import asyncio

    import rattler

    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in {"__glibc": glibc, "__linux": "5", "__unix": "0"}.items()
    ]
    with _reading(arch, mirrors, store) as (gateway, channel):
        solving = rattler.solve(
            [channel],
            specs,
            gateway=gateway,
            platforms=_folders(arch),
            virtual_packages=system,
            constraints=[f"{name} <0" for name in avoided],
        )
        records = asyncio.run(solving)
    found = (_input(record.name.normalized, str(record.version), record) for record in records)
    return sorted(found, key=lambda package: package.name)


@contextmanager
def _reading(arch: Arch, mirrors: Mirrors, store: Store) -> Iterator[tuple["Gateway", str]]:
    from rattler import Gateway

    try:
        with _readable_channel(arch, mirrors, store) as channel:
            yield Gateway(cache_dir=store.folder("conda")), channel
    except MachineError:
        raise
    except Exception as error:  # rattler's errors share no base class.
        raise MachineError(
            f"conda-forge could not be read: {without_credentials(str(error))}.",
            fix="Check the network, or name another channel as `conda` in mirrors.yaml.",
        ) from None


@contextmanager
def _readable_channel(arch: Arch, mirrors: Mirrors, store: Store) -> Iterator[str]:
    """rattler cannot use a SOCKS proxy. Behind one, it is given a local copy of the indexes."""
    channel = _channel(mirrors)
    if not (proxy_for(channel) or "").startswith("socks"):
        yield mirrors.conda or "conda-forge"
        return
    with store.scratch() as copy, closing(Downloader(store)) as downloader:
        for folder in _folders(arch):
            (copy / folder).mkdir()
            index, packed = copy / folder / "repodata.json", copy / f"{folder}.json.zst"
            try:
                downloader.save(f"{channel}/{folder}/{index.name}.zst", packed)
            except MissingDownloadError:
                downloader.save(f"{channel}/{folder}/{index.name}", index)
                continue
            with packed.open("rb") as source, index.open("wb") as target:
                shutil.copyfileobj(compression.reader(Window.of_file(source)), target)
        yield copy.as_uri()


def _newest(pin: str, arch: Arch, records: list["RepoDataRecord"]) -> Input:
    if not records:
        raise InputError(
            f"conda-forge has no {pin} for {arch}.",
            fix="Correct the name or version in the recipe.",
        )
    newest = max(
        records, key=lambda record: (record.build_number, record.file_name.endswith(".conda"))
    )
    name, _, version = pin.partition("==")
    return _input(name, version, newest)


def _input(name: str, version: str, record: "RepoDataRecord") -> Input:
    return Input(
        kind="conda",
        name=name,
        version=version,
        file=f"{record.subdir}/{record.file_name}",
        size=record.size or 0,
        sha256=(record.sha256 or b"").hex(),
    )


def _channel(mirrors: Mirrors) -> str:
    from rattler import Channel

    return (mirrors.conda or Channel("conda-forge").base_url).rstrip("/")
