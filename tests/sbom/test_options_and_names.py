import json
import zipfile
from pathlib import Path

import pytest

BOTH = ("--format", "bsi", "--format", "spdx")


def test_each_format_is_written(cubake, packed, debian):
    assert cubake("sbom", packed(debian), *BOTH).code == 0
    written = {path.name for path in Path().glob("sbom.*")}
    assert written == {"sbom.cdx.json", "sbom.bsi.cdx.json", "sbom.spdx.json"}


@pytest.mark.parametrize(
    "line",
    [
        "review absent --policy strict.yaml --policy=lax.yaml",
        "sbom absent -o one --output two",
        "new image mine --board thor --board gb10",
    ],
)
def test_a_second_value_does_not_replace_the_first(cubake, line):
    outcome = cubake(*line.split())
    assert (outcome.code, "is given more than once" in outcome.err) == (2, True), outcome


def test_a_zips_names_in_shift_jis_keep_their_bytes(cubake, make):
    """The second byte of 表 is that of a backslash."""
    with zipfile.ZipFile("tools.zip", "w") as archive:
        archive.writestr("##.so", make.cuda_library("sm_121").read_bytes())
    data = Path("tools.zip").read_bytes()
    Path("tools.zip").write_bytes(data.replace(b"##.so", "表.so".encode("shift_jis")))
    shown = r"\x95\.so"

    assert shown in cubake("audit", "tools.zip", "--board", "thor").out
    report = json.loads(cubake("audit", "tools.zip", "--board", "thor", "--json").out)
    assert report["findings"][0]["path"] == shown
    assert cubake("sbom", "tools.zip", *BOTH).code == 0
    assert cubake("review", "tools.zip").code == 1
    assert shown in Path("review.html").read_text()
    for name in ("sbom.cdx.json", "sbom.bsi.cdx.json", "sbom.spdx.json"):
        assert json.dumps(shown)[1:-1] in Path(name).read_text(), name
