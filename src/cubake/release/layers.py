"""Lists a release's compressed layers, and the sources of those that were compiled."""

from pathlib import Path

from cubake.errors import InputError
from cubake.files import tree as trees
from cubake.files.compress import compressed_all
from cubake.files.unpacking import Unpacker
from cubake.layers import BuiltImage, BuiltLayer, manifest_in
from cubake.onboard.loading import DOCKER_INDEX, docker_index
from cubake.onboard.manifest import OmittedDriver, ReleaseLayer, kept_file, layer_file, plan_file
from cubake.release.folder import DOCKER_CONFIG
from cubake.release.thin.splitting import LayerThinner
from cubake.spec.manifest import PREFIX
from cubake.store import Store, fingerprint


def layer_files(
    built: BuiltImage, store: Store, *, without_compat: bool, thinner: LayerThinner | None
) -> tuple[list[ReleaseLayer], dict[str, bytes | Path]]:
    """Hashes every file of the build once. Each path that it gives is a file of the store."""
    image, bundle = "image" in built.outputs, "bundle" in built.outputs
    included = [layer for layer in built.layers if image or (bundle and layer.role == "layer")]
    layers: list[ReleaseLayer] = []
    blobs: dict[str, str] = {}
    if thinner:
        store.verify(built.blobs)
    for layer in included:
        thin = thinner and thinner.thinned(layer)
        shipped, taken = _less_compat(layer, store) if without_compat else (layer.sha256, None)
        file = "" if thin or layer.role == "inherited" else f"layers/{shipped}.tar.gz"
        blobs |= {file: shipped} if file else {}
        layers.append(
            ReleaseLayer(
                recipe=layer.recipe,
                role=layer.role,
                sha256=layer.sha256,
                size=layer.size,
                file=file,
                taken=taken,
            )
        )
        if thin:
            layers[-1]["left_out"] = True
            blobs |= {plan_file(layers[-1]): thin.plan, kept_file(layers[-1]): thin.kept}
    if thinner and not any(layer.get("left_out") for layer in layers):
        raise InputError(
            f"No layer that {built.name} would release holds files of a public download.",
            fix="Take out --thin.",
        )
    if without_compat and (image or not any(layer["taken"] for layer in layers)):
        raise InputError(
            "--without-compat needs a compat driver, and a bundle as the only output.",
            fix="Take out --without-compat, or set `outputs: [bundle]`.",
        )
    for layer in built.layers:
        blobs |= {
            f"sources/{layer.recipe}/{name}.gz": blob for name, blob in layer.made_from.items()
        }
    packed = compressed_all(store, blobs.values(), also_verify=() if thinner else built.blobs)
    files: dict[str, bytes | Path] = {name: packed[blob] for name, blob in blobs.items()}
    if image:
        # Docker needs no file for a layer that it has, which is how a foreign base is supplied.
        names = [layer_file(layer) or f"base/{layer['sha256']}" for layer in layers]
        index = docker_index(DOCKER_CONFIG, names, [f"{built.tag}:latest"])
        files |= {DOCKER_INDEX: index, DOCKER_CONFIG: built.config.encode()}
    return layers, files


def _less_compat(layer: BuiltLayer, store: Store) -> tuple[str, OmittedDriver | None]:
    """Takes a compat driver's files out of the layer, and says where the board can get them."""
    if layer.role != "layer":
        return layer.sha256, None
    with Unpacker(store.folder("scratch")) as unpacker:
        tree = unpacker.read(store.verified(layer.sha256), "layer.tar")
        manifest = manifest_in(tree, layer.recipe)
        assert manifest
        if not manifest.compat_driver:
            return layer.sha256, None
        package = manifest.sources[0]
        if not package.file.endswith((".deb", ".tar", ".tar.gz", ".tar.xz")):
            raise InputError(
                f"The board's installer cannot unpack {package.file}.",
                fix="Release with the compat driver, or build it from a .deb or a tar.",
            )
        folder = f"{manifest.compat_driver}/"
        files = {name: sha256 for name, sha256 in manifest.files.items() if name.startswith(folder)}
        rest = {path: entry for path, entry in tree.items() if path[len(PREFIX) + 1 :] not in files}
        key = fingerprint("less compat", layer.sha256)
        shipped = store.derive(key, lambda result: trees.write_tar(rest, result), verify=True)
    return shipped, OmittedDriver(
        url=package.url, file=package.file, sha256=package.sha256, files=files
    )
