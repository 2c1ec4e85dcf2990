"""Resolves and downloads each kind of source."""
