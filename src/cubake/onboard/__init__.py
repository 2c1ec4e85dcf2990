"""The script that goes to the board, packed into each release as board.pyz.

It runs on Python 3.10 with the standard library alone, so its imports are relative, and it uses
nothing else of cubake's.
"""
