"""How long `check` takes for an app, the first time and after an edit of its code.

    python benchmarks/check.py [--on thor-torch] [--rounds 3]

The app has a check of its own, which imports its code. That code imports the image's framework in
one variant, and only Python's own library in the other.
It builds in a temporary project, and with your cache.
"""

import argparse
import json
import statistics
import sys
import tempfile
import uuid
from contextlib import chdir, closing
from pathlib import Path

from measuring import cubake, goal, machine_cpu_seconds, measure, print_table

from cubake import engine

NAME = "bench-check"


def build(module: str) -> None:
    Path("app/main.py").write_text(f"import {module}\n\nEDIT = '{uuid.uuid4()}'\n")
    measure(cubake("build", NAME))


def check(*flags: str) -> tuple[float, float, int]:
    """Gives the seconds, the whole machine's CPU seconds, and how many passes were remembered."""
    before = machine_cpu_seconds()
    cost = measure(cubake("check", NAME, *flags))
    return cost.seconds, machine_cpu_seconds() - before, cost.output.count("remembered from")


def one_round(modules: list[str]) -> list[tuple[float, float, int]]:
    """Gives the first and the second check for each module."""
    costs = []
    for module in modules:
        build(module)
        costs.append(check("--again"))
        build(module)
        costs.append(check())
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--on", default="thor-onnx", help="the image below the app")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    modules = ["onnxruntime" if "onnx" in options.on else "torch", "json"]
    image = {
        "extends": options.on,
        "copy": [{"from": "app", "to": "/app"}],
        "container": {"command": ["python3", "main.py"], "workdir": "/app", "user": "app"},
        "checks": [{"name": "imports", "run": ["python3", "-c", "import main"], "timeout": 900}],
    }
    with tempfile.TemporaryDirectory() as project, chdir(project):
        for folder in ("app", f"images/{NAME}"):
            Path(folder).mkdir(parents=True)
        Path(f"images/{NAME}/image.yaml").write_text(json.dumps(image))
        measure(cubake("check", "--help"))
        rounds = [one_round(modules) for _ in range(options.rounds)]
    with closing(engine.connect()) as client:
        for loaded in client.images.list(filters={"label": f"io.cubake.image={NAME}"}):
            loaded.remove(force=True)

    medians = [
        [statistics.median(values) for values in zip(*costs, strict=True)]
        for costs in zip(*rounds, strict=True)
    ]
    rows, shares = [], []
    for module, first, second in zip(modules, medians[::2], medians[1::2], strict=True):
        shares.append(second[0] / first[0])
        times = (f"{seconds:.1f} s ({cpu:.0f} s of CPU)" for seconds, cpu, _ in (first, second))
        rows.append((module, *times, f"{second[2]:.0f}", f"{shares[-1]:.2f}"))
    head = (f"The app on {options.on} imports", "First check", "After an edit", "Remembered")
    print_table((*head, "Share"), rows)
    met = [
        goal(f"with {module}, the second check takes {share:.2f} of the first", share <= 0.2)
        for module, share in zip(modules, shares, strict=True)
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
