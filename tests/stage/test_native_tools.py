"""The builder's own dpkg and tools, and what a package's script can tell of them."""

import platform
import tarfile

import pytest
import yaml
from support.apt_repository import GPL, AptServer
from support.compilers import run
from support.debian_archive import Signer

from cubake.files import tree as trees
from cubake.files.unpacking import Unpacker
from cubake.image.build import ImageBuild
from cubake.layers.workshop import Workshop
from cubake.stage.native_tools import names_a_tool
from cubake.store import Store
from cubake.workspace import Workspace

emulated = pytest.mark.skipif(platform.machine() != "x86_64", reason="Nothing is emulated here")
ASKS_FOR_THE_CPU = """#!/bin/sh
set -e
. /usr/share/debconf/confmodule
{
  uname -m
  dpkg --print-architecture
  dpkg-query --show --showformat='${Architecture}\\n' dpkg
  bash -c 'echo $HOSTTYPE'
  perl -MConfig -le 'print $Config{archname} =~ /^(\\w+)/'
  LD_LIBRARY_PATH=/opt/acme/lib basename /own-libraries
  readlink "/proc/$PPID/exe" | cut -d / -f 3-
} > /etc/seen
"""


@pytest.fixture
def store(shared_cache):
    return Store.at(shared_cache)


@pytest.fixture
def seen_by(project, store, server, tmp_path_factory):
    """Installs a package with this postinst, and gives the words that it wrote to /etc/seen."""

    def install(postinst):
        files = {"usr/share/doc/acme-probe/copyright": GPL}
        repository.add("acme-probe", files=files, postinst=postinst)
        keys = {"board": "thor", "apt": ["acme-probe"], "apt_sources": [repository.entry(project)]}
        project.write("images/mine/image.yaml", yaml.safe_dump(keys))
        build = ImageBuild(Workspace(project.catalog, store), "mine")
        layers = build.make(build.prepare(build.plan("x86_64")), scan=False)
        added = next(layer for layer in layers if layer.recipe == "mine-apt")
        with tarfile.open(store.blob(added.sha256)) as tar:
            return tar.extractfile("etc/seen").read().decode().split()

    signer = Signer(tmp_path_factory.mktemp("gpg"))
    repository = AptServer(server, signer)
    yield install
    signer.stop()


@emulated
@pytest.mark.needs("mmdebstrap")
def test_the_builders_dpkg_stands_in_only_for_its_own_version(project, store, tmp_path):
    project.image("mine", "[]")
    build = ImageBuild(Workspace(project.catalog, store), "mine")
    plan = build.plan("x86_64")
    workshop = Workshop(project.catalog, plan.stack, plan.locks, "x86_64", build.buildkit, None)
    ours = workshop.native_downloads
    build.fetcher.fetch(ours)
    with Unpacker(tmp_path) as unpacker:
        same = unpacker.read(workshop.tools_tar(ours, ours), "same.tar")
        trees.write_folder(same, tmp_path)
        newer = [package.model_copy(update={"version": "99"}) for package in ours]
        other = unpacker.read(workshop.tools_tar(ours, newer), "other.tar")
    dpkg = (tmp_path / "ld.so", "--library-path", tmp_path / "lib", tmp_path / "dpkg")
    assert run(*dpkg, "--print-architecture").split() == ["arm64"]
    assert ("bin/dpkg" in same, "bin/dpkg" in other, "bin/tar" in other) == (True, False, True)


@pytest.mark.parametrize(
    ("content", "is_named"),
    [(b"SED=/cubake/native/bin/sed", True), (b"./cubake/native/\0 /opt/cubake/lib", False)],
)
def test_a_tools_path_is_found_across_two_chunks_of_an_export(tmp_path, content, is_named):
    (tmp_path / "exported").write_bytes(bytes((1 << 20) - 10) + content)
    assert names_a_tool(tmp_path / "exported") == is_named


@emulated
@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.timeout(900)
@pytest.mark.needs("mmdebstrap", "gpg")
@pytest.mark.parametrize(
    ("postinst", "seen"),
    [
        (ASKS_FOR_THE_CPU, "aarch64 arm64 arm64 aarch64 aarch64 own-libraries native/perl"),
        ("#!/bin/sh\ncommand -v sed > /etc/seen\n", "/usr/bin/sed"),
    ],
    ids=["the board's CPU", "the board's paths"],
)
def test_a_packages_script_sees_the_board(seen_by, postinst, seen):
    assert seen_by(postinst) == seen.split()
