"""Layers made from a foreign image, a conda package or a git commit."""

import json
from pathlib import Path

import pytest
from support import packing
from support.sbom_judges import reference_problems, schema_problems

from cubake.inventory.read import read_path
from cubake.review.documents import ComplianceDocuments
from cubake.review.text import verdict_text
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import INHERITED_LABEL, Input, Vendored
from cubake.workspace import Workspace

CUDART = "libcudart.so.13"
DRIVER_LICENSE = Path(__file__).parent / "texts/driver-2025.txt"
SCRIPT = "#!/bin/sh\n"
NVIDIAS = {"supplier": "NVIDIA Corporation", "license": "LicenseRef-NVIDIA"}


def source(kind, name, content="", **more):
    sha256 = packing.sha256((content or name).encode())
    return Input(**{"kind": kind, "name": name, "file": name, "size": 1, "sha256": sha256} | more)


def nvidia_layer(files, recipe, **claims):
    layer = packing.recipe_layer(files, recipe, **claims)
    path = f"opt/cubake/share/cubake/{recipe}.json"
    return layer | {path: json.dumps(json.loads(layer[path]) | NVIDIAS)}


def components(dossier):
    sbom = dossier.sbom()
    assert schema_problems(sbom) == reference_problems(sbom) == []
    return json.loads(sbom)["components"]


def is_inherited(component):
    return {"name": "cubake:inherited", "value": "true"} in component["properties"]


def rules(findings):
    return sorted(one.rule.removeprefix("license-") for one in findings)


IMAGE = source("image", "registry.example/team/torch", version="1")


@pytest.fixture
def on_base(packed, store, tmp_path):
    def of(theirs, *ours):
        base = nvidia_layer({}, "base", sources=(IMAGE,))
        path = packed(*theirs, base, *ours, labels={INHERITED_LABEL: str(len(theirs))})
        return ComplianceDocuments(read_path(path, store), Workspace(Catalog(tmp_path), store))

    return of


def test_what_a_base_holds_is_no_prohibition(make, on_base, dossier, nvidia_wheel, debian):
    files = debian | nvidia_wheel("libnvJitLink.so.13") | {"tool": make.program()}
    theirs = [files | {"bin/nvcc": make.program()}, {"bin/.wh.nvcc": ""}]
    assert "unlisted-file" in rules(dossier(*theirs).verdict().prohibitions)
    inherited = on_base(theirs)
    verdict = inherited.verdict()
    assert verdict.findings == () == verdict.nvidia_files
    [unlisted] = [one for one in verdict.inherited if one.rule == "license-unlisted-file"]
    assert {unlisted.path, *unlisted.other_paths} == {
        "bin/nvcc",
        "site/nvidia/lib/libnvJitLink.so.13",
    }
    assert all(map(is_inherited, components(inherited)))
    for text in (verdict_text(verdict), inherited.notice(), inherited.review(verdict, None)):
        assert IMAGE.sha256 in text and "passes the whole image on" in text and "inherited" in text


def test_the_base_is_named_by_digest_and_kept_apart(on_base, nvidia_wheel, application):
    ours = {f"ours/{path}": content for path, content in nvidia_wheel(CUDART).items()}
    stacked = on_base([nvidia_wheel(CUDART) | application()], ours)
    found = components(stacked)
    [base] = [one for one in found if one["type"] == "container"]
    assert base["purl"].startswith("pkg:oci/torch@sha256") and IMAGE.sha256 in base["purl"]
    assert base["hashes"][0]["content"] == IMAGE.sha256
    twins = [is_inherited(one) for one in found if one["name"] == "nvidia-demo"]
    assert sorted(twins) == [False, True]
    assert rules(stacked.verdict().prohibitions) == ["no-application"]


def test_a_change_to_the_bases_file_is_ours(make, on_base, nvidia_wheel):
    changed = {f"site/nvidia/lib/{CUDART}": make.library(CUDART, source="int changed;")}
    assert "changed-file" in rules(on_base([nvidia_wheel(CUDART)], changed).verdict().prohibitions)
    assert on_base([nvidia_wheel(CUDART), changed]).verdict().prohibitions == ()


@pytest.fixture
def driver(make):
    def layer(more=None, text=DRIVER_LICENSE, vendored=()):
        files = {
            "compat/libcuda.so.595.45.04": make.library("libcuda.so.1"),
            "compat/libnvidia-nvvm.so.4": make.library("libnvidia-nvvm.so.4"),
            "share/licenses/overlay/LICENSE": text,
            "share/licenses/overlay/changelog.gz": b"\x1f\x8b",
            "bin/launch": SCRIPT,
        } | (more or {})
        sources = (source("conda", "compat", version="595.45.04"), source("path", "launch", SCRIPT))
        texts = tuple(path for path in files if path.startswith("share/licenses/"))
        return nvidia_layer(
            files, "overlay", sources=sources, license_files=texts, vendored=vendored
        )

    return layer


