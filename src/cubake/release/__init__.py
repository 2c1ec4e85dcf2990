"""Writes a release: one folder with the layers, the evidence about them, and checksums."""
