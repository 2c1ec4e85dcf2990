"""The app of docs/guides/apps.md, built for Thor and run by Docker, under QEMU on x86."""

import json
import re
import tarfile
import time
from contextlib import suppress
from urllib.request import urlopen

import pytest
from support import real_builds

from cubake.layers.record import BuiltImage
from cubake.spec.catalog import shipped_root

pytestmark = [pytest.mark.docker, pytest.mark.timeout(900), pytest.mark.usefixtures("client")]

client, store = real_builds.client, real_builds.store

NAME = "test-own-app"
IMAGE = f"images/{NAME}/image.yaml"
MAIN = """
import getpass, json, os, subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer

import docopt, num2words


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        written = os.stat(num2words.__cached__).st_mtime
        facts = [getpass.getuser(), os.getcwd(), os.access(os.environ["HOME"], os.W_OK), written]
        facts += [num2words.num2words(NUMBER), subprocess.getoutput("jq -n 1+1")]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(facts).encode())


if __name__ == "__main__":
    HTTPServer(("", 8000), Handler).serve_forever()
"""


def answer_of(client):
    ports = {"8000/tcp": ("127.0.0.1", None)}
    container = client.containers.run(f"cubake/{NAME}", detach=True, init=True, ports=ports)
    try:
        for _ in range(240):
            container.reload()
            assert container.status != "exited", container.logs()
            with suppress(OSError, KeyError):
                port = container.ports["8000/tcp"][0]["HostPort"]
                with urlopen(f"http://127.0.0.1:{port}", timeout=60) as answer:
                    return json.load(answer)
            time.sleep(0.5)
        pytest.fail("The app did not answer.")
    finally:
        container.remove(force=True)


def files_in(store, layer):
    [built] = (built for built in BuiltImage.load(store, NAME).layers if built.recipe == layer)
    with tarfile.open(store.blob(built.sha256)) as archive:
        return {member.name: member.mode for member in archive}


@pytest.mark.parametrize("below", ["base", pytest.param("thor-onnx", marks=pytest.mark.slow)])
def test_the_guides_app(cubake, project, store, client, below):
    page = (shipped_root() / "docs/guides/apps.md").read_text()
    text = re.search(r"```yaml\n(# images/my-app/.*?)```", page, re.DOTALL)[1]
    assert len(text.splitlines()) < 15
    project.write(IMAGE, text)
    if below == "base":
        project.image("thor-onnx", "[]")
    # num2words needs docopt, which has no wheel. Left alone, uv would go back to num2words 0.5.6.
    (project.root / "requirements.txt").write_bytes("# Mine\r\nnum2words\r\n".encode("utf-8-sig"))
    project.write("app/main.py", MAIN.replace("NUMBER", "42"))
    project.write("app/.env", "TOKEN=secret")
    result = cubake("build", NAME)
    assert result.code == 0, result.out + result.err
    assert f"-p 127.0.0.1:8000:8000 cubake/{NAME}\n" in result.out
    assert "num2words 0.5.6" not in result.err
    assert answer_of(client) == ["app", "/app", True, 946_684_800, "forty-two", "2"]
    assert "app/.env" not in files_in(store, f"{NAME}-files")
    assert len(files_in(store, f"{NAME}-apt")) < 100
    checked = cubake("check", NAME)
    assert (checked.code, f"passed  {NAME}-files/imports" in checked.out) == (0, True), checked.out

    assert cubake("sbom", NAME).code == 0
    components = json.loads((project.root / f"sboms/{NAME}/sbom.cdx.json").read_text())[
        "components"
    ]
    assert {"jq", "docopt", "num2words", f"{NAME}-files"} < {part["name"] for part in components}
    assert [part["name"] for part in components if part["type"] == "file"] == []

    before = BuiltImage.load(store, NAME).layers
    project.write("app/main.py", MAIN.replace("NUMBER", "7"))
    assert "The project has changed" in cubake("check", NAME).err
    assert cubake("build", NAME, "--locked", "--offline").code == 0
    made = {layer.recipe for layer in BuiltImage.load(store, NAME).layers if layer not in before}
    assert made == {f"{NAME}-files"}


def test_a_project_is_installed_and_its_folder_copied(cubake, project, store, client):
    project.write(
        "pyproject.toml",
        """
        [build-system]
        requires = ["flit_core"]
        build-backend = "flit_core.buildapi"
        [project]
        name = "greet"
        version = "1.2"
        description = "Greets"
        scripts = {greet = "greet:main"}
        """,
    )
    project.write("greet.py", "import sys\ndef main(): print(sys.argv[1:])\n")
    project.write("data.tar.gz", "stays packed")
    project.write("run.sh", "").chmod(0o755)
    project.write("mirrors.yaml", "rewrite: {}")
    copies = [
        {"from": ".", "to": "/tmp/all", "exclude": ["*.toml"]},
        {"from": "run.sh", "to": "/bin/"},
    ]
    copies += [{"from": "data.tar.gz", "to": "share/kept.tgz"}]
    words = ["$HOME", "'a' \"b\""]
    project.recipe("server", "sources: [{path: run.sh}]\nentrypoint: ['false']")
    check = {"name": "greets", "run": ["greet", *words], "expect": re.escape(str(words))}
    # Bit 23 of AT_HWCAP2 is the matrix extension, which no board has.
    probe = "import ctypes; assert not ctypes.CDLL(None).getauxval(26) >> 23 & 1"
    checks = [check, {"name": "no-sme", "run": ["python3", "-c", probe]}]
    image = {"board": "thor", "layers": ["server"], "python": {"project": "."}, "copy": copies}
    project.write(IMAGE, json.dumps(image | {"checks": checks}))
    result = cubake("build", NAME)
    assert result.code == 0, result.out + result.err
    files = files_in(store, f"{NAME}-files")
    assert (files["tmp"], files["usr/bin/run.sh"]) == (0o1777, 0o755)
    assert "opt/cubake/share/kept.tgz" in files and "bin" not in files
    copied = {path.split("/")[2] for path in files if path.startswith("tmp/all/")}
    assert copied == {"greet.py", "__pycache__", "data.tar.gz", "run.sh", "recipes"}
    assert cubake("sbom", NAME).code == 0
    checked = cubake("check", NAME)
    assert checked.code == 0, checked.out + checked.err


def test_an_sdist_that_is_not_pure_python_is_refused_by_name(cubake, project, store):
    project.write(IMAGE, "board: thor\npython:\n  packages: [netifaces==0.11.0]\n")
    result = cubake("lock", NAME)
    assert result.code == 2
    assert "image.yaml:3: netifaces 0.11.0 has no wheel for the board, and is not" in result.err
    assert "- netifaces" in result.err
