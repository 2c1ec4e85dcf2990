"""Reads the metadata of Debian, conda and Python packages."""
