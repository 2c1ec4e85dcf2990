"""Finds out what this machine lacks for a build, and installs it."""
