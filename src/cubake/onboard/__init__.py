"""Installs and runs a release on the board. Each release holds this package as board.pyz.

It runs on Python 3.10 with the standard library alone, so its imports are relative, and it imports
no other part of cubake.
"""
