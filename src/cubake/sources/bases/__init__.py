"""Reads a foreign base's files: its system, its Python and its apt sources."""
