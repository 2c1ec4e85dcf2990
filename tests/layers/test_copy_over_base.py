"""`copy` and the other layers outside /opt/cubake keep the links and folders of the base."""

from contextlib import closing

import pytest
from support.packing import Link
from support.small_base import SmallImage

from cubake import engine
from cubake.files import overlay
from cubake.files.tree import File, Folder

NAME = "test-copy-over-base"
SYSTEM = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\n",
    "usr/bin/sh": "the shell",
    "usr/site/other.pth": "",
    "var/home/other/file": "",
    "bin": Link("usr/bin"),
    "site": Link("/usr/site"),
    "home": Link("var/home"),
    "loop": Link("loop"),
    "shm": Link("dev/shm"),
}


@pytest.fixture
def image(cubake, project, store):
    image = SmallImage(cubake, project, store, NAME)
    image.base(SYSTEM)
    yield image
    image.remove()


def as_docker_sees(*paths):
    with closing(engine.connect()) as client:
        container = client.containers.create(f"cubake/{NAME}", ["none"])
        try:
            return [b"".join(container.get_archive(path)[0]) for path in paths]
        finally:
            container.remove()


@pytest.mark.docker
def test_files_go_through_links_and_into_folders_and_the_home_stays_the_users(image, project):
    project.write("root/bin/tool", "a tool")
    project.write("root/etc/other.pth", "")
    (project.root / "root/etc/link").symlink_to("/site/other.pth")
    project.write("single", "a single file")
    copies = [("root", "/"), ("single", "/usr/bin"), ("root/etc", "/home/app/src")]
    image.built(copy=[{"from": a, "to": b} for a, b in copies], container={"user": "app"})
    shell, tool, single, *_ = as_docker_sees(
        "/bin/sh", "/usr/bin/tool", "/bin/single", "/site/other.pth", "/home/other/file"
    )
    assert (b"the shell" in shell, b"a tool" in tool, b"a single" in single) == (True,) * 3
    members = image.members()
    assert (members["var/home/app"].uid, members["var/home/app"].mode) == (1000, 0o750)
    assert members["etc/link"].linkname == "/site/other.pth"
    assert "usr/site/cubake.pth" in image.members("small")


@pytest.mark.docker
def test_what_would_replace_a_folder_or_a_file_is_refused(image, project):
    project.write("a/bin", "")
    project.write("b/.wh.passwd", "")
    project.recipe("tools", "sources: [{path: a, to: share/tools}]")
    cases = [
        ("a", "/", "/bin is a folder in the image"),
        ("a", "/usr", "/usr/bin is a folder in the image"),
        ("a", "/etc/passwd", "/etc/passwd is a file in the image"),
        ("a", "/loop", "a loop of links"),
        ("a", "/shm", "mounts its own files over /dev/shm/bin"),
        ("b", "/etc", "means that a file is deleted"),
        ("a/bin", "share/tools", "/opt/cubake/share/tools a file, and in tools it is a folder"),
    ]
    for source, to, cause in cases:
        result = image.build(layers=["tools"], copy=[{"from": source, "to": to}])
        assert (result.code, cause in result.err) == (2, True), result.err
        assert "image.yaml:1" in result.err


@pytest.mark.docker
def test_a_base_whose_opt_is_a_link_is_refused(image):
    image.base(SYSTEM | {"opt": Link("usr")})
    result = image.build(layers=[])
    assert (result.code, "/opt/cubake leads through a link" in result.err) == (2, True)


def test_an_opaque_folder_hides_what_was_in_it():
    file = File.of(b"")
    below = {"a": Folder(), "a/old": file, "ab": file}
    above = {"a": Folder(), "a/.wh..wh..opq": file, "a/new": file}
    assert set(overlay.stacked([below, above])) == {"a", "a/new", "ab"}
