"""What a run of one check leaves for the gates, which read the build's stored results."""

from types import SimpleNamespace

import pytest

from cubake.checks.results import CheckResult, CheckResults
from cubake.image import check
from cubake.layers import assemble, load_stack
from cubake.workspace import Workspace


@pytest.mark.parametrize(("status", "failures"), [("passed", None), ("failed", 1)])
def test_on_a_build_never_checked_only_a_failure_is_kept(
    project, store, monkeypatch, status, failures
):
    stack = load_stack(project.catalog, "thor-onnx")
    build = SimpleNamespace(built=assemble(stack, []), stack=stack)
    build.require_current = lambda: build

    def run(_, checks, *__):
        return False, [CheckResult.of(recipe, one, status, "") for recipe, one, _ in checks]

    monkeypatch.setattr(check, "find_build", lambda *_: build)
    monkeypatch.setattr(check, "_run", run)
    check.check_image(Workspace(project.catalog, store), "thor-onnx", "onnxruntime/right-numbers")
    stored = CheckResults.load(store, build.built.digest)
    assert (stored and stored.count("failed")) == failures
