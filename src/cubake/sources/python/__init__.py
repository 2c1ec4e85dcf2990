"""Resolves Python packages with uv."""
