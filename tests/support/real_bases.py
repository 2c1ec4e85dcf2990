"""Real Debian images for arm64, made by mmdebstrap and served by a registry on loopback."""

import hashlib
import json
import os

import httpx
from filelock import FileLock
from support.compilers import run, tools_folder

_OCI = "application/vnd.oci.image"
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def debian_with_python(suite):
    """The tar of its files. Making one takes minutes under QEMU, so it is kept."""
    path = tools_folder() / f"{suite}-arm64-python3.tar"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            draft = path.with_suffix(".draft.tar")
            flags = ("--variant=apt", "--skip=check/qemu", "--architectures=arm64")
            env = os.environ | {"QEMU_CPU": "cortex-a72"}
            run("mmdebstrap", *flags, "--include=python3", suite, draft, env=env, timeout=1800)
            draft.rename(path)
    return path


def push(registry, name, layers, settings, cpus=("arm64",)):
    """Pushes an index of several platforms, as public images are. `layers` are plain tars."""
    repository = f"http://{registry}/v2/{name}"
    blobs = [_upload_file(repository, layer) for layer in layers]
    rootfs = {"type": "layers", "diff_ids": [blob["digest"] for blob in blobs]}
    manifests = []
    for cpu in cpus:
        platform = {"os": "linux", "architecture": cpu}
        config = json.dumps(platform | {"config": settings, "rootfs": rootfs}).encode()
        config = upload(repository, "config.v1+json", config)
        manifest = upload_document(repository, "manifest", config=config, layers=blobs)
        manifests.append(manifest | {"platform": platform})
    upload_document(repository, "index", tag="1", manifests=manifests)
    return f"{registry}/{name}:1"


def upload(repository, kind, content, tag=""):
    """Stores a blob or manifest, and returns its descriptor."""
    media_type, digest = f"{_OCI}.{kind}", f"sha256:{hashlib.sha256(content).hexdigest()}"
    is_document = kind.startswith(("manifest", "index"))
    url = f"{repository}/manifests/{tag or digest}" if is_document else _place(repository, digest)
    httpx.put(url, content=content, headers={"Content-Type": media_type}).raise_for_status()
    return {"mediaType": media_type, "digest": digest, "size": len(content)}


def upload_document(repository, kind, tag="", **fields):
    document = {"schemaVersion": 2, "mediaType": f"{_OCI}.{kind}.v1+json", **fields}
    return upload(repository, f"{kind}.v1+json", json.dumps(document).encode(), tag)


def _upload_file(repository, path):
    with path.open("rb") as file:
        digest = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        file.seek(0)
        httpx.put(_place(repository, digest), content=file, timeout=900).raise_for_status()
    return {"mediaType": f"{_OCI}.layer.v1.tar", "digest": digest, "size": path.stat().st_size}


def _place(repository, digest):
    return httpx.post(f"{repository}/blobs/uploads/").headers["Location"] + f"&digest={digest}"
