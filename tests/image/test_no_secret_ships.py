"""A marked secret goes into every place where a user can give one, and comes out nowhere."""

import gzip
import hashlib
import json
import random
import subprocess
import time
from contextlib import closing
from urllib.parse import quote

import pytest
import yaml
from support.project import tar_of, wheel_of, zip_of
from support.secret_search import places_of
from support.small_compile import write_toolchain

from cubake import engine
from cubake.store import Store

NAME = "no-secret-ships"
HIDDEN = (".env", ".env.local", ".netrc", ".pypirc", ".git-credentials", ".git/config")
HIDDEN += (".ssh/id_ed25519", ".aws/credentials", "sub/.env", "git-ignored", "docker-ignored")
UNUSED_VARIABLES = ("HF_TOKEN", "MODELSCOPE_API_TOKEN", "GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY")


class Planter:
    def __init__(self, seed, project, server, monkeypatch):
        self.random = random.Random(seed)
        self.project, self.server, self.monkeypatch = project, server, monkeypatch
        self.places = {}
        """Where each mark was put."""
        self.sent = []
        """The marks that a download has to present to the server."""

    def mark(self, place, *, sent=False):
        """Gives a secret. Its mark is made of characters that no quoting changes."""
        mark = f"m{self.random.getrandbits(96):024x}"
        self.places[mark] = place
        self.sent += [mark] if sent else []
        return mark + self.random.choice(["", "-a_b", "~1.2", "=="])

    def variable(self, name, *, sent=True):
        self.monkeypatch.setenv(name, value := self.mark(name, sent=sent))
        return value

    def url(self, login=""):
        return self.server.url.replace("://", f"://{login}@" if login else "://")

    def index(self, folder, package):
        """Serves one package on an index of its own."""
        file, content = wheel_of(package, "1.0")
        self.server.files[f"/{folder}/files/{file}"] = content
        link = f"/{folder}/files/{file}#sha256={hashlib.sha256(content).hexdigest()}"
        self.server.files[f"/{folder}/{package}/"] = f'<a href="{link}">{file}</a>'.encode()
        return link

    def wheel(self, package, written, served, login=""):
        file, content = wheel_of(package, "1.0")
        self.server.files[served.replace("FILE", file)] = content
        name = self.random.choice(["", f"{package} @ "])
        return name + self.url(login) + written.replace("FILE", file)

    def requirements(self):
        query = f"/FILE?key={self.mark('a written query', sent=True)}"
        lines = [
            self.wheel("in_path", "/${IN_PATH}/FILE", f"/{self.variable('IN_PATH')}/FILE"),
            self.wheel("in_query", "/FILE?t=${IN_QUERY}", f"/FILE?t={self.variable('IN_QUERY')}"),
            self.wheel("written_query", query, query),
            self.wheel("login", "/FILE", "/FILE", "me:${IN_LOGIN}"),
            self.wheel("written", "/FILE", "/FILE", f"me:{self.mark('a login', sent=True)}"),
            self.wheel("plain", "/FILE", "/FILE"),
            f"--extra-index-url {self.url()}/${{IN_INDEX}}",
            f"--find-links {self.url()}/links?key=${{IN_LINKS}}",
            *("usual", "extra", "linked", "named"),
        ]
        self.variable("IN_LOGIN")
        self.index(self.variable("IN_INDEX"), "extra")
        page = f'<a href="{self.index("links", "linked")}">linked</a>'
        self.server.files[f"/links?key={self.variable('IN_LINKS')}"] = page.encode()
        self.random.shuffle(lines)
        self.project.write("requirements.txt", "\n".join(lines))

    def pyproject(self):
        self.index("explicit", "sourced")
        login = f"me:{self.mark('an index of pyproject.toml', sent=True)}"
        self.project.write(
            "pyproject.toml",
            f"""
            [project]
            name = "mine"
            version = "1"
            dependencies = ["sourced"]
            [tool.uv]
            index = [{{name = "own", url = "{self.url(login)}/explicit", explicit = true}}]
            sources = {{sourced = {{index = "own"}}}}
            """,
        )

    def recipes(self):
        def source(name, written, served):
            self.server.files[served] = content = tar_of({name: str(self.random.random()).encode()})
            return {"url": self.url() + written, "sha256": hashlib.sha256(content).hexdigest()}

        def recipe(name, **keys):
            self.project.recipe(name, yaml.safe_dump(keys))

        path = f"/a.tar?token={self.mark('the address of an unpacked source', sent=True)}"
        sources = [source("a", path, path), source("b", "/moved/b.tar", "/mirror/b.tar")]
        recipe("unpacked", sources=sources, files={"keep": [{"from": "*", "to": "share"}]})
        path = f"/c.tar?token={self.mark('the address of a compiled source', sent=True)}"
        # Whatever a stage can see goes into its layer.
        script = "(env; cat /proc/1/cmdline c) > ../build/seen"
        build = {"kind": "script", "script": script, "toolchain": "cuda-toolchain"}
        recipe(
            "compiled",
            sources=[source("c", path, path)],
            build=build | {"memory_per_job": "50 MB"},
            files={"keep": [{"from": "build/seen", "to": "share"}]},
        )
        write_toolchain(self.project)
        toolchain = self.project.root / "recipes/cuda-toolchain.yaml"
        toolchain.write_text(toolchain.read_text().replace("os: windows\n", ""))
        image = {"reference": "localhost/small:1", "python": "3.13", "glibc": "2.39"}
        recipe("small", kind="base", image=image | {"site_packages": "site"})

    def settings(self):
        self.index("usual", "usual")
        self.index("usual", "sourced")  # A stranger's package of the same name.
        self.index("named", "named")
        self.monkeypatch.setenv("UV_INDEX_OURS_USERNAME", "me")
        self.variable("UV_INDEX_OURS_PASSWORD")
        for name in UNUSED_VARIABLES:
            self.variable(name, sent=False)
        rewritten = self.url(f"me:{self.mark('rewrite in mirrors.yaml', sent=True)}")
        mirrors = {
            "pypi": self.url(f"me:{quote(self.mark('pypi in mirrors.yaml'))}") + "/usual",
            "conda": self.url(f"me:{self.mark('conda in mirrors.yaml')}") + "/conda",
            "rewrite": {f"{self.url()}/moved/": f"{rewritten}/mirror/"},
        }
        self.project.write("mirrors.yaml", json.dumps(mirrors))

    def files(self):
        for name in HIDDEN:
            self.project.write(f"app/{name}", f"password {self.mark(name)}")
        self.project.write("app/.gitignore", "git-ignored")
        self.project.write("app/.dockerignore", "docker-ignored")
        self.variable("COSIGN_PASSWORD", sent=False)
        folder = self.project.root / "app"
        subprocess.run(["cosign", "generate-key-pair"], cwd=folder, check=True, timeout=120)
        self.places[(folder / "cosign.key").read_text().splitlines()[3]] = "cosign.key"

    def image(self):
        python = {"requirements": ["requirements.txt"], "project": "."}
        image = {
            "board": "thor",
            "base": "small",
            "layers": ["unpacked", "compiled"],
            "python": python | {"indexes": {"ours": f"{self.url()}/named"}},
            "copy": [{"from": "app", "to": "/app"}],
        }
        self.project.write(f"images/{NAME}/image.yaml", json.dumps(image))


