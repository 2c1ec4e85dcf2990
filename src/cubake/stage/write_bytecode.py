"""Compiles a batch of sources to .pyc files. It runs on the image's Python, with no library.

The only argument is a file with a time, and each source's path in the image, text and result.
"""

import marshal
import sys


def main(batch: str) -> None:
    magic = sys.modules["_frozen_importlib_external"].MAGIC_NUMBER
    with open(batch, "rb") as file:  # noqa: PTH123
        time, sources = marshal.load(file)
    for path, source, result in sources:
        try:
            code = compile(source, path, "exec", dont_inherit=True, optimize=0)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue  # Packages ship templates and tests that are not valid Python.
        # Every file in a layer has this time, so the .pyc is valid until somebody edits its source.
        header = b"".join(number.to_bytes(4, "little") for number in (0, time, len(source)))
        with open(result, "wb") as output:  # noqa: PTH123
            output.write(magic + header + marshal.dumps(code))


if __name__ == "__main__":
    main(sys.argv[1])
