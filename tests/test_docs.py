"""Checks what the site's strict build cannot: links from outside it, and what its pages omit."""

import re
import subprocess
import tomllib
from functools import cache

import pytest
from markdown_it import MarkdownIt

from cubake.audit import rules as audit_rules
from cubake.review.licenses import rules as license_rules
from cubake.spec.catalog import shipped_root

ROOT = shipped_root()
DOCS = ROOT / "docs"


@cache
def anchors_of(page):
    """As GitHub makes them of the headings."""
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    titles = (tokens[n + 1].content for n, one in enumerate(tokens) if one.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def exists(link):
    path, _, anchor = link.partition("#")
    return (ROOT / path).exists() and (not anchor or anchor in anchors_of(ROOT / path))


@pytest.mark.parametrize("page", sorted(ROOT.glob("*.md")), ids=lambda page: page.name)
def test_the_links_of_the_pages_outside_the_site(page):
    html = MarkdownIt().render(page.read_text(encoding="utf-8"))
    links = re.findall(r'(?:href|src)="(?!https?:)([^"]+)"', html)
    links = [page.name + link if link.startswith("#") else link for link in links]
    assert [link for link in links if not exists(link)] == []


@pytest.mark.needs("git")
def test_the_pages_that_code_and_data_mention():
    # Another project's page follows its name, as in "Colibrì's docs/", or is in upper case.
    mention = r"(?<!'s )(?<![\w/])docs/[a-z/-]+\.md(#[\w-]+)?"
    grep = ["git", "grep", "--perl-regexp", "--only-matching", mention, "--", ":!*.md", ":!sboms"]
    found = subprocess.check_output(grep, cwd=ROOT, text=True, timeout=60).splitlines()
    assert [line for line in found if not exists(line.partition(":")[2])] == []


def test_the_navigation_and_the_home_page_lead_to_every_page():
    pages = {str(page.relative_to(DOCS)) for page in DOCS.rglob("*.md")}
    navigation = tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"]
    assert set(re.findall(r"[\w/-]+\.md", str(navigation))) == pages
    home = (DOCS / "index.md").read_text(encoding="utf-8")
    assert set(re.findall(r"[\w/-]+\.md", home)) == pages - {"index.md"}


@pytest.mark.parametrize(("page", "rules"), [("audit", audit_rules), ("sbom", license_rules)])
def test_the_reference_has_a_row_for_each_rule(page, rules):
    text = (DOCS / f"reference/{page}.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| `([\w-]+)` \|", text, re.MULTILINE) == list(rules.RULES)
