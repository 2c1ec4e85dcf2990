import pytest
import yaml

from cubake.errors import InputError
from cubake.spec.image_edits import Addition, with_additions

PIN = Addition(("python", "overrides"), "a[b]==1.*", "Why")
RENAME = Addition(("python", "replace", "c"), "d", "Because", is_item=False)
LAYER = Addition(("layers",), {"recipe": "e", "options": {"version": "1.10"}}, "For e")
BEFORE = """\
# Mine
board: thor   # or gb10
apt:
- old # Needed
- "kept"

# About Python
python:
    version: 3.10
    overrides: [numpy<3] # For now

# About the container
container:
    user: app
    # ports: [8000]
"""
AFTER = """\
# Mine
board: thor   # or gb10
apt:
# Renamed
- new # Needed
- "kept"
layers:
  # For e
  - {recipe: e, options: {version: "1.10"}}

# About Python
python:
    version: 3.10
    # Why
    overrides: [numpy<3, "a[b]==1.*"] # For now
    replace:
      # Because
      c: d

# About the container
container:
    user: app
    # ports: [8000]
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_line_of_the_users_stays_where_it_belongs(newline):
    additions = [PIN, RENAME, Addition(("apt",), "new", "Renamed", instead_of="old"), LAYER]
    assert with_additions(BEFORE.replace("\n", newline), additions) == AFTER.replace("\n", newline)


@pytest.mark.parametrize(
    "python",
    [
        "",
        "python:",
        "python:  # Note\n  overrides:\n  replace:",
        "python: {overrides: [], replace: {}}  # Note",
        "python:\n  overrides: [\n    x,  # Note\n  ]",
        "python:\n  overrides:\n    # Note\n    - x\n  project: >-\n    app\n# Note",
        "python: {overrides: , project: app}",
        "description: 数学\t# Note\npython: null\n",
    ],
)
def test_any_way_of_writing_the_keys_takes_additions(python):
    before = f"board: thor\n{python}"
    after = with_additions(before, [PIN, RENAME])
    old = yaml.load(before, yaml.CSafeLoader).get("python") or {}
    overrides = [*(old.get("overrides") or ()), PIN.value]
    new = yaml.load(after, yaml.CSafeLoader)["python"]
    assert new == old | {"overrides": overrides, "replace": {"c": "d"}}
    assert after.count("# Note") == before.count("# Note")


def test_a_comment_stays_a_comment():
    text = with_additions("board: thor\n", [Addition(("apt",), "a", "one\nboard: gb10")])
    assert yaml.safe_load(text) == {"board": "thor", "apt": ["a"]}


@pytest.mark.parametrize(
    "keys", ["overrides: &same [x], packages: *same", "packages: &same [x], overrides: *same"]
)
def test_a_list_that_another_key_shares_is_left_to_the_user(keys):
    with pytest.raises(InputError, match="anchor"):
        with_additions(f"python: {{{keys}}}", [PIN])
