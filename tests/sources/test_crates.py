"""Cargo.lock, and crates from a registry on loopback."""

import json
import shutil

import pytest
from support.crates import REGISTRY, cargo_lock, entry, publish_crate

from cubake.errors import FailedError, InputError, MachineError
from cubake.files.tree import File
from cubake.sources import Fetcher, crates_in
from cubake.workspace import Workspace

HASH = "ab" * 32
DEPENDS = '[package]\nname = "own"\n[dependencies]\nitoa = "1"\n'


def crates(files):
    return crates_in({path: File.of(text.encode()) for path, text in files.items()}, "a.tar.gz")


def locking(name):
    return cargo_lock(entry(name, "1.0.0", HASH))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Cargo.toml": DEPENDS, "Cargo.lock": locking("top"), "fuzz/Cargo.toml": ""}, ["top"]),
        ({"src/a/Cargo.toml": DEPENDS, "src/a/Cargo.lock": locking("deep")}, ["deep"]),
        (
            {
                "pyproject.toml": '[tool.maturin]\nmanifest-path = "./bind/py/Cargo.toml"',
                "bind/py/Cargo.toml": DEPENDS,
                "bind/Cargo.lock": locking("workspace"),
                "core/Cargo.toml": DEPENDS,
                "core/Cargo.lock": locking("other"),
            },
            ["workspace"],
        ),
        ({"Cargo.toml": '[package]\nname = "alone"'}, []),
        (
            {"Cargo.toml": "", "Cargo.lock": "\ufeff" + locking("bom").replace("\n", "\r\n")},
            ["bom"],
        ),
        (
            {
                "Cargo.toml": DEPENDS,
                "Cargo.lock": entry("old", "1.0.0")
                + f'[metadata]\n"checksum old 1.0.0 ({REGISTRY})" = "{HASH}"',
            },
            ["old"],
        ),
        (
            {
                "Cargo.toml": DEPENDS,
                "Cargo.lock": cargo_lock(entry("a", "1.0.0", source="git+https://a.invalid/a#1")),
                ".cargo/config.toml": '[source.vendored-sources]\ndirectory = "vendor"',
                "vendor/a/Cargo.toml": "",
            },
            [],
        ),
    ],
    ids=["top", "deep", "named", "no-crates", "bom", "first-format", "vendored"],
)
def test_the_crates_are_those_of_the_lock_that_cargo_would_read(files, expected):
    found = [(crate.file, crate.sha256, crate.url) for crate in crates(files)]
    assert found == [(f"{name}-1.0.0.crate", HASH, "") for name in expected]


@pytest.mark.parametrize(
    ("lock", "what", "fix"),
    [
        (None, "There is no Cargo.lock", "cargo generate-lockfile"),
        (
            entry("fork", "1.0.0", source="git+https://me:secret@git.invalid/fork#1"),
            "fork (git+https://",
            "cargo vendor",
        ),
        (entry("a", "1.0.0", HASH, "sparse+https://own.invalid/"), "another registry", "vendor"),
        (entry("a", "1.0.0"), "a 1.0.0 has no checksum", "Mend it"),
        (entry("../a", "1.0.0", HASH), "package.0.name", "Mend it"),
        ("<<<<<<< HEAD", "line 1", "Mend it"),
    ],
)
def test_crates_that_cannot_be_locked_are_refused_with_the_way_out(lock, what, fix):
    with pytest.raises(InputError) as refusal:
        crates({"Cargo.toml": DEPENDS} | ({"Cargo.lock": lock} if lock else {}))
    error = refusal.value
    assert what in error.what and fix in error.fix and "secret" not in error.what
    assert error.where.startswith("a.tar.gz/Cargo.")


@pytest.fixture
def crate(server):
    lock = cargo_lock(publish_crate(server, "Tiny", "1.0.0+b"))
    return crates({"Cargo.toml": "", "Cargo.lock": lock})[0]


@pytest.fixture
def fetcher(project, store):
    return lambda: Fetcher(Workspace(project.catalog, store))


def test_a_crate_comes_from_the_mirror_with_its_login(server, project, crate, fetcher):
    index = server.url.replace("//", "//me:secret@")
    project.write("mirrors.yaml", f"crates: sparse+{index}/index/")
    assert fetcher().sized(crate).size == len(server.files["/crates/Tiny/1.0.0+b/download"])
    assert ["Authorization" in headers for _, headers in server.requests] == [True, True]


def test_a_mirrors_markers_are_filled_in_and_another_host_gets_no_login(
    server, project, crate, fetcher
):
    project.write("mirrors.yaml", f"crates: {server.url.replace('//', '//me:secret@')}/index")
    template = "https://files.invalid/{prefix}/{lowerprefix}/{crate}-{version}?{sha256-checksum}"
    server.files["/index/config.json"] = json.dumps({"dl": template}).encode()
    expected = f"https://files.invalid/Ti/ny/ti/ny/Tiny-1.0.0+b?{crate.sha256}"
    assert fetcher().crates.address(crate) == expected


def test_a_changed_crate_and_a_wrong_mirror_are_errors(server, project, crate, fetcher):
    project.write("mirrors.yaml", f"crates: {server.url}/index")
    server.files["/crates/Tiny/1.0.0+b/download"] += b"more"
    with pytest.raises(FailedError, match="was expected"):
        fetcher().fetch([crate])
    project.write("mirrors.yaml", f"crates: {server.url}")
    with pytest.raises(MachineError, match="not a sparse index"):
        fetcher().fetch([crate])


@pytest.mark.skipif(not shutil.which("cargo"), reason="Cargo is not installed.")
def test_without_a_mirror_cargos_own_settings_apply(server, project, crate, fetcher, monkeypatch):
    settings = f"""
        source.crates-io.replace-with = "ours"
        source.ours.registry = "sparse+{server.url}/index/"
    """
    monkeypatch.setenv("CARGO_HOME", str(project.write("cargo/config.toml", settings).parent))
    assert fetcher().crates.address(crate) == f"{server.url}/crates/Tiny/1.0.0+b/download"


def test_without_cargo_the_address_is_the_public_registrys(crate, fetcher, monkeypatch):
    monkeypatch.setenv("PATH", "")
    address = fetcher().crates.address(crate)
    assert address.startswith("https://") and address.endswith("/crates/Tiny/1.0.0+b/download")
