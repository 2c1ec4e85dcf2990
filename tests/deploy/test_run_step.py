"""An image with steps, a patch and a download goes from its build to the board, on Debian."""

import hashlib
import json
import platform
import shutil
import subprocess

import pytest
from support.project import wheel_of

from cubake.layers import BuiltImage

NAME = "deployed"
PATCH = """\
--- a/six.py
+++ b/six.py
@@ -31,3 +31,3 @@
 __author__ = "Benjamin Peterson <benjamin@python.org>"
-__version__ = "1.17.0"
+__version__ = "1.17.9"

"""
CONTROL = "Package: tool\nVersion: 1\nArchitecture: all\nMaintainer: Us\nDescription: A tool\n"
SEE = "import idna, mine, six; print(six.__version__, idna.__version__, open('/data/table').read())"


@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.timeout(1800)
def test_release_thin_release_review_and_deploy(
    cubake, project, server, store, board, deploy, request
):
    def succeeds(*words):
        result = cubake(*words)
        assert result.code == 0, result.out + result.err
        return result

    def docker(*words):
        return subprocess.run(
            ["docker", *words], capture_output=True, text=True, timeout=120
        ).stdout

    def remove():
        docker("rmi", "-f", *docker("images", "-q", f"-f=label=io.cubake.image={NAME}").split())

    request.addfinalizer(remove)
    board.install("docker")
    server.files["/table"] = b"1 2 3"
    wheel, content = wheel_of("mine", "2.0")
    project.write(f"given/{wheel}", "").write_bytes(content)
    project.write("given/tool/DEBIAN/control", CONTROL)
    project.write("given/tool/usr/share/tool/data", "data")
    project.write("six.patch", PATCH)
    project.write("boards/here.yaml", f"extends: hopper\ncpu: {{arch: {platform.machine()}}}")
    table = {"url": f"{server.url}/table", "sha256": hashlib.sha256(b"1 2 3").hexdigest()}
    install = "dpkg-deb --build tool /tmp/a.deb; apt-get install -y /tmp/a.deb; pip install *.whl"
    # An edit that keeps the file's size, which an old .pyc would hide.
    edit = ["sed", "-i", "s/3.10/3.99/", "/opt/cubake/python/idna/package_data.py"]
    image = {
        "board": "here",
        "python": {"packages": ["six==1.17.0", "idna==3.10"], "patches": {"six": ["six.patch"]}},
        "copy": [{"from": "given", "to": "/given"}, table | {"to": "/data/", "owner": "app"}],
        "run": [
            {"name": "install", "command": ["sh", "-ec", install], "workdir": "/given"},
            {"name": "edit", "command": edit, "network": True},
        ],
        "container": {"user": "app"},
        "checks": [{"name": "see", "run": ["python3", "-c", SEE], "expect": "1.17.9 3.99 1 2 3"}],
    }
    project.write(f"images/{NAME}/image.yaml", json.dumps(image))
    succeeds("build", NAME)
    built = BuiltImage.load(store, NAME)
    store.blob(built.layers[-4].sha256).unlink()
    assert "install: run: done" in succeeds("build", NAME).err
    assert BuiltImage.load(store, NAME).digest == built.digest
    succeeds("check", NAME)

    succeeds("release", NAME, "-o", "full")
    sbom = project.root / "full/sbom.image.cdx.json"
    components = {one["name"]: one for one in json.loads(sbom.read_bytes())["components"]}
    origin = {"name": "cubake:origin", "value": f"installed by {NAME}-run-install"}
    assert [name for name in components if origin in components[name]["properties"]] == [
        *("mine", "tool")
    ]
    assert {"name": "cubake:size", "value": "4"} in components["tool"]["properties"]
    assert "six.patch" in components["six"]["pedigree"]["notes"]
    statement = project.root / "full/provenance.intoto.json"
    definition = json.loads(statement.read_bytes())["predicate"]["buildDefinition"]
    assert definition["internalParameters"]["notReproducible"] == [f"{NAME}-run-edit"]
    assert f"{NAME}-run-edit is not reproducible" in cubake("review", "full").out

    succeeds("release", NAME, "--thin", "-o", "thin")
    shutil.rmtree(store.root)
    remove()
    server.requests.clear()
    assert f"{NAME}-run-install" in deploy("--release=thin").sent
    assert [path for path, _ in server.requests] == ["/table"]
    assert docker("run", "--rm", f"cubake/{NAME}", "python3", "-c", SEE) == "1.17.9 3.99 1 2 3\n"
