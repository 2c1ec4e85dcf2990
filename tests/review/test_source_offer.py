import json
from pathlib import Path

import pytest
from support import packing
from support.project import tar_of

from cubake.spec.manifest import Input, Vendored

GPL = "License-Expression: GPL-3.0-only\n"


def kept():
    [index] = Path("kept").glob("*.json")
    sources = json.loads(index.read_text())["sources"]
    return {source["folder"]: [file["name"] for file in source["files"]] for source in sources}


def test_sources_are_fetched_by_hash_and_kept(cubake, packed, server, store):
    metadata = b"Metadata-Version: 2.2\nName: free\nVersion: 1\n"
    server.publish("free-1.tar.gz", tar_of({"free-1/PKG-INFO": metadata}, "gz"))
    page = server.files["/simple/free/"]
    server.files["/simple/free/"] = page.replace(b"<a ", b'<a data-requires-python="&gt;=3.30" ')
    server.files["/demo.tar"] = archive = tar_of({"main.c": b"int main;"})
    Path("mirrors.yaml").write_text(f"pypi: {server.url}/simple")
    pin = {"size": len(archive), "sha256": packing.sha256(archive)}
    source = Input(kind="url", name="demo", file="demo.tar", url=f"{server.url}/demo.tar", **pin)
    inside = Vendored(name="eigen", supplier="Eigen", license="MPL-2.0", inside=("bin/demo",))
    files = packing.recipe_layer({"bin/demo": "#!"}, sources=(source,), vendored=(inside,))
    for name, license in (("free", GPL), ("binary", GPL), ("lax", "License: MIT\n")):
        files |= packing.distribution(name, "1", {}, metadata=license)
    command = ("sources", packed(files), "-o", "kept")

    outcome = cubake(*command)
    assert (outcome.code, "missing: binary 1" in outcome.out) == (1, True), outcome
    [tar] = Path("kept").glob("recipe/demo_1.0_*/demo.tar")
    expected = {f"recipe/{tar.parent.name}": ["demo.tar"], "pypi/free_1": ["free-1.tar.gz"]}
    assert kept() == expected | {"pypi/binary_1": []}
    Path("mailed.zip").write_text("source")
    assert cubake(*command, "--supply", "binary=mailed.zip").code == 0

    server.requests.clear()
    assert (cubake(*command).code, server.requests) == (0, [])
    assert kept() == expected | {"pypi/binary_1": ["mailed.zip"]}
    tar.write_text("rotten")
    assert cubake(*command).code == 0
    assert tar.read_bytes() == archive


def test_a_lost_source_stops_no_other_download(cubake, packed, server):
    files = {}
    for name in ("lost", "one", "two"):
        server.files[f"/{name}.tar"] = archive = tar_of({f"{name}.c": b"int main;"})
        pin = {"size": len(archive), "sha256": packing.sha256(archive)}
        source = Input(
            kind="url", name=name, file=f"{name}.tar", url=f"{server.url}/{name}.tar", **pin
        )
        inside = Vendored(name=f"lib{name}", supplier="E", license="MPL-2.0", inside=(name,))
        files |= packing.recipe_layer({name: "#!"}, name, sources=(source,), vendored=(inside,))
    del server.files["/lost.tar"]
    outcome = cubake("sources", packed(files), "-o", "kept")
    assert (outcome.code, outcome.err.count("Downloading")) == (1, 1)
    assert ("missing: liblost" in outcome.out, "Kept 2 of 3" in outcome.out) == (True, True)
    kept = json.loads(cubake("sources", packed(files), "-o", "kept", "--json").out)["sources"]
    assert [bool(source["missing"]) for source in kept] == [True, False, False]


def test_each_build_of_a_recipes_version_keeps_its_own_source(cubake, packed, server):
    archives = [tar_of({"main.c": code}) for code in (b"int before;", b"int after;")]
    inside = Vendored(name="eigen", supplier="Eigen", license="MPL-2.0", inside=("bin/demo",))
    for archive in archives:
        server.files["/demo.tar"] = archive
        pin = {"size": len(archive), "sha256": packing.sha256(archive)}
        source = Input(
            kind="url", name="demo", file="demo.tar", url=f"{server.url}/demo.tar", **pin
        )
        files = packing.recipe_layer({"bin/demo": "#!"}, sources=(source,), vendored=(inside,))
        assert cubake("sources", packed(files), "-o", "kept").code == 0
    assert {file.read_bytes() for file in Path("kept").rglob("demo.tar")} == set(archives)


def test_code_that_nothing_pins_is_named_with_its_own_place(cubake, packed, make):
    def sources(version, *options):
        library = {"p.libs/libgfortran-1234abcd.so.5": make.library("libgfortran-1234abcd.so.5")}
        target = packed(packing.distribution("p", version, library, metadata="License: MIT\n"))
        return cubake("sources", target, "-o", "kept", *options)

    outcome = sources("1")
    assert (outcome.code, "lacks some of the sources" in outcome.err) == (1, True)
    assert "elsewhere: libgfortran (in p): libgfortran, from https://gcc.gnu.org" in outcome.out
    Path("gcc.tar").write_text("source")
    assert sources("1", "--supply", "libgfortran=gcc.tar").code == 0
    assert [sources(version).code for version in "12"] == [0, 1]


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.needs("mmdebstrap")
def test_debians_own_source_packages(cubake, packed, store):
    from cubake.sources.debian.packages import Apt
    from cubake.spec.mirrors import Mirrors

    [(_, version), *_] = Apt(store, Mirrors()).source_packages("trixie", ["hostname"])
    status = "Package: hostname\nStatus: install ok installed\nArchitecture: arm64\n"
    files = {
        "etc/os-release": "ID=debian\nVERSION_ID=13\nVERSION_CODENAME=trixie\n",
        "var/lib/dpkg/status": f"{status}Version: {version}\nBuilt-Using: sed (= 0.1)\n",
        "usr/share/doc/hostname/copyright": "See /usr/share/common-licenses/GPL-2.",
    }
    outcome = cubake("sources", packed(files), "-o", "kept")
    assert (outcome.code, "no longer has sed 0.1" in outcome.out) == (1, True)
    names = kept()[f"debian/hostname_{version}"]
    assert sorted(name.rpartition(".")[2] for name in names) == ["dsc", "xz"]
