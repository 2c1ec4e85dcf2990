"""Keeps three functions of cubake 0.1.0 that nothing in cubake calls any more.

They are reached by their old import paths. Their replacements return more, or compare more.
"""

from collections.abc import Sequence
from pathlib import Path

from cubake.build.identity import ProjectBuild, changes_in_outline
from cubake.build.record import BuiltImage
from cubake.pipeline.audit import audit_for_boards, print_audit
from cubake.pipeline.compliance import review_target
from cubake.pipeline.review import ReviewOptions
from cubake.spec.catalog import Catalog
from cubake.spec.stack import Stack
from cubake.store import Store


def audit_target(
    target: str,
    board_names: Sequence[str],
    catalog: Catalog,
    store: Store,
    *,
    library_path: Sequence[str] = (),
    as_json: bool = False,
) -> bool:
    result = audit_for_boards(target, board_names, catalog, store, library_path)
    print_audit(result, as_json=as_json)
    return result.passed


def write_review(
    target: str,
    folder: Path | None,
    board_name: str | None,
    to: str | None,
    catalog: Catalog,
    store: Store,
) -> bool:
    return review_target(target, folder, ReviewOptions(board_name, to), catalog, store).passed


def built_as_written(stack: Stack, store: Store) -> BuiltImage:
    built = BuiltImage.load(store, stack.image.name)
    ProjectBuild(built, stack, tuple(changes_in_outline(stack, built))).require_current()
    return built
