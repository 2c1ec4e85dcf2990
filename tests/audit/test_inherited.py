import pytest
from support import packing
from support.packing import Link

from cubake.spec.manifest import INHERITED_LABEL

CUDA = "usr/local/cuda/lib64"


@pytest.fixture
def on_base(image):
    """The C library and `theirs` are the foreign base."""

    def archive(theirs, *ours, count="2", **config):
        theirs = {"etc/ld.so.conf.d/cuda.conf": f"/{CUDA}", **theirs}
        return image(theirs, *ours, labels={INHERITED_LABEL: count}, **config)

    return archive


@pytest.fixture
def ours(make):
    def layer(*linked, more=None, **claims):
        files = {"lib/libk.so": make.cuda_library("sm_110"), "bin/run": make.program(*linked)}
        return packing.recipe_layer(files | (more or {}), **claims)

    return layer


def test_many_faults_are_one_note_for_each_rule(make, findings, on_base, ours):
    theirs = {f"x/{n}": make.program(make.library(f"libgone{n}.so")) for n in range(3)}
    theirs |= {"x/libold.so": make.cuda_library("sm_121"), "x/libz.so": Link("nowhere")}
    found = findings("*", on_base(theirs, ours()))
    assert [(one.rule, one.severity, len(one.other_paths)) for one in found] == [
        ("gpu-code", "note", 0),
        ("missing-library", "note", 3),
    ]
    assert all(one.message.startswith("Inherited") for one in found)


@pytest.mark.parametrize("count", ["1", "3", "-1", "two"])
def test_only_the_layers_that_the_label_counts(make, grades, on_base, ours, count):
    theirs = {"x/libold.so": make.cuda_library("sm_121")}
    assert grades("*", on_base(theirs, ours(), count=count)) == ["error"]


def test_what_we_load_is_our_concern(make, grades, on_base, ours):
    leaf = make.library("libleaf.so", make.library("libgone.so"))
    middle = make.library("libmiddle.so", leaf)
    theirs = {f"{CUDA}/libleaf.so": leaf, f"{CUDA}/libmiddle.so": middle}
    assert grades("*", on_base(theirs, ours())) == ["note"]
    assert grades("*", on_base(theirs, ours(middle))) == ["error"]
    assert grades("*", on_base(theirs, ours(opens=("libmiddle.so",)))) == ["error"]


def test_its_cuda_beside_ours(make, grades, on_base, ours, compat):
    mine, its, wheels = (make.library("libcudart.so.13", source=f"int n={n};") for n in range(3))
    theirs = {
        f"{CUDA}/libcudart.so.13": its,
        "wheel/libcudart.so.13": wheels,
        "tools/libcudart.so.12": make.library("libcudart.so.12"),
        f"{CUDA}/stubs/libcuda.so.1": make.library("libcuda.so.1"),
        **compat("13.2", "usr/local/cuda/compat/lib.real"),
    }
    more = {"lib/libcudart.so.13": mine, "python/provider.so": make.library("", its)}
    layer = ours(mine, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib", more=more)
    target = on_base(theirs, layer, path="/usr/local/cuda/compat/lib")
    assert grades("*", target, "thor") == grades("*", target, "thor-jp7.2") == ["note"]
    assert grades("cuda-mix", on_base(theirs, layer, {"libcudart.so.13": its})) == [
        "warning",
        "note",
    ]
    assert grades("driver-library", on_base(theirs, layer, path=f"/{CUDA}/stubs")) == ["error"]


@pytest.mark.parametrize(
    ("source", "metadata", "expected"),
    [("", "Requires-Dist: frame\n", []), ("import frame\n", "", []), ("", "", ["error"])],
)
def test_an_extension_finds_the_framework_of_the_base(
    make, grades, on_base, source, metadata, expected
):
    library = make.library("libframe.so")
    files = {"frame/__init__.py": "import os\n", "frame/lib/libframe.so": library}
    theirs = packing.distribution("frame", "1", files, "usr/local/lib/python3.12/dist-packages")
    files = {"more/__init__.py": source, "more/libmore.so": make.library("libmore.so", library)}
    more = packing.distribution("more", "1", files, "python", metadata=metadata)
    assert grades("missing-library", on_base(theirs, packing.recipe_layer(more))) == expected
