"""Reads a Python project as `uv sync` does: its tables, its workspace and its own lock."""
