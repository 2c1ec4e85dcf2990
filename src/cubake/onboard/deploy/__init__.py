"""Holds the end of `cubake deploy` that runs on the board."""
