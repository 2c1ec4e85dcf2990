"""Leaves out of a release what public downloads give again, and makes those layers again."""
