"""Reads what a Python file imports as soon as it runs, and which libraries and CUDA it names.

It searches the text, because parsing the 30,000 files of a large installation would take minutes.
A statement counts as unconditional if it is not indented.
"""

import re
import sys
from collections.abc import Iterator

from cubake.inventory.records import PythonSource

LARGEST = 2 << 20
_IMPORT = re.compile(rb"\n(?:from +([\w.]+) +)?import +(\([^)]{0,4000}|[^\n;]*)")
_COMMENT_OR_ALIAS = re.compile(rb"#[^\n]*|\sas\s+\w+")
_WORD = re.compile(rb"[\w.]+")
_SUFFIX = re.compile(rb"\.so(?:\.\d+)*(?=[\"'*.{])")
_STEM_BEFORE = re.compile(rb"[\"'/}]([\w+.-]+)\Z")
_BARE_NAME = re.compile(rb"lib(?<=[\"']lib)[\w+-]{2,60}(?=[\"'])")
_OPENS = re.compile(rb"(?![\s#]).*(?:CDLL|LoadLibrary|load_library|dlopen)\(")
_CUDA = re.compile(rb"\ncuda(?::[^=\n]{1,40})? *= *[\"'](\d{1,2})\.(\d)")
_CUDA_IN_VERSION = re.compile(rb"\n__version__ *= *[\"'][\w.]{1,40}\+cu(\d\d)(\d)\b")
_LONGEST_LINE = 200
_MOST_NAMES = 1000


def read_source(data: bytes) -> PythonSource | None:
    data = b"\n" + data
    libraries, opened = set(_BARE_NAME.findall(data)), set()
    for suffix in _SUFFIX.finditer(data):
        before = data[max(suffix.start() - _LONGEST_LINE, 0) : suffix.start()]
        _, newline, line = before.rpartition(b"\n")
        if stem := _STEM_BEFORE.search(line):
            libraries.add(stem[1] + suffix[0])
            if newline and _OPENS.match(line):
                opened.add(stem[1] + suffix[0])
    imports = [name for name in _imports(data) if not _is_standard(name)]
    cuda = _CUDA.search(data) or _CUDA_IN_VERSION.search(data)
    if not (imports or libraries or cuda):
        return None
    return PythonSource(
        " ".join(list(dict.fromkeys(imports))[:_MOST_NAMES]),
        tuple(name.decode() for name in sorted(libraries)[:_MOST_NAMES]),
        tuple(name.decode() for name in sorted(opened)[:_MOST_NAMES]),
        (int(cuda[1]), int(cuda[2])) if cuda else (),
    )


def _imports(data: bytes) -> Iterator[str]:
    for module, names in _IMPORT.findall(data):
        words = [word.decode() for word in _WORD.findall(_COMMENT_OR_ALIAS.sub(b"", names))]
        if module:
            yield f"{module.decode()}:{','.join(words)}"
        else:
            yield from words


def _is_standard(statement: str) -> bool:
    return re.split("[.:]", statement)[0] in sys.stdlib_module_names
