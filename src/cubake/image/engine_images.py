"""Finds the image in the engine that `check` or `run` is given, where it is not the project's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cubake.errors import FailedError, InputError, MachineError
from cubake.onboard.basics import BAD_INPUT, MACHINE, Refusal
from cubake.onboard.docker_cli import EngineImage, NoDocker, NoSuchImage
from cubake.spec.catalog import Catalog
from cubake.spec.reading.model import NAME_PATTERN


@contextmanager
def refusals_as_errors() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        kind = {BAD_INPUT: InputError, MACHINE: MachineError}.get(refusal.code, FailedError)
        what, _, fix = str(refusal).rpartition("\n")
        raise kind(what, fix=fix) from None


def engine_image(word: str, catalog: Catalog) -> EngineImage | None:
    """Gives None for the name of one of the project's images. Nothing is pulled."""
    if word in catalog.files("image"):
        return None
    with refusals_as_errors():
        if not re.fullmatch(NAME_PATTERN, word):
            return EngineImage.named(word)
        for reference in (f"cubake/{word}", word):
            with suppress(NoSuchImage, NoDocker):
                return EngineImage.named(reference)
    catalog.file("image", word)  # Fails, and suggests a name.
    return None
