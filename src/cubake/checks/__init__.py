"""Runs the checks that recipes declare, in containers."""
