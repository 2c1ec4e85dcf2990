import json

import jsonschema
import pytest
import yaml
from support import packing

from cubake.errors import InputError
from cubake.spec.catalog import Catalog, shipped_root
from cubake.spec.knowledge import any_of

OWN = """
libraries:
  - {trait: in-every-os, names: [libacme.so.*], reason: Our boards have it., source: our OS image}
"""


@pytest.mark.parametrize("path", sorted(shipped_root().glob("knowledge/*")), ids=lambda p: p.name)
def test_the_shipped_files_fit_the_schema(path):
    schema = json.loads((shipped_root() / "schemas/knowledge.json").read_text())
    jsonschema.validate(yaml.safe_load(path.read_text()), schema)


def test_a_project_adds_to_the_shipped_entries_even_under_a_shipped_name(tmp_path):
    packing.folder(tmp_path, {"knowledge/operating-systems.yaml": OWN})
    knowledge = Catalog(tmp_path).knowledge()
    assert knowledge.has("libacme.so.1", "in-every-os")
    assert knowledge.has("libc.so.6", "in-every-os")
    assert not knowledge.has("libacme.so.1", "in-windows")


def test_an_entry_needs_its_source(tmp_path):
    packing.folder(tmp_path, {"knowledge/own.yaml": OWN.replace(", source: our OS image", "")})
    with pytest.raises(InputError, match="'source' is missing") as caught:
        Catalog(tmp_path).knowledge()
    assert caught.value.where.endswith("own.yaml:3")


def test_the_shipped_patterns_match():
    knowledge = Catalog(shipped_root()).knowledge()
    assert knowledge.pattern("picks-gpu-code").fullmatch("libcublasLt.so.13")
    assert not knowledge.pattern("picks-gpu-code").fullmatch("libcudadevrt.so")
    in_suites = any_of(part for suite in knowledge.suites for part in suite.names)
    assert in_suites.fullmatch("libcudnn_ops.so.9")
    assert knowledge.pattern("has-extra-kernels").fullmatch("libonnxruntime_providers_cuda.so")


def test_the_command_uses_the_projects_entries(cubake, make, tmp_path, monkeypatch):
    library = make.cuda_library("sm_110", flags=[make.library("libacme.so.1")])
    bundle = packing.folder(tmp_path / "bundle", {"lib/libops.so": library})
    monkeypatch.chdir(tmp_path)
    assert cubake("audit", bundle, "--board", "thor").code == 1
    packing.folder(tmp_path, {"knowledge/own.yaml": OWN})
    assert cubake("audit", bundle, "--board", "thor").code == 0