def test_the_drivers_terms(make, dossier, driver):
    verdict = dossier(driver()).verdict()
    assert verdict.prohibitions == ()
    assert {one.listed_as: one.grant.clause for one in verdict.nvidia_files} == {
        "libcuda.so": "1.1(d)",
        "libnvidia-nvvm.so": "1.1(d)",
    }
    assert any("NVIDIA's processors" in one.text for one in verdict.obligations if not one.met)
    for layer, rule in (
        (driver({"bin/other": "#!/bin/bash\n"}), "unlisted-file"),
        (driver(text="NVIDIA's other terms"), "unknown-text"),
        (
            driver()
            | {
                "opt/cubake/compat/libcuda.so.595.45.04": make.library(
                    "libcuda.so.1", source="int n;"
                )
            },
            "changed-file",
        ),
    ):
        assert rules(dossier(layer).verdict().prohibitions) == [rule]


def test_our_script_among_nvidias_files(dossier, driver):
    assert rules(dossier(driver()).verdict().findings) == ["undeclared"]
    text = "share/licenses/overlay/launch/LICENSE"
    claim = Vendored(
        name="launch",
        supplier="The tests",
        license="Apache-2.0",
        inside=("bin/launch",),
        license_files=(text,),
    )
    declared = dossier(driver({text: "Apache's text"}, vendored=(claim,)))
    assert declared.verdict().findings == ()
    layer, script = components(declared)
    assert script["licenses"] == [{"license": {"id": "Apache-2.0"}}]
    assert "pkg:conda/compat@595.45.04" in [
        one.get("purl") for one in layer["pedigree"]["ancestors"]
    ]


@pytest.mark.parametrize("kept", [{}, {"share/wheels/ort_gpu-1.0-py3-none-any.whl": "the wheel"}])
def test_a_wheel_compiled_from_a_commit(make, dossier, kept):
    commit = packing.sha256(b"commit")[:40]
    git = source("git", "ort", version=commit, url="https://example.org/ort#v1")
    wheel, patch = source("wheel", "plain", version="2.0"), source("path", "fix.patch")
    files = packing.distribution("ort-gpu", "1.0", {"ort/k.so": make.library("")}, "python")
    files |= packing.distribution("plain", "2.0", {}, "python") | kept
    built = dossier(
        packing.recipe_layer(files, compiled=True, sources=(git, wheel), patches=(patch,))
    )
    layer, compiled, plain = built.bill.components
    assert layer.depends_on == [compiled, plain]
    assert commit in compiled.source and patch.sha256 in compiled.source
    assert compiled.sha256 == (packing.sha256(b"the wheel") if kept else "")
    assert plain.sha256 == wheel.sha256 and commit not in plain.source
    [ancestor] = components(built)[0]["pedigree"]["ancestors"]
    assert "vcs_url=git" in ancestor["purl"] and "#" not in ancestor["purl"]


def test_a_wheel_built_from_a_pure_sdist(dossier):
    sdist = source("sdist", "pure_lib", version="1.0", file="pure_lib-1.0.tar.gz")
    files = packing.distribution("pure-lib", "1.0", {}, "python")
    layer, package = dossier(packing.recipe_layer(files, sources=(sdist,))).bill.components
    assert layer.depends_on == [package]
    assert (package.origin, package.sha256) == (sdist.file, sdist.sha256)


def test_a_copied_file_is_its_layers_even_where_it_replaces_debians(make, dossier, debian):
    program = make.program(source="int main(void) { return 1; }")
    [manifest] = packing.recipe_layer({}, "files").items()
    listed = {"files": {"../../usr/bin/tool": packing.sha256(program.read_bytes())}}
    copied = {"usr/bin/tool": program, manifest[0]: json.dumps(json.loads(manifest[1]) | listed)}
    holders = {
        (component.name, file.hidden)
        for component in dossier(debian, copied).bill.components
        for file in component.binaries
        if file.path == "usr/bin/tool"
    }
    assert holders == {("files", False), ("tool", True)}


def test_a_baked_model(dossier):
    weights = source("model", "team/small", file="weights.gguf")
    layer = packing.recipe_layer(
        {"models/small": "weights"}, purl="pkg:huggingface/team/small@abc", sources=(weights,)
    )
    [model] = components(dossier(layer))
    assert model["type"] == "machine-learning-model"
    assert model["pedigree"]["ancestors"][0]["hashes"][0]["content"] == weights.sha256
