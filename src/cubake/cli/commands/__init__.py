"""A module per group of commands, each with `register(app)`.

Commands import what they need when they run, which keeps `cubake --help` quick.
"""
