import json
import shlex
import subprocess

import pytest

from cubake.layers.assembly import assemble
from cubake.layers.kinds import load_stack

USUAL_PATH = "/opt/cubake/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@pytest.mark.docker
def test_folders_go_in_front_of_the_bases_and_the_extended_images(small):
    small.base("sh", env=["PATH=/usr/bin:/bin"])
    small.write("parent", container={"env": {"PATH": "/parent:${PATH}"}})
    container = {"env": {"PATH": "/app/bin:$PATH"}, "command": ["sh", "-c", "echo $PATH"]}
    line = small.build(extends="parent", container=container).out.splitlines()[-1]
    path = subprocess.check_output(shlex.split(line), text=True, timeout=300)
    assert path == "/app/bin:/parent:/usr/bin:/bin:/opt/cubake/bin\n"


def write_image(project, **keys):
    project.write("images/app/image.yaml", json.dumps({"board": "thor"} | keys))


@pytest.mark.parametrize(
    ("name", "written", "value"),
    [
        ("PATH", "/app/bin:$PATH", f"/app/bin:{USUAL_PATH}"),
        ("LD_LIBRARY_PATH", "${LD_LIBRARY_PATH}:/app/lib", "/opt/cubake/lib:/app/lib"),
        ("LD_LIBRARY_PATH", "/a${LD_LIBRARY_PATH:+:${LD_LIBRARY_PATH}}", "/a:/opt/cubake/lib"),
        ("PYTHONPATH", "/app:$PYTHONPATH", "/app"),
        ("PYTHONPATH", "${PYTHONPATH}:/app", "/app"),
        ("PYTHONPATH", "/app${PYTHONPATH:+:$PYTHONPATH}", "/app"),
        ("DATA", "$APP/data", "/app/data"),
        ("LEVEL", "${LEVEL:-info}", "info"),
        ("TEXT", "$$PATH and $$HOME", "$PATH and $$HOME"),
        ("TEXT", "$$HOME/a", "$HOME/a"),
        ("HASH", "$2b$12$Abc/de$$f", "$2b$12$Abc/de$$f"),
        ("FORMAT", "${time} ${message}", "${time} ${message}"),
    ],
)
def test_a_value_is_filled_in_as_in_a_dockerfile(project, name, written, value):
    write_image(project, container={"env": {"APP": "/app", name: written}})
    config = json.loads(assemble(load_stack(project.catalog, "app"), ()).config)
    assert f"{name}={value}" in config["config"]["Env"]


@pytest.mark.parametrize(("name", "value"), [("CACHE", "$HOME/cache"), ("TOKEN", "${TOKEN}")])
def test_a_variable_that_the_image_lacks_is_refused(project, cubake, monkeypatch, name, value):
    monkeypatch.setenv("TOKEN", "of the builder")
    write_image(project, container={"env": {name: value}})
    result = cubake("lock", "app")
    assert (result.code, f"container.env.{name} refers to $" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("recipe", "image", "advice"),
    [
        ("env: {PATH: '/app:$PATH'}", {}, f'write PATH: "/app:{USUAL_PATH}"'),
        ("env: {LIBS: '$CUDA_HOME/lib'}", {}, "write the whole value"),
        ("build: {kind: make, env: {PATH: '/app:$PATH'}}", {}, "write the whole value"),
        ("", {"services": {"a": {"port": 1, "env": {"PATH": "/a:$PATH"}}}}, "the whole value"),
    ],
)
def test_where_nothing_is_filled_in_it_is_refused(project, cubake, recipe, image, advice):
    project.recipe("mine", recipe)
    write_image(project, layers=["mine"], **image)
    result = cubake("lock", "app")
    assert (result.code, advice in " ".join(result.err.split())) == (2, True), result.err
