from datetime import date

from cubake.audit.findings import Report
from cubake.audit.text import report_text
from cubake.spec.image import Waiver


def test_a_waiver_that_matches_nothing_is_shown_among_other_findings(make, findings, board):
    misspelt = Waiver(rule="gpu-code", path="libb.os", reason="Unused.", expires=date(2031, 1, 1))
    files = {"liba.so": make.cuda_library("sm_121"), "libb.so": make.cuda_library("sm_80")}
    found = findings("*", files, waivers=[misspelt])
    assert "matches no finding" in str(report_text(Report("t", board("thor"), tuple(found))))
