"""Tells whether the installed skopeo, cosign and Debian keyring are new enough."""

from pathlib import Path

from cubake import process

DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

UPGRADE_KEYRING = (
    "Download the package debian-archive-keyring of Debian 13 from any Debian mirror, and install "
    "it with `dpkg -i`. It has no dependencies, and works on Ubuntu too."
)
UPGRADE_SKOPEO = (
    "Put skopeo 1.6 or newer first on PATH. Debian 12, Ubuntu 24.04 and conda-forge have one."
)
UPGRADE_COSIGN = "Put cosign 2.5 or newer first on PATH. Debian 13 and conda-forge have one."


def accepts(program: str, command: str, *flags: str) -> bool:
    """Whether a command of the program knows all these flags.

    Version numbers cannot tell: Debian's and conda-forge's cosign may call themselves "devel".
    """
    return process.run([program, command, *flags, "--help"], timeout=60).code == 0


def skopeo_keeps_digests() -> bool:
    """An older skopeo compresses what it copies, which changes a release's digests."""
    return accepts("skopeo", "copy", "--preserve-digests")


def cosign_knows_bundles() -> bool:
    """Whether cosign reads and writes the Sigstore bundle format, which is cosign 3's default."""
    return accepts("cosign", "verify-blob", "--new-bundle-format", "--trusted-root=unused")


def keyring_knows_debian_13() -> bool:
    """Debian 13's package lists are signed with its own archive key and with Debian 12's."""
    folder = DEBIAN_KEYRING.parent
    return any(
        any(folder.glob(f"debian-archive-{suite}-automatic.*")) for suite in ("bookworm", "trixie")
    )
