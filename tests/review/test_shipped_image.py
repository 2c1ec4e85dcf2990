"""How much a reviewer has to decide on a real image, from its committed SBOM."""

from pathlib import Path

from cubake import api
from cubake.spec.catalog import shipped_root

SBOM = shipped_root() / "sboms/thor-onnx"
DEVICE_MAKER = """
licenses:
  allowed: [MIT, MIT-0, Apache-2.0, "BSD-*", 0BSD, ISC, Zlib, BSL-1.0, CC0-1.0, Python-2.0, PSF-2.0,
    Unlicense, curl, MPL-2.0, GPL-2.0, "LGPL-2.*", Artistic-1.0-Perl, public-domain]
  needs_decision: [GPL-3.0, LGPL-3.0]
"""


def test_with_the_built_in_policy(store):
    result = api.review(SBOM)
    assert (result.passed, len(result.decisions) <= 6, len(result.points) <= 10) == (True,) * 3
    assert sum("NVIDIA" in decision.about for decision in result.decisions) == 3


def test_with_a_device_makers_policy(store):
    Path("policy.yaml").write_text(DEVICE_MAKER)
    decisions = api.review(SBOM, policy="policy.yaml").decisions
    assert len(decisions) <= 20
    names = [{title.split()[0] for title in decision.components} for decision in decisions]
    assert any({"libstdc++6", "libgfortran"} <= group and "bash" not in group for group in names)
    assert not any("libc6" in group for group in names)
