"""Defines the licences that somebody has concluded from texts which cubake cannot name."""

import datetime
from typing import Literal

from cubake.spec.reading.model import Model, Prose, Sha256

CONCLUSIONS_FILE = "licenses/concluded.yaml"


class Conclusion(Model):
    text: Sha256
    """The hash of the text's words, as `review` gives it. Spaces and line ends do not count."""
    license: Prose
    """An SPDX expression, or a name that your policy lists."""
    seen_in: str = ""
    by: Prose
    reason: Prose
    date: datetime.date | None = None


class Conclusions(Model):
    format: Literal["1", 1] = "1"
    conclusions: tuple[Conclusion, ...] = ()
    """Of two on one text, the later counts."""
