"""Remembers each pass under a hash of all that the check could have used.

That is the image's layers and settings, the check and its files, the runner, the engine and the
emulator. Only for a check of cubake's own recipes is something left out: the content of the files
in the app's folders, if nothing leads there.
"""

import json
import tarfile
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from cubake.checks.app_folders import AppFolders, is_shipped
from cubake.checks.results import CheckResult, EarlierRun
from cubake.checks.runner import CheckRunner, PlannedCheck
from cubake.layers import BuiltImage
from cubake.onboard.docker_cli import CONTENT_LABEL
from cubake.spec.stack import Stack
from cubake.store import Store, fingerprint, write_whole


class PassMemory:
    def __init__(self, runner: CheckRunner, built: BuiltImage, stack: Stack, store: Store) -> None:
        self._runner, self._built, self._stack, self._store = runner, built, stack, store
        self._settings = json.loads(built.config)["config"]
        # That label hashes the layers, which the key names by itself.
        self._settings.get("Labels", {}).pop(CONTENT_LABEL, None)

    def place_of(self, planned: PlannedCheck) -> Path | None:
        """None if the check may use more than can be hashed."""
        conditions = self._runner.conditions(planned)
        if not conditions:
            return None
        key = fingerprint(conditions, self._settings, self._layers_for(planned))
        return self._store.root / "checks" / "passes" / f"{key}.json"

    def recall(self, place: Path) -> CheckResult | None:
        with suppress(FileNotFoundError, ValidationError):
            result = CheckResult.model_validate_json(place.read_bytes())
            return result if result.status == "passed" and result.remembered else None
        return None

    def note(self, place: Path, result: CheckResult) -> None:
        """A failure removes the pass that an earlier run has left."""
        if result.status != "passed":
            place.unlink(missing_ok=True)
            return
        now = datetime.now(UTC).isoformat(timespec="seconds")
        run = EarlierRun(digest=self._built.digest, time=now)
        write_whole(place, result.model_copy(update={"remembered": run}).model_dump_json(indent=1))

    def _layers_for(self, planned: PlannedCheck) -> list[str]:
        recipes = (self._stack.base, *self._stack.layers)
        source = next(recipe.file for recipe in recipes if recipe.name == planned.recipe)
        is_ours = all(map(is_shipped, (source, *planned.files)))
        if is_ours and self._apart:
            folders, layers = self._apart
            if not folders.are_named_in([*planned.container.run, *self._settings.get("Env", ())]):
                return layers
        return [layer.sha256 for layer in self._built.layers]

    @cached_property
    def _apart(self) -> tuple[AppFolders, list[str]] | None:
        with suppress(tarfile.TarError):  # The engine may hold a layer that is damaged here.
            folders = AppFolders(self._built, self._stack, self._store)
            if folders.are_out_of_reach():
                return folders, folders.layers_without_their_content()
        return None
