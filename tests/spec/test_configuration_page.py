"""The reference pages name every key, variable, image, recipe and board."""

import re

import pytest

from cubake.spec.catalog import shipped_root
from cubake.spec.mirrors import Mirrors
from cubake.spec.schemas import schemas

ROOT = shipped_root()
PAGE = (ROOT / "docs/reference/configuration.md").read_text(encoding="utf-8")
SET_BY_CUBAKE_FOR_ITSELF = {"CONFIG_SETTINGS", "RECOMPILE", "REGISTRY_LOGIN", "SERVICE"}


def names_in(text):
    return {name for code in re.findall("`([^`]+)`", text) for name in re.findall(r"[\w.-]+", code)}


def section(title):
    return PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]


def keys_of(schema):
    if isinstance(schema, list):
        return set().union(*map(keys_of, schema))
    if not isinstance(schema, dict):
        return set()
    properties = schema.get("properties", {})
    others = [value for key, value in schema.items() if key != "properties"]
    return set(properties) | keys_of([*properties.values(), *others])


def test_every_key_is_in_the_section_of_its_file():
    found = schemas()
    keys = {
        "image.yaml": keys_of(found["image"]),
        # The page sends the reader to the image's checks.
        "Recipes": keys_of(found["recipe"]) - keys_of(found["image"]["$defs"]["Check"]),
        "Boards": keys_of(found["board"]) - {"name"},
        "cubake.yaml": keys_of(found["cubake"]),
        "Mirrors": set(Mirrors.model_fields),
    }
    assert {"config_settings", "start_period"} < keys["image.yaml"]
    missing = {(title, key) for title in keys for key in keys[title] - names_in(section(title))}
    assert missing == set()


def test_every_variable_of_ours_is_listed():
    sources = [*(ROOT / "src").rglob("*.py"), *(ROOT / "recipes").rglob("*.yaml")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    used = set(re.findall(r"\bCUBAKE_(\w+)", text)) - SET_BY_CUBAKE_FOR_ITSELF
    assert used == set(re.findall(r"\bCUBAKE_(\w+)", section("Environment variables")))


@pytest.mark.parametrize("pattern", ["images/*/", "recipes/*.yaml", "boards/*.yaml"])
def test_all_that_ships_is_listed(pattern):
    page = (ROOT / "docs/reference/images.md").read_text(encoding="utf-8")
    shipped = {path.name.removesuffix(".yaml") for path in ROOT.glob(pattern)}
    assert shipped
    assert {name.replace("gb10-", "thor-") for name in shipped} - names_in(page) == set()
