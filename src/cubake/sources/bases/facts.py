"""Works out a foreign base's facts from its files and its config. Nothing of it is run."""

import json
import posixpath
import re
from functools import cached_property

from cubake.files.system import SystemFiles
from cubake.files.unpacking import Unpacker
from cubake.sources.bases.apt import AptState
from cubake.sources.bases.python import InstalledPython
from cubake.sources.oci import BaseImage
from cubake.spec.bases import BaseFacts
from cubake.spec.knowledge import Knowledge
from cubake.spec.reading.model import DEBIAN_ARCH
from cubake.store import Store

_SONAME = re.compile(r"/([^/]+\.so\.\d+)$")
_CUDA_RUNTIME = re.compile(r"/libcudart\.so\.(\d+(?:\.\d+)?)")


class BaseFiles:
    """Its files can be read while `unpacker` is open."""

    def __init__(self, image: BaseImage, store: Store, unpacker: Unpacker) -> None:
        self._files = SystemFiles.of_layers(map(store.blob, image.layers), unpacker)
        self._config = json.loads(image.config)
        self._arch = self._config["architecture"]

    @cached_property
    def python(self) -> InstalledPython | None:
        variables = (self._config.get("config") or {}).get("Env") or ()
        return InstalledPython.find(self._files, dict(one.partition("=")[::2] for one in variables))

    @cached_property
    def apt(self) -> AptState:
        return AptState.read(self._files, self._arch)

    def facts(self, reference: str, knowledge: Knowledge) -> BaseFacts:
        python, files = self.python, self._files
        packages = python.packages if python else {}
        sonames = {path: found[1] for path in files.tree if (found := _SONAME.search(path))}
        nvidias = [path for path, name in sonames.items() if knowledge.has(name, "picks-gpu-code")]
        sites = tuple(f"{folder}/" for folder in (python.searched if python else ()))
        # A library in another Python's folder is of no use to ours.
        usable = [path for path in nvidias if path.startswith(sites) or "-packages/" not in path]
        folders = {f"/{posixpath.dirname(path)}" for path in usable if path.startswith(sites)}
        runtimes = (_CUDA_RUNTIME.search(files.real(path)) for path in usable)
        has_dpkg = self.apt.status and files.file("usr/bin/dpkg") and files.file("usr/bin/apt-get")
        return BaseFacts(
            reference=reference,
            platform=f"linux/{self._arch}",
            os=self._os(),
            glibc=self._glibc(),
            python=python.version if python else "",
            site_packages=python.site if python else "",
            cuda=max((found[1] for found in runtimes if found), key=float, default=""),
            cuda_libraries=tuple(sorted({sonames[path] for path in usable})),
            cuda_wheel_folders=tuple(sorted(folders)),
            dpkg=self.apt.sha256 if has_dpkg else "",
            packages={name: package.version for name, package in packages.items()},
        )

    def _os(self) -> str:
        text = self._files.text("etc/os-release") or self._files.text("usr/lib/os-release")
        values = dict(re.findall(r"(?m)^(\w+)=[\"']?([\w.-]+)", text))
        return "-".join(values[name] for name in ("ID", "VERSION_ID") if name in values)

    def _glibc(self) -> str:
        """The library's banner has it. A release may add no symbol version."""
        cpu = next(cpu for cpu, arch in DEBIAN_ARCH.items() if arch == self._arch)
        for folder in (f"lib/{cpu}-linux-gnu", "lib64", "lib"):
            library = self._files.read(f"{folder}/libc.so.6")
            library = library or self._files.read(f"usr/{folder}/libc.so.6")
            if found := re.search(rb"release version (\d+\.\d+)", library):
                return found[1].decode()
        return ""
