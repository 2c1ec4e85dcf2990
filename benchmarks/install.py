"""cubake's installed size, by package, and how long its commands take to start.

    python benchmarks/install.py

It installs this checkout and requirements/run.txt into a new environment. Sizes are those of the
files as installed, with no byte code. Each command gets a wheel of one empty module, so its time is
almost all start-up.
"""

import statistics
import subprocess
import sys
import tempfile
from contextlib import chdir
from importlib.metadata import distributions
from pathlib import Path

from measuring import measure, print_table
from support import packing
from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[1]
WHEEL = "demo-1-py3-none-any.whl"
COMMANDS = ("--help", f"audit {WHEEL} --board thor", f"sbom {WHEEL}", f"review {WHEEL}")
LARGEST, ROUNDS = 10, 5


def install(environment: Path) -> None:
    into = ["pip", "install", "--python", environment]
    for words in (
        ["venv", "--python", sys.executable, environment],
        [*into, "--requirements", ROOT / "requirements/run.txt"],
        [*into, "--no-deps", ROOT],
    ):
        subprocess.run([find_uv_bin(), "--quiet", *words], check=True, timeout=600)


def print_sizes(environment: Path) -> None:
    sites = map(str, environment.glob("lib/*/site-packages"))
    sizes = {
        package.name: sum(file.locate().stat().st_size for file in package.files) / 1e6
        for package in distributions(path=list(sites))
    }
    ranked = sorted(sizes, key=sizes.get, reverse=True)
    rows = [(name, sizes[name]) for name in ranked[:LARGEST]]
    rows.append((f"{len(ranked) - LARGEST} others", sum(map(sizes.get, ranked[LARGEST:]))))
    rows.append((f"All {len(ranked)}", sum(sizes.values())))
    print_table(["Package", "MB"], [(name, f"{size:.1f}") for name, size in rows])


def print_times(environment: Path) -> None:
    files = packing.distribution("demo", "1", {"demo.py": ""}, metadata="License-Expression: MIT\n")
    Path(WHEEL).write_bytes(packing.zip_of(files))
    rows = []
    for command in COMMANDS:
        words = [environment / "bin/cubake", *command.split()]
        _, *costs = (measure(words, {"CUBAKE_CACHE": "store"}) for _ in range(ROUNDS + 1))
        seconds = statistics.median(cost.seconds for cost in costs)
        cpu = statistics.median(cost.cpu_seconds for cost in costs)
        rows.append((words[1], f"{seconds:.2f}", f"{cpu:.2f}", f"{costs[-1].megabytes:.0f}"))
    print_table(["Command", f"Seconds, median of {ROUNDS}", "CPU seconds", "Peak MB"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        environment = Path(folder, "environment")
        install(environment)
        print_sizes(environment)
        print_times(environment)


if __name__ == "__main__":
    main()
