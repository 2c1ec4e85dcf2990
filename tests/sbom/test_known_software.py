"""Well-known software in binaries, what packages claim of it, and kinds of installed package."""

import json

import pytest
from support import packing
from support.sbom_judges import schema_problems

from cubake.inventory.binary.symbols import exported, only_exports
from cubake.review.licenses.rulings import judge_component

GCC = "GPL-3.0-or-later WITH GCC-exception-3.1"
OPTIONS = "--prefix=/opt --enable-gpl"
OPENSSL = "OpenSSL 3.0.2 15 Mar 2022"


def saying(*strings):
    return "".join(f'const char s{index}[] = "{text}";' for index, text in enumerate(strings))


def wheel(files):
    return packing.distribution("outer", "2.0", files, metadata="License: MIT\n")


def parts(documents):
    found = (part for part in documents.bill.components if part.evidence)
    return {part.name if part.version_of_host else part.label: part for part in found}


def licenses(documents):
    return {name: "; ".join(part.licenses) for name, part in parts(documents).items()}


@pytest.mark.parametrize(
    ("says", "expected"),
    [
        ("GPL version 3 or later", "GPL-3.0-or-later"),
        ("LGPL version 2.1 or later", "LGPL-2.1-or-later"),
    ],
)
def test_ffmpeg_has_the_licence_of_its_build(dossier, make, says, expected):
    source = saying("FFmpeg version n7.1-3-gabc", f"libavcodec license: {says}", OPTIONS)
    documents = dossier(wheel({"outer/player": make.library("", source=source)}))
    [part] = parts(documents).values()
    assert (part.licenses, part.copyleft, part.configuration) == ((expected,), True, OPTIONS)
    assert "git.ffmpeg.org" in part.source and not part.host.copyleft
    assert b'"cpe": "cpe:2.3:a:ffmpeg:ffmpeg:7.1:*:*:*:*:*:*:*"' in documents.sbom()
    assert schema_problems(documents.sbom()) == [] and b"cpe23Type" in documents.spdx()


def test_a_build_that_may_not_be_passed_on_fails_the_built_in_policy(dossier, make):
    source = saying("libavcodec license: nonfree and unredistributable")
    [part] = parts(dossier(wheel({"outer/player": make.library("", source=source)}))).values()
    assert judge_component(part, None).grade == "needs-decision"


def test_by_soname_symbol_and_banner_but_not_by_a_call(dossier, make):
    crypto = make.library("libcrypto.so.1.1", source=saying("OpenSSL 1.1.1w  11 Sep 2023"))
    files = {
        "outer/lib/renamed.so": make.library("libgomp.so.1"),
        "outer/static.so": make.library("", source="void _gfortran_runtime_error(void) {}"),
        "outer/lib/libcrypto.so.1.1": crypto,
        "outer/caller.so": make.library("", crypto, source=saying(OPENSSL)),
    }
    documents = dossier(wheel(files))
    assert licenses(documents) == {"libgomp": GCC, "libgfortran": GCC, "OpenSSL 1.1.1w": "OpenSSL"}
    # A thin release's list of files keeps just these symbols.
    [static] = [file for file in documents.bill.components[-1].binaries if "static" in file.path]
    kept = only_exports(static.entry.binary.symbols, ["_gfortran_runtime_error", "absent"])
    assert exported(kept, ["absent", "_gfortran_runtime_error"]) == ["_gfortran_runtime_error"]


def test_claims_are_weighed_and_each_thing_is_listed_once(dossier, make):
    def claim(name, version, license, scope="optional"):
        return {
            "name": name,
            "version": version,
            "scope": scope,
            "licenses": [{"expression": license}],
        }

    components = [
        claim("libimagequant", "4.4", "GPL-3.0-or-later"),
        claim("FreeType", "2.14.3", "FTL"),
        claim("x264", "165", "MIT", "required"),
        claim("openssl-libs", "1.0.0", "Apache-2.0", "required"),
        claim("header-only", "1", "0BSD", "required"),
    ]
    notice = (
        "Name: GCC runtime library\nFiles: outer.libs/libgomp*.so\nLicense: GPL-3.0-or-later\n\n"
        "Name: libquadmath\nFiles: outer.libs/libquadmath*.so\nLicense: LGPL-2.1-or-later\n"
    )
    names = ("libfreetype-0a1b2c3d.so.6", "libx264-0a1b2c3d.so.165", "libgomp-0a1b2c3d.so.1")
    files = {f"outer.libs/{name}": make.library("") for name in names}
    files |= {
        "outer.libs/libodd-0a1b2c3d.so": make.library("", source=saying(OPENSSL)),
        "outer/LICENSE": notice,
        "outer-2.0.dist-info/sboms/a.json": json.dumps(
            {"bomFormat": "CycloneDX", "components": components}
        ),
    }
    documents = dossier(wheel(files))
    assert licenses(documents) == {
        "FreeType 2.14.3": "FTL",
        "x264 165": "GPL-2.0-or-later",
        "OpenSSL 3.0.2": "Apache-2.0",
        "libgomp": GCC,
        "header-only 1": "0BSD",
        "libodd": "",
    }
    assert "GCC runtime library (in outer)" in parts(documents)["libgomp"].names


