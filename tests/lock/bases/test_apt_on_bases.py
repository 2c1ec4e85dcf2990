"""`apt` and `apt_sources`, resolved by real apt against a base's own sources and state."""

import textwrap

import pytest
from support import packing
from support.apt_repository import EXPIRED, GPL, AptServer
from support.packing import Link

from cubake.sources import oci

pytestmark = pytest.mark.needs("apt-get", "gpg", "mmdebstrap")
STATUS = """Package: libold
Status: install ok installed
Architecture: arm64
Version: 1.0

Package: have
Status: install ok installed
Architecture: arm64
Version: 1.0
"""
DPKG = {"usr/bin/dpkg": "", "usr/bin/apt-get": "", "var/lib/dpkg/status": STATUS}


def ubuntus_sources(ports):
    """As Ubuntu 24.04 writes them."""
    text = (
        f"# A comment\nTypes: deb\nURIs: {ports.url}/\n## Another\nSuites: noble\n"
        "Components: main\nSigned-By: /usr/share/keyrings/ubuntu.gpg\n\n"
        f"Types: deb\nURIs: {ports.url}/off\nSuites: noble\nComponents: main\nEnabled: no\n"
    )
    key = ports.signer.keyring.read_bytes()
    return {"etc/apt/sources.list.d/ubuntu.sources": text, "usr/share/keyrings/ubuntu.gpg": key}


def test_only_what_the_base_lacks_is_locked_with_its_repository(image, ports, server, project):
    nvidia = AptServer(server, ports.signer, "nvidia", "/")
    sha256 = nvidia.add("infer", "1:10.3+cuda13", depends="libold (>= 2), libnew, have")
    for name, version in (("libold", "2"), ("have", "2"), ("libnew", "1"), ("libnew", "2")):
        ports.add(name, version)
    pin = "Package: libnew\nPin: version 1\nPin-Priority: 900\n"
    hook = f'APT::Update::Pre-Invoke {{"touch {project.root.parent}/hook";}};'
    settings = {"etc/apt/preferences.d/pin": pin, "etc/apt/apt.conf.d/hook": hook}
    image.base(DPKG | ubuntus_sources(ports) | settings)
    debs = image.debs(apt=["infer", "have"], apt_sources=[nvidia.entry(project)])
    assert {name: (deb.version, deb.vendor) for name, deb in debs.items()} == {
        "infer": ("1:10.3+cuda13", "nvidia"),
        "libnew": ("1", "ubuntu"),
        "libold": ("2", "ubuntu"),
    }
    address = f"{nvidia.url}/infer_10.3%2Bcuda13_arm64.deb"
    assert (debs["infer"].sha256, debs["infer"].url) == (sha256, address)
    assert not (project.root.parent / "hook").exists()


def test_a_one_line_source_and_one_with_its_key_inside_are_read(image, ports, server, project):
    ros = AptServer(server, ports.signer, "ros", "noble")
    ros.add("rclpy", depends="libnew")
    ports.add("libnew")
    key = textwrap.indent(ros.signer.armoured.replace("\n\n", "\n.\n"), " ")
    inline = f"Types: deb\nURIs: {ros.url}\nSuites: noble\nComponents: main\nSigned-By:\n{key}"
    lines = (
        "deb http://ports.example/ubuntu noble main # A comment\n"
        f"deb [ arch=amd64 ] {ports.url}/other noble main\ndeb file:/var/local ./\n"
    )
    files = {
        "etc/apt/sources.list": lines,
        "etc/apt/trusted.gpg.d/ubuntu.gpg": ports.signer.keyring.read_bytes(),
        "etc/apt/sources.list.d/ros2.sources": Link("/usr/share/ros2.sources"),
        "usr/share/ros2.sources": inline,
    }
    image.base(DPKG | files)
    project.write("mirrors.yaml", f"rewrite: {{'http://ports.example/': '{server.url}/'}}")
    assert [deb.url for deb in image.debs(apt=["rclpy"]).values()] == [
        "http://ports.example/ubuntu/pool/main/libnew_1.0_arm64.deb",
        f"{ros.url}/pool/main/rclpy_1.0_arm64.deb",
    ]


def unsigned(acme):
    del acme.server.files[f"{acme.lists}/InRelease"]


def altered(acme):
    path = f"{acme.lists}/InRelease"
    acme.server.files[path] = acme.server.files[path].replace(b"Acme", b"Acne")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (unsigned, "is not signed"),
        (altered, "has no valid signature"),
        (lambda acme: acme.publish(EXPIRED), "has expired"),
    ],
)
def test_a_repository_that_cannot_be_trusted_is_fatal(image, server, signer, project, spoil, words):
    acme = AptServer(server, signer)
    acme.add("tool")
    spoil(acme)
    image.base(DPKG)
    outcome = image.lock(apt=["tool"], apt_sources=[acme.entry(project)])
    assert f"image.yaml:4: The repository {acme.url} stable {words}" in outcome.err
    assert (outcome.code, list(project.root.glob("images/**/*lock.yaml"))) == (2, [])


def test_a_bases_repository_needs_its_key_too_and_the_image_can_give_it(image, ports, project):
    ports.add("tool")
    image.base(DPKG | {"etc/apt/sources.list": f"deb [trusted=yes] {ports.url} noble main"})
    outcome = image.lock(apt=["tool"])
    assert (outcome.code, "/etc/apt/sources.list of the base" in outcome.err) == (2, True)
    entry = ports.entry(project)
    key = project.root / entry["key"]
    key.write_bytes(b"\xef\xbb\xbf" + key.read_bytes().replace(b"\n", b"\r\n"))
    assert list(image.debs(apt=["tool"], apt_sources=[entry])) == ["tool"]

    outcome = image.lock(apt=["tool", "tol"], apt_sources=[entry])
    assert (outcome.code, "image.yaml:3: The base ubuntu-24.04" in outcome.err) == (2, True)


def test_a_base_without_dpkg_takes_no_apt(image):
    image.base()
    outcome = image.lock(apt=["jq"])
    assert (outcome.code, "image.yaml:3:" in outcome.err, "no dpkg" in outcome.err) == (
        2,
        True,
        True,
    )


def test_the_source_offer_asks_the_images_repositories(cubake, project, store, ports, tmp_path):
    ports.add_source("tool")
    status = "Package: tool\nStatus: install ok installed\nArchitecture: arm64\nVersion: 1.0\n"
    files = {"etc/os-release": "ID=ubuntu\nVERSION_ID=24.04\n", "var/lib/dpkg/status": status}
    files |= {"usr/share/doc/tool/copyright": GPL} | ubuntus_sources(ports)
    archive = tmp_path / "image.tar"
    archive.write_bytes(packing.tar(packing.saved_image(files)))
    oci.from_archive(archive, packing.sha256(archive.read_bytes()), "linux/arm64", store)
    outcome = cubake("sources", archive, "-o", "kept")
    assert outcome.code == 0, outcome.out + outcome.err
    assert (project.root / "kept/debian/tool_1.0/tool_1.0.tar.xz").read_text() == "tar.xz"
