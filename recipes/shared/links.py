"""Has the real loader resolve every library and symbol of files. Only the driver may be absent."""

import argparse
import os
import re
import subprocess
import sys

parser = argparse.ArgumentParser()
parser.add_argument("files", nargs="+")
parser.add_argument("--after", default="", help="a library that the program opens before them")
arguments = parser.parse_args()

env = {**os.environ, "LD_PRELOAD": arguments.after}
result = subprocess.run(["ldd", "-r", *arguments.files], capture_output=True, text=True, env=env)
report = result.stdout + result.stderr
libraries = set(re.findall(r"(\S+) => not found", report))
symbols = set(re.findall(r"undefined symbol: ([^\s,]+)", report))
if "libcuda.so.1" in libraries:
    libraries.remove("libcuda.so.1")
    symbols = {name for name in symbols if not re.match(r"cu[A-Z]", name)}
versions = re.findall(r"version `\S+' not found", report)
problems = [*sorted(libraries), *sorted(symbols), *versions]
if problems or result.returncode:
    sys.exit(f"unresolved: {', '.join(problems) or report}")
print(f"{report.count('=>')} libraries and their symbols resolve")
