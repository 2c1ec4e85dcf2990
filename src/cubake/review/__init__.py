"""Applies the licence rules to a bill of materials, and writes the notice and the review.

`documents` is the way in. What a project has decided about the findings is in `judgement`.
"""

SBOM_FILE = "sbom.cdx.json"
SPDX_FILE = "sbom.spdx.json"
BSI_FILE = "sbom.bsi.cdx.json"
NOTICE_FILE = "NOTICE.md"
REVIEW_FILE = "review.html"
CSV_FILE = "components.csv"
