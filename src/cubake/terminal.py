"""Where text for people goes: results to stdout, progress and warnings to stderr."""

import re

from rich.console import Console

# Markup is off so that a name like `cuda-toolkit[cublas]` is printed as it is.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def warn(message: str) -> None:
    err.print(f"warning: {message}", style="yellow")


def without_credentials(text: str) -> str:
    """`text` less the user, password and query of each URL in it."""
    text = re.sub(r"(\w://)[^/\s]*@", r"\1", text)
    return re.sub(r"(\w://[^\s?]*)\?\S+", r"\1", text)


def human_size(size: float) -> str:
    for unit, scale, digits in (("GB", 1e9, 2), ("MB", 1e6, 0), ("kB", 1e3, 0)):
        if size >= scale:
            return f"{size / scale:.{digits}f} {unit}"
    return f"{size:.0f} B"
