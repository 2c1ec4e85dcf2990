import json

import pytest
from support import packing
from support.sbom_judges import reference_problems, schema_problems

from cubake.spec.manifest import Input, Vendored

STATIC_RUNTIME = 'const char *name = "/cudart.shm.1";'


def valid(sbom):
    assert schema_problems(sbom) == []
    assert reference_problems(sbom) == []
    return json.loads(sbom)


def named(document, name):
    [component] = [one for one in document["components"] if one["name"] == name]
    return component


def facts(component, name):
    return [one["value"] for one in component["properties"] if one["name"] == f"cubake:{name}"]


def needs(document, name):
    names = {one["bom-ref"]: one["name"] for one in document["components"]}
    [edges] = [one for one in document["dependencies"] if names.get(one["ref"]) == name]
    return {names[ref] for ref in edges["dependsOn"]}


def an_input(kind, name, file):
    return Input(
        kind=kind, name=name, version="4", file=file, size=1, sha256=packing.sha256(file.encode())
    )


def test_debian_packages(dossier, debian):
    document = valid(dossier(debian).sbom())
    tool = named(document, "tool")
    assert (
        tool["purl"]
        == "pkg:deb/debian/tool@1:2.0-1%2Bb1?arch=arm64&distro=debian-13&upstream=tools%401:2.0-1"
    )
    assert tool["supplier"] == {"name": "Tool Team"}
    assert tool["licenses"] == [{"license": {"id": "GPL-2.0-or-later"}}]
    assert facts(tool, "other-license") == ["MIT OR Artistic-1.0-Perl", "home-made"]
    [binary] = tool["components"]
    assert binary["name"] == "usr/bin/tool"
    assert binary["hashes"][0]["content"] == packing.sha256(debian["usr/bin/tool"].read_bytes())
    assert needs(document, "tool") == {"libplain"}


@pytest.mark.parametrize(
    ("metadata", "licenses"),
    [
        ("License-Expression: MIT OR 0BSD", [{"expression": "MIT OR 0BSD"}]),
        ("License-Expression: LicenseRef-Own", [{"license": {"name": "LicenseRef-Own"}}]),
        ("License-Expression: MIT AND (", [{"license": {"name": "MIT AND ("}}]),
        ("License: Apache 2.0", [{"license": {"id": "Apache-2.0"}}]),
        ("License: BSD", [{"license": {"name": "BSD"}}]),
        (
            "License: A whole\n text\nClassifier: License :: OSI Approved :: MIT License",
            [{"license": {"id": "MIT"}}],
        ),
        ("License: UNKNOWN", None),
    ],
)
def test_python_licences(dossier, metadata, licenses):
    document = json.loads(dossier(packing.distribution("p", "1", {}, metadata=metadata)).sbom())
    assert named(document, "p").get("licenses") == licenses


def test_nvidias_one_label_becomes_the_text_in_each_package(
    dossier, nvidia_wheel, application, eula
):
    files = nvidia_wheel("libcudart.so.13", name="old") | application()
    document = valid(
        dossier(files | nvidia_wheel("libcufft.so.12", name="new", text="2026")).sbom()
    )
    old, new = (named(document, name)["licenses"][0]["license"] for name in ("old", "new"))
    assert old["name"] == "NVIDIA CUDA Toolkit EULA (2018)"
    assert new["name"] == "NVIDIA CUDA Toolkit EULA (2026-01-26)"
    assert new["text"]["content"] == eula["2026"]
    assert needs(document, "app") == {"old"}


def test_what_we_compiled(dossier, make):
    source, patch = an_input("sdist", "src", "src-4.tar.gz"), an_input("path", "fix", "fix.patch")
    json_library = Vendored(
        name="json", version="3", supplier="Others", license="MIT", purl="pkg:github/o/json@3",
        inside=("bin/demo",), license_files=("share/licenses/demo/json",),
    )  # fmt: skip
    layer = packing.recipe_layer(
        {"bin/demo": make.program(), "share/licenses/demo/json": "Theirs."},
        compiled=True,
        commit="abc123",
        options={"cuda": True},
        gpu_targets=("sm_110a",),
        sources=(source,),
        patches=(patch,),
        build_tools=(an_input("debian", "gcc", "pool/gcc_4_amd64.deb"),),
        vendored=(json_library,),
    )
    document = valid(dossier(layer).sbom())
    demo = named(document, "demo")
    assert demo["pedigree"]["commits"] == [{"uid": "abc123"}]
    assert demo["pedigree"]["ancestors"][0]["hashes"][0]["content"] == source.sha256
    assert patch.sha256 in demo["pedigree"]["patches"][0]["diff"]["url"]
    assert (facts(demo, "option"), facts(demo, "compiled-for")) == (["cuda=true"], ["sm_110a"])
    assert facts(named(document, "json"), "inside") == ["opt/cubake/bin/demo"]
    assert needs(document, "demo") == {"json"}
    assert [one["name"] for one in document["components"]] == ["demo", "json"]
    [tool] = document["formulation"][0]["components"]
    assert (tool["purl"], tool["scope"]) == ("pkg:deb/debian/gcc@4?arch=amd64", "excluded")


