import csv
import io
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from support import packing

from cubake.layers.record import BuiltImage, BuiltLayer
from cubake.store import write_whole

HOSTILE = ["<script>", "=1+1", "@SUM(A1)", "-2", "a|b [x](y) *z* ![i](u)", "\x1b[31mred", '"><img>']


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def package_named(name):
    metadata = f"Name: {name}\nVersion: {name}\nAuthor: {name}\nLicense: {name}\n"
    return {"x-1.dist-info/METADATA": metadata}


def rows(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


def as_page(markdown):
    return Page(MarkdownIt("commonmark").enable("table").render(markdown))


@pytest.mark.parametrize("name", HOSTILE)
def test_a_name_stays_text(cubake, packed, tmp_path, name):
    def documents(of):
        target = packed(package_named(of))
        printed = cubake("review", target).out + cubake("sbom", target).out
        printed += cubake("diff", packed({"a": ""}), target).out
        page, notice = (tmp_path / "review.html").read_text(), (tmp_path / "NOTICE.md").read_text()
        return Page(page), as_page(notice), printed

    plain_page, plain_notice, _ = documents("plain")
    page, notice, printed = documents(name)
    shown = name.replace("\x1b", r"\x1b")
    assert (page.tags, name in page.text) == (plain_page.tags, True)
    assert (notice.tags, shown in notice.text) == (plain_notice.tags, True)
    assert ("\x1b" in printed, shown in printed) == (False, True)
    [row] = rows((tmp_path / "components.csv").read_bytes())
    assert row["name"] == (f"'{name}" if name[0] in "=@-" else shown)
    assert not any(cell.startswith(tuple("=+-@")) for cell in row.values())


def test_a_licence_text_cannot_leave_its_block(dossier):
    text = "```\n# Heading\n````\n<b>bold</b>"
    page = as_page(dossier(packing.distribution("p", "1", {"p/LICENSE": text})).notice())
    assert (text in page.text, page.tags.count("h1"), "b" in page.tags) == (True, 1, False)


def test_the_notice(dossier, debian, nvidia_wheel, application, eula):
    wheels = nvidia_wheel("libcudart.so.13", text="2026") | application()
    notice = dossier(debian, wheels | nvidia_wheel(name="second", text="2026")).notice()
    *_, components, offer, nvidia, others = re.split(r"^## .*", notice, flags=re.MULTILINE)
    assert re.findall(r"^\| (\S+)", components, re.MULTILINE)[1:] == [
        *("nvidia-demo", "second", "app", "libplain", "tool")
    ]
    assert nvidia.count("Last updated: January 26, 2026") == 1
    assert eula["2026"].split() == nvidia.split("```text")[1].split()[:-1]
    assert "apt-get source tools=1:2.0-1 | rustc (= 1.85)" in offer
    assert "libplain" not in offer
    assert all(text in others for text in ("Ours.", "Do as you like.", "The text of the GPL."))
    assert ("Copyright: Tool Team" in others, "example.org/fetched" in others) == (True, False)


def test_the_notice_opens_with_what_a_customer_needs(
    cubake, packed, debian, nvidia_wheel, application, tmp_path, monkeypatch
):
    (tmp_path / "cubake.yaml").write_text("company: {name: Acme, address: Cork}")
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1800000000")
    labels = {"io.cubake.image": "robot", "org.opencontainers.image.version": "4"}
    lesser = packing.distribution("lib", "1", {}, metadata="License: LGPL-3.0-only\n")
    wheels = nvidia_wheel("libcudart.so.13") | application() | lesser
    cubake("sbom", packed(debian, wheels, labels=labels))
    notice = (tmp_path / "NOTICE.md").read_text()
    head = notice.partition("## Contents")[0]
    facts = ["Supplier: Acme, Cork", "Product: robot", "Version: 4", "Date: 2027-01-15"]
    assert re.findall(r"^- (.*)", head, re.MULTILINE)[:4] == facts
    assert all(words in head for words in ("Acme offers", "install changed", "reverse engineer"))
    titles = re.findall(r"^## (.*)", notice, re.MULTILINE)
    assert re.findall(r"^1\. \[(.*?)\]", notice, re.MULTILINE) == titles[2:]
    assert "defend NVIDIA" not in notice.partition("## NVIDIA's licences")[0]


def test_the_source_offer_is_in_the_companys_name(dossier, debian, tmp_path):
    assert "Whoever published" in dossier(debian).notice()
    settings = "company:\n  name: A & B *Ltd*\n  contact: x@a.example\n"
    settings += "  address: |\n    1 Quay St,\n    Cork\n"
    (tmp_path / "cubake.yaml").write_text(settings)
    text = as_page(dossier(debian).notice()).text
    assert "Write to A & B *Ltd*, 1 Quay St, Cork, or to x@a.example." in text
    assert "Whoever published" not in text


@pytest.mark.parametrize(
    ("version", "environment", "words"),
    [
        ("1.32.0", {"ORT_DISABLE_TELEMETRY": "1"}, ["turned off here"]),
        ("1.32.0", {"ORT_DISABLE_TELEMETRY": "0"}, ["It is on"]),
        ("1.28.0", {}, []),
    ],
)
def test_the_notice_says_whether_telemetry_is_off(dossier, version, environment, words):
    notice = dossier(packing.distribution("onnxruntime-gpu", version, {})).notice(environment)
    assert re.findall("turned off here|It is on", notice) == words


def test_the_page_needs_nothing_else(cubake, packed, debian, nvidia_wheel, tmp_path):
    outcome = cubake("review", packed(debian, nvidia_wheel("libnvJitLink.so.13")), "-o", "out")
    assert outcome.code == 1
    assert "site/nvidia/lib/libnvJitLink.so.13" in outcome.out
    page = Page((tmp_path / "out/review.html").read_text())
    links = [value for key, value in page.attributes if key in ("href", "src")]
    assert {link.removeprefix("#") for link in links} <= {
        v for k, v in page.attributes if k == "id"
    }
    assert not re.search(r"url\(|@import", page.text)
    assert page.tags.count("rect") == 2
    for words in ("Not passed: 2 prohibited", "Not listed: 1.2(2) and 2.2", "audit: not run"):
        assert words in page.text
    assert [row["name"] for row in rows((tmp_path / "out/components.csv").read_bytes())] == [
        *("nvidia-demo", "libplain", "tool")
    ]


def test_an_image_by_name_brings_its_board_and_waivers(cubake, store, nvidia_wheel, tmp_path):
    layer = packing.tar(nvidia_wheel("libcudart.so.13"))
    write_whole(store.blob(packing.sha256(layer)), layer)
    config = packing.image_config([layer], labels={"io.cubake.board": "drive-thor"})
    layers = (BuiltLayer(recipe="x", sha256=packing.sha256(layer), size=len(layer)),)
    BuiltImage(name="mine", version="1", board="drive-thor", config=config, layers=layers).save(
        store
    )
    spec = "board: drive-thor\nlayers: [cuda-runtime]\n"
    packing.folder(tmp_path, {"images/mine/image.yaml": spec})
    assert cubake("review", "mine").code == 1

    spec += (
        "waivers: [{rule: license-no-application, reason: r, expires: 9999-01-01, decided_by: d}]"
    )
    packing.folder(tmp_path, {"images/mine/image.yaml": spec})
    outcome = cubake("review", "mine", "--to", "hf:team/name")
    assert outcome.code == 0
    assert "No prohibition found for hf, after waivers" in outcome.out
    assert "Navigation" in (tmp_path / "review.html").read_text()
    assert "audit for drive-thor" in (tmp_path / "review.html").read_text()
    assert cubake("sbom", "mine").code == 0
    assert cubake("diff", "sboms/mine", "mine").out.startswith("No component differs.")


def test_a_users_template_wins(cubake, packed, debian, tmp_path):
    packing.folder(tmp_path, {"templates/NOTICE.md.j2": "{{ components | length }} of them"})
    cubake("sbom", packed(debian))
    assert (tmp_path / "NOTICE.md").read_text() == "2 of them"
    packing.folder(tmp_path, {"templates/NOTICE.md.j2": "{{ nothing }}"})
    outcome = cubake("sbom", packed(debian))
    assert (outcome.code, "templates/NOTICE.md.j2" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sbom", "absent.tar"], "no such file"),
        (["sbom", ".", "-o", "file"], "is a file"),
        (["review", ".", "--to", "ftp:x"], "not a destination"),
        (["review", ".", "--board", "thot"], "Did you mean 'thor'"),
        (["review", "thor"], "cubake build thor"),
        (["diff", "absent.json", "."], "no such file"),
        (["diff", "file", "."], "not an SBOM that cubake reads"),
    ],
)
def test_bad_input(cubake, tmp_path, arguments, words):
    (tmp_path / "file").write_text('{"name": "other"}')
    outcome = cubake(*arguments)
    assert (outcome.code, words in outcome.err) == (2, True)
