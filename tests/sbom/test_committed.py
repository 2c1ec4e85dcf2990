"""sboms/<image> against the committed locks. After a failure, build the image and run `sbom`."""

import json

import pytest
from support import sbom_judges
from support.sbom_judges import reference_problems, schema_problems

from cubake.layers.kinds import load_stack
from cubake.layers.record import CHECKS_LAYER
from cubake.lock.ancestors import shared_lock
from cubake.lock.lockfile import DEBIAN_LOCK, DebianLock, ImageLock, image_lock_path, read_lock
from cubake.lock.requirements import BOARD, base_set, builder_set
from cubake.review.notice import markdown_text
from cubake.sources.local import local_input
from cubake.spec.catalog import Catalog, shipped_root
from cubake.spec.reading.model import ARCHES

ROOT = shipped_root()
# Not every folder in sboms/, since a build of any other image writes one there too.
pytestmark = pytest.mark.parametrize("image", ["gb10", "thor", "thor-onnx"])


def sbom_of(image):
    return (ROOT / "sboms" / image / "sbom.cdx.json").read_bytes()


def fact(component, name):
    return next((p["value"] for p in component["properties"] if p["name"] == f"cubake:{name}"), "")


def hashes(components):
    return {one["hashes"][0]["content"] for one in components}


def locks_of(image):
    stack = load_stack(Catalog(ROOT), image)
    lock = read_lock(ImageLock, shared_lock(Catalog(ROOT), stack) or ROOT / image_lock_path(image))
    sets = read_lock(DebianLock, ROOT / DEBIAN_LOCK).sets
    return stack, lock.inputs, sets


def test_it_is_valid_and_attributes_every_binary(image):
    sbom = sbom_of(image)
    assert schema_problems(sbom) == reference_problems(sbom) == []
    assert [one["name"] for one in json.loads(sbom)["components"] if one["type"] == "file"] == []


def test_it_meets_ntias_minimum_and_gives_nearly_all_licences(image):
    document = json.loads(sbom_of(image))
    assert sbom_judges.sbomaudit_finds_ntia_met(ROOT / "sboms" / image / "sbom.cdx.json")
    assert sbom_judges.unreached(document) == set()
    assert sbom_judges.licensed_share(document) >= 0.95


def test_what_ships_is_what_the_lock_pins(image):
    stack, inputs, sets = locks_of(image)
    locked = list(sets[base_set(stack).name])
    for layer in stack.layers:
        locked += inputs.get(layer.name, {}).get(BOARD, ())
    components = json.loads(sbom_of(image))["components"]
    layers = [one for one in components if fact(one, "kind") == "layer"]
    packages = [one for one in components if fact(one, "kind") in ("debian", "python")]
    local = {
        source.path.rpartition("/")[2]
        for layer in stack.recipes
        for source in layer.recipe.sources
        if source.path
    }
    sources = [
        source
        for layer in layers
        for source in layer.get("pedigree", {}).get("ancestors", ())
        if source["name"] not in local
    ]
    assert hashes(packages + sources) == {one.sha256 for one in locked}
    recipes = [layer for layer in layers if layer["name"] != CHECKS_LAYER]
    assert {(one["name"], one["version"]) for one in recipes} == {
        (one.name, one.about.version) for one in (stack.base, *stack.layers)
    }
    assert {(fact(one, "host"), one["name"]) for one in components if fact(one, "inside")} >= {
        (layer.name, claim.name)
        for layer in stack.recipes
        for claim in layer.recipe.claims.vendored
    }


def test_the_build_tools_are_those_locked_for_one_builder(image):
    stack, inputs, sets = locks_of(image)

    def locked_for(builder):
        tools = []
        for layer in (one for one in stack.recipes if one.recipe.compiles):
            toolchain = inputs[stack.toolchain_of(layer).name]
            tools += [*toolchain[BOARD], *toolchain[builder]]
            scripts = [source.path for source in stack.toolchain_of(layer).recipe.sources]
            tools += [local_input(ROOT / "recipes" / path) for path in scripts if path]
            tools += sets[builder_set(stack, layer, builder).name]
        return {one.sha256 for one in tools}

    document = json.loads(sbom_of(image))
    used = hashes(tool for one in document.get("formulation", ()) for tool in one["components"])
    # A layer may also link against the headers in the wheels that ship.
    shipped = {
        one.sha256 for layer in stack.layers for one in inputs.get(layer.name, {}).get(BOARD, ())
    }
    assert used - shipped in [locked_for(builder) - shipped for builder in ARCHES]


def test_the_notice_is_of_the_same_build(image):
    document = json.loads(sbom_of(image))
    notice = (ROOT / "sboms" / image / "NOTICE.md").read_text(encoding="utf-8")
    [digest] = hashes([document["metadata"]["component"]])
    assert digest in notice
    assert all(f"| {markdown_text(one['name'])} " in notice for one in document["components"])


def test_a_debian_copyright_file_is_quoted_without_its_source_field(image):
    assert rb"copyright-format/1.0/\nSource:" not in sbom_of(image)
