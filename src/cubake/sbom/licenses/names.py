"""Converts the licence names in package metadata to SPDX, where the match is certain."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from cyclonedx import spdx
from license_expression import ExpressionError, Licensing

from cubake.spec.policies.license_policy import OpenSourcePolicy

_GNU = re.compile(
    r"(?:GNU )?([AL]?GPL|GFDL)[- ]?v?(\d)(\.\d)?(\+|[- ]or[- ]later)?(?:[- ]only)?", re.IGNORECASE
)
_CLASSIFIER = re.compile(r"GNU [\w +]+ \((\w+\+?)\)")
_EXCEPTION = re.compile(r"(\S+?)[ -]with[ -](?:the )?(.+?)[ -]exception(.*)", re.IGNORECASE)
_EXPRESSION = re.compile(r"\(*[\w.+:-]+\)*( (AND|OR|WITH) \(*[\w.+:-]+\)*)+")
_LONGEST_NAME = 80


def to_spdx(name: str, known: OpenSourcePolicy) -> str:
    """Return the SPDX expression for a licence name, or for several names joined by `or`.

    If any of the names is not recognised, the text is returned unchanged.
    """
    if is_spdx(name) and " " in name:
        return name
    choices = [_term(choice, known) for choice in re.split(r" or (?!later)", name)]
    return " OR ".join(dict.fromkeys(filter(None, choices))) if all(choices) else name


def _term(name: str, known: OpenSourcePolicy) -> str | None:
    """An exception that SPDX does not list keeps its name, so that its licence is still seen."""
    parts = _EXCEPTION.fullmatch(name)
    if not parts:
        return _identifier(name, known)
    softened = _identifier(parts[1], known)
    exception = "-".join(re.findall(r"[A-Za-z0-9.]+", f"{parts[2]} exception {parts[3]}"))
    return softened and f"{softened} WITH {_identifier(exception, known) or exception}"


def _identifier(name: str, known: OpenSourcePolicy) -> str | None:
    classifier = _CLASSIFIER.fullmatch(name)
    gnu = _GNU.fullmatch(classifier[1] if classifier else name)
    if gnu:
        name = f"{gnu[1]}-{gnu[2]}{gnu[3] or '.0'}-{'or-later' if gnu[4] else 'only'}"
    bare = re.sub(r"^the |\slicen[cs]e$", "", name.lower())
    listed = known.aliases.get(name.lower()) or known.aliases.get(bare)
    return listed or spdx.fixup_id(name) or spdx.fixup_id(bare.replace(" ", "-"))


@functools.cache
def is_spdx(text: str) -> bool:
    """Return whether every licence in the expression is on the SPDX list. A LicenseRef is not."""
    if " " not in text:
        return spdx.is_supported_id(text)
    words = set(re.findall(r"[^\s()]+", text)) - {"AND", "OR", "WITH"}
    return all(map(spdx.is_supported_id, words)) and spdx.is_expression(text)


def expression_tree(name: str) -> Any:
    """Return the tree of an expression, or the name itself if it is not one."""
    try:
        return Licensing().parse(name, simple=True) if _EXPRESSION.fullmatch(name) else name
    except ExpressionError:
        return name


def conjuncts(expression: str) -> list[str]:
    """Return the terms of an expression that all apply. This undoes `all_of`."""
    tree = expression_tree(expression)
    if getattr(tree, "operator", "").strip() != "AND":
        return [str(tree)]
    return [term for branch in tree.args for term in conjuncts(str(branch))]


def same_text_as(name: str) -> str:
    """GPL-3.0-only and GPL-3.0-or-later have one text, that of GPL-3.0."""
    return re.sub(r"(?<=\d)(-only|-or-later|\+)(?= |$)", "", name)


def all_of(terms: Sequence[str]) -> str:
    return " AND ".join(f"({term})" if " " in term and terms[1:] else term for term in terms)


def is_short_name(text: str) -> bool:
    """Return whether the text is a licence's name. Some packages put the whole licence there."""
    return 0 < len(text) <= _LONGEST_NAME and "\n" not in text and text != "UNKNOWN"


def is_unnamed(name: str) -> bool:
    return not name or name.startswith("See ")


def is_copyleft(licenses: Iterable[str], known: OpenSourcePolicy) -> bool:
    """Return whether the source must be offered. It need not be if one choice does not ask it."""
    words = "|".join(map(re.escape, known.copyleft))
    pattern = re.compile(rf"\b({words})(?![a-uw-z])" if words else "(?!)")
    return is_bound_by(licenses, lambda name: bool(pattern.search(name)))


def is_bound_by(licenses: Iterable[str], asks: Callable[[str], bool]) -> bool:
    """Return whether each choice that the licences leave has a licence for which `asks` holds."""

    def binds(tree: Any) -> bool:
        operator = getattr(tree, "operator", "").strip()
        if operator:
            return (all if operator == "OR" else any)(map(binds, tree.args))
        return asks(str(getattr(tree, "license_symbol", tree)))

    return any(binds(expression_tree(name)) for name in licenses)
