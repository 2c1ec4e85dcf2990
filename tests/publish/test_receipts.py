"""Which receipts `release` and the card show. tests/deploy has those that a board really writes."""

import hashlib
import json

import pytest
from markdown_it import MarkdownIt

RAN = "ran on GB10, driver 580.95.05, CUDA 13.0"


@pytest.fixture
def add_receipt(maker, project):
    maker.image["outputs"] = ["image", "bundle"]
    folder = maker.release()

    def add(name="a", gpu_status="passed", check="passed", **fields):
        receipt = {
            "format": 1,
            "time": "2026-03-01T10:00:00+00:00",
            "verdict": "passed",
            "bound_by": "engine",
            "digest": json.loads((folder / "release.json").read_text())["digest"],
            "gpu": "NVIDIA GB10",
            "driver": {"version": "580.95.05", "cuda": "13.0"},
            "results": [{"name": "gpu", "status": gpu_status}, {"name": "a/b", "status": check}],
        }
        project.write(f"dist/mine/receipts/{name}.json", json.dumps(receipt | fields))

    add.folder = folder
    return add


@pytest.fixture
def card(cubake, hubs):
    def publish():
        result = cubake("publish", "mine", "--to", "hf:me/mine")
        assert result.code == 0, result.out + result.err
        return hubs["hf"].content("me/mine", "README.md").decode()

    return publish


def test_a_receipt_reaches_the_card_of_a_version_that_is_published(add_receipt, card, cubake):
    assert "ran on" not in card()
    add_receipt()
    released = cubake("release", "mine")
    assert ("Unchanged" in released.out, f"The image {RAN}" in released.out) == (True, True)
    assert (add_receipt.folder / "receipts/a.json").is_file()
    text = card()
    assert (f"The image {RAN}" in text, "已在 GB10" in text) == (True, True)

    add_receipt("later", check="failed", verdict="failed", time="2026-03-02T10:00:00+00:00")
    text = card()
    assert ("ran on" in text, "**failed** on GB10" in text) == (False, True)


def test_no_other_receipt_reads_as_ran_on(add_receipt, card, cubake, project):
    add_receipt("other-bytes", digest="0" * 64)
    add_receipt("other-release", bound_by="release", manifest_sha256="0" * 64)
    add_receipt("only-stated", bound_by="files")
    add_receipt("not-run", verdict="not run")
    add_receipt("no-gpu", gpu_status="not run")
    add_receipt("emulated", emulated=True)
    add_receipt("inconsistent", check="failed", gpu="Other")
    add_receipt("newer-format", format=2)
    project.write("dist/mine/receipts/damaged.json", "{")
    released = cubake("release", "mine")
    assert (released.code, "ran on" in released.out + released.err + card()) == (0, False)
    assert "damaged.json is not a receipt" in released.err


def test_a_receipt_of_the_first_accept_counts_and_its_text_stays_text(add_receipt, card, cubake):
    gpu = "<b>x</b> [y](https://z.example) www.z.example\n# Title\x1b[2J"
    receipt = {
        "format": 1,
        "time": "2026-03-01T10:00:00+00:00",
        "verdict": "passed",
        "manifest_sha256": hashlib.sha256(
            (add_receipt.folder / "release.json").read_bytes()
        ).hexdigest(),
        "results": [{"name": "gpu", "status": "passed", "gpu": gpu, "cuda": "<i>", "detail": gpu}],
    }
    (add_receipt.folder / "receipts").mkdir()
    (add_receipt.folder / "receipts/by-hand.json").write_text(json.dumps(receipt), "utf-8-sig")
    assert "\x1b" not in cubake("release", "mine").out
    [line] = [line for line in card().splitlines() if "The bundle ran on" in line]
    shown = MarkdownIt().renderInline(line)
    assert ("<" in shown, "z.example" in shown) == (False, False)
