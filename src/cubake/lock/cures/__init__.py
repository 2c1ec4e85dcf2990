"""Finds what stops a lock, and the lines of image.yaml that cure it."""
