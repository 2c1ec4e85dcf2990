"""How much faster a torch extension cross-builds than it builds under QEMU.

    python benchmarks/wheel.py [causal-conv1d | one-kernel] [--qemu-cpu cortex-a76]

Both sides run the same stage on the same source, with one job and no compiler cache. One has the
x86 tools, and the other the tools of an Arm builder. It downloads 3.5 GB. On x86, `causal-conv1d`
takes about an hour, and `one-kernel`, which is the tests' own extension, twenty minutes.
"""

import argparse
import json
import os
import sys
import tarfile
import tempfile
import uuid
from pathlib import Path
from shutil import copytree

from build import OnAnArmHost, write
from measuring import goal, print_table

from cubake.image.build import ImageBuild
from cubake.inventory.read import read_path
from cubake.onboard.checks.checking import arm_cpuinfo
from cubake.spec.catalog import Catalog
from cubake.stage.buildkit import BuildKit
from cubake.store import Store
from cubake.workspace import Workspace

PROJECT = Path(__file__).parents[1] / "tests/wheel/projects/torch_extension"
# `build-wheel` would start setup.py twice, and each import of torch takes minutes under QEMU.
SCRIPT = """
TIMEFORMAT="%R %U %S $(uname -m)"
{ time MAX_JOBS=1 python3 setup.py bdist_wheel -d ../build/dist 2>&1; } 2> ../build/clock
"""
SOURCES = {"causal-conv1d": {"sdist": "causal-conv1d==1.7.0"}, "one-kernel": {"path": "source"}}
RECIPE = {
    "description": "A torch extension",
    "version": "1",
    "supplier": "NOASSERTION",
    "license": "NOASSERTION",
    "build": {
        "kind": "script",
        "toolchain": "cuda-toolchain",
        "gpu": "121",
        "python": {"requires": ["setuptools", "wheel", "torch==2.16.0"]},
        "env": {
            "CCACHE_DISABLE": "1",
            "CAUSAL_CONV1D_FORCE_BUILD": "TRUE",
            # This keeps BuildKit from answering with an earlier run.
            "RUN": uuid.uuid4().hex,
        },
        "script": SCRIPT,
    },
    "files": {
        "keep": [{"from": "build/dist/*.whl", "to": "."}, {"from": "build/clock", "to": "."}]
    },
}


class WithArmCpuinfo(OnAnArmHost):
    """Importing torch crashes under QEMU if it reads the x86 machine's /proc/cpuinfo."""

    def export(self, dockerfile, stage, context, *arguments, **options):
        mount = "--mount=type=tmpfs,target=/tmp"
        both = f"{mount} --mount=type=bind,source=cpuinfo,target=/proc/cpuinfo"
        context = {**context, "cpuinfo": arm_cpuinfo(os.cpu_count()).encode()}
        super().export(dockerfile.replace(mount, both), stage, context, *arguments, **options)


def timed(
    build: ImageBuild, arch: str, runner: type[BuildKit], folder: Path
) -> tuple[float, float]:
    """Gives the seconds on the clock and of CPU, after seeing that the right thing was built."""
    build.buildkit = runner(build.store)
    step = build.plan(arch).steps[-1]
    build.fetcher.fetch(step.downloads)
    step.make(folder / f"{arch}.tar", lambda _: None)
    with tarfile.open(folder / f"{arch}.tar") as layer:
        layer.extractall(folder / arch, filter="data")
    clock, user, system, ran_on = (folder / arch / "opt/cubake/clock").read_text().split()
    [wheel] = (folder / arch).rglob("*.whl")
    binaries = read_path(wheel, build.store).binaries
    made = [(binary.machine, binary.gpu_targets) for _, binary in binaries]
    if (ran_on, made) != (arch, [("aarch64", ("sm_121",))]):
        sys.exit(f"The {arch} tools ran on {ran_on}, and made {made}.")
    return float(clock), float(user) + float(system)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", nargs="?", choices=SOURCES, default="causal-conv1d")
    parser.add_argument("--qemu-cpu", help="By default QEMU's own choice, as Docker's users get.")
    options = parser.parse_args()
    RECIPE["sources"] = [SOURCES[options.sample]]
    if options.qemu_cpu:
        RECIPE["build"]["env"]["QEMU_CPU"] = options.qemu_cpu
    with tempfile.TemporaryDirectory() as name:
        project = Catalog(Path(name))
        copytree(PROJECT, project.project / "source")
        write(project, "recipes/sample.yaml", json.dumps(RECIPE))
        write(project, "images/sample/image.yaml", "board: gb10\nlayers: [sample]")
        build = ImageBuild(Workspace(project, Store.default()), "sample")
        cross = timed(build, "x86_64", BuildKit, project.project)
        print(f"The cross build took {cross[1]:.0f} s of CPU. Now under QEMU.", flush=True)
        emulated = timed(build, "aarch64", WithArmCpuinfo, project.project)
    rows = [("Cross", *map(round, cross)), ("Under QEMU", *map(round, emulated))]
    print_table(["Build", "Seconds", "CPU seconds"], rows)
    ratio = emulated[1] / cross[1]
    sys.exit(not goal(f"cross-building takes 1/{ratio:.1f} of the CPU time", ratio >= 8))


if __name__ == "__main__":
    main()
