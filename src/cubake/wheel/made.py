"""Takes the wheels out of what a stage exported, and writes each with its SBOM to a folder."""

import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cubake.audit.findings import Report
from cubake.drafts import draft_in
from cubake.errors import InputError
from cubake.files.tree import File
from cubake.files.unpacking import Unpacker
from cubake.inventory.cache import stored_layer
from cubake.inventory.model import Inventory
from cubake.inventory.read import read_path
from cubake.layers import BuiltLayer, Step
from cubake.spec.layer import StackComponent
from cubake.spec.recipe import Recipe
from cubake.spec.stack import Stack
from cubake.spec.wheel import WHEEL_FOLDER
from cubake.store import Store, fingerprint, sha256_of
from cubake.text import listed, printable
from cubake.wheel.inspection import MadeWheel
from cubake.workspace import Workspace

_LABEL = re.compile(r"^# For (?P<boards>.+); the wheel's sha256 is (?P<sha256>\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class CheckedWheel:
    made: MadeWheel
    reports: tuple[Report, ...]
    sbom: bytes
    lock: str


def may_make_wheels(recipe: Recipe) -> bool:
    names = (*(rule.pattern for rule in recipe.files.keep), *recipe.files.install)
    keeps_them = any(name.endswith(".whl") for name in names)
    keeps_them |= any(rule.to == WHEEL_FOLDER for rule in recipe.files.keep)
    return recipe.compiles and keeps_them


@contextmanager
def wheels_of(
    step: Step, layer: BuiltLayer, stack: Stack, store: Store
) -> Iterator[list[MadeWheel]]:
    """The stage's export is read if it is at hand, since a layer may drop a wheel it installed."""
    component = step.layer
    assert isinstance(component, StackComponent)
    python = component.python.system.python if component.python else stack.python
    wheels = []
    with store.scratch() as folder:
        with Unpacker(folder) as unpacker:
            tar = store.verified(store.recall(step.stage_key) or layer.sha256)
            for path, file in sorted(unpacker.read(tar, "exported.tar").items()):
                if path.endswith(".whl") and isinstance(file, File):
                    copy = folder / posixpath.basename(path)
                    with file.open() as content, copy.open("wb") as written:
                        shutil.copyfileobj(content, written)
                    inventory = read_path(copy, store, target=copy.name)
                    wheels.append(MadeWheel(copy, inventory, component, python))
        yield wheels


def sbom_path(wheel: Path) -> Path:
    return wheel.with_suffix(".cdx.json")


def lock_path(wheel: Path) -> Path:
    return wheel.with_suffix(".lock.yaml")


def sbom_of(wheel: MadeWheel, layer: BuiltLayer, stack: Stack, workspace: Workspace) -> bytes:
    """Lists the wheel's own content, with the source and the tools from its layer's manifest."""
    from cubake.review import ComplianceDocuments, source_date  # It is slow to import.

    in_layer = Inventory(layer.recipe, "archive", (stored_layer(workspace.store, layer.sha256),))
    origin = ComplianceDocuments(in_layer, workspace).bill
    documents = ComplianceDocuments(wheel.inventory, workspace, stack.board)
    source = next(part.source for part in origin.components if part.kind == "layer")
    for package in documents.bill.components:
        if package.kind == "python":
            package.origin = package.source = source
    documents.bill = replace(documents.bill, build_tools=origin.build_tools)
    return documents.sbom(source_date())


def hand_over(
    wheel: Path, boards: Sequence[str], sbom: bytes, lock: str, folder: Path, store: Store
) -> Path:
    """Every file is written whole before any gets its name, and the wheel gets its name last.

    A wheel's name cannot tell its boards, so a comment in its lock does.
    """
    target, sha256 = folder / wheel.name, sha256_of(wheel)
    label = f"# For {', '.join(boards)}; the wheel's sha256 is {sha256}"
    header, _, rest = lock.partition("\n")
    with store.lock(fingerprint(str(target.resolve())), "writing a wheel of the same name"):
        _require_replaceable(target, boards, sha256)
        with draft_in(folder) as draft:
            copy = Path(shutil.copyfile(wheel, draft / wheel.name))
            sbom_path(copy).write_bytes(sbom)
            lock_path(copy).write_bytes(f"{header}\n{label}\n{rest}".encode())
            for path in (sbom_path(copy), lock_path(copy), copy):
                path.replace(folder / path.name)
    return target


def _require_replaceable(wheel: Path, boards: Sequence[str], new_sha256: str) -> None:
    """A new wheel replaces only files that cubake wrote, for boards that the new one serves."""
    way_out = "Name another folder with -o, or remove the file. The compile is cached."
    sbom, lock = sbom_path(wheel), lock_path(wheel)
    texts = {path: path.read_text("utf-8", "replace") for path in (sbom, lock) if path.is_file()}
    label = _LABEL.search(texts.get(lock, ""))
    earlier = label["boards"].split(", ") if label else []
    if not set(earlier) <= set(boards):
        both = " ".join(f"--board {name}" for name in dict.fromkeys([*earlier, *boards]))
        raise InputError(
            printable(
                f"This wheel was built for {listed(earlier)}, and the new wheel has the same name."
            ),
            where=str(wheel if wheel.exists() else lock),
            fix=printable(f"{way_out} Boards with one CPU can also share a wheel: {both}"),
        )
    known = (new_sha256, label and label["sha256"])
    is_ours = {
        wheel: wheel.is_file() and sha256_of(wheel) in known,
        sbom: '"name": "cubake"' in texts.get(sbom, ""),
        lock: "# Written by `cubake lock`" in texts.get(lock, ""),
    }
    for path, ours in is_ours.items():
        if path.exists() and not ours:
            raise InputError(
                f"Nothing shows that cubake wrote this wheel for {listed(boards)}, so it is kept.",
                where=str(path),
                fix=way_out,
            )
