import pytest
from support import packing
from support.packing import Link

DRIVER = "driver-library"
PTX_ONLY = "compute_80"


@pytest.fixture
def overlay(compat):
    def layer(cuda="13.2", more=None):
        return packing.recipe_layer(compat(cuda) | (more or {}), "overlay", compat_driver="compat")

    return layer


@pytest.fixture
def with_setting(base):
    def archive(setting, *layers, env=()):
        env = [f"CUBAKE_COMPAT={setting}", *env]
        return packing.tar(packing.saved_image(base(), *layers, env=env))

    return archive


def test_the_launcher_takes_a_newer_driver(make, grades, image, overlay, with_setting):
    user = {"libk.so": make.cuda_library(PTX_ONLY)}
    assert grades("ptx-version", image(user)) == ["error"]
    assert grades("ptx-version", image(user, overlay())) == []
    assert grades("ptx-version", user | overlay()) == []
    assert grades("ptx-version", image(user, overlay("13.0"))) == ["error"]
    assert grades("ptx-version", with_setting("off", user, overlay())) == ["error"]


def test_one_that_is_not_newer_is_an_error_only_if_forced(findings, grades, overlay, with_setting):
    assert grades(DRIVER, with_setting("", overlay()), "thor-jp7.2") == []
    assert grades(DRIVER, with_setting("on", overlay()), "thor") == []
    [forced] = findings(DRIVER, with_setting("on", overlay()), "thor-jp7.2")
    assert forced.severity == "error" and "CUBAKE_COMPAT=auto" in forced.fix


def test_the_launcher_takes_its_folder_off_the_path(grades, overlay, with_setting):
    links = {"usr/local/cuda/compat": Link("/opt/cubake/compat")}
    target = with_setting("auto", overlay(), links, env=["LD_LIBRARY_PATH=/usr/local/cuda/compat"])
    assert grades(DRIVER, target, "thor-jp7.2") == []
    assert grades(DRIVER, target, "thor-jp7.2", library_path=["opt/cubake/compat"]) == ["error"]


@pytest.mark.parametrize(
    ("setting", "expected"), [("on", ["error"]), ("auto", ["error"]), ("off", [])]
)
def test_a_board_that_forbids_one(grades, board, overlay, with_setting, setting, expected):
    forbidding = board("thor", compat={"use": "forbidden"})
    assert grades(DRIVER, with_setting(setting, overlay()), forbidding) == expected


def test_a_bundle_is_forced_on_where_the_board_requires_it(make, grades, overlay):
    user = {"libk.so": make.linked_by_nvcc("sm_110")}
    assert grades("*", user | overlay(), "drive-thor") == []
    assert grades(DRIVER, overlay("12.8"), "drive-thor") == ["error"]
    assert grades(DRIVER, overlay("12.8"), "thor") == []


def test_a_claim_without_a_driver_and_a_misspelt_setting(grades, overlay, with_setting):
    assert grades(DRIVER, packing.recipe_layer({}, compat_driver="compat")) == ["error"]
    assert grades(DRIVER, with_setting("yes", overlay())) == ["error"]


def test_its_companions(make, grades, image, overlay):
    helper = make.library("libnvhelper.so")
    needs = (helper, make.library("libnvrm_gpu.so"))
    more = {
        "compat/libnvhelper.so": helper,
        "compat/libnvidia-nvvm.so.4": make.library("libnvidia-nvvm.so.4", *needs),
        "compat/libnvidia-pkcs11.so": make.library("", make.library("libcrypto.so.1.1")),
    }
    target = image(overlay(more=more), {"libk.so": make.cuda_library("sm_110")})
    assert grades("*", target, "thor") == grades("*", target, "thor-jp7.2") == []
    assert grades("missing-library", target, "gb10") == ["error"]


def test_the_folder_that_crashes_the_container_toolkit(grades, image, compat):
    there = image(compat("13.2", "usr/local/cuda/compat_orin"))
    assert grades(DRIVER, there, "orin") == grades(DRIVER, there, "orin-jp7.2") == ["warning"]
    assert grades(DRIVER, there, "thor") == grades(DRIVER, there, "drive-thor") == []
    assert grades(DRIVER, image(compat("13.2", "opt/compat_orin")), "orin") == []
