"""Reads and writes what a project keeps in reviews/NAME: sign-offs, VEX and earlier findings."""
