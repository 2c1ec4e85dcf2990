"""Reports an image that the container runtime would refuse, or that cannot load the driver."""

from collections.abc import Iterator

from cubake.audit.analysis import AuditSubject
from cubake.audit.cuda import container_requirements
from cubake.audit.findings import Finding
from cubake.text import as_version, dotted

NAME = "container-runtime"


def check(subject: AuditSubject) -> Iterator[Finding]:
    if subject.role == "image":
        yield from _requirements(subject)
        yield from _glibc_for_the_driver(subject)


def _requirements(subject: AuditSubject) -> Iterator[Finding]:
    board, config = subject.board, subject.inventory.config
    environment = config.environment if config else {}
    for name, requirement in container_requirements.requirements_in(environment).items():
        if (is_met := container_requirements.is_met(requirement, board)) is True:
            continue
        first, *others = requirement.split()
        outcome = (
            "NVIDIA's container runtime will refuse to start the container."
            if is_met is False
            else "The container starts only if the GPU's brand or driver is one that it lists."
        )
        yield Finding(
            NAME,
            "error" if is_met is False else "note",
            ".",
            f"{name} asks for {first}{' or an alternative' if others else ''}, and {board.name} "
            f"has a CUDA {board.driver.cuda} driver. {outcome}",
            f"Take an image for CUDA {board.driver.cuda}. If the code itself suits this driver, "
            "or the image has a compat driver, set NVIDIA_DISABLE_REQUIRE=1.",
        )


def _glibc_for_the_driver(subject: AuditSubject) -> Iterator[Finding]:
    board, libc = subject.board, subject.loader.find("libc.so.6").library
    versions = [name for name in (libc.defines_versions if libc else ()) if "GLIBC_2." in name]
    newest = max(map(as_version, versions), default=())
    if newest and board.driver.glibc and newest < as_version(board.driver.glibc):
        yield Finding(
            NAME,
            "error",
            ".",
            f"The image has glibc {dotted(newest)}, and the driver libraries that {board.name} "
            f"mounts into it need {board.driver.glibc}. They will not load, so CUDA will find "
            "no GPU.",
            f"Use a base with glibc {board.driver.glibc} or newer, such as {board.os.name}.",
        )
