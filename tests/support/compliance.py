"""Fixtures for SBOMs, reviews and gates: small targets with known packages and licences."""

import itertools

import pytest
from support import packing

from cubake.inventory.read import read_path
from cubake.review.documents import ComplianceDocuments
from cubake.spec.catalog import Catalog
from cubake.workspace import Workspace

NVIDIA = "Author: Nvidia CUDA Installer Team\nLicense-Expression: LicenseRef-NVIDIA-Proprietary\n"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SOURCE_DATE_EPOCH", raising=False)


@pytest.fixture
def nvidia_wheel(make, eula):
    """An installed wheel of NVIDIA's, with a small library for each soname."""

    def files(*sonames, name="nvidia-demo", text="2018", more=None):
        content = {f"nvidia/lib/{soname}": make.library(soname) for soname in sonames} | (
            more or {}
        )
        if text:
            info = f"{name.replace('-', '_')}-1.0.dist-info"
            content[f"{info}/licenses/License.txt"] = eula.get(text, text)
        return packing.distribution(name, "1.0", content, site="site", metadata=NVIDIA)

    return files


@pytest.fixture
def application(make):
    def files(soname="libcudart.so.13"):
        content = {"app/core.so": make.library("", make.library(soname)), "app/LICENSE": "Ours."}
        return packing.distribution("app", "2.0", content, site="site", metadata="License: MIT\n")

    return files


@pytest.fixture
def packed(tmp_path):
    """The path of a tar of one layer, or of an image archive of several."""
    numbers = itertools.count()

    def path(*layers, **config):
        files = packing.saved_image(*layers, **config) if len(layers) > 1 or config else layers[0]
        archive = tmp_path / f"target{next(numbers)}.tar"
        archive.write_bytes(packing.tar(files))
        return archive

    return path


@pytest.fixture
def dossier(packed, store, tmp_path):
    def of(*layers, board=None):
        catalog = Catalog(tmp_path)
        return ComplianceDocuments(
            read_path(packed(*layers), store),
            Workspace(catalog, store),
            board and catalog.board(board),
        )

    return of


@pytest.fixture
def debian(make):
    return {
        "etc/os-release": 'ID=debian\nVERSION_ID="13"\n',
        "var/lib/dpkg/status": (
            "Package: tool\nStatus: install ok installed\nVersion: 1:2.0-1+b1\n"
            "Architecture: arm64\n"
            "Source: tools (1:2.0-1)\nMaintainer: Tool Team\nDepends: absent | virtual:any (>= 1)\n"
            "Built-Using: rustc (= 1.85)\n\n"
            "Package: libplain\nStatus: install ok installed\nVersion: 3\nArchitecture: arm64\n"
            "Maintainer: Plain Team\nProvides: virtual (= 2)\n"
        ),
        "var/lib/dpkg/info/tool.list": "/usr/bin/tool\n/usr/share/doc/tool/copyright\n",
        "var/lib/dpkg/info/libplain:arm64.list": "/usr/lib/libplain.so.3\n/etc/plain.conf\n"
        "/usr/share/doc/libplain/copyright\n",
        "usr/bin/tool": make.program(),
        "usr/lib/libplain.so.3": make.library("libplain.so.3"),
        "etc/plain.conf": "as it came",
        "usr/share/doc/tool/copyright": (
            "Format: 1.0\nSource: https://example.org/fetched\n\nFiles: *\nCopyright: Tool Team\n"
            "License: GPL-2+\n See /usr/share/common-licenses/GPL-2.\n\n"
            "Files: lib/*\nLicense: Expat or Artistic, and home-made\n"
        ),
        "usr/share/doc/libplain/copyright": "Do as you like.",
        "usr/share/common-licenses/GPL-2": "The text of the GPL.",
    }
