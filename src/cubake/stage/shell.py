"""Keeps a compile stage that fails as an image, and opens a shell in it."""

import os
import tarfile
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cubake import process, progress
from cubake.errors import CubakeError
from cubake.stage import in_guarded_stage, in_stage
from cubake.stage.in_guarded_stage import FAILED, PROFILE, SAVED_TMP
from cubake.terminal import err

# `docker run` cannot mount BuildKit's cache, so the image gets a copy. Another build may remove
# files from the cache meanwhile, which is no reason to go without a shell.
_LAST_STAGE = """
FROM {stage}-build AS {target}
RUN --mount=type=cache,id=cubake-ccache,target=/cubake/ccache \\
    cp -aT /cubake/ccache /cache; cp -aT {tmp} /tmp; rm -rf {tmp} /stage/out/{failed}
"""


@dataclass(frozen=True)
class StageShell:
    stage: str
    name: str = field(default_factory=lambda: f"cubake-shell-{uuid.uuid4().hex[:12]}")
    """The name of the Dockerfile's added stage, of its image and of the container."""

    def dockerfile(self, original: str) -> str:
        return original + _LAST_STAGE.format(
            stage=self.stage, target=self.name, tmp=SAVED_TMP, failed=FAILED
        )

    def context(self, original: Mapping[str, Path | bytes]) -> dict[str, Path | bytes]:
        """BuildKit takes a guarded failure for a success. Our name keeps it from replaying one."""
        guard = Path(in_guarded_stage.__file__).read_text(encoding="utf-8")
        call = f"guard({Path(in_stage.__file__).read_bytes()!r}, sys.argv[1:])  # {self.name}\n"
        return {**original, "in_stage.py": (guard + call).encode()}

    def holds_failure(self, exported: Path) -> bool:
        with tarfile.open(exported) as results:
            return FAILED in results.getnames()

    def open(self, docker: process.Command, failure: CubakeError) -> None:
        """Returns when the user has left the shell, and its container and image are gone."""
        command = [*docker, "run", "--interactive", "--network=none", "--name", self.name]
        command += ["--tty"] if os.isatty(0) and os.isatty(1) else []
        command += ["--entrypoint=bash", self.name, "-c", f". {PROFILE}; exec bash"]
        try:
            with progress.paused():
                err.print(f"{failure}\n")
                err.print(
                    f"This is a shell in the stage {self.stage}. The sources are in /stage/src, "
                    "and what was made is in /stage/build.\n"
                    "`retry` runs the failed command again. Changes are lost when you `exit`."
                )
                process.attach(command)
        finally:
            process.run([*docker, "rm", "--force", "--volumes", self.name])
            process.run([*docker, "rmi", self.name])
