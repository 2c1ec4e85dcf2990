"""Provides the Python interface. Every other module is internal; see docs/reference/python.md.

The functions print nothing and never exit. Each takes these keywords:

- `project`: the folder with your own boards/, recipes/ and images/. By default, the current one.
- `cache`: cubake's cache folder. By default, CUBAKE_CACHE or the user's cache folder.
- `progress`: a function that is called with each line that the command line would print. It may be
  called from other threads.

A failure raises a CubakeError.
"""

# Each step is imported when it is called: loading all of them takes longer than most audits.

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from cubake import proxies, terminal
from cubake.audit.findings import Finding, Report
from cubake.audit.newest import NewestRelease, RejectedRelease
from cubake.errors import CubakeError, FailedError, InputError, MachineError, as_cubake_error
from cubake.results import (
    AuditResult,
    BaseResult,
    BuildResult,
    CheckOutcome,
    ChecksResult,
    KnownVulnerability,
    ListedComponent,
    OpenPoint,
    ReleaseResult,
    ReviewResult,
    SbomResult,
    WheelIndexResult,
    WheelOutcome,
    WheelResult,
)
from cubake.spec.catalog import Catalog
from cubake.store import Store
from cubake.terminal import ProgressCallback
from cubake.workspace import Workspace

__all__ = [
    "AuditResult",
    "BuildResult",
    "CheckOutcome",
    "ChecksResult",
    "CubakeError",
    "FailedError",
    "Finding",
    "InputError",
    "KnownVulnerability",
    "ListedComponent",
    "MachineError",
    "NewestRelease",
    "OpenPoint",
    "ProgressCallback",
    "RejectedRelease",
    "ReleaseResult",
    "Report",
    "ReviewResult",
    "SbomResult",
    "WheelIndexResult",
    "WheelOutcome",
    "WheelResult",
    "audit",
    "build",
    "check",
    "release",
    "review",
    "sbom",
    "wheel",
    "wheel_index",
]

StrPath = str | os.PathLike[str]
_R = TypeVar("_R", bound=BaseResult)


def audit(
    target: StrPath | None = None,
    *,
    boards: Sequence[str] = (),
    requirements: Sequence[StrPath] = (),
    newest: bool = False,
    python: str | None = None,
    cpu_only: Sequence[str] = (),
    library_path: Sequence[str] = (),
    project: StrPath | None = None,
    cache: StrPath | None = None,
    progress: ProgressCallback | None = None,
) -> AuditResult:
    """Tells from the binaries whether `target` will run on each board. A failed audit is a result.

    Without `boards`, it takes the board that the target was built for, or else all boards.
    `library_path` lists folders of the target that will be first on LD_LIBRARY_PATH.

    In place of a target, `requirements` names files that are resolved for each board and audited as
    one installation. For a target pypi:NAME, `newest` looks for the newest release that passes.
    `python` chooses the wheels in both cases. `cpu_only` names the GPU packages of `requirements`
    that may run on the CPU.
    """
    from cubake.commands.audit import audit_target

    with _call(project, cache, progress) as call:
        found = audit_target(
            call.workspace,
            None if target is None else os.fspath(target),
            _as_list(boards),
            requirements=list(map(Path, _as_list(requirements))),
            newest=newest,
            python=python,
            cpu_only=_as_list(cpu_only),
            library_path=_as_list(library_path),
        )
        return call.finish(found)


def sbom(
    target: StrPath,
    *,
    output: StrPath | None = None,
    board: str | None = None,
    format: str | Sequence[str] = "cyclonedx",
    sha512: bool = False,
    project: StrPath | None = None,
    cache: StrPath | None = None,
    progress: ProgressCallback | None = None,
) -> SbomResult:
    """Writes the CycloneDX SBOM of `target`, and its NOTICE.md, into the folder `output`.

    By default that is the project's sboms/IMAGE for an image's name, and else the current folder.
    The format "spdx" writes SPDX 2.3 as well, and "bsi" the form of BSI TR-03183-2; a list writes
    several. `sha512` adds that hash of each binary.
    """
    from cubake.commands.sbom import write_sbom

    with _call(project, cache, progress) as call:
        written = write_sbom(
            os.fspath(target),
            _path(output),
            board,
            call.workspace,
            formats=_as_list(format),
            with_sha512=sha512,
        )
        return call.finish(written)


