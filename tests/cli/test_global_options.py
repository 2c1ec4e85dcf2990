import json
import sys
from pathlib import Path

import pytest

from cubake import process, progress, terminal
from cubake.errors import FailedError
from cubake.results import BuildResult

SECRET = "s3cret-value"


@pytest.fixture
def build(monkeypatch, project):
    """Makes `cubake build` run this function, and then succeed."""
    project.image("mine", "[]")

    def install(work):
        def stand_in(image, **_):
            work()
            return BuildResult(image, "thor", "sha256:1", 1, None, (Path("dist/a.whl"),))

        monkeypatch.setattr("cubake.api.build", stand_in)

    return install


def talk():
    with progress.activities() as shown, shown.running("compile") as on_output:
        process.stream([sys.executable, "-c", "print('a line', 'of the log')"], on_output)
    terminal.warn("Mind this.")
    terminal.print_error(FailedError("One host failed."))
    terminal.out.print("Built it")


def test_c_runs_in_another_folder(cubake, project):
    project.write("other/images/theirs/image.yaml", "board: thor")
    assert cubake("-C", "other", "render").out == "The Dockerfile of theirs is current.\n"
    assert (project.root / "other/images/theirs/Dockerfile").exists()
    assert Path.cwd() == project.root
    assert "absent: There is no such folder." in cubake("-C", "absent", "list").err
    assert "more than once" in cubake("-C", "other", "-C", ".", "list").err


def test_wheel_keeps_its_own_c(cubake, project, monkeypatch):
    seen = []

    def wheel(source, config_settings, **_):
        seen.append((Path.cwd().name, config_settings))

    monkeypatch.setattr("cubake.api.wheel", wheel)
    project.write("other/pyproject.toml", "")
    assert cubake("-C", "other", "wheel", ".", "--board", "thor", "-C", "a=b").code == 0
    assert seen == [("other", {"a": "b"})]


@pytest.mark.parametrize("line", ["-q build", "build --quiet"])
def test_quiet_keeps_the_result_the_warnings_and_the_errors(cubake, build, line):
    build(talk)
    result = cubake(*line.split())
    assert (result.out, result.err) == (
        "Built it\n",
        "warning: Mind this.\nerror: One host failed.\n",
    )
    assert "compile: done" in cubake("build").err


@pytest.mark.parametrize("line", ["--verbose build", "build -v"])
def test_verbose_adds_the_programs_and_their_logs(cubake, build, line):
    build(talk)
    verbose, usual = cubake(*line.split()).err, cubake("build").err
    for words in (f"$ {sys.executable} -c", "compile | a line of the log"):
        assert (words in verbose, words in usual) == (True, False)


def test_quiet_and_verbose_together_are_refused(cubake, project):
    assert cubake("-q", "list", "-v").code == 2


@pytest.mark.parametrize(
    "word",
    [
        f"https://me:{SECRET}@example.org/simple",
        f"https://example.org/a.whl?signature={SECRET}",
        f"--cache-to=type=s3,anything={SECRET}",
        f"--password={SECRET}",
        "the-hubs-own-token",
    ],
)
def test_verbose_shows_no_secret(cubake, build, monkeypatch, word):
    def work():
        with progress.activities() as shown, shown.running("stage") as on_output:
            process.run(["true", word], env={"LOGIN": SECRET})
            on_output("a line" if word.startswith("--cache") else word)

    monkeypatch.setenv("HF_TOKEN", "the-hubs-own-token")
    build(work)
    said = cubake("build", "-v").err
    assert "$ true " in said and "stage | " in said
    assert SECRET not in said and "own-token" not in said


def test_json_is_alone_on_stdout(cubake, build, project):
    build(talk)
    result = cubake("build", "--json")
    assert json.loads(result.out) == {
        "schema": 1,
        **{"image": "mine", "board": "thor", "digest": "sha256:1", "size": 1, "tag": None},
        **{"files": [str(project.root / "dist/a.whl")], "boards": []},
        **{"warnings": ["Mind this."], "error": None, "exit_code": 0},
    }
    assert "Built it" in result.err


