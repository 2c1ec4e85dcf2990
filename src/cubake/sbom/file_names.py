"""Names the files in which the compliance documents are written."""

SBOM_FILE = "sbom.cdx.json"
SPDX_FILE = "sbom.spdx.json"
BSI_FILE = "sbom.bsi.cdx.json"
NOTICE_FILE = "NOTICE.md"
REVIEW_FILE = "review.html"
CSV_FILE = "components.csv"
