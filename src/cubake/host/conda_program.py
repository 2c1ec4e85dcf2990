"""Downloads a self-contained program from conda-forge, for systems whose apt does not have it."""

import asyncio
from pathlib import Path

from cubake.errors import MachineError
from cubake.terminal import without_credentials


def download(name: str, folder: Path) -> Path:
    """Unpack the package `name` under `folder`, and return the path of its program `name`.

    rattler checks the package against the hash in conda-forge's index.
    """
    from rattler import Gateway, install, solve

    async def unpack() -> None:
        records = await solve(["conda-forge"], [name], gateway=Gateway(cache_dir=folder / "index"))
        await install(records, folder / "prefix", cache_dir=folder / "cache", show_progress=False)

    try:
        asyncio.run(unpack())
    except Exception as error:  # rattler's errors share no base class.
        raise MachineError(
            f"{name} could not be downloaded from conda-forge: {without_credentials(str(error))}"
        ) from None
    return folder / "prefix/bin" / name
