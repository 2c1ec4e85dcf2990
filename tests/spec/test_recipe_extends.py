"""A recipe takes what it does not say from the one that it extends."""

import pytest

from cubake.errors import InputError
from cubake.spec.stack import load_component


def recipe_of(project, name):
    return load_component(project.catalog, name, project.catalog.board("thor")).recipe


def test_three_lists_are_appended_and_all_else_is_replaced(project):
    for name, start in (("parent", "extends: shared/part"), ("child", "extends: parent")):
        project.write(
            f"recipes/{name}.yaml",
            f"""
            {start}
            needs: [{name}-need]
            checks: [{{name: {name}, run: [a]}}]
            sources: [{{pypi: {name}}}]
            env: {{{name}: "1", last: {name}}}
            variants: [{{when: "true", state: [{name}]}}]
            """,
        )
    project.recipe("shared/part")
    child = recipe_of(project, "child")
    assert (child.name, child.license) == ("child", "MIT")
    assert child.needs == ("parent-need", "child-need")
    assert child.state == tuple(check.name for check in child.checks) == ("parent", "child")
    assert [source.pypi for source in child.sources] == ["child"]
    assert child.env == {"parent": "1", "child": "1", "last": "child"}


def test_a_shipped_recipe_gets_other_defaults_and_a_part_is_not_listed(cubake, project):
    project.write("recipes/mine.yaml", "extends: llama-cpp\noptions: {ref: {default: my-branch}}")
    mine = recipe_of(project, "mine")
    assert ([source.ref for source in mine.sources], mine.build.gpu) == (["my-branch"], "110a")
    listed = cubake("list").out
    assert "  mine " in listed and "ggml " not in listed


@pytest.mark.parametrize(
    ("text", "where", "words"),
    [
        ("extends: mine", "mine.yaml:5", "Recipes extend each other in a cycle: mine -> mine"),
        ("extends: lama-cpp", "mine.yaml:5", "Did you mean 'llama-cpp'?"),
        ("extends: shared/gml", "mine.yaml:5", "Did you mean 'shared/ggml'?"),
        ("extends: [cudnn]", "mine.yaml:5", "Bad value for extends"),
        ("extends: shared/faulty", "faulty.yaml:1", "Did you mean 'needs'?"),
        ("variants: [{when: 'true', extends: cudnn}]", "mine.yaml:5", "top of the recipe"),
    ],
)
def test_a_fault_is_named_where_it_is_written(project, text, where, words):
    project.write("recipes/shared/faulty.yaml", "neds: [cudnn]")
    project.recipe("mine", text)
    with pytest.raises(InputError) as error:
        recipe_of(project, "mine")
    assert error.value.where.endswith(where)
    assert words in str(error.value)
