"""YAML as people save it reads right, or gets an error with its place."""

import pytest

from cubake.errors import InputError
from cubake.spec.reading.yaml_reader import read_table

IMAGE = "board: thor\nversion: 13.20\ndescription: no\nlayers:\n  - cuda-probe\n"


@pytest.mark.parametrize(
    "saved",
    [
        IMAGE.encode(),
        IMAGE.encode("utf-8-sig"),
        IMAGE.encode("utf-16"),
        IMAGE.replace("\n", "\r\n").encode(),
        f"---\n{IMAGE}waivers:\n...\n".encode(),
        IMAGE.rstrip().encode(),
    ],
    ids=["plain", "bom", "utf-16", "crlf", "markers-and-empty-key", "no-last-newline"],
)
def test_every_way_of_saving_reads_the_same(project, saved):
    project.write("images/mine/image.yaml", "").write_bytes(saved)
    image = project.catalog.image("mine")
    assert (image.version, image.description) == ("13.20", "no")
    assert [layer.recipe for layer in image.layers] == ["cuda-probe"]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("board: thor\nlayers: []\nboard: gb10\n", 3, "'board' is there twice; first at"),
        ("board: thor\nlayer: []\n", 2, "Did you mean 'layers'?"),
        ("board: thor\nlayers:\n  - recipe: a\n    option: {}\n", 4, "Did you mean 'options'?"),
        ("board: thor\nlayers:\n\t- a\n", 3, "not tabs"),
        ("board: thor\nlayers: onnxruntime\n", 2, "expected a list"),
        ("board: thor\nlayers: []\nversion: a b\n", 3, "version ('a b')"),
        ("layers: []\n", 1, "'board' is missing"),
        ("board: thor\nlayers: []\ndescription: {{ x }}\n", 3, "Put quotes"),
        ("board: thor\n---\nlayers: []\n", 3, "second YAML document"),
        ("name: other\nboard: thor\nlayers: []\n", 1, "differs from the file's"),
        ("```yaml\nboard: thor\nlayers: []\n```\n", 1, "Markdown fence"),
        ("board: thor\nlayers:\xa0[]\n", 2, "no-break"),
        ("board: thor\nlayers:\n\xa0\xa0- a\n", 3, "no-break"),
        ("", 1, "holds no keys"),
    ],
)
def test_errors_name_file_line_and_cause(project, text, line, words):
    path = project.write("images/mine/image.yaml", text)
    with pytest.raises(InputError) as error:
        project.catalog.image("mine")
    assert error.value.where == f"{path}:{line}"
    assert words in str(error.value)


def test_another_encoding_is_named(project):
    path = project.write("x.yaml", "")
    path.write_bytes("a: b\nc: 模型\n".encode("gbk"))
    with pytest.raises(InputError, match=r":2: The file is not UTF-8"):
        read_table(path)


def test_aliases_and_merge_keys_work(project):
    path = project.write("x.yaml", "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\n")
    assert read_table(path)["b"] == {"x": "1", "y": "3"}


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
        "a: " + "[" * 5000 + "]" * 5000,
        "a: " + "x" * 2_000_000,
        "a: &a [*a]",
    ],
    ids=["alias-bomb", "deep", "huge", "self-reference"],
)
def test_files_that_would_exhaust_memory_are_refused(project, text):
    with pytest.raises(InputError):
        read_table(project.write("x.yaml", text))


@pytest.mark.parametrize("written", ["110", "11.0", "sm_110", '"11.0"'])
def test_a_gpu_may_be_written_in_any_usual_way(project, written):
    project.write("boards/mine.yaml", f"extends: gb10\ncompute_capability: {written}\n")
    board = project.catalog.board("mine")
    assert (board.compute_capability, board.sm, board.sm_exact) == ("11.0", "110", "110a")


@pytest.mark.parametrize("written", ["11", "thor", "sm_110a"])
def test_an_unclear_gpu_is_refused(project, written):
    project.write("boards/mine.yaml", f"extends: gb10\ncompute_capability: {written}\n")
    with pytest.raises(InputError, match=r"mine.yaml:2: .*such as 11.0"):
        project.catalog.board("mine")


def test_a_board_inherits_what_it_does_not_say(project):
    project.write("boards/newer.yaml", "extends: thor\ndriver: {cuda: 13.20}\n")
    newer, thor = project.catalog.board("newer"), project.catalog.board("thor")
    assert (newer.name, newer.driver.cuda) == ("newer", "13.20")
    assert (newer.driver.libraries, newer.cpu) == (thor.driver.libraries, thor.cpu)


def test_boards_that_extend_each_other_are_refused(project):
    project.write("boards/a.yaml", "extends: b\n")
    project.write("boards/b.yaml", "description: b\nextends: a\n")
    with pytest.raises(InputError, match=r"b.yaml:2: .*a -> b -> a"):
        project.catalog.board("a")
