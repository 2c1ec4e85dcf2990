"""Carries the requests of `cubake deploy` and their replies over standard input and output.

A request is a line of JSON, which a file's bytes may follow. An empty line only shows that the
sender is still there. A reply is a line of JSON after `MARK`, since a login script may print too.
"""

import io
import json
import os
import select
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

MARK = b"cubake> "
LONGEST_SILENCE = 60
"""In seconds. sshd can take hours to notice a pulled cable, and the next deploy would wait."""


class SenderGoneError(Exception):
    """The connection has ended, or has been silent for too long."""


class _ImpatientInput(io.FileIO):
    def readinto(self, buffer: Any) -> int | None:
        if not select.select([self], [], [], LONGEST_SILENCE)[0]:
            raise SenderGoneError
        return super().readinto(buffer)


class Channel(io.TextIOBase):
    """As a text file, it passes each line that is printed to it on to the sender."""

    def __init__(self, requests: int, replies: int) -> None:
        self._requests = io.BufferedReader(_ImpatientInput(requests))
        self._replies = replies
        self._unfinished_line = ""

    def request(self) -> dict[str, Any]:
        while (line := self._requests.readline()) == b"\n":
            pass
        if not line.endswith(b"\n"):
            raise SenderGoneError
        return dict(json.loads(line))

    def content(self, size: int) -> Iterator[bytes]:
        while size:
            if not (chunk := self._requests.read1(min(size, 1 << 20))):
                raise SenderGoneError
            size -= len(chunk)
            yield chunk

    def reply(self, **message: object) -> None:
        """Never fails: a switch of versions must run to its end even if nobody is listening."""
        line = b"\n" + MARK + json.dumps(message).encode() + b"\n"
        with suppress(OSError):
            while line:
                line = line[os.write(self._replies, line) :]

    def write(self, text: str) -> int:
        *lines, self._unfinished_line = (self._unfinished_line + text).split("\n")
        for line in lines:
            self.reply(say=line)
        return len(text)