@pytest.mark.parametrize(
    ("error", "what"), [(FailedError("No."), "No."), (KeyError("a"), "cubake did not expect")]
)
def test_json_also_tells_of_a_failure(cubake, build, error, what):
    def fail():
        terminal.warn("Mind this.")
        raise error

    build(fail)
    result = cubake("build", "--json")
    document = json.loads(result.out)
    assert (result.code, document["exit_code"], document["warnings"]) == (1, 1, ["Mind this."])
    assert document["error"]["what"].startswith(what) and f"error: {what}" in result.err


@pytest.mark.parametrize(
    "line", ["show --json", "list --json --bogus", "-C absent list --json", "list --json -q -v"]
)
def test_json_also_tells_of_a_wrong_command_line(cubake, project, line):
    result = cubake(*line.split())
    document = json.loads(result.out)
    assert (result.code, document["exit_code"]) == (2, 2)
    assert document["error"]["what"] in result.err


def test_json_before_the_command_shows_the_way(cubake, project):
    assert "Put it after the command" in json.loads(cubake("--json", "list").out)["error"]["fix"]


def test_audit_keeps_its_own_document_until_it_fails(cubake, project):
    document = json.loads(cubake("audit", "./absent.whl", "--json").out)
    assert (document["exit_code"], "findings" in document) == (2, False)


def test_list_and_show_as_json(cubake, project):
    listed = cubake("list", "--json")
    gpus = {board["name"]: board["gpu"] for board in json.loads(listed.out)["boards"]}
    assert (gpus["thor"], listed.err) == ("sm_110", "")
    shown = json.loads(cubake("show", "thor", "--json").out)
    assert (shown["image"]["board"], shown["board"]["compute_capability"]) == ("thor", "11.0")


WITH_AN_IMAGE = "build lock outdated fetch render check run release deploy audit sbom review"


@pytest.mark.parametrize("command", WITH_AN_IMAGE.split())
def test_an_image_must_be_named_unless_the_project_has_just_one(cubake, project, command):
    none = cubake(command)
    assert (none.code, "cubake new image" in none.err, "thor-onnx" in none.err) == (2, True, True)
    project.write("images/solo/image.yaml", "board: absent")
    assert "solo" in cubake(command).err
    project.image("two", "[]")
    assert cubake(command).err.endswith("has 2 images.\nName one of them: solo, two.\n")


@pytest.mark.parametrize("command", ["publish", "cache push"])
def test_nothing_is_uploaded_without_its_name(cubake, project, command):
    project.image("mine", "[]")
    assert "Missing argument 'IMAGE'" in cubake(*command.split()).err


def test_an_empty_name_does_not_mean_the_only_image(cubake, project):
    project.image("mine", "[]")
    assert "no image named ''" in cubake("render", "").err


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-- python3 -v", ["mine", "python3", "-v"]),
        ("thor -- python3 --debug", ["thor", "python3", "--debug"]),
        ("thor bash", ["thor", "bash"]),
    ],
)
def test_run_tells_the_image_from_its_command(cubake, project, monkeypatch, line, expected):
    project.image("mine", "[]")
    monkeypatch.setattr(
        "cubake.image.run.run_line", lambda name, request, _: [name, *request.choices.command]
    )
    assert cubake("run", "--print", *line.split()).out.split() == expected


@pytest.mark.parametrize("name", [[], ["mine"]])
def test_deploy_tells_the_image_from_a_second_host(cubake, project, monkeypatch, name):
    project.image("mine", "[]")
    seen = []
    monkeypatch.setattr(
        "cubake.commands.deploy.deploy", lambda _, image, request: seen.append((image, request.to))
    )
    cubake("deploy", *name, "--to", "ssh://a", "ssh://b", "ssh://c")
    assert seen == [("mine", ["ssh://a", "ssh://b", "ssh://c"])]
