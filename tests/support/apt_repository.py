"""A signed apt repository on a FileServer, with packages that dpkg really installs."""

import hashlib
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from support.debian_archive import source_stanza

_DATE = "Date: Thu, 02 Jan 2020 00:00:00 UTC\n"
EXPIRED = "Valid-Until: Thu, 09 Jan 2020 00:00:00 UTC\n"
GPL = "Format: https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/\n\nFiles: *\n"
GPL += "Copyright: The tests\nLicense: GPL-3.0-only\n"


class AptServer:
    """A `suite` that ends in / makes a flat repository, as NVIDIA's are."""

    def __init__(self, server, signer, name="acme", suite="stable"):
        self.server, self.signer, self.name, self.suite = server, signer, name, suite
        self.url = f"{server.url}/{name}"
        self.is_flat = suite.endswith("/")
        self.lists = f"/{name}" if self.is_flat else f"/{name}/dists/{suite}"
        self.packages = self.sources = ""
        self.publish()

    def add(self, name, version="1.0", depends="", files=None, postinst=""):
        control = f"Package: {name}\nVersion: {version}\nArchitecture: arm64\n"
        control += "Maintainer: The tests\nDescription: For a test\n"
        control += f"Depends: {depends}\n" if depends else ""
        content = deb_of(control, files or {}, postinst)
        file = f"{name}_{version.rpartition(':')[2]}_arm64.deb"
        path = f"./{file}" if self.is_flat else f"pool/main/{file}"
        self.server.files[f"/{self.name}/{path.removeprefix('./')}"] = content
        sha256 = hashlib.sha256(content).hexdigest()
        self.packages += f"{control}Filename: {path}\nSize: {len(content)}\nSHA256: {sha256}\n\n"
        self.publish()
        return sha256

    def add_source(self, name, version="1.0"):
        files = {f"pool/main/{name}_{version}.{end}": end.encode() for end in ("dsc", "tar.xz")}
        self.server.files |= {f"/{self.name}/{path}": data for path, data in files.items()}
        self.sources += source_stanza(name, version, files)
        self.publish()

    def publish(self, more=""):
        release = f"Origin: {self.name.title()}\nArchitectures: arm64\n{_DATE}{more}"
        release += "" if self.is_flat else f"Suite: {self.suite}\nComponents: main\n"
        release += "SHA256:\n"
        lists = {"main/binary-arm64/Packages": self.packages, "main/source/Sources": self.sources}
        for path, text in lists.items():
            name = Path(path).name if self.is_flat else path
            content = self.server.files[f"{self.lists}/{name}"] = text.encode()
            release += f" {hashlib.sha256(content).hexdigest()} {len(content)} {name}\n"
        self.server.files[f"{self.lists}/Release"] = release.encode()
        self.server.files[f"{self.lists}/InRelease"] = self.signer.sign(release)

    def entry(self, project):
        """Writes the key into the project, and gives the entry for `apt_sources`."""
        project.write(f"keys/{self.name}.asc", self.signer.armoured)
        key = f"keys/{self.name}.asc"
        return {"name": self.name, "url": self.url, "suite": self.suite, "key": key}


def deb_of(control, files, postinst):
    scripts = {"DEBIAN/postinst": postinst} if postinst else {}
    with TemporaryDirectory() as folder:
        root, deb = Path(folder, "root"), Path(folder, "a.deb")
        for path, text in ({"DEBIAN/control": control} | scripts | files).items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
            (root / path).chmod(0o755 if text.startswith("#!") else 0o644)
        # Ubuntu's packages are compressed so.
        command = ["dpkg-deb", "-Zzstd", "-z1", "--root-owner-group", "--build", root, deb]
        subprocess.run(command, check=True, capture_output=True, timeout=60)
        return deb.read_bytes()
