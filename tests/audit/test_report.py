import json

from support import packing


def test_a_long_report_fits_a_screen_and_verbose_keeps_everything(cubake, make, package, tmp_path):
    absent = [make.library(f"libgone{n}.so") for n in range(3)]
    files = {}
    for n in range(30):
        tools = {f"p{n}/tool": make.program(*absent), f"p{n}/k.so": make.cuda_library("sm_121")}
        files |= package(f"p{n}", tools)
    command = ("audit", packing.folder(tmp_path / "bundle", files), "--board", "thor")

    short = cubake(*command).out
    assert short.startswith("FAIL") and len(short.splitlines()) < 50
    assert "p0 1: " in short and "Fix:" in short and "--verbose" in short

    verbose = cubake(*command, "--verbose").out
    assert all(f"p{n}/tool" in verbose and f"p{n}/k.so" in verbose for n in range(30))
    assert all(f"libgone{n}.so" in verbose for n in range(3))

    document = json.loads(cubake(*command, "--json").out)
    assert document["schema"] == 1 and len(document["findings"]) == 33
    assert len(document["findings"][-1]["packages"]) == 30
