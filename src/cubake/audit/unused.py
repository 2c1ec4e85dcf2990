"""Turns findings about files that ordinary use does not load into notes that say why."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cubake.audit.analysis import AuditSubject
from cubake.audit.findings import Finding
from cubake.audit.loading.alternatives import Alternatives, are_for_gpus
from cubake.audit.loading.usage import gpu_generations, is_for_single_gpus

_OF_GPU_CODE = ("gpu-code", "ptx-version")
_OF_LOADING = (
    "damaged-file",
    "cpu-arch",
    "driver-library",
    "missing-library",
    "missing-part",
    "symbol-version",
    "undefined-symbol",
    "executable-stack",
    "package-version",
    "page-size",
    "cpu-feature",
    "bundled-compiler",
)
_OF_LINKING = ("missing-library", "undefined-symbol")
# An optional module may lack these. One that lacks a symbol is broken.
_OF_OPTIONAL_MODULES = (
    "missing-library",
    "missing-part",
    "executable-stack",
    "cpu-arch",
    "cpu-feature",
)
_CPU_IN_PATH = re.compile(r"(?<![a-z])(?:x86|x64|amd64|i[36]86|armv?\d|aarch64|ppc|s390|riscv)")
_TEST_DATA = "It is test data, which ordinary use does not load."
_NOT_PICKED = "Another build beside it fits this board, so this one need not load."
_ON_DEMAND = "Nothing loads it by default, so only the feature that it serves is lost."
_FOR_LINKING = "It is only for linking other programs, and is never loaded."
_MULTI_GPU = "Its kernels run only in work across several GPUs."
_OTHER_GPU = "It is an extra for other GPUs, and the package's main code fits this one."
_COMPILES = "Its package has CUDA sources, and compiles what this GPU needs at run time."


def regraded(findings: Iterable[Finding], subject: AuditSubject) -> Iterator[Finding]:
    findings = list(findings)
    if all(finding.severity == "note" for finding in findings):
        yield from findings
        return
    judge = _Judge(subject, findings)
    for finding in findings:
        if finding.severity == "note":
            yield finding
        elif reason := judge.excuse(finding):
            yield replace(
                finding,
                severity="note",
                message=f"{finding.message} {reason}",
                fix=f"None needed, unless you use this file. {finding.fix}",
                cause=f"{finding.cause or finding.message} {reason}",
            )
        elif finding.rule in _OF_LINKING and finding.path in judge.undecided:
            yield replace(
                finding,
                severity="warning",
                message=f"{finding.message} No other build of it loads either. Its package is "
                "here because another requires it, which may never import it.",
                cause="no build loads",
            )
        elif finding.rule == "cpu-arch" and judge.may_be_a_helper(finding.path):
            yield replace(
                finding,
                severity="warning",
                message=f"{finding.message} No import is seen to load it, so it may serve only "
                "one feature of its package.",
            )
        else:
            yield finding


class _Judge:
    def __init__(self, subject: AuditSubject, findings: list[Finding]) -> None:
        self._subject, self._usage, self._packages = subject, subject.usage, subject.packages
        self._binaries = {entry.path: entry for entry, _ in subject.inventory.binaries}
        self._without_gpu_code = {
            finding.path
            for finding in findings
            if finding.severity == "error" and finding.rule in _OF_GPU_CODE
        }
        counted = [finding for finding in findings if not self._is_multi_gpu(finding)]
        self._failing = {finding.path for finding in counted if finding.severity == "error"}
        self._doubtful = {finding.path for finding in counted if finding.severity == "warning"}
        self._loaded = set(self._usage.certain)
        self._passed_over: set[str] = set()
        self.undecided: set[str] = set()
        for builds in self._usage.alternatives:
            self._pick(builds)
        for files in self._usage.candidates:
            if all(path in self._failing or any(self._faults([path])) for path in files):
                self._loaded |= self._usage.with_dependencies(set(files) - self._passed_over)
        self._passed_over -= self._loaded
        self.undecided -= self._usage.certain

    def excuse(self, finding: Finding) -> str:
        path, entry = finding.path, self._binaries.get(finding.path)
        if not entry or not entry.binary or finding.rule not in (*_OF_GPU_CODE, *_OF_LOADING):
            return ""
        binary, package = entry.binary, self._packages.owner(path)
        if self._subject.is_compiled_by_recipe(path) or self._is_lone_file():
            return ""
        if any(path == driver.path for driver in self._subject.shipped_drivers):
            return ""
        if self._is_multi_gpu(finding):
            return _MULTI_GPU
        if path not in self._loaded:
            if path in self._passed_over:
                return _NOT_PICKED
            if self._packages.is_test_data(path):
                return "" if binary.damage and finding.severity == "warning" else _TEST_DATA
            if binary.kind in ("archive", "object") and self._has_other_code(path):
                return _FOR_LINKING
        if finding.rule in _OF_GPU_CODE:
            if package and binary.kind in ("cubin", "fatbin", "ptx"):
                return _COMPILES if self._packages.has_cuda_sources(package) else ""
            return _OTHER_GPU if self._is_extra_for_other_gpus(path) else ""
        if path in self._loaded or path not in self._usage.binaries or binary.damage:
            return ""
        if finding.rule == "bundled-compiler":
            return ""
        is_broken = finding.rule not in _OF_OPTIONAL_MODULES
        return "" if is_broken and (binary.is_python_module or binary.gpu_code) else _ON_DEMAND

    def may_be_a_helper(self, path: str) -> bool:
        """Whether a file for another CPU lies in a package that expects to meet several CPUs."""
        package, entry = self._packages.owner(path), self._binaries.get(path)
        if not package or not entry or not entry.binary:
            return False
        if entry.binary.is_python_module or entry.binary.gpu_code:
            return False
        inside = posixpath.relpath(path, package.site or ".")
        if inside.startswith(("../", "bin/")) or self._usage.is_opened_by_import(path):
            return False
        # A path that names the board's CPU is the one that the package would pick.
        board = self._subject.board
        if board.cpu.arch in inside or board.debian_arch in inside:
            return False
        is_for_any_cpu = any(tag.endswith("-any") for tag in package.tags)
        return is_for_any_cpu or bool(_CPU_IN_PATH.search(inside))

    def _is_lone_file(self) -> bool:
        return self._subject.inventory.form == "binary"

    def _is_multi_gpu(self, finding: Finding) -> bool:
        name = finding.path.rpartition("/")[2]
        return finding.rule in _OF_GPU_CODE and self._subject.knowledge.has(name, "multi-gpu")

    def _has_other_code(self, path: str) -> bool:
        return self._subject.is_packaged(path) and bool(self._usage.binaries)

    def _faults(self, paths: list[str]) -> tuple[int, int]:
        """How many files fail or are doubtful, of those that load because of these alone."""
        own = self._usage.with_dependencies(paths) - self._usage.certain
        return len(own & self._failing), len(own & self._doubtful)

    def _pick(self, builds: Alternatives) -> None:
        usage = self._usage
        paths = [path for build in builds for path in build]
        with_gpu_code = [
            build for build in builds if any(usage.binaries[path][1].gpu_code for path in build)
        ]
        best = min(with_gpu_code or builds, key=lambda build: self._faults(self._used(build)))
        if not self._faults(self._used(best))[0]:
            self._passed_over |= usage.with_dependencies(paths) - usage.with_dependencies(best)
            chosen = self._used(best)
        else:
            chosen = [path for build in builds for path in self._used(build)]
            package = self._packages.owner(paths[0])
            if package and self._packages.is_dependency(package) and not are_for_gpus(builds):
                self.undecided |= usage.with_dependencies(chosen)
        if usage.entry_points.intersection(paths):
            self._loaded |= usage.with_dependencies(chosen)

    def _used(self, build: list[str]) -> list[str]:
        """A build that is a folder may have optional plug-ins of its own."""
        binaries, start = self._usage.binaries, self._usage.entry_points
        return [path for path in build if path in start or binaries[path][1].gpu_code] or build

    def _is_extra_for_other_gpus(self, path: str) -> bool:
        usage = self._usage
        files = usage.by_package.get(self._packages.owner_folder(path), [])
        if (
            path not in files
            or path in usage.certain
            or not is_for_single_gpus(usage.binaries[path][1].gpu_code)
        ):
            return False
        binary = usage.binaries[path][1]
        # A library beside the modules does not make up for them.
        return any(
            other not in self._without_gpu_code and gpu_generations(usage.binaries[other][1])
            for other in (usage.modules(files) if binary.is_python_module else files)
            if other != path and other in self._loaded
        )
