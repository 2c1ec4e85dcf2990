"""The runner that an image carries is the board's script without its comments."""

import ast

from cubake.files.board_script import board_modules, without_comments

PLAIN = 'class Stop(Exception):\n    pass\nTEXT = """a\n\n# b"""\ndef one():\n    return "#1"\n'
COMMENTED = '''"""A module."""

# A comment.
class Stop(Exception):
    """Two
    lines."""

TEXT = """a

# b"""
"""About TEXT."""

def one():
    """One."""
    return "#1"  # Why.
'''


def test_comments_and_docstrings_change_no_byte():
    assert without_comments(COMMENTED) == without_comments(PLAIN) == PLAIN


def test_the_real_runner_keeps_all_its_code():
    def code(source):
        nodes = list(ast.walk(ast.parse(source)))
        prose = [n for n in nodes if isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant)]
        skipped = {
            *prose,
            *(n.value for n in prose),
            *(n for n in nodes if isinstance(n, ast.Pass)),
        }
        return [(type(n), getattr(n, "id", None), constant(n)) for n in nodes if n not in skipped]

    def constant(node):
        return node.value if isinstance(node, ast.Constant) else None

    modules = board_modules("onboard.checks.local_checks")
    assert "onboard/checks/__init__.py" in modules
    assert not any("/install/" in path or "/deploy/" in path for path in modules)
    for source in modules.values():
        assert code(without_comments(source)) == code(source)
