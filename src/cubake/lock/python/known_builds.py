"""Finds what is known of a package's build, and prints what of it applies."""

from dataclasses import replace

from cubake.sources import Fetcher, PythonProject, read_project
from cubake.spec.build_knowledge import BuildKnowledge
from cubake.spec.knowledge import Knowledge, KnownBuild
from cubake.spec.manifest import Input
from cubake.spec.stack import Stack
from cubake.spec.wheel import WheelSettings
from cubake.terminal import err, warn
from cubake.text import printable


def project_of(sdist: Input, fetcher: Fetcher) -> PythonProject:
    fetcher.fetch([sdist])
    store = fetcher.store
    project = read_project(store.blob(sdist.sha256), sdist.file, store, sdist.subdir)
    return replace(project, name=sdist.name, version=sdist.version)


def known_of(project: PythonProject, knowledge: Knowledge) -> BuildKnowledge:
    entries = knowledge.builds_of(project.name, project.version)
    return BuildKnowledge(entries=entries, has_cuda=project.has_cuda)


def print_known(
    package: str,
    locked: BuildKnowledge,
    current: tuple[KnownBuild, ...],
    own: WheelSettings,
    stack: Stack,
) -> None:
    """`current` is what a new lock would take."""
    cuda = stack.toolchains[own.toolchain].recipe.version
    applied = list(locked.as_options(own, stack.board, cuda))
    if applied:
        err.print(printable(f"Known of {package}: {' '.join(applied)}"))
        reasons = [entry.reason for entry in locked.wanted_by(own)]
        if not (reasons or locked.has_cuda):
            reasons = ["Its source has no CUDA file."]
        for reason in reasons:
            err.print(printable(f"  {reason}"))
    newer = locked.model_copy(update={"entries": current})
    if list(newer.as_options(own, stack.board, cuda)) != applied:
        warn(
            f"What is known of {package} has changed since it was locked; `cubake lock --update` "
            "or `cubake wheel --update` takes that."
        )
