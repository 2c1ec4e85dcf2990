"""Runs audit, sbom and review on targets that the usual tools have packed."""

import bz2
import io
import json
import shutil
import subprocess
import tarfile
import uuid
import zipfile
from pathlib import Path

import pytest
import zstandard
from support import packing
from support.compilers import run

from cubake.errors import InputError
from cubake.sources.fetch import Fetcher
from cubake.spec.catalog import Catalog
from cubake.spec.manifest import Input
from cubake.workspace import Workspace

LIBZLIB = Input(
    kind="conda",
    name="libzlib",
    version="1.3.1",
    file="linux-aarch64/libzlib-1.3.1-h86ecc28_2.conda",
    size=66657,
    sha256="5a2c1eeef69342e88a98d1d95bff1603727ab1ff4ee0e421522acd8813439b84",
)
CONTROL = (
    "Package: ops\nVersion: 1.0-2\nArchitecture: arm64\nMaintainer: The tests\n"
    "Depends: libc6\nDescription: Kernels\n"
)
COPYRIGHT = "Format: dep5\n\nFiles: *\nCopyright: The tests\nLicense: MIT\n"
LIBRARY = "usr/lib/libops.so"


@pytest.fixture
def payload(make):
    """Files with GPU code for Thor alone."""
    return {LIBRARY: make.linked_by_nvcc("sm_110"), "usr/share/doc/ops/copyright": COPYRIGHT}


@pytest.fixture
def gpu_errors(cubake):
    """Returns the files in which an audit finds no code that the board can run."""

    def audit(target, board):
        result = cubake("audit", target, "--board", board, "--json")
        assert result.code in (0, 1), result.err
        findings = json.loads(result.out)["findings"]
        return {finding["path"] for finding in findings if finding["rule"] == "gpu-code"}

    return audit


@pytest.fixture
def components(cubake, tmp_path):
    """Returns the components of a target's SBOM by name."""

    def sbom(target):
        result = cubake("sbom", target, "-o", tmp_path / "sbom")
        assert result.code == 0, result.err
        document = json.loads((tmp_path / "sbom/sbom.cdx.json").read_text())
        return {component["name"]: component for component in document["components"]}

    return sbom


def shell(command, folder):
    subprocess.run(["sh", "-ec", command], cwd=folder, check=True, timeout=60)
    return folder / "target"


def tarred(command, *programs):
    return pytest.param(command, marks=pytest.mark.needs("tar", *programs))


TARS = {
    "v7": tarred("tar --format=v7 -cf target -C files ."),
    "pzstd": tarred("tar -c -C files . | pzstd -q -p 2 > target", "pzstd"),
    "padded-xz": tarred("tar -c -C files . | xz -0 > target; head -c 8 /dev/zero >> target", "xz"),
    "lzma": tarred("tar -c -C files . | xz -0 --format=lzma > target", "xz"),
}


