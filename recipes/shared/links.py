"""Has the real loader resolve every library and symbol of a file. Only the driver may be absent.

Further arguments are libraries that the program opens before this one.
"""

import os
import re
import subprocess
import sys

env = {**os.environ, "LD_PRELOAD": " ".join(sys.argv[2:])}
result = subprocess.run(["ldd", "-r", sys.argv[1]], capture_output=True, text=True, env=env)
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
