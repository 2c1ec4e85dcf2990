"""Serves `deploy/payload.py` until that imports `files/compress.py` itself."""

from cubake.files.compress import compressed as compressed
