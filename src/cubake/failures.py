"""Turns errors of the operating system and of Docker's SDK into cubake's own."""

import errno

from cubake.errors import DISK_FULL_FIX, CubakeError, MachineError

# Only Docker's SDK lets these through: our own downloads and the hubs' errors are caught earlier.
_ENGINE_CLIENTS = ("docker", "requests", "urllib3")


def as_cubake_error(error: Exception) -> CubakeError | None:
    """Returns None for an error that can only be a bug."""
    if isinstance(error, CubakeError):
        return error
    if type(error).__module__.partition(".")[0] in _ENGINE_CLIENTS:
        return MachineError(
            f"The Docker engine stopped answering, or refused: {error}",
            fix="`cubake doctor` checks it, and `cubake setup` starts it. Then run this again.",
        )
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        return MachineError(
            f"{error.strerror or error}.",
            # A copy or a move names two files, and the disk that is full is the second's.
            where=str((full and error.filename2) or error.filename or ""),
            fix=DISK_FULL_FIX
            if full
            else "Fix that and run the command again; `cubake doctor` checks the machine.",
        )
    return None
