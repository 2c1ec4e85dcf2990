"""Defines the commands. Each module has a group of them, and a function `register(app)`.

Commands import what they need when they run, which keeps `cubake --help` quick.
"""
