"""Forwards to `judgement.gate`, until its last caller imports that."""

from cubake.judgement.gate import require_allowed

__all__ = ["require_allowed"]
