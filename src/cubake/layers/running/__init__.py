"""Runs a command in the image as built so far, and finds what it changed."""
