"""What of a user's folder reaches an image or a release, and what the build says of the rest."""

import subprocess

import pytest
from support.releases import Maker
from support.small_base import SmallImage

from cubake.files.folders.taking import folder_tree

NAME = "test-taken-folders"
COPY_ALL = [{"from": ".", "to": "/app"}]
COPY_APP = [{"from": "app", "to": "/app"}]
OF_THE_FIXTURE = {"boards/here.yaml", "recipes/small.yaml"}
BODY = "A" * 64


def pem(kind):
    return f"-----BEGIN {kind}-----\n{BODY}\n-----END {kind}-----\n"


SECRET = {
    **dict.fromkeys(["cosign.key", ".env", ".env.local", "conf/prod.env", ".netrc"], "x"),
    **dict.fromkeys([".ssh/work", ".pypirc", ".aws/credentials", ".git-credentials"], "x"),
    "deep/.docker/config.json": "{}",
    "signing": pem("ENCRYPTED SIGSTORE PRIVATE KEY"),
    "certs/both.pem": pem("CERTIFICATE") + pem("EC PRIVATE KEY"),
    "account.json": '{"private_key": "' + pem("PRIVATE KEY").replace("\n", "\\n") + '"}',
    "web/.npmrc": "//registry.example/:_authToken=abc",
}
PUBLIC = {
    **dict.fromkeys([".env.example", "config.json", "slides.key", "truststore.jks"], "x"),
    "cosign.pub": pem("PUBLIC KEY"),
    "certs/site.pem": pem("CERTIFICATE"),
    "README.md": "A key starts with\n-----BEGIN PRIVATE KEY-----\n...",
    "fixture.js": f"const key = `\n{pem('PRIVATE KEY')}`",
    ".npmrc": "//registry.example/:_authToken=${TOKEN}",
}


@pytest.fixture
def image(cubake, project, store):
    image = SmallImage(cubake, project, store, NAME)
    yield image
    image.remove()


def write(project, names, folder="."):
    for name in names:
        project.write(f"{folder}/{name}", names[name] if isinstance(names, dict) else "x")


def git(project, *words):
    subprocess.run(["git", *words], cwd=project.root, check=True, capture_output=True)


@pytest.mark.docker
def test_credentials_stay_out_unless_named_and_the_build_says_so(image, project):
    write(project, SECRET | PUBLIC)
    said = image.built(copy=[*COPY_ALL, {"from": "signing", "to": "/app/named"}]).err
    assert image.files() == {*PUBLIC, "named", *OF_THE_FIXTURE}
    [line] = (line for line in said.splitlines() if "credentials:" in line)
    assert all(name.split("/")[0] in line for name in SECRET), line


@pytest.mark.needs("openssl", "ssh-keygen")
def test_real_keys_are_known_by_their_content(project):
    commands = [
        "ssh-keygen -q -t ed25519 -N word -f ssh",
        "openssl genpkey -algorithm RSA -out rsa",
        "openssl rsa -in rsa -traditional -aes128 -passout pass:word -out old",
        "openssl req -x509 -key rsa -subj /CN=a -outform DER -out certificate.pub",
        "openssl pkey -in rsa -pubout -outform DER -out der.pub",
        "openssl pkey -in rsa -outform DER -out der",
        "openssl pkcs8 -topk8 -in rsa -passout pass:word -outform DER -out locked",
        "openssl ecparam -name prime256v1 -genkey -noout -outform DER -out curve",
        "openssl genpkey -algorithm ed25519 -outform DER -out edwards",
    ]
    for command in commands:
        subprocess.run(command.split(), check=True, capture_output=True)
    project.write("chain", pem("CERTIFICATE") + (project.root / "old").read_text())
    assert set(folder_tree(project.root)) == {"ssh.pub", "certificate.pub", "der.pub"}


@pytest.mark.docker
def test_ignore_files_hold_outside_a_checkout(image, project):
    project.write(".gitignore", "*.log\n!kept.log\ncache/\nbuild/\n.token")
    project.write(".dockerignore", "# *\n**/notes\napp/data\n!app/data/small\nbuild\n*.txt")
    project.write("app/.dockerignore", "local.ini\nMAIN\n**.bak")
    project.write("app/deep/.gitignore", "/here")
    wanted = {"kept.log", "cache", "data/small", "main", "a.txt", "here", "deep/local.ini"}
    unwanted = ["a.log", "deep/cache/a", "deep/er/notes/a", "data/big", "local.ini", "deep/here"]
    write(project, [*wanted, *unwanted, "deep/a.bak"], "app")
    write(project, ["a.log", ".token", "notes"], "build")
    said = image.built(copy=[*COPY_APP, {"from": "build", "to": "/named"}]).err
    assert image.files() == {*wanted, ".dockerignore", "deep/.gitignore"}
    assert image.files("named") == {"a.log"}
    assert "by .dockerignore: data/big, deep/a.bak, deep/er/notes/ and local.ini" in said


