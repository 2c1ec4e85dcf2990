"""A board's home, with its receipts, as two deploys by cubake 0.1.0 (commit d2940f9) left it.

It lay in /srv/cubake. Only the kernel's version in the receipts was changed afterwards.
"""

import hashlib
import subprocess
import sys
import tarfile
from pathlib import Path

from cubake.release.receipts import BoardReceipt

FIRST, SECOND = "deployed-1-4ed25c17", "deployed-2-ed67eba1"


def unpack_home(folder):
    with tarfile.open(Path(__file__).with_name("home-written-by-0.1.0.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / "cubake"


def test_it_takes_a_deploy_rolls_back_and_is_pruned(maker, board, deploy, project):
    home = unpack_home(board.home.parent)
    kept = {path: path.read_bytes() for path in (home / "settings.json", *home.glob("receipts/*"))}
    project.write("recipes/large/share/noise", "noise")
    folder = maker.release("3")
    assert "large" not in deploy("--release", folder).sent

    def script(*words):
        command = [sys.executable, "-IS", folder / "board.pyz", *words, "--home", home]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert f"{FIRST}\n{SECOND}  previous\n" in script("status")
    script("rollback")
    assert (home / "current/share/version").read_text() == "2"
    assert "Acceptance: not run" in script("accept", "--allow-no-gpu")
    assert script("prune") == f"Removed {FIRST}\n"
    assert {path: path.read_bytes() for path in kept} == kept


def test_its_receipt_vouches_for_its_release_and_no_other(tmp_path):
    home = unpack_home(tmp_path)
    [text] = (path.read_bytes() for path in home.glob(f"receipts/{SECOND}-*"))
    receipt = BoardReceipt.model_validate_json(text)
    manifests = ((home / "versions" / name / "release.json") for name in (FIRST, SECOND))
    hashes = (hashlib.sha256(path.read_bytes()).hexdigest() for path in manifests)
    assert [receipt.is_for(manifest_sha256=sha256) for sha256 in hashes] == [False, True]
    run = receipt.run()
    assert run.summary == "ran on Stand-in, driver 580.95.05, CUDA 13.0"
    assert run.tally == "1 check passed, 1 not run"
