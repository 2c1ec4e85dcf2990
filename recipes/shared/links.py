"""Has the real loader resolve every library and symbol of files. Only the driver may be absent."""

import argparse
import os
import re
import subprocess
import sys


def ldd(files, preload=""):
    env = {**os.environ, "LD_PRELOAD": preload}
    result = subprocess.run(["ldd", "-r", *files], capture_output=True, text=True, env=env)
    if result.returncode:
        sys.exit(f"unresolved: {result.stdout}{result.stderr}")
    return result.stdout + result.stderr


def unresolved(report):
    patterns = (r"(\S+) => not found", r"undefined symbol: ([^\s,]+)", r"version `\S+' not found")
    return {name for pattern in patterns for name in re.findall(pattern, report)}


parser = argparse.ArgumentParser()
parser.add_argument("files", nargs="+")
parser.add_argument("--after", default="", help="a library that the program opens before them")
arguments = parser.parse_args()

report = ldd(arguments.files, arguments.after)
problems = unresolved(report)
if "libcuda.so.1" in problems:
    problems = {one for one in problems - {"libcuda.so.1"} if not re.match(r"cu[A-Z]", one)}
elif driver := re.search(r"libcuda\.so\.1 => (/.*) \(0x", report):
    # A Tegra's compat driver needs libnvrm_* and the like, which only the board has.
    problems -= unresolved(ldd([driver[1]]))
if problems:
    sys.exit(f"unresolved: {', '.join(sorted(problems))}")
print(f"{report.count('=>')} libraries and their symbols resolve")
