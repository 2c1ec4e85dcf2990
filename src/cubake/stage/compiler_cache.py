"""Changes how one run of a compile stage uses ccache, without changing the layer or its key.

ccache does the sharing itself: it takes a folder as its remote storage.
"""

import re
import uuid
from dataclasses import dataclass
from pathlib import Path

from cubake.stage.inputs import KeyDocument
from cubake.store import fingerprint

_SHARED = "/cubake/shared-ccache"
# All that comes before the stage's first compile command. A project's own template may have none
# in this form, and then it is the FROM line.
_FIRST_COMPILE = r"^FROM .* AS {stage}-build\n(?:(?:(?!FROM ).*\n)*?(?=RUN --mount=type=cache))?"


@dataclass(frozen=True)
class CcacheUse:
    """By default, the stage runs as it was rendered."""

    shared: Path | None = None
    """A tar of results from another machine, which ccache reads where it has none of its own."""
    recompile: str = ""
    """If set, every file is compiled. A value that BuildKit has not seen makes it run the steps."""
    collect: bool = False
    """Whether the stage exports the results that its compile uses, in place of its files."""

    @classmethod
    def ignoring_results(cls) -> "CcacheUse":
        return cls(recompile=uuid.uuid4().hex)

    def target(self, stage: str) -> str:
        return f"{stage}-ccache" if self.collect else stage

    def context(self, stage: str) -> dict[str, Path | bytes]:
        return {f"{stage}/ccache.tar": self.shared} if self.shared else {}

    def dockerfile(self, original: str, stage: str) -> str:
        lines, last_stage = [], ""
        if self.shared:
            lines += [f"ADD {stage}/ccache.tar {_SHARED}/"]
            lines += [f'ENV CCACHE_REMOTE_STORAGE="file:{_SHARED}|read-only"']
        if self.recompile:
            # Unlike `docker build --no-cache`, this does not empty the cache mount.
            lines += [f"ENV CCACHE_RECACHE=1 CUBAKE_RECOMPILE={self.recompile}"]
        if self.collect:
            lines += [f'ENV CCACHE_REMOTE_STORAGE="file:{_SHARED}" CCACHE_RESHARE=1']
            last_stage = (
                f"\nFROM {stage}-build AS {stage}-collected\n"
                f'RUN ["mkdir", "-p", "{_SHARED}"]\n'
                f"\nFROM scratch AS {self.target(stage)}\n"
                f"COPY --from={stage}-collected {_SHARED} /\n"
            )
        added = "".join(f"{line}\n" for line in lines)
        pattern = _FIRST_COMPILE.format(stage=re.escape(stage))
        return re.sub(pattern, lambda head: head[0] + added, original, flags=re.M) + last_stage


AS_RENDERED = CcacheUse()


def compiler_cache_key(document: KeyDocument, builder: str) -> tuple[str, str]:
    """Gives the key and the variant of a layer's compiler cache. A patch changes neither.

    Results under one key may help each other's builds. Other sources or settings make a variant.
    """
    recipe, build = document["manifest"]["recipe"], document["build"]
    key = fingerprint(
        "ccache", recipe, document["toolchain"], document["board"], build["gpu"], builder
    )
    return key, fingerprint(document["inputs"], build)[:16]
