"""Opens the review page in Chromium."""

import html
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from support import packing, scanners

pytestmark = [pytest.mark.slow, pytest.mark.needs("chromium"), pytest.mark.timeout(600)]
MARKUP = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"
READER = """<script>
const all = [...document.querySelectorAll("[data-row]")];
const visible = () => all.filter((row) => row.offsetHeight);
const search = (words) => {
  const box = document.getElementById("search");
  box.value = words;
  box.dispatchEvent(new Event("input"));
  return visible().map((row) => row.closest("section").id);
};
addEventListener("load", () => {
  const quote = document.querySelector("#decisions pre");
  const folded = !quote.checkVisibility();
  quote.previousElementSibling.click();
  const seen = {
    first: document.querySelector("section").id, folded,
    quoted: quote.checkVisibility() && quote.innerText,
    title: document.title, text: document.body.innerText, images: document.images.length,
    overflows: document.documentElement.scrollWidth > innerWidth,
    colour: getComputedStyle(document.querySelector(".verdict")).color,
    loaded: performance.getEntriesByType("resource").length,
    rows: visible().length, found: search("CVE-2099 APP"), again: search("").length,
  };
  document.body.textContent = JSON.stringify(seen);
});
</script>"""


@pytest.mark.parametrize("width", [1280, 500])
def test_the_page_in_a_browser(cubake, packed, debian, tmp_path, monkeypatch, width):
    monkeypatch.setenv("PATH", scanners.folder_of("osv-scanner"), prepend=os.pathsep)
    advisory = scanners.Advisory("CVE-2099-1", "app", "3", summary=MARKUP)
    database = scanners.write_database("osv-scanner", tmp_path / "db", [advisory])
    metadata = f"License: SSPL-1.0\nAuthor: {MARKUP}\n"
    target = packed(
        debian, packing.distribution("app", "2", {"app/LICENSE": MARKUP}, metadata=metadata)
    )
    cubake("sign-off", target, "--reject", "app", "--by", MARKUP, "--reason", MARKUP)
    assert cubake("review", target, "--database", database).code == 1
    page = Path("review.html").absolute()
    page.write_text(page.read_text().replace("</body>", f"{READER}</body>"))

    # Chromium does not start as root with its sandbox.
    flags = ["--headless", *["--no-sandbox"] * (os.geteuid() == 0), f"--window-size={width},900"]
    flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    dom = subprocess.check_output([*command, page.as_uri()], text=True, timeout=300)
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert seen["title"].startswith("Licence review of")
    assert (seen["images"], seen["loaded"], seen["overflows"]) == (0, 0, False)
    assert f"Rejected by {MARKUP}" in seen["text"]
    assert f"database of {scanners.DAY}" in seen["text"]
    assert (seen["first"], seen["folded"], seen["quoted"]) == ("decisions", True, MARKUP)
    assert seen["colour"] == "rgb(179, 38, 30)"
    assert (seen["found"], seen["again"]) == (["decisions"], seen["rows"])
