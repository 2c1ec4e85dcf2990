"""Which packages are extracted before dpkg installs a toolchain's system."""

from support.apt_repository import deb_of

from cubake.spec.manifest import Input
from cubake.stage.essential import essential


def test_only_what_a_script_may_rely_on_is_extracted_first(store):
    relations = {
        "shell": "Essential: yes\nDepends: libc6 (>= 2.36),\n libstdc++6:any | absent\n",
        "libc6": "Depends: libgcc-s1\n",
        "libgcc-s1": "Depends: libc6\n",
        "libstdc++6": "",
        "mawk": "Provides: awk (= 1)\n",
        "compiler": "Pre-Depends: awk\nDepends: linker\n",
        "linker": "Essential: no\nRecommends: shell\n",
    }
    packages = []
    for name, fields in relations.items():
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\n{fields}"
        file = store.folder("scratch") / f"{name}.deb"
        size = file.write_bytes(deb_of(control, {}, ""))
        facts = {"file": file.name, "size": size, "sha256": store.adopt(file)}
        packages.append(Input(kind="debian", name=name, version="1", **facts))
    chosen = [package.name for package in essential(packages, store)]
    assert chosen == ["shell", "libc6", "libgcc-s1", "libstdc++6", "mawk"]
