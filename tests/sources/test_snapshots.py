"""Packages and sources that have left Debian's mirror: real apt, against stand-ins on loopback."""

import json
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support import packing
from support.debian_archive import TIME, binary_stanza, source_stanza

from cubake.lock.lockfile import DEBIAN_LOCK
from cubake.sources.debian import snapshots as debian_snapshots
from cubake.sources.debian.packages import Apt
from cubake.sources.fetch import Fetcher
from cubake.spec.mirrors import Mirrors

pytestmark = pytest.mark.needs("apt-get", "gpg")

OLD_PROJECT = Path(__file__).with_name("written-by-0.1.0")
VERSION, FILE = "1:2.10-3+deb13u1", "pool/updates/main/h/hello/hello_2.10-3+deb13u1_arm64.deb"
PINNED, NEWER = b"the pinned package", b"the newer package"


@pytest.fixture
def fetch(cubake, project, debian, monkeypatch):
    """Fetches for a lock that 0.1.0 wrote. The mirror has since replaced its package."""
    shutil.copytree(OLD_PROJECT, project.root, dirs_exist_ok=True)
    newer = "pool/main/h/hello/hello_2.11-1_arm64.deb"
    debian.offer(binary_stanza("hello", "1:2.11-1", newer, NEWER))
    debian.server.files[f"/debian/{newer}"] = NEWER
    # The stand-in does not have the hundred packages of the base.
    real = Fetcher.fetch
    monkeypatch.setattr(
        Fetcher, "fetch", lambda self, files: real(self, [f for f in files if f.name == "hello"])
    )
    return lambda *flags: cubake("fetch", "mine", *flags)


@pytest.mark.parametrize("flags", [(), ("--locked",)])
def test_a_vanished_pin_comes_from_the_snapshots(fetch, debian, store, flags):
    other_cpu = {FILE.replace("arm64", "amd64"): PINNED.upper()}
    debian.keep("hello", VERSION, other_cpu | {FILE: PINNED})
    outcome = fetch(*flags)
    assert (outcome.code, "warning" in outcome.err) == (0, False), outcome
    assert (store.has(packing.sha256(PINNED)), store.has(packing.sha256(NEWER))) == (True, False)
    assert Path(DEBIAN_LOCK).read_bytes() == (OLD_PROJECT / DEBIAN_LOCK).read_bytes()


def test_apt_supplies_the_archives_address(fetch, debian, store, project, monkeypatch):
    debian.keep("hello", VERSION, {FILE: PINNED})
    root = debian.mirrors.pop("debian_snapshot")
    project.write("mirrors.yaml", json.dumps(debian.mirrors))
    setting = (
        f'Acquire::Snapshots::URI::Override::Origin::Debian "{root}/archive/debian/@SNAPSHOTID@/";'
    )
    monkeypatch.setenv("APT_CONFIG", str(project.write("apt.conf", setting)))
    assert fetch("--locked").code == 0
    assert store.has(packing.sha256(PINNED))


@pytest.mark.needs("mmdebstrap")
def test_an_older_apt_leaves_it_to_the_usual_mirrors_domain(store, monkeypatch):
    """Only the address is worked out. Nothing is asked of it."""
    monkeypatch.setattr(debian_snapshots, "_known_to_apt", lambda: "")
    archive = Apt(store, Mirrors(debian="https://mirror.example/debian"))
    host = urlsplit(archive.snapshots.mirror("debian", TIME)).hostname
    assert f" {host}\n" in Path(shutil.which("mmdebstrap")).read_text()  # Its manual names it.


def test_other_bytes_in_the_snapshots_are_fatal(fetch, debian, store):
    debian.keep("hello", VERSION, {FILE: PINNED.upper()})
    outcome = fetch()
    assert (outcome.code, "was expected" in outcome.err) == (1, True), outcome
    assert not store.has(packing.sha256(PINNED.upper()))