def review(
    target: StrPath,
    *,
    output: StrPath | None = None,
    board: str | None = None,
    to: str | None = None,
    policy: StrPath | None = None,
    baseline: StrPath | None = None,
    vulnerabilities: bool = False,
    scanner: str | None = None,
    database: StrPath | None = None,
    vex: Sequence[StrPath] = (),
    sign_off: StrPath | None = None,
    project: StrPath | None = None,
    cache: StrPath | None = None,
    progress: ProgressCallback | None = None,
) -> ReviewResult:
    """Tells whether the licences let `target` be passed on. A prohibition is a result.

    It writes review.html and components.csv into `output`, which is the current folder by default.
    `to` is a destination such as hf:OWNER/NAME. Without it, the target must be allowed everywhere.
    The other keywords are the options of `cubake review`.
    """
    from cubake.commands.review import review_target
    from cubake.judgement.target import ReviewOptions

    options = ReviewOptions(
        board=board,
        to=to,
        policy=_path(policy),
        baseline=None if baseline is None else os.fspath(baseline),
        vulnerabilities=vulnerabilities,
        scanner=scanner,
        database=_path(database),
        vex=list(map(Path, _as_list(vex))),
        sign_off=_path(sign_off),
    )
    with _call(project, cache, progress) as call:
        found = review_target(os.fspath(target), _path(output), options, call.workspace)
        return call.finish(found)


def build(
    image: str,
    *,
    jobs: int | None = None,
    locked: bool = False,
    offline: bool = False,
    builder: str | None = None,
    sources: Mapping[str, StrPath] | None = None,
    cache_from: Sequence[str] = (),
    cache_to: Sequence[str] = (),
    shell: bool = False,
    layer_cache: Sequence[StrPath] | None = None,
    strict_cache: bool = False,
    verify_cache: bool = False,
    project: StrPath | None = None,
    cache: StrPath | None = None,
    progress: ProgressCallback | None = None,
) -> BuildResult:
    """Fetches, builds and audits an image. A failed compile or audit raises FailedError.

    `sources` maps a recipe's name to a local archive or folder that replaces its source.
    With `shell`, a failed compile first opens a shell in its stage, on this process's own input.
    `layer_cache` lists shared caches to use instead of those in cubake.yaml; an empty list is none.
    """
    from cubake.image.build import ImageBuild, build_image
    from cubake.layers import CacheOptions

    if verify_cache and cache_from:
        raise InputError(
            "With --cache-from, --verify-cache would compare one cache with another.",
            fix="Leave one of them out.",
        )
    caches = CacheOptions(_places(layer_cache), strict_cache, verify_cache)
    _require_jobs(jobs)
    with _call(project, cache, progress) as call:
        image_build = ImageBuild(
            call.workspace,
            image,
            jobs=jobs,
            locked=locked,
            offline=offline,
            builder=builder,
            sources=[f"{recipe}={os.fspath(path)}" for recipe, path in (sources or {}).items()],
            cache_from=_as_list(cache_from),
            cache_to=_as_list(cache_to),
            shell=shell,
            layer_cache=caches,
        )
        built, exported = build_image(image_build)
        tag = built.tag if "image" in built.outputs else None
        files = tuple(exported)
        return call.finish(
            BuildResult(image, built.board, built.digest, built.size, tag, files, built.boards)
        )


def wheel(
    source: StrPath,
    *,
    board: str | Sequence[str],
    output: StrPath = "dist",
    python: str | None = None,
    torch: str | None = None,
    requires: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    config_settings: Mapping[str, str | Sequence[str]] | None = None,
    patches: Sequence[StrPath] = (),
    apt: Sequence[str] = (),
    cuda: str | None = None,
    gpu_code: bool = True,
    run_import: bool = True,
    lock: StrPath | None = None,
    update: bool = False,
    offline: bool = False,
    jobs: int | None = None,
    memory_per_job: str | None = None,
    builder: str | None = None,
    shell: bool = False,
    layer_cache: Sequence[StrPath] | None = None,
    project: StrPath | None = None,
    cache: StrPath | None = None,
    progress: ProgressCallback | None = None,
) -> WheelResult:
    """Cross-builds the wheel of a folder, an sdist or pypi:NAME, and writes it into `output`.

    A wheel that fails its audit or its import raises FailedError, and nothing is written. The
    keywords are the options of `cubake wheel`; `requires` is --with.
    """
    from cubake.stage.buildkit import BuildKit
    from cubake.wheel.build import WheelBuild
    from cubake.wheel.options import WheelOptions, settings_from

    _require_jobs(jobs)
    settings = settings_from(
        requires=_as_list(requires),
        torch=torch,
        env=env or {},
        config_settings=config_settings or {},
        patches=_as_list(patches),
        apt=_as_list(apt),
        memory_per_job=memory_per_job,
        gpu_code=gpu_code,
    )
    caches = _places(layer_cache)
    options = WheelOptions(
        _as_list(board), settings, python, cuda, update, run_import, caches, _path(lock), offline
    )
    with _call(project, cache, progress) as call:
        buildkit = BuildKit(call.workspace.store, jobs, builder, shell=shell)
        build = WheelBuild(os.fspath(source), options, call.workspace, buildkit)
        return call.finish(build.build(Path(output)))


