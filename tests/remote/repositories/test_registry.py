import json
import re
import subprocess
from contextlib import closing

import httpx
import pytest

from cubake import engine
from cubake.remote.registry import MANIFEST_TYPE
from cubake.store import sha256_of


def get(registry, path):
    url = f"http://{registry}/v2/me/mine/{path}"
    return httpx.get(url, headers={"Accept": MANIFEST_TYPE}, timeout=10).raise_for_status()


@pytest.mark.docker
def test_docker_pulls_the_printed_digest_and_the_sbom_is_attached(maker, cubake, registry):
    folder = maker.release()
    result = cubake("publish", "mine", "--to", f"oci:{registry}/me/mine")
    digest = re.search(r"@sha256:(\w{64})", result.out)[1]
    for tag in ("latest", "mine", f"mine-{folder.name}"):
        assert get(registry, f"manifests/{tag}").headers["Docker-Content-Digest"][7:] == digest
    [sbom] = get(registry, f"manifests/sha256-{digest}.sbom").json()["layers"]
    attached = get(registry, f"blobs/{sbom['digest']}").content
    assert attached == (folder / "sbom.image.cdx.json").read_bytes()
    reference = f"{registry}/me/mine@sha256:{digest}"
    with closing(engine.connect()) as client:
        layers = client.images.pull(reference).attrs["RootFS"]["Layers"]
        client.images.remove(reference)
    assert layers == json.loads((folder / "config.json").read_text())["rootfs"]["diff_ids"]


def test_a_new_version_moves_the_changed_layer_alone(maker, cubake, pull, registry, tmp_path):
    to, log = f"oci:{registry}/me/mine", tmp_path / "requests.log"
    old = maker.release("1")
    assert (cubake("publish", "mine", "--to", to).code, pull(to, "-o", "a").code) == (0, 0)
    new = maker.release("2")
    log.write_text("")
    assert (cubake("publish", "mine", "--to", to).code, pull(to, "-o", "b").code) == (0, 0)
    before, after = ({*map(sha256_of, one.glob("layers/*"))} for one in (old, new))
    for pattern in (r'"PUT \S+digest=sha256%3A(\w+)', r'"GET \S+/blobs/sha256:(\w+)'):
        moved = [one for one in re.findall(pattern, log.read_text()) if one in after]
        assert moved == list(after - before)
    latest = get(registry, "manifests/latest").content
    assert "unchanged" in cubake("publish", "mine", "--to", to, "--release", old).out
    assert get(registry, "manifests/latest").content == latest


def test_a_tag_with_other_content_is_refused(maker, cubake, registry):
    to, repository = f"oci:{registry}/me/mine", f"docker://{registry}/me/mine"
    maker.release("1")
    cubake("publish", "mine", "--to", to)
    taken = f"{repository}:mine-{maker.release('2').name}"
    plain = ["--src-tls-verify=false", "--dest-tls-verify=false"]
    subprocess.run(["skopeo", "copy", *plain, repository, taken], check=True, timeout=60)
    result = cubake("publish", "mine", "--to", to)
    assert (result.code, "published already" in result.err) == (1, True)


def test_a_bundle_goes_through_a_registry_too(maker, cubake, pull, registry, project):
    project.write("notes/empty", "")
    maker.image |= {"outputs": ["bundle"], "extra_files": ["notes"]}
    maker.release("1+local~2")
    assert cubake("publish", "mine", "--to", f"oci:{registry}/me/mine").code == 0
    assert "board.pyz install" in pull(f"oci:{registry}/me/mine", "-o", "here").out
    assert cubake("verify", "here").code == 0
