"""Debian's mirror and its snapshot archive on a FileServer, with lists that real apt accepts."""

import hashlib
import json
import subprocess
from urllib.parse import quote

TIME = "20200102T030405Z"
_EXPIRED = "Date: Thu, 02 Jan 2020 00:00:00 UTC\nValid-Until: Thu, 09 Jan 2020 00:00:00 UTC\n"
_VALID = "Date: Thu, 02 Jan 2020 00:00:00 UTC\n"


class Signer:
    def __init__(self, home):
        self.home, self.keyring = home, home / "archive.gpg"
        self._gpg("--passphrase", "", "--quick-generate-key", "Tests", "ed25519", "sign", "never")
        self.keyring.write_bytes(self._gpg("--export"))
        self.armoured = self._gpg("--export", "--armor").decode()

    def sign(self, text):
        return self._gpg("--clearsign", text=text.encode())

    def stop(self):
        subprocess.run(["gpgconf", "--homedir", self.home, "--kill", "gpg-agent"], check=True)

    def _gpg(self, *arguments, text=b""):
        command = ["gpg", "--homedir", self.home, "--batch", *arguments]
        return subprocess.run(command, input=text, capture_output=True, check=True).stdout


class Debian:
    """The mirror starts out empty. The snapshots follow the archive's machine-readable API."""

    def __init__(self, server, signer):
        self.server, self.signer = server, signer
        self.mirrors = {
            "debian": f"{server.url}/debian",
            "debian_security": f"{server.url}/debian-security",
            "debian_snapshot": f"{server.url}/past",
        }
        self.offer("")

    def offer(self, stanzas, root="/{archive}", *, expired=False):
        self.list(root.format(archive="debian"), "trixie", stanzas, expired=expired)
        self.list(root.format(archive="debian"), "trixie-updates", "", expired=expired)
        self.list(root.format(archive="debian-security"), "trixie-security", "", expired=expired)

    def list(self, root, suite, stanzas, *, expired=True):
        release = f"Codename: {suite}\nArchitectures: amd64 arm64\nComponents: main\n"
        release += f"{_EXPIRED if expired else _VALID}SHA256:\n"
        content = stanzas.encode()
        for name in ("source/Sources", "binary-amd64/Packages", "binary-arm64/Packages"):
            self.server.files[f"{root}/dists/{suite}/main/{name}"] = content
            release += f" {_sha256(content)} {len(content)} main/{name}\n"
        self.server.files[f"{root}/dists/{suite}/InRelease"] = self.signer.sign(release)

    def keep(self, name, version, files, time=TIME):
        """Put a package's files, by their paths in the pool, into the snapshot archive."""
        binary = all(path.endswith(".deb") for path in files)
        kind, listing = ("binary", "binfiles") if binary else ("package", "srcfiles")
        known = {}
        for path, content in files.items():
            sha1, (folder, _, file) = hashlib.sha1(content).hexdigest(), path.rpartition("/")
            self.server.files[f"/past/file/{sha1}"] = content
            archive = "debian-security" if "/updates/" in path else "debian"
            seen = {"name": file, "path": f"/{folder}", "size": len(content)}
            known[sha1] = [seen | {"archive_name": archive, "first_seen": time}]
        answer = {"_comment": "foo", "result": [{"hash": sha1} for sha1 in known]}
        question = f"/past/mr/{kind}/{name}/{quote(version, safe='')}/{listing}?fileinfo=1"
        self.server.files[question] = json.dumps(answer | {"fileinfo": known}).encode()


def binary_stanza(name, version, path, content):
    fields = f"Filename: {path}\nSize: {len(content)}\nSHA256: {_sha256(content)}\n"
    return f"Package: {name}\nVersion: {version}\nArchitecture: arm64\n{fields}\n"


def source_stanza(name, version, files):
    folder = next(iter(files)).rpartition("/")[0]
    rows = "".join(
        f" {_sha256(content)} {len(content)} {path.rpartition('/')[2]}\n"
        for path, content in files.items()
    )
    head = f"Package: {name}\nBinary: {name}\nVersion: {version}\nDirectory: {folder}\n"
    return f"{head}Checksums-Sha256:\n{rows}\n"


def _sha256(content):
    return hashlib.sha256(content).hexdigest()
