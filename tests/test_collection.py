"""Every test that is written is run, by the session `test` or by `test-slow`."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run_pytest(*arguments, **variables):
    """With only the plugin that our settings need, since the others are slow to load."""
    plugins = ["-p", "pytest_timeout", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", "-q", *plugins, *arguments]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | variables
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=110)


def git(*arguments):
    command = ["git", "-c", f"safe.directory={ROOT}", *arguments]
    return subprocess.check_output(command, cwd=ROOT, text=True, timeout=60).splitlines()


@pytest.mark.needs("git")
def test_every_tracked_test_file_is_collected():
    tracked = git("ls-files", ":(glob)**/test_*.py")
    result = run_pytest("--collect-only", "-m", "slow or not slow")
    assert result.returncode == 0, result.stdout
    collected = {line.partition("::")[0] for line in result.stdout.splitlines()}
    assert "tests/layers/test_layers.py" in tracked
    assert [path for path in tracked if path not in collected and (ROOT / path).exists()] == []


@pytest.mark.parametrize(("ci", "outcome"), [("", "1 skipped"), ("true", "1 error")])
def test_a_missing_program_fails_under_ci_and_skips_elsewhere(tmp_path, ci, outcome):
    test = f"{__file__}::test_every_tracked_test_file_is_collected"
    summary = run_pytest(test, CI=ci, PATH=str(tmp_path)).stdout
    assert "git is not installed" in summary
    assert outcome in summary


@pytest.mark.needs("git")
def test_the_sbom_of_another_build_changes_neither_the_tests_nor_git_status():
    with tempfile.TemporaryDirectory(dir=ROOT / "sboms", prefix="built-") as folder:
        Path(folder, "sbom.cdx.json").write_text("{}")
        collected = run_pytest("--collect-only", "tests/sbom/test_committed.py").stdout
        status = git("status", "--porcelain", folder)
    tested = set(re.findall(r"test_committed.py::\w+\[(.+)\]", collected))
    assert tested == {Path(path).parent.name for path in git("ls-files", "sboms")}
    assert status == []
