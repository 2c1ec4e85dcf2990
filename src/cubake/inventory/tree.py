"""Merges layers into the one file tree that a container would see."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from cubake.files.archives import limits
from cubake.files.overlay import OPAQUE, WHITEOUT
from cubake.inventory.records import FileRecord, ScannedLayer


@dataclass(slots=True)
class _Node:
    entry: FileRecord
    layer: int
    children: dict[str, "_Node"] = field(default_factory=dict)


class MergedTree:
    """The merged files. A path may start with a slash; links and `..` never leave the root."""

    def __init__(self, layers: Sequence[ScannedLayer]) -> None:
        self._root = _Node(FileRecord("", "folder"), 0)
        self._by_path: dict[str, _Node] = {}
        for index, layer in enumerate(layers):
            # A whiteout hides files of lower layers only, so it goes before its layer's own files.
            for entry in layer.entries:
                if entry.is_whiteout:
                    self._hide(entry)
            folder = self._root
            for entry in layer.entries:
                if not entry.is_whiteout:
                    folder = self._add(entry, index, folder)
        self._by_path = {node.entry.path: node for node in self._nodes()}

    def __iter__(self) -> Iterator[FileRecord]:
        """Yield every entry, sorted by path. No path passes through a link."""
        return (node.entry for node in self._by_path.values())

    def _nodes(self) -> Iterator[_Node]:
        waiting = [self._root]
        while waiting:
            node = waiting.pop()
            if node is not self._root:
                yield node
            if node.children:
                waiting += (node.children[name] for name in sorted(node.children, reverse=True))

    def resolve(self, path: str) -> FileRecord | None:
        """Return what opening the path would reach, or None if it is absent or a broken link."""
        node = self._walk(path, follow_last=True)
        return node.entry if node else None

    def entry(self, path: str) -> FileRecord | None:
        """As `resolve`, but a link at the end of the path is not followed."""
        node = self._walk(path, follow_last=False)
        return node.entry if node else None

    def text(self, path: str) -> str | None:
        entry = self.resolve(path)
        return entry.text if entry else None

    def children(self, path: str) -> list[FileRecord]:
        node = self._walk(path, follow_last=True)
        return [node.children[name].entry for name in sorted(node.children)] if node else []

    def layer_of(self, path: str) -> int | None:
        """Return the index of the layer that the entry came from."""
        node = self._walk(path, follow_last=False)
        return node.layer if node else None

    def _walk(self, path: str, *, follow_last: bool) -> _Node | None:
        node = self._by_path.get(path)
        if node and not (follow_last and node.entry.kind == "link"):
            return node
        trail, ahead, hops = [self._root], path.split("/")[::-1], 0
        while ahead:
            name = ahead.pop()
            if trail[-1].entry.kind != "folder":
                return None
            if name == "..":
                trail = trail[:-1] or trail
            elif name not in ("", "."):
                node = trail[-1].children.get(name)
                if node is None:
                    return None
                if node.entry.kind != "link" or not (ahead or follow_last):
                    trail.append(node)
                    continue
                hops += 1
                if hops > limits.LINK_HOPS or not node.entry.link:
                    return None
                trail = trail[:1] if node.entry.link.startswith("/") else trail
                ahead += node.entry.link.split("/")[::-1]
        return trail[-1]

    def _hide(self, whiteout: FileRecord) -> None:
        folder = self._root
        for name in filter(None, whiteout.folder.split("/")):
            if name not in folder.children:
                return
            folder = folder.children[name]
        if whiteout.name == OPAQUE:
            folder.children.clear()
        else:
            folder.children.pop(whiteout.name.removeprefix(WHITEOUT), None)

    def _add(self, entry: FileRecord, layer: int, last_folder: _Node) -> _Node:
        """Returns the entry's folder, which is often that of the next entry too."""
        if entry.kind == "hard-link":
            original = self.entry(entry.link)
            dangling = FileRecord(entry.path, "link", link=f"/{entry.link}")
            entry = replace(original, path=entry.path) if original else dangling
        parent, _, name = entry.path.rpartition("/")
        folder = last_folder if last_folder.entry.path == parent else self._folder(parent, layer)
        if folder.entry.path != parent:
            entry = replace(entry, path=posixpath.join(folder.entry.path, name))
        old = folder.children.get(name)
        children = old.children if old and entry.kind == "folder" else {}
        folder.children[name] = _Node(entry, layer, children)
        return folder

    def _folder(self, path: str, layer: int) -> _Node:
        """Find or make the folder. As in unpacking, only links of the same layer are followed."""
        folder = self._root
        for name in filter(None, path.split("/")):
            node = folder.children.get(name)
            if node and node.entry.kind == "link" and node.layer == layer:
                node = self._walk(node.entry.path, follow_last=True)
            if node is None or node.entry.kind != "folder":
                node = _Node(FileRecord(posixpath.join(folder.entry.path, name), "folder"), layer)
                folder.children[name] = node
            folder = node
        return folder
