"""Lists the members of a wheel or another zip, within the limit on its unpacked size."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

from cubake.files.archives.members import Member
from cubake.files.archives.zip import Zip
from cubake.inventory import limits


def zip_members(file: IO[bytes], scratch: Path, where: str) -> Iterator[Member]:
    archive = Zip(file, scratch)
    limits.enforce(archive.unpacked_size, limits.ARCHIVE_BYTES, "The unpacked size", where)
    yield from archive.members()
