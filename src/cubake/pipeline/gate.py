"""Decides whether an image may go to a board or to other people."""

from collections.abc import Mapping
from pathlib import Path

from cubake.compliance.assessment import Assessment
from cubake.compliance.documents import ComplianceDocuments
from cubake.compliance.policy import Destination
from cubake.compliance.rulings import read_company_policy
from cubake.compliance.text import points_text
from cubake.errors import FailedError, InputError
from cubake.pipeline.license_gate import apply_policy
from cubake.pipeline.review import (
    SIGN_OFF_FILE,
    ReviewOptions,
    TargetReview,
    project_policy,
    records_folder,
)
from cubake.release.approval import require_approval
from cubake.release.latest import latest_release
from cubake.spec.catalog import Catalog
from cubake.spec.settings import load_settings
from cubake.store import Store
from cubake.terminal import out


def require_allowed(catalog: Catalog, name: str, store: Store, release: Path | None = None) -> None:
    """Refuses a release, or else the last build, that has something forbidden or rejected."""
    file = records_folder(catalog, name) / SIGN_OFF_FILE
    if not project_policy(catalog) and not file.exists():
        return
    review = TargetReview(str(release or name), ReviewOptions(), catalog, store)
    parts = tuple((part.bill, part.verdict()) for part in review.parts)
    sign_off = review.assess(file).sign_off if file.exists() else None
    points = Assessment(parts, review.policy, sign_off).points
    if stopping := [point for point in points if point.state in ("forbidden", "rejected")]:
        out.print(f"{points_text(stopping)}\n")
        raise FailedError(
            "The licence policy prohibits it, or a reviewer has rejected it.",
            where=name,
            fix="Nothing was sent. Take what is listed above out of the image.",
        )


def require_may_pass_on(
    catalog: Catalog,
    name: str,
    store: Store,
    sent: ComplianceDocuments,
    places: Mapping[str, Destination | None],
) -> None:
    """Judges the last build, of which the layers in `sent` go to each of these places."""
    require_allowed(catalog, name, store)
    settings, policy_file = load_settings(catalog.project).review, project_policy(catalog)
    policy, approval = read_company_policy(policy_file) if policy_file else None, None
    if settings.require_sign_off or settings.trusted_keys:
        keys = [catalog.project / key for key in settings.trusted_keys]
        try:
            release = latest_release(catalog, name, store)
        except InputError as error:
            error.fix = "The project requires a sign-off, and that is made for a release. "
            error.fix += f"Run `cubake release {name}`, and have it signed off."
            raise
        file = records_folder(catalog, name) / SIGN_OFF_FILE
        approval = require_approval(file, release, policy, keys)
    for place, destination in places.items():
        verdict = sent.verdict(destination, catalog.image(name).waivers)
        apply_policy([(sent.bill, verdict)], place, policy, approval)
