import json

from cubake.files.conda_install import install_conda
from cubake.files.tree import File

PLACEHOLDER = "/build/placehold_placehold_placehold"


def installed(content, mode):
    paths = [{"_path": "lib/a", "prefix_placeholder": PLACEHOLDER, "file_mode": mode}]
    package = {
        "info/paths.json": File.of(json.dumps({"paths": paths}).encode()),
        "lib/a": File.of(content.replace("@", PLACEHOLDER).encode(), 0o755),
        "site-packages/b.py": File.of(b""),
    }
    tree = install_conda(package, "/opt/p", "lib/site", {"ssl": "/usr/lib/ssl"})
    assert (set(tree), tree["lib/a"].mode) == ({"lib/a", "lib/site/b.py"}, 0o755)
    return tree["lib/a"].read()


def test_text_gets_the_prefix_or_the_systems_folder():
    assert installed("@/bin @/ssl/certs\n", "text") == b"/opt/p/bin /usr/lib/ssl/certs\n"


def test_a_binary_keeps_every_offset():
    content = installed("x\0-I@/a -L@/b\0@/ssl\0end", "binary")
    assert content.index(b"/usr/lib/ssl\0") == 2 + len(f"-I{PLACEHOLDER}/a -L{PLACEHOLDER}/b\0")
    assert [text for text in content.split(b"\0") if text] == [
        *(b"x", b"-I/opt/p/a -L/opt/p/b", b"/usr/lib/ssl", b"end")
    ]
