import shlex
import subprocess

import pytest
from support.project import wheel_of


@pytest.fixture
def index(server, project, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    project.write("mirrors.yaml", f"pypi: {server.url}/simple")
    server.publish(*wheel_of("one", "1.0"))
    return server


@pytest.mark.parametrize("command", ["lock", "fetch"])
def test_130_layers_are_refused_before_any_request(project, cubake, index, command):
    names = [f"r{number}" for number in range(130)]
    for name in names:
        project.recipe(name, "sources: [{pypi: one}]" if name == "r0" else "")
    project.image("many", names)
    result = cubake(command, "many")
    assert (result.code, "133 layers, and the limit is 125" in result.err) == (2, True)
    assert not index.requests


@pytest.mark.docker
def test_a_bases_layers_count(small, project, server):
    project.recipe("app", f"sources: [{{url: '{server.url}/a', sha256: '{'0' * 64}', size: 1}}]")
    small.base(layers=122)
    refused = small.build(code=2, layers=["app"])
    assert "126 layers, and the limit is 125: 123 for the base" in refused.err
    assert not server.requests


@pytest.mark.slow
@pytest.mark.docker
def test_an_image_at_the_limit_runs(small):
    small.base("sh", layers=122)
    line = small.build(container={"command": ["sh", "-c", "echo up"]}).out.splitlines()[-1]
    assert len(small.built.layers) == 125
    assert subprocess.check_output(shlex.split(line), timeout=300) == b"up\n"


def test_too_many_packages_are_refused_before_any_request(project, cubake, index):
    project.write("requirements.txt", "".join(f"p{number}\n" for number in range(5001)))
    project.write(
        "images/many/image.yaml", "board: thor\npython: {requirements: [requirements.txt]}"
    )
    result = cubake("lock", "many")
    assert (result.code, "5,001 Python packages, and the limit is 5,000" in result.err) == (2, True)
    assert not index.requests


def test_dependencies_count_as_packages(project, cubake, index, monkeypatch):
    monkeypatch.setattr("cubake.spec.limits.MOST_PACKAGES", 1)
    index.publish(*wheel_of("two", "1.0", ["one"]))
    project.write("images/many/image.yaml", "board: thor\npython: {packages: [two]}")
    result = cubake("lock", "many")
    assert (result.code, "2 Python packages" in result.err) == (2, True), result.err
