"""A stub of libcuda that a recipe compiles is not NVIDIA's file, whatever its name."""

import hashlib

import pytest

from cubake.spec.manifest import RecipeManifest, Vendored

STUB = "lib64/stubs/libcuda.so"
OURS = Vendored(name="stub", supplier="Us", license="MIT", inside=(STUB,))


@pytest.mark.parametrize(
    ("needs", "compiled", "claims", "is_nvidias"),
    [
        (False, True, [OURS], False),
        (True, True, [OURS], True),
        (False, False, [OURS], True),
        (False, True, [], True),
    ],
    ids=["stub", "needs-a-library", "downloaded", "unclaimed"],
)
def test_only_a_compiled_and_declared_stub_is_the_recipes_own(
    make, dossier, needs, compiled, claims, is_nvidias
):
    library = make.library("libcuda.so.1", "-nostdlib", *[make.library("libother.so.1")] * needs)
    content = library.read_bytes()
    manifest = RecipeManifest(
        recipe="jit",
        version="1",
        description="Compilers",
        supplier="NVIDIA Corporation",
        license="LicenseRef-NVIDIA-CUDA-EULA",
        arch="x86_64",
        compiled=compiled,
        files={STUB: hashlib.sha256(content).hexdigest()},
        vendored=claims,
    )
    files = {STUB: content, "share/cubake/jit.json": manifest.model_dump_json()}
    assert [file.path for file in dossier(files).verdict().nvidia_files] == [STUB] * is_nvidias
