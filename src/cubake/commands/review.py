"""Forwards to `judgement.target`, until its last caller imports that."""

from cubake.judgement.target import ReviewOptions

__all__ = ["ReviewOptions"]