@pytest.mark.needs("git")
def test_ignore_files_spare_what_a_package_needs_to_build(project):
    write(project, {"PKG-INFO": "", ".gitignore": "_version.py", "_version.py": ""}, "sdist")
    assert "_version.py" in folder_tree(project.root / "sdist")
    write(project, {"setup.py": "", ".dockerignore": "*.md\ntests"}, "theirs")
    write(project, ["README.md", "tests/CMakeLists.txt"], "theirs")
    git(project, "init", "theirs")
    git(project, "-C", "theirs", "add", "tests")
    write(project, ["notes.md", "tests/mine"], "theirs")
    taken = set(folder_tree(project.root / "theirs"))
    assert taken == {"setup.py", ".dockerignore", "README.md", "tests/CMakeLists.txt"}


@pytest.mark.docker
def test_exclude_matches_as_people_expect_or_is_named(image, project):
    wanted = {"main", "deep/models/a", "certs/public.pem", "deep/top"}
    write(project, [*wanted, "certs/site.pem", "local.ini", "models/a", "top", "a/tests/b"], "app")
    image.built(copy=[COPY_APP[0] | {"exclude": ["*.pem", "app/local.ini"]}])
    assert image.files().isdisjoint({"certs/site.pem", "local.ini"})
    exclude = ["*.pem", "!public.pem", "app/local.ini", "/models", "./top", "tests/", "lcoal.ini"]
    said = image.built(copy=[COPY_APP[0] | {"exclude": exclude}]).err
    assert image.files() == wanted
    assert said.count("matches nothing") == 1
    assert "'lcoal.ini', which matches nothing" in said


@pytest.mark.docker
def test_cubakes_own_output_neither_ships_nor_makes_the_build_stale(
    image, project, cubake, monkeypatch
):
    monkeypatch.setenv("CUBAKE_CACHE", str(project.root / "store"))
    image.store = image.store.default()
    mine = {"main", "dist/index.html", "data/components.csv", "NOTICE.md", "reviews/good.txt"}
    write(project, mine)
    image.built(copy=COPY_ALL)
    commands = [
        ["sbom", NAME],
        ["sbom", NAME, "--format", "spdx", "-o", "legal"],
        ["review", NAME],
        ["review", NAME, "-o", "legal"],
        ["sign-off", NAME],
        ["check", NAME],
        ["release", NAME],
        ["release", NAME, "-o", "handed-over"],
        ["sbom", NAME],
    ]
    for command in commands:
        result = cubake(*command)
        assert "has changed" not in result.err and result.code < 2, (command, result.err)
    assert (project.root / "handed-over/release.json").exists()
    assert (project.root / "legal/review.html").exists()
    project.write("main", "edited")
    image.built()
    assert image.files() == mine | OF_THE_FIXTURE


def test_a_wheel_and_a_receipt_do_not_change_the_folder_that_they_came_from(project):
    lock = "# Written by `cubake lock`. Do not edit.\n"
    made = {"a-1-py3-none-any.whl": "", "a-1-py3-none-any.lock.yaml": lock}
    write(project, made | {"b-1-py3-none-any.whl": ""}, "dist")
    write(project, ["setup.py", "images/a/image.yaml", "reviews/a/findings.json"])
    project.write("r.json", '{\n "format": 1,\n "release": "",\n "manifest_sha256": ""}')
    assert set(folder_tree(project.root)) == {"setup.py", "dist/b-1-py3-none-any.whl"}
    assert "a-1-py3-none-any.whl" in folder_tree(project.root / "dist")


def test_a_recipes_source_a_replacement_and_extra_files_follow_the_same_rules(
    project, store, tmp_path, capsys
):
    files = {"kept": "x", ".dockerignore": "a", ".gitignore": "b", "a": "HUSH", "b": "HUSH"}
    files |= {".netrc": "HUSH", "key": pem("PRIVATE KEY") + "HUSH"}
    for folder in ("code", "docs", "../elsewhere"):
        write(project, files, folder)
    (project.root / "docs/link").symlink_to(tmp_path / "elsewhere/.netrc")
    for recipe in ("one", "two"):
        project.recipe(recipe, f"sources: [{{path: code, to: {recipe}}}]")
    maker = Maker(project, store)
    maker.image |= {"layers": ["server", "one", "two"], "extra_files": ["docs"]}
    folder = maker.release(sources=[f"two={tmp_path / 'elsewhere'}"])
    extra = {path.name for path in (folder / "extra/docs").iterdir()}
    assert extra == {"kept", ".dockerignore", ".gitignore"}
    assert "credentials: .netrc, key and link" in capsys.readouterr().err
    stored = b"".join(path.read_bytes() for path in store.root.rglob("*") if path.is_file())
    assert b"one/kept" in stored and b"two/kept" in stored and b"HUSH" not in stored
