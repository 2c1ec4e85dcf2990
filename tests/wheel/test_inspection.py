"""What is refused when a new wheel is opened."""

from pathlib import Path

import pytest
from support.project import wheel_of

from cubake.errors import FailedError
from cubake.inventory.read import read_path
from cubake.spec.catalog import Catalog
from cubake.spec.image import Image
from cubake.spec.layer import StackComponent
from cubake.spec.source import Source
from cubake.spec.stack import Stack, load_component
from cubake.spec.wheel import WheelSettings, wheel_recipe
from cubake.wheel.importing import modules_of
from cubake.wheel.inspection import MadeWheel, audit_wheel, inspect

TAG = "cp313-cp313-linux_aarch64"
MODULE = "ours/_C.cpython-313-aarch64-linux-gnu.so"


@pytest.fixture
def written(tmp_path, store):
    def write(files, tag=TAG, name_tag=None):
        contents = {
            path: file.read_bytes() if isinstance(file, Path) else file
            for path, file in files.items()
        }
        name, content = wheel_of("ours", "1", tag=tag, files=contents)
        (path := tmp_path / name.replace(tag, name_tag or tag)).write_bytes(content)
        return path, read_path(path, store)

    return write


@pytest.fixture
def opened(tmp_path, written):
    """Gives the error that opening the wheel raises, or nothing."""

    def run(files, *tags, board="gb10", gpu=True):
        catalog = Catalog(tmp_path)
        board, settings = catalog.board(board), WheelSettings(gpu=gpu)
        recipe = wheel_recipe("ours", "1", Source(path="ours"), settings, board, "3.13")
        layer = StackComponent(recipe, {}, tmp_path)
        base, tools = (
            load_component(catalog, name, board) for name in ("debian", "cuda-toolchain")
        )
        image = Image(name="i", board=board.name, layers=())
        stack = Stack(image, board, base, (layer,), {tools.name: tools})
        wheel = MadeWheel(*written(files, *tags), layer, "3.13")
        try:
            inspect(wheel, board)
            audit_wheel(wheel, stack, catalog.knowledge())
        except FailedError as error:
            return str(error)
        return ""

    return run


@pytest.mark.parametrize(
    "tag", [TAG, "cp310-abi3-manylinux_2_28_aarch64", "py3-none-linux_aarch64"]
)
def test_a_wheel_for_the_board_passes(opened, make, tag):
    library = make.cuda_library("sm_121", flags=("-Wl,-rpath,$ORIGIN/../torch/lib",))
    assert opened({MODULE: library}, tag) == ""


@pytest.mark.parametrize(
    "tag",
    [
        "cp311-cp311-linux_aarch64",
        "cp313-cp313t-linux_aarch64",
        "cp314-abi3-linux_aarch64",
        "cp313-cp313-linux_x86_64",
        "py3-none-any",
    ],
)
def test_a_tag_that_the_board_would_not_take_or_that_hides_binaries(opened, make, tag):
    assert f"It is tagged {tag}" in opened({MODULE: make.cuda_library("sm_121")}, tag)


def test_a_wheel_that_was_only_renamed(opened, make):
    error = opened({MODULE: make.cuda_library("sm_121")}, "cp311-cp311-linux_x86_64", TAG)
    assert "Its WHEEL file has other tags than its name: cp311-cp311-linux_x86_64" in error


def test_files_for_the_builder_are_named(opened, make):
    library = make.cuda_library("sm_121")
    files = {"ours/old.so": make.library("", arch="x86_64")}
    files["ours/_C.cpython-311-aarch64-linux-gnu.so"] = library
    error = opened(files)
    assert "ours/old.so is built for x86_64" in error
    assert "_C.cpython-311-aarch64-linux-gnu.so is named for another Python" in error


@pytest.mark.parametrize("folder", ["/stage/build", "/usr/local/cuda/lib64", "lib"])
def test_a_path_of_the_builder(opened, make, folder):
    library = make.cuda_library("sm_121", flags=(f"-Wl,-rpath,$ORIGIN:{folder}",))
    assert f"in its RPATH: {folder}." in opened({MODULE: library})


def test_no_code_for_the_boards_gpu(opened, make):
    assert "that adds sm_121" in opened({MODULE: make.cuda_library("sm_90a")})
    assert "no code for the GPU of gb10" in opened({MODULE: make.library("")})
    assert opened({MODULE: make.library("")}, gpu=False) == ""


@pytest.mark.parametrize(("board", "target"), [("orin", "sm_87"), ("drive-thor", "sm_110")])
def test_a_board_with_a_cuda_12_driver_is_judged_under_a_compat_driver(
    opened, make, capsys, board, target
):
    assert opened({MODULE: make.linked_by_nvcc(target)}, board=board) == ""
    assert "only under a CUDA 13.2 compat driver" in " ".join(capsys.readouterr().err.split())


def test_every_extension_is_imported_and_stray_packages_are_not(written, make):
    def extension(name):
        return make.library("", source=f"void PyInit_{name}(void) {{}}")

    files = {MODULE: extension("_C"), "ours-1.data/platlib/top.abi3.so": extension("top")}
    files |= {"tests/__init__.py": "", "ours/libplain.so": make.library("")}
    assert modules_of(written(files)[1]) == ["ours", "ours._C", "top"]
