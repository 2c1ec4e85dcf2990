"""Signs a release's manifest with cosign, and verifies such a signature."""

import shutil
from pathlib import Path

from cubake import process
from cubake.errors import FailedError, InputError, MachineError
from cubake.onboard.manifest import MANIFEST, SIGNATURE


def check_signature(folder: Path, key: str) -> None:
    if not (folder / SIGNATURE).exists():
        raise FailedError(
            "The release is unsigned.", where=str(folder), fix="Get a signed one, or give no --key."
        )
    # The signature was made offline, so there is no entry in a transparency log to look for.
    result = _cosign("verify-blob", key, folder, "--insecure-ignore-tlog")
    if result.code:
        raise FailedError(
            f"The signature does not hold for this key:\n{result.complaint}",
            where=str(folder),
            fix="Check that it is the publisher's public key. If so, do not use this release.",
        )


def signature_state(folder: Path, checked_with: str | None) -> str:
    if checked_with:
        return "the signature holds"
    return "signed; give --key to check by whom" if (folder / SIGNATURE).exists() else "unsigned"


def sign(folder: Path, key: str) -> str:
    offline = ("--use-signing-config=false", "--tlog-upload=false")
    result = _cosign("sign-blob", key, folder, "--yes", *offline)
    if result.code:
        raise InputError(
            f"cosign could not sign:\n{result.complaint}",
            fix="Give a key from `cosign generate-key-pair`, and its password in COSIGN_PASSWORD.",
        )
    return SIGNATURE


def _cosign(action: str, key: str, folder: Path, *flags: str) -> process.Result:
    if not shutil.which("cosign"):
        raise MachineError("cosign is not installed.", fix="Install cosign 3, or give no --key.")
    bundle = f"--bundle={folder / SIGNATURE}"
    return process.run(["cosign", action, f"--key={key}", bundle, *flags, folder / MANIFEST])
