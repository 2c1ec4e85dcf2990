"""The fields that BSI TR-03183-2 requires, in the SBOM that `--format bsi` writes."""

import hashlib
import json

import pytest
from license_expression import Licensing
from support import packing, sbom_judges
from support.sbom_judges import reference_problems, schema_problems

from cubake.sbom.licenses.names import is_spdx

COMPANY = "company: {name: Example Ltd, address: 1 Example Street, contact: sbom@example.org}\n"
METADATA = "License: Odd\nProject-URL: Source, https://example.org/p\n"
SCRIPT, MAINTAINER_SCRIPT = "#!/bin/sh\necho\n", "var/lib/dpkg/info/libplain:arm64.postinst"


@pytest.fixture
def bsi(cubake, tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    (tmp_path / "cubake.yaml").write_text(COMPANY)

    def written(target):
        outcome = cubake("sbom", target, "--format", "bsi")
        assert outcome.code == 0, outcome.err
        text = (tmp_path / "sbom.bsi.cdx.json").read_bytes()
        assert schema_problems(text) == reference_problems(text) == []
        return json.loads(text), outcome.err

    return written


@pytest.fixture
def package(make):
    files = {"p/core.so": make.library(""), "p/a b.py": "", "p/run": SCRIPT, "p/inner.zip": "PK"}
    return files | {"p/data.txt": "no code", "p-1.dist-info/LICENSE": "Odd terms."}


def components(document):
    tops = [document["metadata"]["component"], *document["components"]]
    return [part for top in tops for part in (top, *top.get("components", ()))]


@pytest.mark.parametrize("form", ["image", "wheel"])
def test_each_component_has_its_fields(bsi, package, debian, packed, tmp_path, form):
    if form == "wheel":
        target = tmp_path / "p-1-py3-none-any.whl"
        target.write_bytes(
            packing.zip_of(packing.distribution("p", "1", package, metadata=METADATA))
        )
    else:
        debian["var/lib/dpkg/status"] = debian["var/lib/dpkg/status"].replace(
            " Team\n", " Team <team@example.org>\n"
        )
        debian["etc/os-release"] += 'HOME_URL="https://example.org/"\n'
        installed = packing.distribution("p", "1", package, "site", metadata=METADATA)
        target = packed(debian | {MAINTAINER_SCRIPT: SCRIPT}, installed)
    document, warnings = bsi(target)
    assert warnings == ""
    assert document["metadata"]["timestamp"].startswith("2023-11-14")
    assert sbom_judges.unreached(document) == set()
    texts = {
        choice["license"]["name"]: choice["license"]["text"]["content"]
        for part in components(document)
        for choice in part.get("evidence", {}).get("licenses", ())
    }
    assert "Odd terms." in "".join(texts.values())
    with_edges = {edge["ref"] for edge in document["dependencies"]}
    graded = {ref for group in document["compositions"] for ref in group["dependencies"]}
    for part in components(document):
        assert part["version"] and part["manufacturer"].keys() & {"url", "contact"}
        assert part["bom-ref"] in with_edges & graded
        [choice] = part["licenses"]
        names = Licensing().license_keys(choice["expression"], simple=True)
        assert all(name in texts or is_spdx(name) for name in names)
    files = {
        part["name"].removeprefix("site/"): part
        for part in components(document)
        if part["type"] == "file"
    }
    kinds = {name: [prop["value"] for prop in file["properties"]] for name, file in files.items()}
    assert {name: kind for name, kind in kinds.items() if name.startswith("p/")} == {
        "p/core.so": ["core.so", "executable", "no archive", "unstructured"],
        "p/a b.py": ["a b.py", "executable", "no archive", "unstructured"],
        "p/run": ["run", "executable", "no archive", "unstructured"],
        "p/inner.zip": ["inner.zip", "non-executable", "archive", "structured"],
    }
    assert files["p/run"]["externalReferences"][0]["hashes"] == [
        {"alg": "SHA-512", "content": hashlib.sha512(SCRIPT.encode()).hexdigest()}
    ]
    assert (MAINTAINER_SCRIPT in files) == (form == "image")


def test_what_the_target_does_not_give_is_named(bsi, packed, package, tmp_path, monkeypatch):
    monkeypatch.delenv("SOURCE_DATE_EPOCH")
    (tmp_path / "cubake.yaml").unlink()
    document, warnings = bsi(
        packed(packing.distribution("p", "1", package, "site") | {"x": SCRIPT})
    )
    lacking = ("creator of p", "SBOM's creator", "licence of x", "SOURCE_DATE_EPOCH")
    assert [words for words in lacking if words not in warnings] == []
    assert [part["name"] for part in components(document) if "manufacturer" in part] == []
