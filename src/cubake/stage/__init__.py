"""Runs one stage of a Dockerfile in BuildKit, and the base's Python on the builder."""
