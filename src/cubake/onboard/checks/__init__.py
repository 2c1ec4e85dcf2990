"""Runs the checks that an image carries, and writes a receipt."""
