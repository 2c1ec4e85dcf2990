"""cubake replaces only the files that it wrote."""

import pytest
from support.project import wheel_of

BY_HAND = "FROM debian\nRUN make\n"


@pytest.fixture
def bare(project):
    """An image with nothing to download."""
    project.write("app/a.txt", "first")
    project.recipe("app", "os: windows\nsources: [{path: app}]")
    image = "board: windows\nbase: windows\nlayers: [app]\noutputs: [zip]"
    return project.write("images/bare/image.yaml", image).parent


@pytest.mark.docker
def test_a_build_writes_no_dockerfile(cubake, bare):
    assert cubake("build", "bare").code == 0
    assert not (bare / "Dockerfile").exists()
    (bare / "Dockerfile").write_text(BY_HAND)
    assert cubake("build", "bare").code == 0
    assert (bare / "Dockerfile").read_text() == BY_HAND


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_render_replaces_only_its_own(cubake, project, bare, encoding):
    file = bare / "Dockerfile"
    file.write_text(BY_HAND, encoding)
    result = cubake("render", "bare")
    assert (result.code, "Move it away" in result.err) == (2, True)
    assert file.read_text(encoding) == BY_HAND

    file.unlink()
    assert cubake("render", "bare").code == 0
    file.write_text(file.read_text() + "# Stale\n")
    assert cubake("render", "bare").code == 0
    assert "Stale" not in file.read_text()


def test_an_update_replaces_a_damaged_lock_and_no_other_file(cubake, bare):
    file = bare / "lock.yaml"
    file.write_text("door: locked\n")
    for flags in ([], ["--update"]):
        assert cubake("lock", "bare", *flags).code == 2
        assert file.read_text() == "door: locked\n"

    file.unlink()
    cubake("lock", "bare")
    whole = file.read_text()
    file.write_text(f"{whole}<<<<<<< HEAD\n")
    assert cubake("lock", "bare", "--update").code == 0
    assert file.read_text() == whole


def rebuilds_but_spares_a_changed_file(build, edit, file):
    assert build().code == 0
    first = file.read_bytes()
    edit("second")
    assert build().code == 0
    assert file.read_bytes() != first

    file.write_text("signed by hand")
    result = build()
    assert (result.code, file.name in result.err) == (2, True)
    assert file.read_text() == "signed by hand"


@pytest.mark.docker
def test_a_zip_that_is_not_ours_stays(cubake, project, bare):
    rebuilds_but_spares_a_changed_file(
        lambda: cubake("build", "bare"),
        lambda text: project.write("app/a.txt", text),
        project.root / "dist/bare/bare-0.1.0.zip",
    )


@pytest.mark.docker
def test_a_wheel_that_is_not_ours_stays(cubake, project, small):
    def edit(text):
        name, wheel = wheel_of("mine", "1", files={"mine/a.txt": text})
        (project.root / "wheels").mkdir(exist_ok=True)
        (project.root / "wheels" / name).write_bytes(wheel)

    edit("first")
    project.recipe("app", "sources: [{path: wheels, to: share/wheels}]")
    small.write(layers=["app"], outputs=["wheel"])
    rebuilds_but_spares_a_changed_file(
        lambda: cubake("build", small.name, "--source", f"small={small.archive}"),
        edit,
        project.root / f"dist/{small.name}/mine-1-py3-none-any.whl",
    )
