"""`python.patches`, on a package of the base."""

import base64
import hashlib
import json

import pytest
from support.small_image import small  # noqa: F401

pytestmark = pytest.mark.docker
SITE = "usr/site-packages"
RECORD = f"{SITE}/my_lib-1.0.dist-info/RECORD"
FILES = {
    "lib/core.py": "LIMIT = 1\n",
    "lib/old.py": "moved\n",
    "lib/same.py": "",
    "my_lib-1.0.dist-info/METADATA": "Name: my-lib\nVersion: 1.0\nLicense-Expression: MIT\n",
}
PATCH = """\
diff --git a/src/lib/core.py b/src/lib/core.py
--- a/src/lib/core.py
+++ b/src/lib/core.py
@@ -1 +1 @@
-LIMIT = 1
+LIMIT = 2
diff --git a/src/lib/old.py b/src/lib/new.py
similarity index 100%
rename from src/lib/old.py
rename to src/lib/new.py
diff --git a/test_core.py b/test_core.py
--- a/test_core.py
+++ b/test_core.py
@@ -1 +1 @@
-assert 1
+assert 2
"""


def row(path, text):
    digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return f"{path},sha256={digest.rstrip('=')},{len(text)}"


@pytest.fixture
def image(small, project):  # noqa: F811
    files = {f"{SITE}/{path}": text for path, text in FILES.items()}
    files[RECORD] = "\n".join(row(*file) for file in FILES.items())
    small.base(files=files | {f"{SITE}/lib/__pycache__/core.cpython-39.pyc": "stale"})
    project.write("patches/limit.patch", PATCH)
    return small


def test_a_patch_renews_the_record_removes_stale_bytecode_and_is_in_the_sbom(
    image, cubake, project
):
    result = image.build(python={"patches": {"My_Lib": ["patches"]}})
    assert "left out: test_core.py" in result.err
    layer = "patched-my-lib"
    made = image.members(layer)
    assert {name for name, one in made.items() if one.isfile() and name.startswith(SITE)} == {
        *(f"{SITE}/lib/{name}" for name in ("core.py", "new.py", ".wh.old.py")),
        *(RECORD, f"{SITE}/lib/__pycache__/.wh.core.cpython-39.pyc"),
    }
    now = {path: text for path, text in FILES.items() if path != "lib/old.py"}
    now |= {"lib/core.py": "LIMIT = 2\n", "lib/new.py": "moved\n"}
    assert image.text(RECORD, layer).split() == [row(*file) for file in now.items()]

    assert cubake("sbom", image.name, "-o", "out").code == 0
    components = json.loads((project.root / "out/sbom.cdx.json").read_bytes())["components"]
    [patched] = [one for one in components if one["name"] == "my-lib" and "pedigree" in one]
    sha256 = hashlib.sha256(PATCH.encode()).hexdigest()
    assert patched["pedigree"]["patches"][0]["diff"]["url"] == f"urn:sha256:{sha256}"


def test_a_patch_that_does_not_fit_is_named(image, project):
    def error(package, text, code):
        project.write("patches/limit.patch", text)
        return image.build(python={"patches": {package: ["patches"]}}, code=code).err

    stale = error("my-lib", PATCH.replace("LIMIT = 1", "LIMIT = 0"), 1)
    assert "image.yaml:1: The patch limit.patch does not apply" in stale
    assert "changes no file of my-lib" in error("my-lib", "no patch at all", 1)
    assert "Did you mean 'my-lib'?" in error("my-lip", PATCH, 2)