def test_a_project_adds_its_own_and_a_loose_binary_stays_a_question(dossier, make, tmp_path):
    entry = "{name: Acme, strings: ['^acme (?P<version>[0-9.]+)'], license: ISC, source: Ask Acme}"
    packing.folder(tmp_path, {"licenses/software/acme.yaml": f"software: [{entry}]"})
    documents = dossier({"opt/tool": make.library("", source=saying("acme 1.25"))})
    assert licenses(documents) == {"Acme 1.25": "ISC"} and documents.bill.unattributed


def test_a_debian_package_is_not_inside_itself_and_its_build_counts(dossier, debian, make):
    source = saying("libavcodec license: GPL version 3 or later")
    debian["usr/lib/libplain.so.3"] = make.library("libavcodec.so.61", source=source)
    debian["usr/share/doc/libplain/copyright"] = "Format: 1\n\nFiles: *\nLicense: LGPL-2.1+\n"
    documents = dossier(debian)
    assert parts(documents) == {}
    assert documents.bill.components[0].licenses == ("LGPL-2.1-or-later", "GPL-3.0-or-later")


@pytest.mark.parametrize(
    ("path", "name"), [("opt/vendor/lib/libz.so.1", "zlib"), ("usr/lib/libx264.so.165", "x264")]
)
def test_what_a_vendors_debian_package_brings_along(dossier, debian, make, path, name):
    debian[path] = make.library("")
    debian["var/lib/dpkg/info/libplain:arm64.list"] += f"/{path}\n"
    assert list(parts(dossier(debian))) == [name]


@pytest.mark.parametrize(
    ("paragraphs", "main"),
    [
        ({"*": "LGPL-2.1+", "scripts/x tests/tool.c": "GPL-3+"}, "LGPL-2.1-or-later"),
        ({"*": "GFDL-1.3+", "tool/*": "GPL-3+"}, "GPL-3.0-or-later"),
        ({"data/*": "MPL-2.0", "debian/*": "GPL-3"}, "MPL-2.0"),
    ],
)
def test_a_debian_packages_main_licence(dossier, debian, paragraphs, main):
    texts = (f"\nFiles: {files}\nLicense: {name}\n" for files, name in paragraphs.items())
    debian["usr/share/doc/tool/copyright"] = "Format: 1\n" + "".join(texts)
    [tool] = [part for part in dossier(debian).bill.components if part.name == "tool"]
    assert (tool.licenses, len(tool.other_licenses)) == ((main,), 1)


def test_eggs_and_conda_installations_are_packages(dossier, make):
    def conda(name, **more):
        record = {"name": name, "version": "1.3", "build": "h0", "license": "Zlib", **more}
        return {f"opt/env/conda-meta/{name}-1.3-h0.json": json.dumps(record)}

    egg = "site/vision-0.20-py3.12-linux-aarch64.egg"
    files = {
        f"{egg}/EGG-INFO/PKG-INFO": "Name: vision\nVersion: 0.20\n",
        f"{egg}/vision/_C.so": make.library(""),
        "site/zipped-1.5-py3.12.egg": b"PK",
        "site/legacy-2.egg-info/PKG-INFO": "Name: legacy\nVersion: 2\n",
        "site/legacy-2.egg-info/installed-files.txt": "../legacy/x.so\n",
        "site/legacy/x.so": make.library(""),
        "opt/env/lib/libz.so.1": make.library("libz.so.1"),
        "opt/env/conda-meta/cut.json": "{",
        **conda("libzlib", files=["lib/libz.so.1"]),
        **conda("user", depends=["libzlib >=1"]),
    }
    bill = dossier(files).bill
    assert [part.purl for part in bill.components] == [
        "pkg:pypi/legacy@2",
        "pkg:pypi/vision@0.20",
        "pkg:pypi/zipped@1.5",
        "pkg:conda/libzlib@1.3?build=h0",
        "pkg:conda/user@1.3?build=h0",
    ]
    assert not bill.unattributed and bill.components[-1].depends_on == [bill.components[-2]]
