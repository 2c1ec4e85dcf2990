"""Keeps the names that moved to `cubake.archives.tar` importable."""

from cubake.archives.tar import Tar as Tar  # moved
from cubake.archives.tar import is_compressed as is_compressed  # moved
from cubake.archives.tar import may_be_tar as may_be_tar  # moved
