import json

from support import packing


def package(name, version, license_name="MIT", content="#"):
    files = {f"{name}.bin": content}
    return packing.distribution(name, version, files, metadata=f"License: {license_name}\n")


def ptx(target):
    return f".version 8.0\n.target {target}\n.address_size 64\n.visible .entry k() {{ ret; }}\n"


def test_targets_and_their_sboms_differ_alike(cubake, packed):
    same = package("same", "1")
    old = packed(
        same
        | package("gone", "1")
        | package("newer", "1")
        | package("relicensed", "1", "ISC")
        | package("gpu", "1", content=ptx("sm_80"))
        | package("rebuilt", "1", content=ptx("sm_80") + "//a")
    )
    new = packed(
        same
        | package("come", "3", content="#" * 2_000_000)
        | package("newer", "2")
        | package("relicensed", "1", "MIT")
        | package("gpu", "1", content=ptx("sm_90"))
        | package("rebuilt", "1", content=ptx("sm_80") + "//b")
    )
    outcome = cubake("diff", old, new)
    assert outcome.code == 0
    *lines, size = outcome.out.splitlines()
    assert lines[1].startswith("- gone (pypi) 1; MIT; ")
    assert [lines[0], *lines[2:]] == [
        "+ come (pypi) 3; MIT; 2 MB",
        "~ gpu (pypi) GPU targets -compute_80, +compute_90",
        "~ newer (pypi) 1 -> 2",
        "~ rebuilt (pypi) same version, other bytes",
        "~ relicensed (pypi) licence -ISC, +MIT",
        "",
        "1 added, 1 removed, 4 changed.",
    ]
    assert size.endswith("-> 2 MB (+2 MB)")
    cubake("sbom", old, "-o", "a"), cubake("sbom", new, "-o", "b")
    assert cubake("diff", "a/sbom.cdx.json", "b").out == outcome.out
    come, *_ = json.loads(cubake("diff", old, new, "--json").out)["changes"]
    assert (come["name"], come["old"], come["new"]["versions"]) == ("come (pypi)", None, ["3"])
    assert len(json.loads(cubake("sbom", new, "--json").out)["components"]) == 6
    assert json.loads(cubake("review", new, "--json").out)["prohibitions"] == []


def test_another_tools_sbom_differs_only_in_what_it_says(cubake, packed, tmp_path):
    component = {"type": "library", "name": "p", "version": "1", "purl": "pkg:pypi/p@1"}
    component["licenses"] = [{"license": {"id": "MIT"}}]
    document = {"bomFormat": "CycloneDX", "components": [component, {"type": "file", "name": "f"}]}
    (tmp_path / "theirs.json").write_text(json.dumps(document), encoding="utf-8-sig")
    assert cubake("diff", "theirs.json", packed(package("p", "1"))).out == "No component differs.\n"
    assert "1 -> 2" in cubake("diff", "theirs.json", packed(package("p", "2"))).out