def base_archive():
    layer = tar_of({"etc/hello": b"A base of one file"})
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    config = {"os": "linux", "architecture": "arm64", "config": {}, "rootfs": rootfs}
    manifest = [{"Config": "config.json", "Layers": ["layer.tar"]}]
    documents = {"manifest.json": manifest, "config.json": config}
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return tar_of(files | {"layer.tar": layer})


@pytest.fixture
def client():
    with closing(engine.connect()) as client:
        yield client
        for image in client.images.list(filters={"label": f"io.cubake.image={NAME}"}):
            image.remove(force=True)


@pytest.fixture
def store(shared_cache, monkeypatch):
    monkeypatch.setenv("CUBAKE_CACHE", str(shared_cache))
    return Store.default()


@pytest.fixture
def started(monkeypatch):
    """The argument list of every program that is started."""
    lists, start = [], subprocess.Popen.__init__

    def recording(self, args, *more, **options):
        lists.append(args)
        start(self, args, *more, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", recording)
    return lists


@pytest.mark.docker
@pytest.mark.needs("cosign")
@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3))])
def test_no_output_holds_a_secret(
    cubake, project, server, store, client, started, tmp_path, monkeypatch, seed
):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    planter = Planter(seed, project, server, monkeypatch)
    planter.requirements()
    planter.pyproject()
    planter.recipes()
    planter.settings()
    planter.files()
    planter.image()
    # This one is meant to ship, and shows that the search reaches into the layers.
    project.write("app/main.py", f"# {planter.mark('main.py')}")
    (tmp_path / "base.tar").write_bytes(base_archive())
    given, began = set(tmp_path.rglob("*")), time.time()

    outputs, key = {}, ("--key", "app/cosign.key")
    for words in (
        ("build", NAME, "--source", f"small={tmp_path / 'base.tar'}"),
        ("check", NAME),
        ("sbom", NAME, "--format", "spdx"),
        ("release", NAME, *key, "-o", tmp_path / "full"),
        ("release", NAME, *key, "-o", tmp_path / "thin", "--thin"),
        ("cache", "push", NAME, *key, "--to", tmp_path / "shared"),
    ):
        result = cubake(*words)
        assert result.code == 0, result.out + result.err
        outputs[f"the terminal after {words}"] = (result.out + result.err).encode()
    outputs["argument lists"] = repr(started).encode()
    outputs["the engine's image"] = b"".join(client.images.get(f"cubake/{NAME}").save())
    written = set(tmp_path.rglob("*")) - given - set((tmp_path / "uv").rglob("*"))
    # The large files in the store are Debian's, for the toolchain.
    stored = (path for path in store.root.rglob("*") if path.lstat().st_mtime >= began)
    written |= {path for path in stored if path.lstat().st_size < 1_000_000}
    outputs |= {str(path): path.read_bytes() for path in written if path.is_file()}

    found = {}
    for name, content in outputs.items():
        for mark, where in places_of(planter.places, name, content):
            found.setdefault(planter.places[mark], []).append(where)
    shipped = " ".join(found.pop("main.py"))
    assert found == {}
    assert all(part in shipped for part in ("/full/", "/thin/", "the engine's", str(store.root)))
    assert list((tmp_path / "shared").rglob("content.tar.gz"))
    presented = places_of(planter.sent, "requests", repr(server.requests).encode())
    assert {planter.places[mark] for mark in set(planter.sent) - dict(presented).keys()} == set()


def test_the_search_finds_a_secret_however_it_is_packed():
    mark = "m0123456789abcdef01234567"
    login = b"Basic bWU6bTAxMjM0NTY3ODlhYmNkZWYwMTIzNDU2Nw=="
    packed = zip_of({"a.tar.gz": tar_of({"b.gz": gzip.compress(login), "c": b"Nothing"}, "gz")})
    assert list(places_of([mark], "x", packed)) == [(mark, "x!a.tar.gz!gunzip!b.gz!gunzip")]
