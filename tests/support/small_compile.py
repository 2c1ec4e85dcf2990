"""A project that really compiles, and is quick: it has no base to install and no CUDA to fetch."""

import hashlib
import json
import uuid
from contextlib import contextmanager

import pytest
import yaml
from support.project import tar_of

from cubake.spec.catalog import shipped_root
from cubake.stage.buildkit import BuildKit

MAKEFILE = b"""\
../build/sums: a.o b.o
\tsha256sum $^ > $@
%.o: %.c
\tccache aarch64-linux-gnu-gcc -MD -c $<
"""
# The first build with a compiler cache leaves there what stands for another project's result.
SCRIPT = """
grep -v '^direct_cache_miss\\|_storage_' $CCACHE_STATSLOG | xargs echo compiled:
if [ ! -e /cache/used ]; then
  touch /cache/used
  echo 'int secret;' > other.c
  ccache aarch64-linux-gnu-gcc -MD -c other.c
fi
"""
PATCH = "--- a/b.c\n+++ b/b.c\n@@ -1 +1 @@\n-int b;\n+int b = 1;\n"


def write_toolchain(project):
    """It has the Debian system of the real one, which BuildKit therefore installs only once."""
    real = (shipped_root() / "recipes/cuda-toolchain.yaml").read_text()
    debian = yaml.safe_load(real)["debian"]
    debian["packages"] = [
        "g++-aarch64-linux-gnu" if "{{" in name else name for name in debian["packages"]
    ]
    project.recipe("cuda-toolchain", f"kind: toolchain\nos: windows\ndebian: {json.dumps(debian)}")


def write_image(project, name, layers):
    image = {"board": "windows", "base": "windows", "layers": layers, "outputs": ["zip"]}
    project.write(f"images/{name}/image.yaml", json.dumps(image))


def write_recipe(project, name, build, sources=()):
    keep = [{"from": "build/sums", "to": f"share/{name}"}]
    recipe = {"os": "windows", "sources": list(sources), "files": {"keep": keep}}
    recipe["options"] = {"patches": {"type": "list", "default": []}}
    recipe["build"] = {"toolchain": "cuda-toolchain", "memory_per_job": "50 MB", **build}
    recipe["build"]["patches"] = "{{ options.patches }}"
    project.recipe(name, yaml.safe_dump(recipe))


def write_small_project(project, server):
    """The image `mine` compiles two files that it downloads. Gives the download's sha256."""
    files = {"Makefile": MAKEFILE, "a.c": f'char a[] = "{uuid.uuid4()}";\n'.encode()}
    server.files["/code.tar"] = code = tar_of(files | {"b.c": b"int b;\n"})
    source = {"url": f"{server.url}/code.tar", "sha256": hashlib.sha256(code).hexdigest()}
    build = {"kind": "make", "script": SCRIPT, "env": {"CCACHE_STATSLOG": "/stage/build/stats"}}
    write_toolchain(project)
    write_recipe(project, "code", build, [source])
    write_image(project, "mine", ["code"])
    return source["sha256"]


@contextmanager
def compiler_cache(name):
    """Inside it, stages have this compiler cache, and not the engine's usual one."""
    export = BuildKit.export

    def with_own_mount(self, dockerfile, *arguments, **options):
        own = dockerfile.replace("id=cubake-ccache", f"id=cubake-test-{name}")
        return export(self, own, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BuildKit, "export", with_own_mount)
        yield
