"""Forwards to `release.make`, until its last caller imports that."""

from cubake.release.make import release, verify

__all__ = ["release", "verify"]
