"""Records the licence that a reviewer has concluded from a text, for every image of the project."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from cubake.errors import InputError, suggest
from cubake.sbom import SbomComponent, is_spdx, text_hash
from cubake.spec.policies.conclusions import Conclusion, Conclusions
from cubake.spec.reading.model import parse
from cubake.spec.reading.yaml_reader import read_table
from cubake.store import write_whole
from cubake.text import listed, matches_wildcard, printable

_HEADER = "# Written by `cubake conclude`, which keeps no comments.\n"
_SHORTEST_HASH = 8


def text_meant(word: str, components: Sequence[SbomComponent]) -> tuple[str, list[SbomComponent]]:
    """Return the hash of one text, and all components under it.

    `word` names a component, or is the start of the hash.
    """
    users: dict[str, list[SbomComponent]] = {}
    for component in components:
        for digest in () if component.proprietary_nvidia else _texts_to_conclude(component):
            users.setdefault(digest, []).append(component)
    named = [
        digest
        for digest, under in users.items()
        if (len(word) >= _SHORTEST_HASH and digest.startswith(word))
        or any(matches_wildcard(word, component.names) for component in under)
    ]
    if not named:
        names = {printable(component.name) for under in users.values() for component in under}
        fix = suggest(word, names) if names else "Each text here is named already."
        raise InputError(f"{word!a} has no unrecognised licence text.", fix=fix)
    if len(named) > 1:
        choices = (f"{digest[:12]} ({users[digest][0].title})" for digest in named)
        raise InputError(
            f"{word!a} has {len(named)} texts, and each needs its own conclusion.",
            fix=printable(f"Give the hash of one: {listed(choices, 10)}."),
        )
    return named[0], users[named[0]]


def _texts_to_conclude(component: SbomComponent) -> set[str]:
    unnamed = (text for name, text in component.license_texts.items() if not is_spdx(name))
    return {*map(text_hash, unnamed), *(one.text for one in component.conclusions)}


def checked_license(expression: str) -> str:
    """A misspelt identifier would slip past a policy that forbids the right one."""
    expression = " ".join(expression.split())
    is_own_name = expression.startswith("LicenseRef-") and " " not in expression
    if not (is_spdx(expression) or is_own_name or expression == "public-domain"):
        raise InputError(
            f"{expression!a} is not an SPDX expression.",
            fix='Write one such as MIT or "Apache-2.0 OR MIT", or else public-domain or '
            "LicenseRef-NAME.",
        )
    return expression


def add_conclusion(file: Path, conclusion: Conclusion) -> None:
    """An earlier conclusion on the text stays in the file, and no longer counts."""
    earlier = parse(Conclusions, read_table(file)).conclusions if file.exists() else ()
    entries = [one.model_dump(exclude_defaults=True) for one in (*earlier, conclusion)]
    data = {"format": 1, "conclusions": entries}
    write_whole(file, _HEADER + yaml.safe_dump(data, sort_keys=False, allow_unicode=True))