@pytest.mark.parametrize("command", TARS.values(), ids=TARS)
def test_a_tar_is_read_to_its_end(payload, gpu_errors, read, tmp_path, command):
    packing.folder(tmp_path / "files", payload)
    target = shell(command, tmp_path)
    assert (gpu_errors(target, "thor"), gpu_errors(target, "gb10")) == (set(), {LIBRARY})
    with pytest.raises(InputError, match="damaged"):
        read(target.read_bytes()[: target.stat().st_size // 2])


def test_bzip2_streams_that_follow_each_other_are_one_tar(read):
    plain = packing.tar({"a": "a", "LICENSE": "terms"})
    packed = bz2.compress(plain[:700]) + bz2.compress(plain[700:])
    assert read(packed).tree.text("LICENSE") == "terms"


@pytest.mark.needs("dpkg-deb")
@pytest.mark.parametrize("compression", ["none", "gzip", "xz"])
def test_a_debian_package(cubake, payload, gpu_errors, components, read, tmp_path, compression):
    packing.folder(tmp_path / "files", {**payload, "DEBIAN/control": CONTROL})
    target = shell(f"chmod 755 files/DEBIAN; dpkg-deb -Z{compression} -b files target", tmp_path)
    assert (gpu_errors(target, "thor"), gpu_errors(target, "gb10")) == (set(), {LIBRARY})
    package = components(target)["ops"]
    assert package["purl"] == "pkg:deb/debian/ops@1.0-2?arch=arm64"
    assert "MIT" in json.dumps(package["licenses"])
    cubake("review", target, "-o", tmp_path / "review")
    assert "1.0-2" in (tmp_path / "review/components.csv").read_text()
    with pytest.raises(InputError, match="cut off"):
        read(target.read_bytes()[:-100])


@pytest.mark.needs("dpkg-deb")
def test_a_package_may_link_libraries_of_other_packages(cubake, make, tmp_path):
    program = make.program(make.library("libother.so.1"))
    packing.folder(tmp_path / "files", {"usr/bin/app": program, "DEBIAN/control": CONTROL})
    assert cubake("audit", tmp_path / "files", "--board", "thor").code == 1
    target = shell("chmod 755 files/DEBIAN; dpkg-deb -b files target", tmp_path)
    assert cubake("audit", target, "--board", "thor").code == 0


def as_tar_bz2(conda, result):
    """Converts a .conda package to conda's older format."""
    with zipfile.ZipFile(conda) as package, tarfile.open(result, "w:bz2") as joined:
        for name in (name for name in package.namelist() if name.endswith(".tar.zst")):
            plain = zstandard.ZstdDecompressor().stream_reader(package.read(name)).read()
            with tarfile.open(fileobj=io.BytesIO(plain)) as part:
                for info in part:
                    joined.addfile(info, part.extractfile(info) if info.isfile() else None)
    return result


def test_a_package_of_conda_forge_in_both_formats(cubake, components, read, store, tmp_path):
    Fetcher(Workspace(Catalog(Path.cwd()), store)).fetch([LIBZLIB])
    conda = store.blob(LIBZLIB.sha256)
    for target in (conda, as_tar_bz2(conda, tmp_path / "older")):
        inventory = read(target)
        assert inventory.form == "package"
        assert inventory.tree.resolve("lib/libz.so.1").binary.machine == "aarch64"
        assert cubake("audit", target, "--board", "thor").code == 0
        assert cubake("audit", target, "--board", "hopper").code == 1
        package = components(target)["libzlib"]
        assert package["purl"] == "pkg:conda/libzlib@1.3.1?build=h86ecc28_2&subdir=linux-aarch64"
        assert "Zlib" in json.dumps(package["licenses"])
        assert "Jean-loup Gailly" in (tmp_path / "sbom/NOTICE.md").read_text()
        assert cubake("review", target, "-o", tmp_path / "review").code == 0


def copied(destination, then=""):
    command = f"skopeo --insecure-policy copy -q docker-archive:saved.tar {destination}; {then}"
    return pytest.param(command, marks=pytest.mark.needs("skopeo", "tar"))


IMAGES = {
    "dir": copied("dir:target"),
    "compressed-dir": copied("dir:target --dest-compress"),
    "dir-in-a-tar": copied("dir:image", "tar -cf target -C image ."),
    "layout-in-a-folder": copied("oci:image:1", "mkdir -p target/a; mv image target/a"),
    "layout-in-a-tar": copied("oci:image:1", "echo About > README; tar -czf target README image"),
}


@pytest.mark.parametrize("command", IMAGES.values(), ids=IMAGES)
def test_an_image_as_skopeo_copies_it(payload, gpu_errors, read, tmp_path, command):
    saved = packing.saved_image({**payload, "gone": ""}, {".wh.gone": ""}, env=["A=b"])
    (tmp_path / "saved.tar").write_bytes(packing.tar(saved))
    target = shell(command, tmp_path)
    assert (gpu_errors(target, "thor"), gpu_errors(target, "gb10")) == (set(), {LIBRARY})
    inventory = read(target)
    assert (inventory.config.environment, inventory.tree.resolve("gone")) == ({"A": "b"}, None)


def test_skopeos_folder_with_several_platforms_or_a_changed_layer(read, tmp_path):
    layout = packing.oci_layout({"arm64": [{"arm": "a"}], "amd64": [{"x86": "x"}]})
    # skopeo keeps an index beside its manifests, and names those DIGEST.manifest.json.
    index_name = json.loads(layout["index.json"])["manifests"][0]["digest"].replace(":", "/")
    files = {"manifest.json": layout[f"blobs/{index_name}"]} | {
        name[-64:] + (".manifest.json" if b'"layers": [' in content else ""): content
        for name, content in layout.items()
        if name.startswith("blobs/")
    }
    folder = packing.folder(tmp_path / "image", files)
    assert read(folder, architecture="amd64").tree.resolve("x86")
    blob = next(path for path in folder.iterdir() if len(path.name) == 64)
    blob.write_bytes(b"{}")
    with pytest.raises(InputError, match="does not have the digest in its name"):
        read(folder, architecture="amd64")


@pytest.mark.docker
@pytest.mark.needs("docker", "tar")
def test_what_docker_saves_is_read_unpacked_and_zipped(payload, gpu_errors, read, tmp_path):
    tag = f"cubake-test/{uuid.uuid4().hex}:latest"
    # Docker saves the second of two equal layers as a link to the first.
    image = packing.saved_image({"same": ""}, payload, {"same": ""}, tag=tag, env=[f"A={tag}"])
    (tmp_path / "made.tar").write_bytes(packing.tar(image))
    run("docker", "load", "-i", tmp_path / "made.tar")
    try:
        run("docker", "save", tag, "-o", tmp_path / "saved.tar")
    finally:
        run("docker", "rmi", tag)
    target = shell("mkdir target; tar -xmf saved.tar -C target", tmp_path)
    assert (gpu_errors(target, "thor"), gpu_errors(target, "gb10")) == (set(), {LIBRARY})
    zipped = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "target")
    assert read(target).layers == read(tmp_path / "saved.tar").layers
    assert read(tmp_path / zipped).layers == read(target).layers


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def test_an_image_beside_other_software_is_not_the_target(make, read):
    layout = under("tests/image", packing.oci_layout({"arm64": [{"a": ""}]}))
    assert read(packing.tar({"app": make.program(), **layout})).form == "archive"


LAYOUT = packing.oci_layout({"arm64": [{"a": ""}]})
UNKNOWN = {
    "source": ({"kernel.cu": "", "LICENSE": "terms"}, "rather than its source"),
    "mach-o": ({"app": b"\xcf\xfa\xed\xfe" + bytes(60)}, "no Linux or Windows binary"),
    "wheels": ({"dist/a-1-py3-none-any.whl": packing.zip_of({"a": ""})}, "dist/a-1-py3-none-any"),
    "two-images": (under("first", LAYOUT) | under("second", LAYOUT), "first and second"),
}


@pytest.mark.parametrize("command", ["audit", "sbom", "review"])
@pytest.mark.parametrize(("files", "words"), UNKNOWN.values(), ids=UNKNOWN)
def test_a_target_of_which_nothing_is_understood_is_refused(cubake, project, command, files, words):
    (project.root / "packed.tar").write_bytes(packing.tar(files))
    (project.root / "packed.zip").write_bytes(packing.zip_of(files))
    for target in (packing.folder(project.root / "files", files), "packed.tar", "packed.zip"):
        result = cubake(command, target)
        assert (result.code, words in " ".join(result.err.split())) == (2, True)


def test_an_empty_folder_does_not_pass_the_audit(cubake, project):
    result = cubake("audit", ".", "--board", "thor")
    assert (result.code, "It has 0 files" in result.err) == (2, True)


@pytest.mark.parametrize("name", ["absent.deb", "absent.conda", "absent.tar.bz2"])
def test_an_absent_package_is_not_looked_for_in_docker(cubake, project, name):
    assert "There is no such file or folder." in cubake("audit", name).err


def test_a_zip_with_a_password_is_not_called_damaged(read):
    archive = bytearray(packing.zip_of({"a": "a"}))
    archive[archive.index(b"PK\x01\x02") + 8] |= 1
    with pytest.raises(InputError, match="cannot be read: a is encrypted"):
        read(bytes(archive))
