"""Binds a sign-off to a release, tells when its approval is void, and keeps those it replaces."""

import base64
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from cubake.errors import InputError
from cubake.inventory.release import manifest_of
from cubake.judgement.records.sign_off import (
    SignOffFile,
    earlier_folder,
    number_of,
    policy_hash,
    read_sign_off,
    sign_off_text,
)
from cubake.onboard.manifest import MANIFEST
from cubake.remote.signing import signature_of, verify_file
from cubake.review import Assessment, read_company_policy
from cubake.spec.policies.sign_off import SignedTarget, SignOff
from cubake.store import sha256_of, write_whole
from cubake.terminal import out
from cubake.text import listed, safe_name


def release_target(folder: Path) -> SignedTarget:
    """release.json has the hash of every other file, so its own covers the whole release."""
    manifest = manifest_of(folder)
    digests = {MANIFEST: sha256_of(folder / MANIFEST), "image": manifest["digest"]}
    return SignedTarget(name=manifest["image"], version=manifest["version"], digests=digests)


def why_void(approved: SignOffFile, now: SignOff, assessment: Assessment, project: Path) -> str:
    """Says what has changed since this target was approved. Empty if the approval holds."""
    then, policy = approved.content, now.policy
    if _differs_from_signature(approved.path):
        return "The file has changed since it got its signature."
    if not policy and then.policy_file and (project / then.policy_file).is_file():
        policy = policy_hash(read_company_policy(project / then.policy_file))
    if policy and policy != then.policy:
        return "It was not made under the project's policy as that is now."
    if lost := [name for name in then.vex_files if not (project / name).exists()]:
        return f"It rests on {listed(lost)}, which the project lacks."
    if then.statements != now.statements if then.statements else set(then.vex) != set(now.vex):
        return "The VEX statements have changed since."
    # Without the reviewer's policy, what that allowed would seem undecided.
    has_policy = now.policy == then.policy
    findings = assessment.open_vulnerabilities
    if not has_policy:
        findings = [item for item in findings if item.id not in then.below_policy]
    if findings:
        return f"No VEX statement settles {listed(dict.fromkeys(item.id for item in findings), 5)}."
    undecided = [entry.component for entry in then.points if entry.decision != "accept"]
    undecided += [
        point.title
        for point in assessment.points
        if has_policy and not point.rule and point.grade != "allowed"
        if not approved.acceptance_of(point)
    ]
    if undecided:
        return f"It does not accept {listed(dict.fromkeys(undecided), 5)}."
    if rejected := [point.title for point in assessment.points if point.state == "rejected"]:
        return f"{listed(dict.fromkeys(rejected), 5)} has been rejected since."
    return ""


def _differs_from_signature(file: Path) -> bool:
    """The signature states the file's hash, which shows an edit without any key."""
    if not signature_of(file).exists():
        return False
    try:
        bundle = json.loads(signature_of(file).read_bytes())
        stated = base64.b64decode(bundle["messageSignature"]["messageDigest"]["digest"])
    except (ValueError, KeyError, TypeError):
        return True
    return stated.hex() != sha256_of(file)


def signer_of(file: Path, keys: Sequence[Path]) -> Path | None:
    if missing := [key for key in keys if not key.is_file()]:
        raise InputError("There is no such key.", where=str(missing[0]), fix="Check the path.")
    return next((key for key in keys if not verify_file(file, str(key)).code), None)


def signature_report(file: Path, keys: Sequence[Path]) -> tuple[str, bool]:
    """A few words on the file's signature, and whether nothing is wrong with it."""
    if not signature_of(file).exists():
        return "unsigned", True
    if _differs_from_signature(file):
        return "changed since it got its signature", False
    if not keys:
        return "with a signature that was not checked, since no key is trusted", True
    if not shutil.which("cosign"):
        return "with a signature that was not checked, since cosign is not installed", True
    if signer := signer_of(file, keys):
        return f"signed with {signer.name}", True
    return "with a signature that holds for none of the trusted keys", False


def replace_sign_off(file: Path, new: SignOff) -> None:
    """The old one is kept, with its signature, unless the new one only adds to it."""
    text = sign_off_text(new)
    if file.exists():
        old = read_sign_off(file)
        if sign_off_text(old) == text and not _differs_from_signature(file):
            return
        decided = {entry for entry in old.points if entry.decision != "open"}
        is_draft = not old.approved and not signature_of(file).exists()
        if not (is_draft and old.target == new.target and decided <= set(new.points)):
            _keep(file, old)
    write_whole(file, text)
    signature_of(file).unlink(missing_ok=True)


def _keep(file: Path, old: SignOff) -> None:
    folder = earlier_folder(file)
    number = max(map(number_of, folder.glob("*")), default=0) + 1
    kept = folder / f"{number:03}-{safe_name(old.target.version or old.target.name)}.yaml"
    if signature_of(file).exists():
        write_whole(signature_of(kept), signature_of(file).read_bytes())
    write_whole(kept, file.read_bytes())
    out.print(f"The earlier sign-off is kept as {kept}.")
