"""Packs small targets. `files` maps a path to a file, to bytes, to text or to a `Link`."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from cubake.spec.manifest import MANIFEST_FOLDER, PREFIX, RecipeManifest


@dataclass(frozen=True)
class Link:
    to: str
    hard: bool = False


def content_of(value):
    if isinstance(value, Path):
        return value.read_bytes()
    return value.encode() if isinstance(value, str) else value


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, value in files.items():
            info = tarfile.TarInfo(path)
            if isinstance(value, Link):
                info.type = tarfile.LNKTYPE if value.hard else tarfile.SYMTYPE
                info.linkname = value.to
                archive.addfile(info)
            else:
                data = content_of(value)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, value in files.items():
            archive.writestr(zipfile.ZipInfo(path), content_of(value), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def folder(root, files):
    root.mkdir(parents=True, exist_ok=True)
    for name, value in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(value, Link):
            path.symlink_to(value.to)
        else:
            path.write_bytes(content_of(value))
            path.chmod(value.stat().st_mode if isinstance(value, Path) else 0o644)
    return root


def image_config(tars, env=(), architecture="arm64", labels=None):
    return json.dumps(
        {
            "architecture": architecture,
            "os": "linux",
            "config": {"Env": list(env) or None, "Labels": labels},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha256(each)}" for each in tars]},
        }
    )


def saved_image(*layers, tag=None, **config):
    """The files of a `docker save` archive, in its order."""
    tars = [tar(layer) for layer in layers]
    names = [f"{sha256(each)}/layer.tar" for each in tars]
    text = image_config(tars, **config)
    config_name = f"{sha256(text.encode())}.json"
    listing = [{"Config": config_name, "RepoTags": tag and [tag], "Layers": names}]
    files = dict(zip(names, tars, strict=True))
    return {**files, config_name: text, "manifest.json": json.dumps(listing)}


def oci_layout(layers_by_architecture, nesting=1):
    """The files of an OCI layout with gzipped layers."""
    files = {}

    def blob(value):
        data = content_of(value)
        files[f"blobs/sha256/{sha256(data)}"] = data
        return {"digest": f"sha256:{sha256(data)}", "size": len(data)}

    listed = []
    for architecture, layers in layers_by_architecture.items():
        tars = [tar(layer) for layer in layers]
        config = blob(image_config(tars, architecture=architecture))
        packed = [blob(gzip.compress(each, mtime=0)) for each in tars]
        listed.append(blob(json.dumps({"schemaVersion": 2, "config": config, "layers": packed})))
    for _ in range(nesting):
        listed = [blob(json.dumps({"schemaVersion": 2, "manifests": listed}))]
    index = json.dumps({"schemaVersion": 2, "manifests": listed})
    return {**files, "index.json": index, "oci-layout": '{"imageLayoutVersion": "1.0.0"}'}


def distribution(name, version, files, site="", tag="py3-none-any", metadata=""):
    """The files of an installed Python distribution; with no `site`, those of its wheel."""
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    files = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.4\nName: {name}\nVersion: {version}\n{metadata}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n",
    }
    rows = []
    for path, value in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content_of(value)).digest())
        rows.append(f"{path},sha256={digest.decode().rstrip('=')},{len(content_of(value))}\n")
    files[f"{info}/RECORD"] = "".join(rows) + f"{info}/RECORD,,\n"
    return {f"{site}/{path}".lstrip("/"): value for path, value in files.items()}


def recipe_layer(files, recipe="demo", **claims):
    """The files of one of our layers, with its manifest."""
    links = {path: value.to for path, value in files.items() if isinstance(value, Link)}
    manifest = RecipeManifest(
        recipe=recipe,
        version="1.0",
        description="A test",
        supplier="The tests",
        license="MIT",
        arch="aarch64",
        files={path: sha256(content_of(files[path])) for path in files if path not in links},
        links=links,
        **claims,
    )
    files = {**files, f"{MANIFEST_FOLDER}/{recipe}.json": manifest.model_dump_json()}
    return {f"{PREFIX}/{path}": value for path, value in files.items()}
