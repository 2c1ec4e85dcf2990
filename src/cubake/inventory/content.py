"""Keeps the names that moved to `cubake.archives.content` importable."""

from cubake.archives.content import CHUNK as CHUNK  # moved
from cubake.archives.content import HEAD as HEAD  # moved
from cubake.archives.content import Content as Content  # moved
from cubake.archives.content import DamageError as DamageError  # moved
from cubake.archives.content import Readable as Readable  # moved
from cubake.archives.content import Spool as Spool  # moved
from cubake.archives.content import Stored as Stored  # moved
from cubake.archives.content import Streamed as Streamed  # moved
from cubake.archives.content import Window as Window  # moved
from cubake.archives.content import WindowReader as WindowReader  # moved
