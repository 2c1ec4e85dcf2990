"""Writes a first image.yaml, for recipes or for the Python project in a folder."""
