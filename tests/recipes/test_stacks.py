"""The torch, vLLM and ComfyUI images. Only the slow test downloads them."""

from contextlib import closing
from pathlib import Path

import pytest

from cubake import engine
from cubake.image.build import ImageBuild
from cubake.spec.catalog import Catalog, shipped_root
from cubake.workspace import Workspace

STAND_IN = Path(__file__).parent / "stand_ins/comfyui"


@pytest.mark.parametrize("board", ["gb10", "thor"])
@pytest.mark.parametrize("stack", ["torch", "vllm"])
def test_an_image_has_one_cuda_and_says_which(board, stack, store):
    catalog = Catalog(shipped_root())
    build = ImageBuild(Workspace(catalog, store), f"{board}-{stack}", locked=True, offline=True)
    locks = build.locker.current()
    locked = build.as_locked(locks)
    versions = {
        (file.name, file.version) for layer in locked.layers for file in locks.of(layer.name)
    }
    assert len(dict(versions)) == len(versions)
    recipes = {layer.name: layer.recipe for layer in locked.recipes}
    assert ("cuda-toolkit", recipes["cuda-runtime"].env["CUDA_VERSION"]) in versions
    assert ("nvidia-cudnn-cu13", recipes["cudnn"].version) in versions
    assert (stack, recipes[stack].version) in versions
    assert any(check.gpu for check in recipes[stack].checks)
    assert locked.image.waivers == ()


@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.timeout(3600)
def test_comfyuis_real_wheels_pass_the_audit_around_a_stand_in(
    cubake, project, shared_cache, monkeypatch
):
    monkeypatch.setenv("CUBAKE_CACHE", str(shared_cache))
    built = cubake("build", "gb10-comfyui", "--source", f"comfyui={STAND_IN}")
    try:
        assert built.code == 0, built.out + built.err
        assert cubake("audit", "gb10-comfyui", "--board", "thor").code == 0
        checked = cubake("check", "gb10-comfyui")
        assert (checked.code, "passed  comfyui/runs-a-workflow" in checked.out) == (0, True)
    finally:
        with closing(engine.connect()) as client:
            for image in client.images.list("cubake/gb10-comfyui"):
                image.remove(force=True)
