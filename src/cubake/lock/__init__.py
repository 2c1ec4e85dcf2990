"""Chooses an image's inputs, and keeps them in its lock files."""
