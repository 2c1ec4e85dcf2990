"""Tells from an sdist's files whether `python.build` can compile it."""

from pathlib import PurePosixPath

from cubake.files.unpacking import Unpacker
from cubake.lock.cures.obstacle import Obstacle, in_python
from cubake.sources import Fetcher
from cubake.spec.image_edits import Addition, Value
from cubake.spec.manifest import Input

_FOR_CPU = {".c", ".cc", ".cpp", ".cxx", ".pyx"}


def without_wheel(sdist: Input, failure: str, where: str, fetcher: Fetcher) -> Obstacle:
    """`failure` is why the sdist gave no pure wheel."""
    fetcher.fetch([sdist])
    with Unpacker(fetcher.store.folder("scratch")) as unpacker:
        tree = unpacker.read(fetcher.store.blob(sdist.sha256), sdist.file)
        suffixes = {PurePosixPath(path).suffix for path in tree}
    name, release = sdist.name, f"{sdist.name} {sdist.version}"
    if ".rs" in suffixes:
        problem = "it is written in Rust, which cubake does not compile."
    elif suffixes & {*_FOR_CPU, ".cu"}:
        what = f"{release} has no wheel for the board, and is not pure Python."
        cures = (cure for cure in fetcher.workspace.knowledge.cures if name in cure.ranges)
        known = next((cure for cure in cures if cure.build), None)
        entry: Value = name if ".cu" in suffixes else {"name": name, "gpu": False}
        additions = [Addition(("python", "build"), entry, what)]
        if known:
            entry = {"name": name} | {str(key): value for key, value in known.build.items()}
            additions = [Addition(("python", "build"), entry, known.reason)]
            additions += (Addition(("layers",), one, f"For {name}.") for one in known.layers)
        advice = f"Choose a version that has a wheel, or add {name} to `python.build`."
        return Obstacle(what, where, tuple(additions), advice)
    else:
        problem = f"its sdist, which has nothing to compile, gave none:\n{failure}"
    return Obstacle(
        f"{release} has no wheel for the board, and {problem}",
        where,
        advice=f"Choose a version that has a wheel. If the project runs without {name}, add it to "
        "`python.omit`.",
        bypass=(in_python("omit", name),),
    )