def wheel_index(
    requirements: StrPath | Sequence[StrPath],
    *,
    board: str | Sequence[str],
    output: StrPath = "dist/index",
    python: str | None = None,
    torch: str | None = None,
    requires: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    config_settings: Mapping[str, str | Sequence[str]] | None = None,
    apt: Sequence[str] = (),
    cuda: str | None = None,
    gpu_code: bool = True,
    run_import: bool = True,
    update: bool = False,
    jobs: int | None = None,
    memory_per_job: str | None = None,
    builder: str | None = None,
    shell: bool = False,
    layer_cache: Sequence[StrPath] | None = None,
    project: StrPath | None = None,
    cache: StrPath | None = None,
    progress: ProgressCallback | None = None,
) -> WheelIndexResult:
    """Builds each package of these requirements files that has no wheel to fit, for each board.

    `output` is then a static package index. A package that fails is a result, and stops no other.
    The keywords are those of `wheel`, and apply to every build.
    """
    from cubake.stage.buildkit import BuildKit
    from cubake.wheel.index.build import IndexBuild
    from cubake.wheel.options import WheelOptions, settings_from

    _require_jobs(jobs)
    settings = settings_from(
        requires=_as_list(requires),
        torch=None,  # `IndexBuild.build` takes it.
        env=env or {},
        config_settings=config_settings or {},
        patches=(),
        apt=_as_list(apt),
        memory_per_job=memory_per_job,
        gpu_code=gpu_code,
    )
    caches = _places(layer_cache)
    options = WheelOptions(_as_list(board), settings, python, cuda, update, run_import, caches)
    with _call(project, cache, progress) as call:
        buildkit = BuildKit(call.workspace.store, jobs, builder, shell=shell)
        index = IndexBuild(options, Path(output), call.workspace, buildkit)
        return call.finish(index.build(list(map(Path, _as_list(requirements))), torch))


def check(
    image: str,
    *,
    only: str | None = None,
    again: bool = False,
    output: StrPath | None = None,
    project: StrPath | None = None,
    cache: StrPath | None = None,
    progress: ProgressCallback | None = None,
) -> ChecksResult:
    """Runs an image's checks in its containers. A failure raises FailedError.

    `image` is one of the project's, or the reference of an image in Docker. For a reference, the
    checks are those that the image carries, and a receipt is written: to `output`, if it is given.

    `only` names one check. A pass of the project's image is remembered until something changes
    that the check could have used; `again` runs it in any case.
    """
    from cubake.commands.check import check

    with _call(project, cache, progress) as call:
        return call.finish(check(call.workspace, image, only, _path(output), again=again))


def release(
    image: str,
    *,
    output: StrPath | None = None,
    key: StrPath | None = None,
    without_compat: bool = False,
    thin: bool = False,
    run_checks: bool = True,
    project: StrPath | None = None,
    cache: StrPath | None = None,
    progress: ProgressCallback | None = None,
) -> ReleaseResult:
    """Writes a built image as one folder, with its evidence and checksums.

    `key` is a cosign private key to sign with. If the build has no results of the current checks,
    they are run first; without `run_checks`, that raises FailedError instead. A check whose pass is
    remembered from another image is always run on this one.
    """
    from cubake.inventory.release import manifest_of
    from cubake.release.make import make_release

    with _call(project, cache, progress) as call:
        folder = make_release(
            call.workspace,
            image,
            output=_path(output),
            key=os.fspath(key) if key else None,
            without_compat=without_compat,
            thin=thin,
            run_checks=run_checks,
        )
        return call.finish(ReleaseResult(folder, manifest_of(folder)["version"]))


@dataclass(frozen=True)
class _Call:
    workspace: Workspace
    warnings: list[str]

    def finish(self, result: _R) -> _R:
        return replace(result, warnings=tuple(self.warnings))


@contextmanager
def _call(
    project: StrPath | None, cache: StrPath | None, progress: ProgressCallback | None
) -> Iterator[_Call]:
    proxies.spell_out_socks()
    try:
        folder = Path(project or ".").absolute()
        if not folder.is_dir():
            raise InputError("There is no such folder.", where=str(folder), fix="Check `project`.")
        store = Store.at(Path(cache)) if cache else Store.default()
        with terminal.reporting_to(progress) as warnings, store.held():
            yield _Call(Workspace(Catalog(folder), store), warnings)
    except Exception as error:
        failure = as_cubake_error(error)
        if failure is None or failure is error:
            raise
        raise failure from error


def _require_jobs(jobs: int | None) -> None:
    if jobs is not None and jobs < 1:
        raise InputError(f"`jobs` cannot be {jobs}.", fix="Give 1 or more, or None.")


def _places(layer_cache: Sequence[StrPath] | None) -> list[str] | None:
    return None if layer_cache is None else _as_list(layer_cache)


def _path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def _as_list(words: StrPath | Sequence[StrPath]) -> list[str]:
    """A lone string is a sequence too, and type checkers let it through."""
    words = [words] if isinstance(words, str | os.PathLike) else words
    return [os.fspath(word) for word in words]
