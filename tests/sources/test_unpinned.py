"""Servers that hide a file's hash or its size."""

import hashlib
import json
import os
import ssl
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from support.project import wheel_of

from cubake.errors import MachineError
from cubake.lock.lockfile import ImageLock, write_lock
from cubake.sources import fetch
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import Input
from cubake.spec.mirrors import Mirrors
from cubake.workspace import Workspace

COMMIT, HASH, MASK = "c" * 40, "d" * 64, "*" * 64


@pytest.fixture
def lock_model(cubake_process, project, server):
    """Locks a model, for whose weights the hub gives this hash."""
    models = {"big": {"bake": True, "source": "hf:acme/gated/big.gguf"}}
    project.write("images/mine/image.yaml", json.dumps({"board": "thor", "models": models}))
    info = {"id": "acme/gated", "sha": COMMIT, "gated": "manual"}
    server.files["/api/models/acme/gated/revision/main"] = json.dumps(info).encode()

    def lock(sha256):
        large = {"oid": sha256, "size": 9, "pointerSize": 130}
        tree = [{"type": "file", "path": "big.gguf", "size": 9, "oid": "e" * 40, "lfs": large}]
        listing = f"/api/models/acme/gated/tree/{COMMIT}?recursive=true&expand=false"
        server.files[listing] = json.dumps(tree).encode()
        return cubake_process("lock", "mine")

    return lock


@pytest.fixture
def cubake_process(server, store, tmp_path):
    """A process of its own, because the hub's SDK reads its address once, on import."""
    env = os.environ | {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path), "HF_TOKEN": ""}
    return lambda *words: subprocess.run(
        [sys.executable, "-m", "cubake", *words], env=env, capture_output=True, text=True
    )


def test_a_gated_model_needs_a_token(lock_model, project):
    result = lock_model(MASK)
    assert (result.returncode, "HF_TOKEN" in result.stderr) == (2, True), result
    assert not (project.root / "images/mine/lock.yaml").exists()


def test_a_lock_that_holds_the_mask_is_resolved_again(lock_model, project):
    assert lock_model(HASH).returncode == 0
    path = project.root / "images/mine/lock.yaml"
    sound = path.read_text()
    path.write_text(sound.replace(HASH, f"'{MASK}'"))
    assert (lock_model(HASH).returncode, path.read_text()) == (0, sound)


@pytest.mark.parametrize("sha256", ["", MASK, "d" * 40])
def test_no_lock_stores_a_hash_that_is_none(tmp_path, sha256):
    file = Input(kind="conda", name="a", file="a.conda", size=1, sha256=sha256)
    with pytest.raises(MachineError, match=r"no valid sha256 for a\.conda"):
        write_lock(ImageLock(spec="", inputs={"app": {"board": (file,)}}), tmp_path / "lock.yaml")
    assert not (tmp_path / "lock.yaml").exists()


def test_wheels_without_sizes_share_one_store_of_certificates(
    cubake, project, server, monkeypatch, tmp_path
):
    """One for each wheel took half a megabyte."""
    names = [f"wheel{number}" for number in range(12)]
    for name in names:
        server.publish(*wheel_of(name, "1.0"))
    server.publish(*wheel_of("all", "1.0", names))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    project.recipe("app", "sources: [{pypi: all}]")
    project.image("mine", "[app]")
    made = Mock(wraps=ssl.create_default_context)
    monkeypatch.setattr(ssl, "create_default_context", made)
    assert cubake("lock", "mine").code == 0
    assert "size: 0" not in (project.root / "images/mine/lock.yaml").read_text()
    assert made.call_count <= 1


def test_a_folder_is_hashed_once_for_all_files_without_sizes(store, tmp_path, monkeypatch):
    wanted = []
    for name in "abcdef":
        (tmp_path / name).write_text(name)
        sha256 = hashlib.sha256(name.encode()).hexdigest()
        wanted.append(Input(kind="url", name=name, file=name, size=0, sha256=sha256))
    monkeypatch.setattr(fetch, "sha256_of", hashed := Mock(wraps=fetch.sha256_of))
    fetch.Fetcher(
        Workspace(Catalog(Path.cwd()), store).with_mirrors(Mirrors(folders=(tmp_path,))),
        offline=True,
    ).fetch(wanted)
    assert (hashed.call_count, fetch.missing_from(store, wanted)) == (6, [])
