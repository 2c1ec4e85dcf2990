"""Signs a file with cosign, and verifies that.

Both work offline, and cosign 2.5, 2.6 and 3 read each other's signatures.
"""

import json
import shutil
import tempfile
from pathlib import Path

from cubake import process
from cubake.errors import FailedError, InputError, MachineError
from cubake.host import tools

# Only the given key is trusted. Without this empty list of authorities, cosign 2 would download
# Sigstore's list.
_NO_AUTHORITIES = {"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}
# cosign 3 needs this flag to stay offline, and cosign 2.5 rejects it.
_NO_SIGNING_SERVICES = "--use-signing-config=false"


def signature_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.sigstore.json")


def verify_file(file: Path, key: str) -> process.ProcessResult:
    """Check the signature beside the file. The result's code is 0 if it holds for this key."""
    require_cosign()
    with tempfile.TemporaryDirectory() as scratch:
        trusted_root = Path(scratch, "trusted-root.json")
        trusted_root.write_text(json.dumps(_NO_AUTHORITIES))
        # The signature was made offline, so there is no entry in a transparency log to look for.
        flags = ["--insecure-ignore-tlog", f"--trusted-root={trusted_root}"]
        return _cosign("verify-blob", key, file, *flags)


def require_signed(file: Path, key: str, subject: str) -> None:
    """`subject` is what the file stands for, such as a release."""
    if not signature_of(file).exists():
        raise FailedError(
            f"The {subject} is unsigned.",
            where=str(file.parent),
            fix="Get a signed one, or give no --key.",
        )
    result = verify_file(file, key)
    if result.code:
        raise FailedError(
            f"The signature does not hold for this key:\n{result.complaint}",
            where=str(file.parent),
            fix=f"Check that it is the publisher's public key. If so, do not use this {subject}.",
        )


def signature_state(file: Path, checked_with: str | None) -> str:
    """A few words on the signature. `checked_with` is the key that `require_signed` accepted."""
    if checked_with:
        return "the signature holds"
    is_signed = signature_of(file).exists()
    return "signed; `cubake verify --key` checks by whom" if is_signed else "unsigned"


def sign_file(file: Path, key: str) -> Path:
    require_cosign()
    flags = ["--yes", "--tlog-upload=false"]
    if tools.accepts("cosign", "sign-blob", _NO_SIGNING_SERVICES):
        flags.append(_NO_SIGNING_SERVICES)
    _require_key_worked(_cosign("sign-blob", key, file, *flags))
    return signature_of(file)


def public_key_of(key: str) -> str:
    """Return the public half of a private key, as PEM."""
    require_cosign()
    result = process.run(["cosign", "public-key", f"--key={key}"])
    _require_key_worked(result)
    return result.stdout


def _require_key_worked(result: process.ProcessResult) -> None:
    if result.code:
        raise InputError(
            f"cosign could not sign:\n{result.complaint}",
            fix="Give a key from `cosign generate-key-pair`, and its password in COSIGN_PASSWORD.",
        )


def require_cosign(otherwise: str = "") -> None:
    """`otherwise` tells how to do without it. A key may also come from the project's settings."""
    if not shutil.which("cosign"):
        fix = f"Run `cubake setup`. {otherwise}".strip()
        raise MachineError("cosign is not installed.", fix=fix)
    if not tools.cosign_knows_bundles():
        raise MachineError(
            "This cosign is too old for the signature format of a release.",
            fix=tools.UPGRADE_COSIGN,
        )


def _cosign(action: str, key: str, file: Path, *flags: str) -> process.ProcessResult:
    bundle = ["--new-bundle-format", f"--bundle={signature_of(file)}"]
    return process.run(["cosign", action, f"--key={key}", *bundle, *flags, file.absolute()])
