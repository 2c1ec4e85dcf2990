"""Resolves and locates Debian's packages with apt."""
