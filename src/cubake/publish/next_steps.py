"""Tells the user how to run or install a release that has been pulled."""

import shlex
from pathlib import Path

from cubake.onboard.manifest import SCRIPT
from cubake.publish.candidate import examples_of
from cubake.publish.index import IndexEntry
from cubake.spec.board import Board
from cubake.spec.catalog import Catalog
from cubake.spec.docker_run import run_lines


def next_steps(
    catalog: Catalog, entry: IndexEntry, folder: Path, board: Board, *, loaded: bool, its_own: bool
) -> list[str]:
    """The commands come from this machine's recipes and boards, because the index is unsigned."""
    lines = []
    if loaded:
        runs = run_lines(
            f"cubake/{entry.image}", board.docker_run, examples_of(catalog, entry.image)
        )
        lines += ["Run the image:", *(f"  {line}" for line in runs)]
    elif "image" in entry.outputs:
        words = f"tar -C {shlex.quote(str(folder))} -c manifest.json config.json layers"
        first = " after pulling the base that lock.yaml names" if entry.base else ""
        lines += [f"Load the image{first}:", f"  {words} | docker load"]
    if "bundle" in entry.outputs:
        install = ["sudo", "python3", str(folder / SCRIPT), "install", "--home", "/data/cubake"]
        lines += ["Install the bundle, in a home of your choice:"]
        lines += [f"  {shlex.join(install if its_own else [*install, '--any-board'])}"]
    if wheels := [str(folder / name) for name in entry.files if name.startswith("wheels/")]:
        lines += ["Install the wheel; the card names what it needs beside it:"]
        lines += [f"  {shlex.join(['pip', 'install', *wheels])}"]
    if "zip" in entry.outputs:
        lines += [f"Unpack on Windows: {file}" for file in folder.glob("*.zip")]
    return lines
