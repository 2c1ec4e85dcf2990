#!/bin/bash
here=$(dirname "$0")
exec python3 "$here/tools/ci_build/build.py" --build_dir "$here/build/Linux" "$@"
