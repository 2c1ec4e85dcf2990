import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubake.wrapping import wrapped


def test_a_sentence_breaks_between_words():
    assert wrapped("one two three four\nfive", 9) == "one two\nthree\nfour\nfive"


def test_a_row_goes_on_in_its_last_column():
    assert wrapped("  thor  A board with a GPU", 20) == "  thor  A board with\n        a GPU"


def test_a_wide_letter_counts_twice():
    assert wrapped("模型模型 模型", 10) == "模型模型\n模型"


@pytest.mark.parametrize(
    "line",
    [
        "See {/home/me/my project, 模型/images/a-b/image.yaml:3} for it.",
        "See {https://example.org/a-long/path?to=it} for it.",
        "Run {`cubake lock my-app --update`} and try again.",
        "Next: {cubake build my-app --jobs 2}",
        "  {docker run --rm --runtime nvidia cubake/thor}",
        "  log    {docker logs --follow my-app}",
        "{$ sudo apt-get install -y docker.io}",
    ],
)
@pytest.mark.parametrize("width", [10, 30])
def test_what_is_pasted_stays_whole(line, width):
    whole = line[line.index("{") + 1 : line.index("}")]
    assert whole in wrapped(line.replace("{", "").replace("}", ""), width)


def test_a_sentence_that_starts_with_a_programs_name_is_no_command():
    assert wrapped("cubake needs more space.", 12) == "cubake needs\nmore space."


@given(st.text("ab /`:.\n模", max_size=60), st.integers(1, 30))
def test_only_white_space_changes(text, width):
    assert wrapped(text, width).split() == text.split()
