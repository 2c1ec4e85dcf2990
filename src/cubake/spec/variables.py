"""Fills in the variables that a value of `container.env` refers to, and refuses them elsewhere."""

import re
from collections.abc import Mapping

from pydantic import AfterValidator

from cubake.errors import InputError
from cubake.spec.manifest import PREFIX

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SEARCH_PATHS = {"PATH": f"/{PREFIX}/bin:{SYSTEM_PATH}", "LD_LIBRARY_PATH": f"/{PREFIX}/lib"}
"""Those of an image on a Debian base, unless a recipe sets others."""

# $NAME, ${NAME}, ${NAME:-TEXT} or ${NAME:+TEXT}. A second $ in front makes it text.
_REFERENCE = re.compile(
    r"\$(?P<escape>\$)?(?P<brace>\{)?(?P<name>[A-Za-z_]\w*)"
    r"(?(brace)(?::(?P<sign>[-+])(?P<text>(?:[^{}]|\{\w+\})*))?\})",
    re.ASCII,
)


def applied(
    written: Mapping[str, str], below: Mapping[str, str], where: str, key: str = "container.env"
) -> dict[str, str]:
    """Sets each variable in turn over those `below`, as a Dockerfile's ENV lines would."""
    env = dict(below)
    for name, value in written.items():
        env[name] = _filled(name, value, env, where, key)
    return env


def over_inherited(name: str, value: str, inherited: str) -> str:
    """Puts the value that an extended image wrote where `value` refers to its own variable."""

    def replace(found: re.Match[str]) -> str:
        if found["escape"] or found["name"] != name:
            return found[0]
        if found["sign"] == "+":
            return over_inherited(name, found["text"], inherited)
        return inherited

    return _REFERENCE.sub(replace, value)


def as_written(usual: Mapping[str, str] = {}, *, for_build: bool = False) -> AfterValidator:
    """For an `env` in which nothing is filled in. The error gives the value with `usual` ones.

    In a build, make or a script may fill in any variable but the value's own.
    """

    def check(env: dict[str, str]) -> dict[str, str]:
        for name, value in env.items():
            for found in _REFERENCE.finditer(value):
                other = found["name"]
                is_path = _is_meant(found) and other != "ORIGIN"  # The loader fills that in.
                if other == name or (is_path and not for_build):
                    whole = value.replace(found[0], usual.get(other, ""))
                    advice = f'{name}: "{whole}"' if other in usual else "the whole value"
                    raise ValueError(f"{found[0]} in {name} is not filled in here; write {advice}")
        return env

    return AfterValidator(check)


def _filled(name: str, value: str, env: Mapping[str, str], where: str, key: str) -> str:
    if not env.get(name):
        # An empty entry of a search path would mean the working folder.
        own = rf"(\${name}|\$\{{{name}\}})"
        value = re.sub(rf"^{own}:|:{own}(?=:|$)", "", value)

    def replace(found: re.Match[str]) -> str:
        other = found["name"]
        if not (other in env or other == name or found["sign"] or _is_meant(found)):
            return found[0]
        if found["escape"]:
            return found[0][1:]
        if found["sign"] == "-":
            return env.get(other) or _filled(name, found["text"], env, where, key)
        if found["sign"] == "+":
            return _filled(name, found["text"], env, where, key) if env.get(other) else ""
        if other not in env:
            raise InputError(
                f"{key}.{name} refers to {found[0]}, which the image does not set.",
                where=where,
                fix=f"Write the value out, or set {other} above it. For a value of the machine "
                f"that runs it, use `docker run -e {name}`. For plain text, write ${found[0]}.",
            )
        return env[other]

    return _REFERENCE.sub(replace, value)


def _is_meant(found: re.Match[str]) -> bool:
    """Tells a path such as $HOME/data, or a lone ${NAME}, from a $ in a password or a format."""
    before, after = found.string[: found.start()], found.string[found.end() :]
    if not (before or after):
        return bool(found["brace"])
    return before[-1:] in ("", ":") and after[:1] in ("", ":", "/")
