"""Reads cosign public keys, and finds which of them has signed an entry."""

import base64
import binascii
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cubake.errors import FailedError, InputError
from cubake.layers.shared.entry import DESCRIPTION
from cubake.remote.signing import signature_of, verify_file
from cubake.store import Store

_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----(.+?)-----END PUBLIC KEY-----", re.DOTALL)


@dataclass(frozen=True)
class PublicKey:
    der: bytes

    @classmethod
    def parse(cls, text: bytes, where: str) -> "PublicKey":
        # Without its NUL bytes, UTF-16 as PowerShell writes it reads like ASCII.
        found = _PEM.search(text.replace(b"\0", b""))
        try:
            der = base64.b64decode(found[1]) if found else b""
        except binascii.Error:
            der = b""
        if not der:
            raise InputError(
                "This is not a public key.",
                where=where,
                fix="Name the cosign.pub that `cosign generate-key-pair` wrote.",
            )
        return cls(der)

    @classmethod
    def read(cls, file: Path) -> "PublicKey":
        if not file.is_file():
            raise InputError(
                "There is no such key.", where=str(file), fix="Correct `layer_cache.trusted_keys`."
            )
        return cls.parse(file.read_bytes(), str(file))

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.der).hexdigest()

    @property
    def pem(self) -> bytes:
        body = base64.encodebytes(self.der)
        return b"-----BEGIN PUBLIC KEY-----\n%b-----END PUBLIC KEY-----\n" % body


def signer_of(
    description: bytes, signature: bytes | None, keys: Sequence[PublicKey], store: Store
) -> PublicKey:
    """Raises FailedError unless one of the keys has signed exactly these bytes."""
    if not signature:
        raise FailedError("It is unsigned.")
    with store.scratch() as scratch:
        file, key_file = scratch / DESCRIPTION, scratch / "key.pub"
        file.write_bytes(description)
        signature_of(file).write_bytes(signature)
        for key in keys:
            key_file.write_bytes(key.pem)
            if not verify_file(file, str(key_file)).code:
                return key
    raise FailedError("No trusted key has signed it, or it has changed since.")
