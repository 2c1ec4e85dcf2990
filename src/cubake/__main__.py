"""Runs the command line for `python -m cubake`."""

from cubake.cli import main

main()
