"""Writes a release's SLSA provenance, as an in-toto statement."""

import json
from collections.abc import Iterable, Mapping
from importlib.metadata import version

from cubake.inventory.model import Inventory
from cubake.layers import BuiltImage
from cubake.sbom import input_purl
from cubake.store import sha256_of_json

_BUILD_TYPE = "urn:cubake:build-type:image:1"
_BUILDER = "urn:cubake:builder:local"
"""Whichever machine ran `cubake build`. Only the release's signature says whose that was."""


def provenance(
    built: BuiltImage, outputs: Iterable[Inventory], products: Mapping[str, str]
) -> bytes:
    """`products` are the hashes of the built files, by their names in the release.

    The statement has no times, so that the same build gives the same release.
    """
    subjects = {**products, **({built.tag: built.digest} if "image" in built.outputs else {})}
    manifests = [placed.manifest for inventory in outputs for placed in inventory.manifests]
    inputs = {
        (input_purl(used), used.file, used.sha256)
        for manifest in manifests
        for used in (*manifest.sources, *manifest.patches, *manifest.build_tools)
    }
    spec = built.origin.spec if built.origin else {}
    from_cache = {
        layer.recipe: layer.from_cache.model_dump(exclude={"made_from"})
        for layer in built.layers
        if layer.from_cache
    }
    unrepeatable = [layer.recipe for layer in built.layers if not layer.is_reproducible]
    steps = {manifest.recipe: manifest.ran.model_dump() for manifest in manifests if manifest.ran}
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [_resource(name, sha256) for name, sha256 in sorted(subjects.items())],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": _BUILD_TYPE,
                "externalParameters": {
                    "image": built.name,
                    "version": built.version,
                    "board": built.board,
                    **({"boards": list(built.boards)} if built.further_boards else {}),
                    "outputs": built.outputs,
                    "options": {manifest.recipe: manifest.options for manifest in manifests},
                    **({"steps": steps} if steps else {}),
                },
                "internalParameters": {
                    "layerKeys": {
                        name: sha256_of_json(document)
                        for name, document in spec.get("layers", {}).items()
                    },
                    **({"fromCache": from_cache} if from_cache else {}),
                    **({"notReproducible": unrepeatable} if unrepeatable else {}),
                },
                "resolvedDependencies": [
                    _resource(file, sha256) | {"uri": purl} for purl, file, sha256 in sorted(inputs)
                ],
            },
            "runDetails": {"builder": {"id": _BUILDER, "version": {"cubake": version("cubake")}}},
        },
    }
    return json.dumps(statement, indent=1, sort_keys=True).encode() + b"\n"


def _resource(name: str, sha256: str) -> dict[str, object]:
    return {"name": name, "digest": {"sha256": sha256}}
