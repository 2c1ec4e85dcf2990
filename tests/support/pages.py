"""Turns a page of the manual into the Bash script that a reader would follow."""

import re
import shlex

from markdown_it import MarkdownIt

_FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.\w+)\n")


def steps_of(page):
    """A line of Bash for each of the page's commands and files, in the page's order.

    `sh` blocks and the `$` lines of `console` blocks are commands. A block that names a file in
    its first line is that file. A `text` block is output, and any other is an error.
    """
    steps = []
    for block in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if block.type not in ("fence", "code_block"):
            continue
        joined = block.content.replace("\\\n", "")
        if block.info == "sh":
            steps += [_command(line) for line in joined.splitlines() if line.strip()]
        elif block.info == "console" and joined.startswith("$ "):
            for shown in re.split(r"^\$ ", joined, flags=re.MULTILINE)[1:]:
                line, _, output = shown.partition("\n")
                steps.append(_command(line, fails=bool(re.search("^FAIL", output, re.MULTILINE))))
        elif named := _FILE_NAME.match(block.content):
            text = shlex.quote(block.content)
            steps.append(f"printf %s {text} | install -D -m 644 /dev/stdin {named[1]}")
        elif block.info != "text":
            raise ValueError(f"{page.name}:{block.map[0] + 1} is no command and names no file")
    return steps


def script_of(steps):
    """The script stops at the first step that fails."""
    return "".join(f"{step} || exit\n" for step in steps)


def _command(line, fails=False):
    command = re.sub(r"\s+# .*", "", line)
    return f"{{ {command}; test $? = 1; }}" if fails else f"{{ {command}; }}"