@pytest.mark.parametrize("answer", [None, b"<html>Log in</html>"])
def test_newer_packages_serve_only_until_the_snapshots_answer(fetch, debian, store, answer):
    debian.keep("hello", VERSION, {FILE: PINNED})
    [question] = [path for path in debian.server.files if "/mr/" in path]
    debian.server.files[question] = answer
    refused = fetch("--locked")
    assert (refused.code, "debian_snapshot" in refused.err) == (3, True), refused
    assert "newer ones are used" in fetch().err
    assert store.has(packing.sha256(NEWER))

    debian.keep("hello", VERSION, {FILE: PINNED})
    assert fetch("--locked").code == 0
    outcome = fetch()
    assert (outcome.code, "newer ones" in outcome.err) == (0, False)


def source(name, version, pool="pool/main"):
    stem = f"{pool}/{name[0]}/{name}/{name}_{version}"
    files = {f"{stem}.{end}": f"{end} of {name} {version}".encode() for end in ("dsc", "tar.xz")}
    return name, version, files


HELLO, SED = source("hello", "2+deb13u1", "pool/updates/main"), source("sed", "4.9-1")


@pytest.fixture
def sources(cubake, project, debian):
    """Runs `cubake sources` for an image of HELLO, which was built using SED."""
    status = "Package: hello\nStatus: install ok installed\nArchitecture: arm64\n"
    files = {
        "etc/os-release": "ID=debian\nVERSION_ID=13\nVERSION_CODENAME=trixie\n",
        "var/lib/dpkg/status": f"{status}Version: {HELLO[1]}\nBuilt-Using: sed (= {SED[1]})\n",
        "usr/share/doc/hello/copyright": "See /usr/share/common-licenses/GPL-2.",
    }
    Path("image.tar").write_bytes(packing.tar(files))
    return lambda: cubake("sources", "image.tar", "-o", "kept")


def kept():
    return {path.read_bytes() for path in Path("kept").glob("debian/*/*")}


@pytest.mark.parametrize("suite_is_on_the_mirror", [True, False])
def test_sources_come_from_expired_lists(sources, debian, suite_is_on_the_mirror):
    if not suite_is_on_the_mirror:
        del debian.server.files["/debian/dists/trixie/InRelease"]
    earlier = "20190101T000000Z"
    debian.keep(*HELLO)
    debian.keep(*SED, earlier)
    debian.list(f"/past/archive/debian-security/{TIME}", "trixie-security", source_stanza(*HELLO))
    debian.list(f"/past/archive/debian/{earlier}", "sid", source_stanza(*SED))
    outcome = sources()
    assert outcome.code == 0, outcome
    assert kept() == {*HELLO[2].values(), *SED[2].values()}


def test_a_past_list_still_needs_its_signature(sources, debian):
    debian.keep(*HELLO)
    debian.list(root := f"/past/archive/debian/{TIME}", "trixie", source_stanza(*HELLO))
    files, release = debian.server.files, f"{root}/dists/trixie/InRelease"
    files[release] = files[release].replace(b"00:00:00", b"00:00:01")
    outcome = sources()
    assert (outcome.code, kept()) == (1, set())
    assert ("No signed list" in outcome.out, "does not have it" in outcome.out) == (True, True)


@pytest.mark.parametrize(("folder", "code"), [(TIME, 0), ("stale", 3)])
def test_only_a_snapshot_may_have_expired(cubake, project, debian, folder, code):
    debian.offer(
        binary_stanza("hello", VERSION, FILE, PINNED), f"/{{archive}}/{folder}", expired=True
    )
    mirrors = {key: f"{debian.mirrors[key]}/{folder}/" for key in ("debian", "debian_security")}
    project.write("mirrors.yaml", json.dumps(mirrors))
    project.recipe("app", "sources: [{debian: hello}]")
    project.image("mine", "[app]")
    outcome = cubake("lock", "mine")
    assert (outcome.code, "expired" in outcome.err) == (code, bool(code)), outcome


def test_no_other_test_reaches_the_real_archive(store):
    assert Apt(store, Mirrors()).snapshots.mirror("debian", TIME).startswith("http://127.0.0.1:")
