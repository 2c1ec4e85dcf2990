"""A hub's card, from the index alone, so that it covers every image in the repository."""

import json
import re
import shlex
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from cubake.compliance.notice import markdown_text
from cubake.onboard.manifest import SIGNATURE
from cubake.publish.index import Example, Index
from cubake.spec.catalog import Catalog
from cubake.spec.templates import Templates
from cubake.terminal import human_size
from cubake.text import printable

_STARTS_A_BLOCK = re.compile(r"^(\d*)([-+=.)])")


def card_text(catalog: Catalog, index: Index, repository: str, files_url: str) -> str:
    """`repository` is as `pull` takes it, and each file lies under `files_url`."""
    templates = Templates(
        catalog,
        md=_text,
        paragraphs=_paragraphs,
        sh=_word,
        url=quote,
        yaml=json.dumps,
        size=human_size,
        run_lines=run_lines,
    )
    newest = index.newest()
    facts = {
        "repository": repository,
        "files_url": files_url,
        "newest": newest,
        "older": [one for one in reversed(index.releases) if one not in newest],
        "boards": sorted({board for one in newest for board in one.boards}),
        "signature": SIGNATURE,
    }
    return templates.render("card.md.j2", facts)


def run_lines(image: str, gpu_flags: Sequence[str], examples: Iterable[Example]) -> list[str]:
    return [
        " ".join(
            map(
                _word,
                ["docker", "run", "--rm", *gpu_flags, *one.docker_flags, image, *one.command],
            )
        )
        for one in examples or [Example(docker_flags=("-it",))]
    ]


def _text(value: object) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\\2", markdown_text(" ".join(str(value).split())))


def _paragraphs(text: str) -> str:
    return "\n\n".join(map(_text, re.split(r"\n\s*\n", text.strip())))


def _word(value: object) -> str:
    """One word of a shell line. With no line break in it, it cannot end a code block either."""
    return shlex.quote(printable(str(value)))