def test_somebody_elses_tar(dossier, make):
    note = '--package-metadata={"name":"stamped","version":"7","license":"MIT"}'
    files = {
        "lib/libcublas.so.13.4.1.3": make.library("libcublas.so.13"),
        "lib/libcublasLt.so.13.4.1.3": make.library("libcublasLt.so.13"),
        "bin/stamped": make.program("-Xlinker", note, make.library("libcublas.so.13")),
        "lib/libstamped.so": make.library("libstamped.so", "-Xlinker", note),
        "lib/mystery.so": make.library("", source=STATIC_RUNTIME),
    }
    document = valid(dossier(files).sbom())
    cublas = named(document, "nvidia-cublas")
    assert (cublas["version"], len(cublas["components"])) == ("13.4.1.3", 2)
    assert len(named(document, "stamped")["components"]) == 2
    assert needs(document, "stamped") == {"nvidia-cublas"}
    assert facts(named(document, "lib/mystery.so"), "unattributed") == ["true"]
    assert facts(named(document, "nvidia-cuda-runtime"), "inside") == ["lib/mystery.so"]


@pytest.mark.parametrize(
    ("names", "versions"),
    [
        (["a/libcudart.so.13", "b/libcudart_static.a"], ["13"]),
        (["a/libcudart.so.12.8.90", "a/libcudart.so.13.2.86"], ["12.8.90", "13.2.86"]),
        (["a/libcudart.so", "a/libcudart.so.13", "a/libcudart.so.2026.2"], ["2026.2"]),
        (["libcudart.so"], [None]),
    ],
)
def test_bare_libraries_have_the_version_that_they_show(dossier, make, names, versions):
    document = json.loads(dossier(dict.fromkeys(names, make.library(""))).sbom())
    assert [one.get("version") for one in document["components"]] == versions


def test_a_deleted_package_is_still_listed(dossier, application):
    document = valid(dossier(application(), {".wh.site": ""}).sbom())
    assert facts(named(document, "app"), "hidden") == ["true"]


def test_a_replaced_file_does_not_double_its_package(dossier, debian):
    system = {"etc/os-release": debian.pop("etc/os-release")}
    bill = dossier(system, debian, {"etc/plain.conf": "edited"}).bill
    assert [(one.name, one.hidden) for one in bill.components] == [
        ("libplain", False),
        ("tool", False),
    ]


def test_a_package_installed_twice_is_one_component(dossier, make):
    files = {"p/core.so": make.library("")}
    twice = packing.distribution("p", "1", files, "a") | packing.distribution("p", "1", files, "b")
    assert len(named(valid(dossier(twice).sbom()), "p")["components"]) == 2


@pytest.mark.parametrize("name", ["<script>", "=1+1", "a/b?c#d", "名前", "%41", ".."])
def test_odd_names_give_a_valid_sbom(dossier, name):
    metadata = f"Name: {name}\nVersion: {name}\nHome-page: http://[{name}\nRequires-Dist: {name}\n"
    assert (
        named(valid(dossier({"x-1.dist-info/METADATA": metadata}).sbom()), name)["version"] == name
    )


def test_the_same_image_gives_the_same_bytes(cubake, packed, debian, application, tmp_path):
    labels = {"io.cubake.image": "demo"}
    for folder in ("cold", "warm"):
        assert (
            cubake(
                "sbom",
                packed(debian, application(), labels=labels),
                "-o",
                folder,
                "--format",
                "spdx",
            ).code
            == 0
        )
    for name in ("sbom.cdx.json", "sbom.spdx.json", "NOTICE.md"):
        assert (tmp_path / "cold" / name).read_bytes() == (tmp_path / "warm" / name).read_bytes()
    metadata = json.loads((tmp_path / "cold/sbom.cdx.json").read_bytes())["metadata"]
    assert metadata["timestamp"] == "2000-01-01T00:00:00+00:00"


def test_the_time_comes_from_source_date_epoch(cubake, packed, debian, tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    cubake("sbom", packed(debian))
    metadata = valid((tmp_path / "sbom.cdx.json").read_bytes())["metadata"]
    assert metadata["timestamp"] == "1970-01-02T00:00:00+00:00"
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "soon")
    outcome = cubake("sbom", packed(debian))
    assert (outcome.code, "SOURCE_DATE_EPOCH" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("created", "timestamp"),
    [
        ("2026-03-04T05:06:07.123456789+02:00", "2026-03-04T03:06:07+00:00"),
        ("0001-01-01T00:00:00Z", "2000-01-01T00:00:00+00:00"),
        ("yesterday", "2000-01-01T00:00:00+00:00"),
    ],
)
def test_otherwise_the_time_is_the_images(cubake, packed, debian, tmp_path, created, timestamp):
    files = packing.saved_image(debian)
    config = json.loads(files["manifest.json"])[0]["Config"]
    files[config] = json.dumps(json.loads(files[config]) | {"created": created})
    assert cubake("sbom", packed(files)).code == 0
    assert (
        json.loads((tmp_path / "sbom.cdx.json").read_bytes())["metadata"]["timestamp"] == timestamp
    )


def test_sbom_reports_and_never_fails_on_policy(cubake, packed, make):
    outcome = cubake("sbom", packed({"bin/nvcc": make.program(), "bin/other": make.program()}))
    assert outcome.code == 0
    assert "No component claims bin/other." in outcome.err


def test_an_empty_folder(cubake, tmp_path):
    (tmp_path / "empty").mkdir()
    assert (cubake("sbom", "empty").code, cubake("review", "empty").code) == (0, 2)
    assert valid((tmp_path / "sbom.cdx.json").read_bytes())["components"] == []


def test_our_check_finds_what_the_schema_misses(dossier, debian):
    document = json.loads(dossier(debian).sbom())
    document["components"][0] |= {"purl": "deb/libplain", "bom-ref": "subject"}
    broken = json.dumps(document).encode()
    assert schema_problems(broken) == []
    assert {problem.split(" is ")[1] for problem in reference_problems(broken)} == {
        "defined 2 times",
        "not defined",
        "not a canonical purl",
    }
    assert schema_problems(json.dumps(document | {"version": "one"}).encode())
