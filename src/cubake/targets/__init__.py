"""Reads and audits what a user names as TARGET: a path, an image or a package."""
